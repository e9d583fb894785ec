use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::allocation::Access;
use crate::backend::QueueBackend;
use crate::board::Board;
use crate::kernel::fault::{Fault, Faults};
use crate::sequence::recorder::Recorder;
use crate::staging::UploadRing;
use crate::tickets::Tickets;
use crate::timeline::Timeline;
use crate::view::Region;
use crate::{Device, Error, Event, Result};

/// Runs copies and launches on a device, in order. Clones share it.
///
/// Work on different queues may overlap. Where two queues touch the same buffer, reads wait for
/// earlier writes and writes for all earlier work, without being told to.
#[derive(Clone)]
pub struct Queue {
    pub(crate) state: Arc<QueueState>,
    pub(crate) device: Device,
    /// Set in the queue that a recording's closure is given, which records from any thread.
    pub(crate) recorder: Option<Arc<Recorder>>,
}

pub(crate) struct QueueState {
    pub(crate) backend: Box<dyn QueueBackend>,
    pub(crate) faults: Faults,
    pub(crate) board: Mutex<Option<Board>>,
    pub(crate) tickets: Tickets,
    /// The ticket up to which this queue already waits for each other one.
    followed: Mutex<Vec<(Weak<QueueState>, u64)>>,
    /// Set once the dropped queue has finished its work, to the fault that nobody has heard of.
    ended: Arc<OnceLock<Option<Fault>>>,
    pub(crate) uploads: Mutex<UploadRing>,
    pub(crate) timeline: Mutex<Timeline>,
    /// Those of it that are in progress.
    pub(crate) recordings: Mutex<Vec<Arc<Recorder>>>,
    /// Tells it from other queues in a timeline.
    pub(crate) number: u64,
}

/// A queue that may have been dropped.
#[derive(Clone)]
pub(crate) struct WeakQueue {
    state: Weak<QueueState>,
    ended: Arc<OnceLock<Option<Fault>>>,
}

impl WeakQueue {
    pub(crate) fn new(queue: &Arc<QueueState>) -> Self {
        Self { state: Arc::downgrade(queue), ended: queue.ended.clone() }
    }

    pub(crate) fn is(&self, queue: &Arc<QueueState>) -> bool {
        self.state.as_ptr() == Arc::as_ptr(queue)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended.get().is_some()
    }

    pub(crate) fn has_ended_well(&self) -> bool {
        matches!(self.ended.get(), Some(None))
    }

    /// Reports a kernel that failed on it, even if it has been dropped since.
    pub(crate) fn check_faults(&self, device: &Device) -> Result<()> {
        match self.upgrade() {
            Some(queue) => queue.check_faults(device),
            None => self.ended.wait().map_or(Ok(()), |fault| Err(fault.error(device))),
        }
    }

    /// The queue, or `None` once all its work has finished, which another thread may be awaiting.
    pub(crate) fn upgrade(&self) -> Option<Arc<QueueState>> {
        let state = self.state.upgrade();
        if state.is_none() {
            self.ended.wait();
        }
        state
    }
}

impl QueueState {
    pub(crate) fn new(backend: Box<dyn QueueBackend>) -> Arc<Self> {
        static QUEUES: AtomicU64 = AtomicU64::new(0);
        let number = QUEUES.fetch_add(1, Ordering::Relaxed);
        let (faults, tickets, followed, ended, uploads, timeline, recordings) = Default::default();
        Arc::new(Self {
            backend,
            faults,
            board: Mutex::default(),
            tickets,
            followed,
            ended,
            uploads,
            timeline,
            recordings,
            number,
        })
    }

    /// Makes later work wait for `other`'s command `ticket`.
    pub(crate) fn follow(&self, other: &Arc<Self>, ticket: u64) -> Result<()> {
        if other.tickets.has_finished(ticket) {
            return Ok(());
        }
        let is_other = |queue: &Weak<Self>| queue.as_ptr() == Arc::as_ptr(other);
        let mut followed = self.followed.lock();
        if followed.iter().any(|(queue, reached)| is_other(queue) && *reached >= ticket) {
            return Ok(());
        }
        let reached = other.tickets.close();
        self.backend.wait_for(other.backend.record()?.as_ref())?;
        followed.retain(|(queue, _)| queue.strong_count() > 0 && !is_other(queue));
        followed.push((Arc::downgrade(other), reached));
        Ok(())
    }

