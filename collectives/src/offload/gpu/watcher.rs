//! Watches collectives that are still on a GPU's queue when their calls have returned.
//!
//! One whose other ranks are gone would hold up the queue for ever. A thread then breaks the job and
//! frees the queue. The results are wrong, so a kernel behind each collective makes the next wait
//! for that queue fail.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use xpu_backends::driver;
use xpu_core::kernel::Item;
use xpu_core::{Buffer, Event, PinnedBuffer, Queue, kernel};

use crate::endpoint::Endpoint;
use crate::error::Attempt;
use crate::{Error, Result};

const LOOK: Duration = Duration::from_millis(20);
/// With many more, the driver would make the caller wait where nothing could free it.
const MOST_PENDING: usize = 32;

#[kernel]
fn another_rank_failed_in_a_collective(_item: Item, is_broken: &[u32], seen: &mut u32) {
    *seen = is_broken[is_broken[0]];
}

/// What holds up the queue.
pub(super) trait Blocker: Send + 'static {
    /// Fails if it knows that its work will never end.
    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    /// Lets the queue go on, with whatever results.
    fn release(&mut self);
}

struct Shared {
    /// The end of each collective that may not have ended, and whether the thread is to stop.
    state: Mutex<(VecDeque<Event>, bool)>,
    changed: Condvar,
    /// A word that is 1 once the job has broken, and its address.
    _flag: PinnedBuffer<u32>,
    broken: usize,
}

pub(super) struct Watcher {
    queue: Queue,
    /// The shared flag as the device sees it, and the guard's output, unless it has no compiler.
    guard: Option<[Buffer<u32>; 2]>,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    pub(super) fn start(
        queue: &Queue,
        endpoint: Arc<Endpoint>,
        members: &[usize],
        blocker: impl Blocker,
    ) -> Result<Self> {
        let device = queue.device();
        let mut is_broken = device.pinned::<u32>(1)?;
        let broken = is_broken.as_mut_ptr().expose_provenance();
        let guard = || -> Result<_> {
            // SAFETY: pinned memory is mapped on the device, and outlives the work that reads it.
            Ok([unsafe { driver::wrap_buffer(device, broken as u64, 1) }?, device.zeros(1)?])
        };
        let guard = device.capabilities().kernels.then(guard).transpose()?;
        let (state, changed) = Default::default();
        let shared = Arc::new(Shared { state, changed, _flag: is_broken, broken });
        let (watched, members) = (shared.clone(), members.to_vec());
        let thread = std::thread::Builder::new().name("xpu-gpu-watcher".into());
        let thread = thread.spawn(move || watched.watch(&endpoint, &members, blocker));
        let thread = Some(thread.trying_to("watch the GPU's collectives")?);
        Ok(Self { queue: queue.clone(), guard, shared, thread })
    }

    /// Watches what has been put on the queue. Where no guard can follow it, this waits for it.
    pub(super) fn follow(&mut self) -> Result<()> {
        if let Some([is_broken, seen]) = &mut self.guard {
            another_rank_failed_in_a_collective::launch(&self.queue, 1, &*is_broken, seen)?;
        }
        let end = self.queue.record()?;
        self.shared.state.lock().0.push_back(end);
        self.wait_until(if self.guard.is_some() { MOST_PENDING } else { 0 });
        Ok(())
    }

    fn wait_until(&self, pending: usize) {
        while forget_ended(&mut self.shared.state.lock().0) > pending {
            std::thread::yield_now();
        }
    }
}

/// Says how many are left. One that cannot be asked belongs to a lost device, which holds up nothing.
fn forget_ended(pending: &mut VecDeque<Event>) -> usize {
    while pending.front().is_some_and(|end| end.is_complete().unwrap_or(true)) {
        pending.pop_front();
    }
    pending.len()
}

impl Shared {
    fn watch(&self, endpoint: &Endpoint, members: &[usize], mut blocker: impl Blocker) {
        // SAFETY: it is the pinned word, which only this thread writes.
        let is_broken =
            unsafe { AtomicU32::from_ptr(std::ptr::with_exposed_provenance_mut(self.broken)) };
        let mut oldest: Option<(Event, Instant)> = None;
        loop {
            let mut state = self.state.lock();
            self.changed.wait_while_for(&mut state, |(_, stops)| !*stops, LOOK);
            if state.1 {
                return;
            }
            forget_ended(&mut state.0);
            let is_stuck = oldest.as_ref().is_some_and(|it| !it.0.is_complete().unwrap_or(true));
            if !is_stuck {
                oldest = state.0.front().map(|end| (end.clone(), Instant::now()));
            }
            drop(state);
            let Some((_, since)) = oldest.as_ref().filter(|_| is_stuck) else { continue };
            let timeout = *endpoint.timeout.lock();
            let in_time = || match since.elapsed() < timeout {
                true => Ok(()),
                false => Err(Error::system(
                    "finish a collective on the GPU",
                    format_args!("it has waited {} s for the other ranks", timeout.as_secs_f64()),
                )),
            };
            let health = endpoint.check_alive(members).and_then(|()| blocker.check());
            if let Err(error) = health.and_then(|()| in_time()) {
                tracing::error!(%error, "a collective on the GPU cannot finish");
                endpoint.fail(error);
                is_broken.store(1, Ordering::SeqCst);
                blocker.release();
            }
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.wait_until(0);
        self.shared.state.lock().1 = true;
        self.shared.changed.notify_all();
        if self.thread.take().is_some_and(|thread| thread.join().is_err()) {
            tracing::warn!("the thread that watches the GPU ended early");
        }
    }
}
