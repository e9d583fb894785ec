use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::backend::EventBackend;
use crate::{Queue, Result};

/// A point in a queue, from [`Queue::record`].
#[derive(Clone)]
pub struct Event {
    pub(crate) backend: Arc<dyn EventBackend>,
    pub(crate) queue: Queue,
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

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({})", self.queue.device.selector())
    }
}
