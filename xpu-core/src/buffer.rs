use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use crate::allocation::{Allocation, Block};
use crate::backend::Memory;
use crate::view::Region;
use crate::{Device, Plain, Result, View, ViewMut};

/// An array of `T` in a device's memory.
///
/// Like a `Vec`, it has one owner: work that reads it takes `&buffer` and work that writes it takes
/// `&mut buffer`. It may be dropped at any time: its memory outlives the work queued on it, and
/// the device keeps that memory for a later buffer.
pub struct Buffer<T> {
    pub(crate) allocation: Arc<Allocation>,
    host_address: *mut u8,
    length: usize,
    element: PhantomData<T>,
}

// SAFETY: the address is that of memory which the buffer owns, as a `Vec` would.
unsafe impl<T: Send> Send for Buffer<T> {}
// SAFETY: a shared buffer gives only read access.
unsafe impl<T: Sync> Sync for Buffer<T> {}

impl<T: Plain> Buffer<T> {
    pub(crate) fn new(allocation: Arc<Allocation>, length: usize) -> Self {
        let host_address =
            allocation.memory.host_address().map_or(std::ptr::null_mut(), |it| it.as_ptr());
        Self { allocation, host_address, length, element: PhantomData }
    }

    /// Makes a buffer of a backend's own memory.
    ///
    /// # Safety
    ///
    /// `memory` belongs to `device`, holds `length` (and at least one) initialised and aligned
    /// elements, and nothing else writes it while xpu uses it.
    pub unsafe fn from_memory(device: &Device, memory: Box<dyn Memory>, length: usize) -> Self {
        Self::new(Allocation::new(device.clone(), Block::new(memory, None)), length)
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.allocation.device
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// All of it, to read.
    pub fn view(&self) -> View<'_, T> {
        View::new(self.region())
    }

    /// All of it, to write.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(self.region())
    }

    /// A part of it, to read.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        self.view().slice(range)
    }

    /// A part of it, to write.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        self.view_mut().into_slice(range)
    }

    /// Waits for the work that writes it, and copies it to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.view().to_vec()
    }

    fn region(&self) -> Region<'_> {
        Region {
            owner: Some(&self.allocation),
            host_base: self.host_address,
            offset: 0,
            bytes: self.length * size_of::<T>(),
        }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (element, device) = (std::any::type_name::<T>(), self.allocation.device.selector());
        write!(f, "Buffer([{element}; {}] on {device})", self.length)
    }
}
