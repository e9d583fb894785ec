//! What backends need in order to share queues and buffers with other libraries.

use crate::backend::QueueBackend;
use crate::queue::QueueState;
use crate::{Arg, Device, Queue, Result};

impl Queue {
    /// Makes a queue of a backend's own.
    ///
    /// # Safety
    ///
    /// `backend` belongs to `device`.
    pub unsafe fn from_backend(device: &Device, backend: Box<dyn QueueBackend>) -> Self {
        Self::new(device, QueueState::new(backend))
    }

    /// Calls `enqueue`, which puts another library's work on this queue's native handle, as if
    /// that work were a launch with `buffers` for arguments: it is ordered with other queues' work
    /// on them, and they outlive it.
    ///
    /// The backends' `enqueue` functions call this, and hand over the native handle.
    pub fn enqueue_native<R>(&self, buffers: &[Arg<'_>], enqueue: impl FnOnce() -> R) -> Result<R> {
        self.refuse_recording("another library's work")?;
        let regions = buffers.iter().filter_map(Arg::region);
        for (region, _) in regions.clone() {
            region.check_on(&self.device, "a buffer of native work")?;
        }
        let mut outcome = None;
        self.submit_timed("native work", regions, |_| {
            outcome = Some(enqueue());
            Ok(())
        })?;
        Ok(outcome.expect("a command that succeeded has run"))
    }
}