    /// Blocks until the command `ticket` has finished.
    pub(crate) fn finish_through(&self, ticket: u64) -> Result<()> {
        if self.tickets.has_finished(ticket) {
            return Ok(());
        }
        self.finish()
    }

    fn finish(&self) -> Result<()> {
        let reached = self.tickets.close();
        self.backend.finish()?;
        self.tickets.note_finished(reached);
        self.timeline.lock().report_finished();
        Ok(())
    }

    /// Finishes the work that `what`, which is being dropped, may still have.
    pub(crate) fn finish_before_drop(&self, what: &str) {
        if let Err(error) = self.finish_through(self.tickets.last_issued()) {
            tracing::warn!(%error, "work of a dropped {what} failed");
        }
    }
}

impl Queue {
    pub(crate) fn new(device: &Device, state: Arc<QueueState>) -> Self {
        Self { state, device: device.clone(), recorder: None }
    }

    /// The device that it feeds.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The backend's own object, if it is a `Q`.
    pub fn backend<Q: QueueBackend>(&self) -> Option<&Q> {
        (self.state.backend.as_ref() as &dyn Any).downcast_ref()
    }

    /// Blocks until all the work enqueued so far has finished, and reports a kernel that failed.
    pub fn finish(&self) -> Result<()> {
        self.refuse_recording("a wait")?;
        let _span = tracing::trace_span!("finish", device = %self.device.selector()).entered();
        // Where the record of faults must be read, that is a wait too, and one wait is enough.
        let earlier = self.state.check_faults(&self.device);
        self.state.finish()?;
        earlier.and_then(|()| self.state.check_faults(&self.device))
    }

    /// Marks the end of the work enqueued so far.
    pub fn record(&self) -> Result<Event> {
        self.refuse_recording("an event")?;
        let backend = self.state.backend.record_timed()?.into();
        Ok(Event { backend, queue: self.clone(), awaited: None })
    }

    /// Makes later work wait for `event`. For an event of another device, the caller waits.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.refuse_recording("a wait")?;
        if event.queue.device == self.device {
            self.state.backend.wait_for(event.backend.as_ref())
        } else {
            event.wait()
        }
    }

    /// The device's time for the work that `enqueue` puts on this queue.
    pub fn time<E: From<Error>>(
        &self,
        enqueue: impl FnOnce() -> Result<(), E>,
    ) -> Result<Duration, E> {
        let start = self.record()?;
        enqueue()?;
        Ok(self.record()?.elapsed_since(&start)?)
    }

    /// Runs `command`, which enqueues work on `regions`, in order with other queues' work on them.
    pub(crate) fn submit<'a>(
        &self,
        regions: impl Iterator<Item = (Region<'a>, Access)> + Clone,
        command: impl FnOnce(&dyn QueueBackend) -> Result<()>,
    ) -> Result<()> {
        self.note_running(regions.clone());
        if self.device.is_host() {
            return command(self.state.backend.as_ref());
        }
        let allocations = regions.filter_map(|(region, access)| Some((region.owner?, access)));
        for (allocation, access) in allocations.clone() {
            allocation.order(&self.state, access)?;
        }
        // A command that fails may have enqueued a part of its work, so it gets a ticket too.
        let result = command(self.state.backend.as_ref());
        let ticket = self.state.tickets.issue();
        for (allocation, access) in allocations {
            allocation.note_use(&self.state, ticket, access);
        }
        result
    }
}

impl Drop for QueueState {
    fn drop(&mut self) {
        self.finish_before_drop("queue");
        let fault = self.take_fault().ok().flatten();
        // Taking a fault clears its record, which must outlive that.
        fault.inspect(|_| _ = self.backend.finish());
        self.ended.get_or_init(|| fault);
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.device.selector())
    }
}
