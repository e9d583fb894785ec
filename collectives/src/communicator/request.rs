//! Calls that run while their caller does something else.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use xpu_core::{View, ViewMut};

use super::{Communicator, Group};
use crate::error::Attempt;
use crate::{Element, Result};

/// Calls whose order matters. Each busy lane has a thread, so none holds up another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    Collectives,
    Send { to: usize, tag: u32 },
    Recv { from: usize, tag: u32 },
}

/// Returns what to do once the lane has been told, so that a caller which sees a request complete
/// finds its lane free.
type Work = Box<dyn FnOnce() -> Box<dyn FnOnce()> + Send>;

#[derive(Default)]
pub(super) struct Lanes {
    busy: Mutex<HashMap<Lane, VecDeque<Work>>>,
    /// The size of `busy`, which blocking calls read without locking.
    busy_count: AtomicUsize,
    freed: Condvar,
}

fn serve(group: Arc<Group>, lane: Lane, mut work: Work) {
    loop {
        let complete = work();
        let lanes = &group.lanes;
        let mut busy = lanes.busy.lock();
        let Some(next) = busy.get_mut(&lane).and_then(VecDeque::pop_front) else {
            busy.remove(&lane);
            lanes.busy_count.store(busy.len(), Ordering::Release);
            lanes.freed.notify_all();
            drop(busy);
            // The caller's handle should be the last, so that leaving the job ends before it exits.
            drop(group);
            return complete();
        };
        drop(busy);
        complete();
        work = next;
    }
}

/// How far a [`Request`] has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestState {
    /// Earlier requests are ahead of it.
    Queued,
    /// It is running.
    Executing,
    /// It has ended, after running for this long.
    Completed(Duration),
}

struct Progress<R> {
    state: Mutex<(RequestState, Option<std::thread::Result<Result<R>>>)>,
    completed: Condvar,
}

/// Work that runs in the background, and owns its operands until it ends. Dropping it waits.
#[must_use = "dropping a request waits for it, and discards its result"]
pub struct Request<R>(Arc<Progress<R>>);

impl<R> Request<R> {
    /// How far it has come. This never blocks.
    pub fn state(&self) -> RequestState {
        self.0.state.lock().0
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_complete(&self) -> bool {
        self.wait_for(Duration::ZERO)
    }

    /// Waits at most `limit`, and says whether it has ended.
    pub fn wait_for(&self, limit: Duration) -> bool {
        let mut state = self.0.state.lock();
        let is_running =
            |state: &mut (RequestState, _)| !matches!(state.0, RequestState::Completed(_));
        self.0.completed.wait_while_for(&mut state, is_running, limit);
        !is_running(&mut state)
    }

    /// Waits for the result. If the work panicked, so does this.
    pub fn wait(self) -> Result<R> {
        let mut state = self.0.state.lock();
        loop {
            match state.1.take() {
                Some(outcome) => return outcome.unwrap_or_else(|panic| resume_unwind(panic)),
                None => self.0.completed.wait(&mut state),
            }
        }
    }
}

impl<R> Drop for Request<R> {
    fn drop(&mut self) {
        while !std::thread::panicking() && !self.wait_for(Duration::from_secs(3600)) {}
    }
}

impl Communicator {
    /// Runs `work`, which makes any collective calls, in the background. Such requests run one at a
    /// time and in order, and a blocking collective waits for those before it.
    ///
    /// ```
    /// # use xpu_collectives::{Communicator, Reduction};
    /// # let world = Communicator::threads(1)?.remove(0);
    /// let mut gradients = vec![1.0_f32; 1000];
    /// let request = world.start(move |world| {
    ///     world.allreduce_in_place(&mut gradients, Reduction::Sum).map(|()| gradients)
    /// })?;
    /// // Compute something else here.
    /// assert_eq!(request.wait()?[0], world.size() as f32);
    /// # Ok::<(), xpu_collectives::Error>(())
    /// ```
    pub fn start<R: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<R> + Send + 'static,
    ) -> Result<Request<R>> {
        self.start_in(Lane::Collectives, work)
    }

    /// Starts a [`send`](Self::send) of a `Vec` or buffer, which the request gives back. It waits
    /// only for earlier sends with the same rank and tag.
    pub fn start_send<T: Element, B: Send + 'static>(
        &self,
        data: B,
        to: usize,
        tag: u32,
    ) -> Result<Request<B>>
    where
        for<'a> &'a B: Into<View<'a, T>>,
    {
        self.start_in(Lane::Send { to, tag }, move |this| this.send(&data, to, tag).map(|()| data))
    }

    /// Starts a [`recv`](Self::recv) into a `Vec` or buffer, which the request gives back. It waits
    /// only for earlier receives with the same rank and tag.
    pub fn start_recv<T: Element, B: Send + 'static>(
        &self,
        mut data: B,
        from: usize,
        tag: u32,
    ) -> Result<Request<B>>
    where
        for<'a> &'a mut B: Into<ViewMut<'a, T>>,
    {
        self.start_in(Lane::Recv { from, tag }, move |this| {
            this.recv(&mut data, from, tag).map(|()| data)
        })
    }

    fn start_in<R: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce(&Self) -> Result<R> + Send + 'static,
    ) -> Result<Request<R>> {
        super::dispatch::refuse_while_recording()?;
        crate::error::require!(
            self.lane != Some(lane),
            "a request cannot start another that would queue behind it"
        );
        let state = Mutex::new((RequestState::Queued, None));
        let progress = Arc::new(Progress { state, completed: Condvar::new() });
        let (shared, handle) = (progress.clone(), self.handle(Some(lane)));
        self.enqueue(
            lane,
            Box::new(move || {
                shared.state.lock().0 = RequestState::Executing;
                let start = Instant::now();
                let outcome = catch_unwind(AssertUnwindSafe(|| work(&handle)));
                let state = RequestState::Completed(start.elapsed());
                Box::new(move || {
                    *shared.state.lock() = (state, Some(outcome));
                    shared.completed.notify_all();
                })
            }),
        )?;
        Ok(Request(progress))
    }

    fn enqueue(&self, lane: Lane, work: Work) -> Result<()> {
        let (group, lanes) = (self.group.clone(), &self.group.lanes);
        let mut busy = lanes.busy.lock();
        if let Some(queue) = busy.get_mut(&lane) {
            queue.push_back(work);
            return Ok(());
        }
        let thread = std::thread::Builder::new().name("xpu-request".into());
        thread.spawn(move || serve(group, lane, work)).trying_to("start a request's thread")?;
        busy.insert(lane, VecDeque::new());
        lanes.busy_count.store(busy.len(), Ordering::Release);
        Ok(())
    }

    /// Waits for the requests that must come before a blocking call.
    #[inline]
    pub(super) fn wait_for(&self, lane: Lane) {
        let lanes = &self.group.lanes;
        if lanes.busy_count.load(Ordering::Acquire) > 0 && self.lane != Some(lane) {
            lanes.freed.wait_while(&mut lanes.busy.lock(), |busy| busy.contains_key(&lane));
        }
    }
}
