//! Device memory that calls borrow for their intermediate results.

use parking_lot::Mutex;
use xpu_core::{Backend, Buffer, Error, Queue};

use super::Gpu;
use crate::Result;
use crate::primitive::Memory;

/// No buffer is smaller, so that all small requests can share a few.
const SMALLEST: usize = 256 << 10;
/// What a large buffer must leave free, since the kernels that use it may still have to be loaded.
const HEADROOM: usize = 16 << 20;

/// The buffers that no call holds. The queue runs in order, so one can be lent again while the
/// kernels that used it are still waiting.
#[derive(Default)]
pub(crate) struct Pool(Mutex<Vec<Buffer<u8>>>);

/// Borrowed memory with undefined contents. Hold it until its last kernel is enqueued.
pub(crate) enum Scratch<'a> {
    /// The buffer is `None` only while it is dropped.
    Pooled(&'a Pool, Option<Buffer<u8>>),
    /// A sequence keeps its own, since it may be replayed while the pool's is in use.
    Recorded(xpu_core::Scratch<u8>),
}

impl Gpu {
    /// Borrows at least `bytes`, aligned for any access.
    pub(crate) fn scratch(&self, bytes: usize) -> Result<Scratch<'_>> {
        if self.queue.is_recording() {
            // SAFETY: kernels on this queue write scratch memory before they read it.
            return Ok(Scratch::Recorded(unsafe { self.queue.scratch(bytes.max(1)) }?));
        }
        Ok(Scratch::Pooled(&self.scratch, Some(self.scratch.take(&self.queue, bytes)?)))
    }

    /// Frees the scratch memory that no call holds.
    pub(crate) fn release_scratch(&self) {
        self.scratch.0.lock().clear();
    }
}

impl Pool {
    fn take(&self, queue: &Queue, bytes: usize) -> Result<Buffer<u8>> {
        let mut free = self.0.lock();
        let fitting = (0..free.len()).filter(|&index| free[index].len() >= bytes);
        if let Some(index) = fitting.min_by_key(|&index| free[index].len()) {
            return Ok(free.swap_remove(index));
        }
        // The new buffer replaces those of nearly its size, which bounds what growth leaves behind.
        free.retain(|buffer| buffer.len() <= SMALLEST.max(bytes / 8));
        let granule = SMALLEST.max(1 << (bytes / 8 + 1).ilog2());
        let rounded = bytes.max(1).checked_next_multiple_of(granule).unwrap_or(bytes);
        allocate(queue, rounded).or_else(|_| {
            free.clear();
            allocate(queue, bytes.max(1))
        })
    }
}

fn allocate(queue: &Queue, bytes: usize) -> Result<Buffer<u8>> {
    let device = queue.device();
    let no_room = || Error::OutOfMemory { device: device.selector(), bytes }.into();
    let is_tight = |free: u64| bytes > SMALLEST && free < bytes.saturating_add(HEADROOM) as u64;
    if device.available_memory().is_some_and(is_tight) {
        device.release_cached_memory();
        if device.available_memory().is_some_and(is_tight) {
            return Err(no_room());
        }
    }
    // SAFETY: kernels write scratch memory before they read it.
    let mut buffer = unsafe { device.uninitialized(bytes) }?;
    // An OpenCL driver may find out only at the first use that it has no room.
    if device.info().backend == Backend::OpenCl && queue.fill(buffer.slice_mut(..1)?, 0).is_err() {
        drop(buffer);
        device.release_cached_memory();
        return Err(no_room());
    }
    Ok(buffer)
}

impl Scratch<'_> {
    pub(crate) fn memory(&self) -> Memory<'_> {
        Memory::new(match self {
            Self::Pooled(_, buffer) => buffer.as_ref().map_or((&[]).into(), Buffer::view),
            Self::Recorded(buffer) => buffer.view(),
        })
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if let Self::Pooled(pool, buffer) = self {
            pool.0.lock().extend(buffer.take());
        }
    }
}
