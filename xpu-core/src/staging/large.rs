//! Large copies of ordinary host memory, through pinned chunks.
//!
//! A driver stages such a copy on one thread, at that thread's `memcpy` speed, which is a fraction
//! of the bus's. Here several threads each keep two chunks, and fill one while the other travels.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::backend::{EventBackend, Memory, Place, QueueBackend};
use crate::host::{Executor, copy_past_caches};
use crate::view::Region;
use crate::{Device, Queue, Result};

/// Each copy has a fixed cost on the bus, which halves its speed at a quarter of this.
const CHUNK: usize = 2 << 20;

/// Bytes that repay waking a thread.
const BYTES_PER_THREAD: usize = 2 << 20;

/// A download this large would only push other data out of the caches.
const MIN_UNCACHED_BYTES: usize = 32 << 20;

/// Pinning is slow, so a device gets another lane only once it has copied this much more.
const BYTES_PER_NEW_LANE: usize = 20 << 20;

/// These fill the bus.
const MOST_THREADS: usize = 12;

#[derive(Default)]
pub(super) struct Lanes {
    idle: Mutex<Vec<Lane>>,
    /// The bytes copied that no lane has been charged to.
    credit: Mutex<usize>,
}

/// One thread's two chunks.
struct Lane {
    memory: Box<dyn Memory>,
    /// The end of each chunk's last copy.
    busy: [Option<Box<dyn EventBackend>>; 2],
}

struct Transfer<'a> {
    queue: &'a dyn QueueBackend,
    from: Region<'a>,
    to: Region<'a>,
    part_bytes: usize,
    next_part: AtomicUsize,
}

/// Copies between a host slice and the queue's device if that is worth several threads, and says
/// whether it did.
///
/// # Safety
///
/// The regions are equally long, `host` is the address of the slice, and `to` may be written.
pub(super) unsafe fn copy(
    queue: &Queue,
    from: Region<'_>,
    to: Region<'_>,
    host: *mut u8,
) -> Result<bool> {
    let (device, queue) = (&queue.device, queue.state.backend.as_ref());
    let lanes = take_lanes(device, host, from.bytes);
    if lanes.is_empty() {
        return Ok(false);
    }
    // Each thread needs two parts for its copying to overlap the bus's.
    let part_bytes = (from.bytes / lanes.len() / 2).next_power_of_two().min(CHUNK);
    let transfer = Transfer { queue, from, to, part_bytes, next_part: AtomicUsize::new(0) };
    let work = |mut lane: Lane| {
        // SAFETY: the caller vouches for the regions.
        unsafe {
            if from.owner.is_none() {
                transfer.upload(&mut lane)?
            } else {
                transfer.download(&mut lane)?
            }
        }
        let mut idle = device.0.staging.lanes.idle.lock();
        if idle.len() < 2 * MOST_THREADS {
            idle.push(lane);
        }
        Result::Ok(())
    };
    let outcome = Mutex::new(Ok(true));
    let work = |lane| _ = work(lane).map_err(|error| *outcome.lock() = Err(error));
    // Where the threads are busy the first lane takes every part, and the others only go back.
    Executor::shared().for_each_of(lanes.into_iter(), work);
    outcome.into_inner()
}

/// A lane for each thread that the copy deserves; none if the driver does as well by itself.
fn take_lanes(device: &Device, host: *mut u8, bytes: usize) -> Vec<Lane> {
    let (lanes, threads) = (&device.0.staging.lanes, bytes / BYTES_PER_THREAD);
    if threads < 2 || device.0.pinned.contains(host) {
        return Vec::new();
    }
    let mut credit = lanes.credit.lock();
    *credit = credit.saturating_add(bytes);
    let take = |_| {
        let idle = lanes.idle.lock().pop();
        idle.or_else(|| {
            *credit = credit.checked_sub(BYTES_PER_NEW_LANE)?;
            let memory = device.0.backend.allocate_pinned(2 * CHUNK).ok()??;
            memory.host_address().is_some().then_some(Lane { memory, busy: [None, None] })
        })
    };
    (0..threads.min(MOST_THREADS).min(Executor::shared().threads())).map_while(take).collect()
}

impl Lane {
    /// Waits until the device has finished with a chunk, and gives its address.
    fn claim(&mut self, chunk: usize) -> Result<*mut u8> {
        if let Some(copy) = self.busy[chunk].take() {
            copy.wait()?;
        }
        let start = self.memory.host_address().map_or(std::ptr::null_mut(), |it| it.as_ptr());
        Ok(start.wrapping_add(chunk * CHUNK))
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // A failure has been reported to whoever waits for the queue.
        let _ = (self.claim(0), self.claim(1));
    }
}

impl Transfer<'_> {
    fn next_part(&self) -> Option<Range<usize>> {
        let start = self.next_part.fetch_add(1, Relaxed) * self.part_bytes;
        (start < self.from.bytes).then(|| start..self.from.bytes.min(start + self.part_bytes))
    }

    /// # Safety
    ///
    /// As for [`copy`], and the source is a host slice.
    unsafe fn upload(&self, lane: &mut Lane) -> Result<()> {
        for (chunk, part) in [0, 1].into_iter().cycle().zip(std::iter::from_fn(|| self.next_part()))
        {
            let pinned = lane.claim(chunk)?;
            // SAFETY: the part lies within both regions and fits the chunk, which is idle now and
            // stays untouched until the event after its copy.
            unsafe {
                let source = self.from.host_base.add(self.from.offset + part.start);
                pinned.copy_from_nonoverlapping(source, part.len());
                let target = self.to.place().after(part.start);
                self.queue.start_copy(Place::Host(pinned), target, part.len())?;
            }
            lane.busy[chunk] = Some(self.queue.record()?);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`copy`], and the destination is a host slice.
    unsafe fn download(&self, lane: &mut Lane) -> Result<()> {
        let mut travelling: Option<Range<usize>> = None;
        for chunk in [0, 1].into_iter().cycle() {
            let next = self.next_part();
            if let Some(part) = &next {
                let (source, pinned) = (self.from.place().after(part.start), lane.claim(chunk)?);
                // SAFETY: the part lies within the source and fits the chunk, which is idle.
                unsafe { self.queue.start_copy(source, Place::Host(pinned), part.len())? };
                lane.busy[chunk] = Some(self.queue.record()?);
            }
            if let Some(part) = std::mem::replace(&mut travelling, next) {
                let arrived = lane.claim(1 - chunk)?;
                // SAFETY: the part has arrived in the other chunk, and is this thread's alone.
                unsafe {
                    let target = self.to.host_base.add(self.to.offset + part.start);
                    if self.to.bytes >= MIN_UNCACHED_BYTES {
                        copy_past_caches(arrived, target, part.len());
                    } else {
                        target.copy_from_nonoverlapping(arrived, part.len());
                    }
                }
            }
            if travelling.is_none() {
                break;
            }
        }
        Ok(())
    }
}
