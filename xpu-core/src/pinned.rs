//! Host memory that a device copies at full speed.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use parking_lot::Mutex;

use crate::backend::Memory;
use crate::host::HostMemory;
use crate::{Device, Error, Plain, Result, View, ViewMut};

/// A host array that its device copies to and from directly, with no staging. It is used as a slice.
///
/// Pinned memory is slow to allocate and cannot be swapped, so keep a few and reuse them.
pub struct PinnedBuffer<T> {
    elements: NonNull<[T]>,
    _memory: Box<dyn Memory>,
    device: Device,
}

// SAFETY: it owns its elements, as a `Vec` would.
unsafe impl<T: Send> Send for PinnedBuffer<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for PinnedBuffer<T> {}

/// The start and end of each of a device's pinned buffers.
#[derive(Default)]
pub(crate) struct PinnedRanges(Mutex<BTreeMap<usize, usize>>);

impl PinnedRanges {
    pub(crate) fn contains(&self, address: *mut u8) -> bool {
        let ranges = self.0.lock();
        ranges.range(..=address.addr()).next_back().is_some_and(|(_, &end)| address.addr() < end)
    }
}

impl Device {
    /// A pinned host array of `length` zeros. On a device that pins nothing it is ordinary memory.
    pub fn pinned<T: Plain>(&self, length: usize) -> Result<PinnedBuffer<T>> {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= 64) };
        let (device, limit) = (self.selector(), crate::host::installed_memory());
        let bytes = length.max(1) as u128 * size_of::<T>() as u128;
        if bytes > limit.into() {
            return Err(Error::TooLarge { device, bytes, limit });
        }
        let bytes = bytes as usize;
        let ordinary = || Some(Box::new(HostMemory::new(bytes)?) as Box<dyn Memory>);
        let memory = self.0.backend.allocate_pinned(bytes)?.or_else(ordinary);
        let (start, memory) = (memory.and_then(|memory| Some((memory.host_address()?, memory))))
            .ok_or(Error::OutOfMemory { device, bytes })?;
        // SAFETY: the memory holds `bytes`, and nothing else has it yet.
        unsafe { start.write_bytes(0, bytes) };
        self.0.pinned.0.lock().insert(start.addr().get(), start.addr().get() + bytes);
        let elements = NonNull::slice_from_raw_parts(start.cast(), length);
        Ok(PinnedBuffer { elements, _memory: memory, device: self.clone() })
    }
}

impl<T> Deref for PinnedBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: it owns these initialised elements, and copies have finished with them.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> DerefMut for PinnedBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and the borrow is exclusive.
        unsafe { self.elements.as_mut() }
    }
}

impl<T> Drop for PinnedBuffer<T> {
    fn drop(&mut self) {
        self.device.0.pinned.0.lock().remove(&self.elements.addr().get());
    }
}

impl<'a, T: Plain> From<&'a PinnedBuffer<T>> for View<'a, T> {
    fn from(buffer: &'a PinnedBuffer<T>) -> Self {
        Self::from(&buffer[..])
    }
}

impl<'a, T: Plain> From<&'a mut PinnedBuffer<T>> for ViewMut<'a, T> {
    fn from(buffer: &'a mut PinnedBuffer<T>) -> Self {
        Self::from(&mut buffer[..])
    }
}

impl<T> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (element, device) = (std::any::type_name::<T>(), self.device.selector());
        write!(f, "PinnedBuffer([{element}; {}] for {device})", self.len())
    }
}
