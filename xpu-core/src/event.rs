use std::any::Any;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;

use crate::backend::EventBackend;
use crate::{Queue, Result};

/// A point in a queue, from [`Queue::record`].
///
/// It is also a [`Future`] that gives what [`wait`](Self::wait) would, on any executor. The drivers
/// only block, so a thread waits for each event that is being awaited on a GPU.
pub struct Event {
    pub(crate) backend: Arc<dyn EventBackend>,
    pub(crate) queue: Queue,
    pub(crate) awaited: Option<Arc<Mutex<Awaited>>>,
}

/// What a task shares with the thread that waits for it.
pub(crate) struct Awaited {
    waker: Waker,
    outcome: Option<Result<()>>,
}

impl Event {
    /// Blocks until the work before this point has finished, and reports a kernel that failed.
    pub fn wait(&self) -> Result<()> {
        crate::refuse_while_recording("a wait")?;
        self.backend.wait()?;
        self.queue.state.check_faults(&self.queue.device)
    }

    /// Whether the work before this point has finished.
    pub fn is_complete(&self) -> Result<bool> {
        self.backend.is_complete()
    }

    /// Waits for both events, and gives the time between them on the device's clock.
    pub fn elapsed_since(&self, earlier: &Self) -> Result<Duration> {
        self.queue.device.check_owner(&earlier.queue.device, "the earlier event")?;
        earlier.wait()?;
        self.wait()?;
        self.backend.elapsed_since(earlier.backend.as_ref())
    }

    /// The backend's own object, if it is an `E`.
    pub fn backend<E: EventBackend>(&self) -> Option<&E> {
        (self.backend.as_ref() as &dyn Any).downcast_ref()
    }
}

impl Clone for Event {
    fn clone(&self) -> Self {
        Self { backend: self.backend.clone(), queue: self.queue.clone(), awaited: None }
    }
}

impl Future for Event {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        if let Some(awaited) = &self.awaited {
            let mut awaited = awaited.lock();
            awaited.waker.clone_from(context.waker());
            return awaited.outcome.clone().map_or(Poll::Pending, Poll::Ready);
        }
        if self.queue.device.is_host() {
            return Poll::Ready(self.wait());
        }
        crate::refuse_while_recording("a wait")?;
        let awaited =
            Arc::new(Mutex::new(Awaited { waker: context.waker().clone(), outcome: None }));
        self.awaited = Some(awaited.clone());
        let event = self.clone();
        // Even a complete event may have to wait, for the record of a kernel's fault.
        let waiter = std::thread::Builder::new().name("xpu event".to_owned()).spawn(move || {
            let outcome = event.wait();
            // The task may be the program's last, so the device is let go of first.
            drop(event);
            let mut awaited = awaited.lock();
            awaited.outcome = Some(outcome);
            let waker = awaited.waker.clone();
            drop(awaited);
            waker.wake();
        });
        if waiter.is_ok() { Poll::Pending } else { Poll::Ready(self.wait()) }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({})", self.queue.device.selector())
    }
}
