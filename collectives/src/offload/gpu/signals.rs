//! Meetings between the ranks' queues, in which no host waits.
//!
//! Each rank's window ends with a counter for every rank. A queue raises its own in all windows,
//! and then waits until those in its own window have all been raised.

use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use xpu_backends::driver;
use xpu_core::{Buffer, Device, Queue};

use super::watcher::Blocker;
use crate::{Error, Result};

/// Room for the counters of as many ranks as share memory.
pub(super) const BYTES: usize = 1024;

/// Takes a stream, an address, a value and flags.
type StreamOperation = unsafe extern "C" fn(*mut c_void, u64, u32, u32) -> c_int;

pub(super) struct Signals {
    write: StreamOperation,
    /// With no flags it waits for at least the value, counting round.
    wait: StreamOperation,
    /// The address of each rank's counters.
    counters: Vec<u64>,
    rank: usize,
    meetings: Arc<AtomicU32>,
}

impl Signals {
    /// Fails unless the driver is CUDA's. HIP's queues wait only on memory that cannot be shared.
    pub(super) fn new(device: &Device, counters: Vec<u64>, rank: usize) -> Result<Self> {
        let find = |name| -> Result<_> {
            let address = driver::entry_point(device, name)?;
            // SAFETY: both functions have that signature.
            Ok(unsafe { std::mem::transmute::<*const c_void, StreamOperation>(address) })
        };
        let write = find("cuStreamWriteValue32_v2")?;
        let wait = find("cuStreamWaitValue32_v2")?;
        Ok(Self { write, wait, counters, rank, meetings: Arc::default() })
    }

    pub(super) fn meet(&self, queue: &Queue) -> Result<()> {
        let meeting = self.meetings.fetch_add(1, Ordering::Relaxed).wrapping_add(1);
        let counter = |window: usize, rank: usize| self.counters[window] + 4 * rank as u64;
        let others = (0..self.counters.len()).filter(|&other| other != self.rank);
        let writes = others.clone().map(|other| (self.write, counter(other, self.rank)));
        let waits = others.map(|other| (self.wait, counter(self.rank, other)));
        let failure = driver::enqueue(queue, &[], |stream| {
            // SAFETY: the counters lie in the windows, which outlive the work on the queue.
            let enqueue = |(operation, at): (StreamOperation, _)| unsafe {
                operation(stream, at, meeting, 0)
            };
            writes.chain(waits).map(enqueue).find(|&status| status != 0)
        })?;
        let error =
            |status| Error::system("make the GPUs meet", format_args!("CUDA error {status}"));
        failure.map_or(Ok(()), |status| Err(error(status)))
    }

    /// What ends this rank's waits without the other ranks.
    pub(super) fn override_on(&self, device: &Device) -> Result<Override> {
        // SAFETY: they are this rank's counters, under a name that waits for no other work on them.
        let counters = unsafe { driver::wrap_buffer(device, self.counters[self.rank], BYTES / 4) }?;
        Ok(Override { queue: device.new_queue()?, counters, meetings: self.meetings.clone() })
    }
}

pub(super) struct Override {
    queue: Queue,
    counters: Buffer<u32>,
    meetings: Arc<AtomicU32>,
}

impl Blocker for Override {
    fn release(&mut self) {
        let far_ahead = self.meetings.load(Ordering::Relaxed).wrapping_add(1 << 30);
        let filled = self.queue.fill(&mut self.counters, far_ahead);
        if let Err(error) = filled.and_then(|()| self.queue.finish()) {
            tracing::warn!(%error, "cannot free the GPU's queue");
        }
    }
}
