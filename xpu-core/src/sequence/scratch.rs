//! Memory for intermediate results, which the calls of one recording share.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::recorder::Recorder;
use crate::allocation::Allocation;
use crate::{Buffer, Plain, Queue, Result};

/// A buffer for intermediate results, from [`Queue::scratch`].
pub struct Scratch<T> {
    buffer: Buffer<T>,
    recorder: Option<Arc<Recorder>>,
}

impl Queue {
    /// A buffer of `length` elements that have no values yet, for one call's work on this queue.
    ///
    /// It differs from [`Device::uninitialized`](crate::Device::uninitialized) only in a recording,
    /// where later calls take the same memory again, so that a long sequence holds little.
    ///
    /// # Safety
    ///
    /// Each element is written before it is read. Only work on this queue uses it, and it is
    /// dropped once that is enqueued.
    pub unsafe fn scratch<T: Plain>(&self, length: usize) -> Result<Scratch<T>> {
        let recorder = self.recorder();
        let buffer = match &recorder {
            Some(recorder) => {
                let bytes = length.max(1).saturating_mul(size_of::<T>());
                let allocation = match recorder.take_spare(bytes) {
                    Some(allocation) => allocation,
                    None => self.allocate_spare(bytes)?,
                };
                Buffer::new(allocation, length)
            }
            // SAFETY: the caller's promise is the same.
            None => unsafe { self.device.uninitialized(length)? },
        };
        Ok(Scratch { buffer, recorder })
    }

    /// Rounds up, so that calls whose needs grow a little each time share a few allocations.
    fn allocate_spare(&self, bytes: usize) -> Result<Arc<Allocation>> {
        let rounded = bytes.checked_next_multiple_of(1 << (bytes / 4 + 1).ilog2());
        // SAFETY: the caller of `scratch` writes before it reads.
        let allocate = |bytes| unsafe { self.device.uninitialized::<u8>(bytes) };
        Ok(allocate(rounded.unwrap_or(bytes)).or_else(|_| allocate(bytes))?.allocation)
    }
}

impl Recorder {
    fn take_spare(&self, bytes: usize) -> Option<Arc<Allocation>> {
        let mut tape = self.tape.lock();
        let spare = &mut tape.as_mut()?.spare;
        let fitting = (0..spare.len()).filter(|&index| spare[index].bytes >= Some(bytes));
        let smallest = fitting.min_by_key(|&index| spare[index].bytes)?;
        Some(spare.swap_remove(smallest))
    }
}

impl<T> Deref for Scratch<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.buffer
    }
}

impl<T> DerefMut for Scratch<T> {
    fn deref_mut(&mut self) -> &mut Buffer<T> {
        &mut self.buffer
    }
}

impl<T> Drop for Scratch<T> {
    fn drop(&mut self) {
        if let Some(recorder) = &self.recorder
            && let Some(tape) = recorder.tape.lock().as_mut()
        {
            tape.spare.push(self.buffer.allocation.clone());
        }
    }
}
