//! Borrowed ranges of buffers and of host memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use crate::allocation::Allocation;
use crate::backend::{Memory, Place};
use crate::{Buffer, Device, Error, Plain, Pod, Result};

/// Some bytes of an allocation or of a host slice.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    /// `None` for a host slice.
    pub(crate) owner: Option<&'a Arc<Allocation>>,
    /// The address at offset 0, or null where the host cannot reach it.
    pub(crate) host_base: *mut u8,
    pub(crate) offset: usize,
    pub(crate) bytes: usize,
}

// SAFETY: a region stands for a borrow of plain bytes, which the view or argument around it keeps.
unsafe impl Send for Region<'_> {}
// SAFETY: as above.
unsafe impl Sync for Region<'_> {}

impl<'a> Region<'a> {
    fn of_slice<T>(start: *mut T, length: usize) -> Self {
        const { assert!(size_of::<T>() > 0) };
        Self { owner: None, host_base: start.cast(), offset: 0, bytes: length * size_of::<T>() }
    }

    #[inline]
    pub(crate) fn host_address(&self) -> Option<*mut u8> {
        (!self.host_base.is_null()).then(|| self.host_base.wrapping_add(self.offset))
    }

    pub(crate) fn place(&self) -> Place<'a> {
        match self.owner {
            Some(owner) if self.host_base.is_null() => {
                Place::Device(owner.memory.as_ref(), self.offset)
            }
            _ => Place::Host(self.host_base.wrapping_add(self.offset)),
        }
    }

    #[inline]
    pub(crate) fn part(self, start: usize, bytes: usize) -> Self {
        Self { offset: self.offset + start, bytes, ..self }
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let space = |region: &Self| match (region.host_address(), region.owner) {
            (None, Some(owner)) => (Arc::as_ptr(owner).addr(), region.offset),
            (address, _) => (0, address.map_or(0, |it| it.addr())),
        };
        let ((space, start), (other_space, other_start)) = (space(self), space(other));
        space == other_space
            && start.max(other_start) < (start + self.bytes).min(other_start + other.bytes)
    }

    /// Fails unless a kernel on `device` can reach these bytes.
    #[inline]
    pub(crate) fn check_on(&self, device: &Device, what: impl fmt::Display) -> Result<()> {
        match self.owner {
            Some(owner) => device.check_owner(&owner.device, what),
            None if device.is_host() => Ok(()),
            None => Err(Error::WrongDevice {
                what: what.to_string(),
                owner: "host memory".to_owned(),
                device: device.selector(),
            }),
        }
    }

    fn elements<T>(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let length = self.bytes / size_of::<T>();
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => length,
        };
        if start > end || end > length {
            return Err(Error::Range { start, end, length });
        }
        Ok(self.part(start * size_of::<T>(), (end - start) * size_of::<T>()))
    }

    fn checked_for<U>(self) -> Result<Self> {
        const { assert!(size_of::<U>() > 0) };
        let start = self.host_base.addr() + self.offset;
        if self.bytes.is_multiple_of(size_of::<U>()) && start.is_multiple_of(align_of::<U>()) {
            return Ok(self);
        }
        Err(Error::Invalid(format!(
            "{} bytes at offset {} are not a whole, aligned run of `{}`",
            self.bytes,
            self.offset,
            std::any::type_name::<U>()
        )))
    }
}

/// Elements to read: all or part of a [`Buffer`], or a host slice.
///
/// Calls take `impl Into<View<T>>`, so `&buffer` and `&vec` will do. Copies accept host slices on
/// every device; kernels accept them on the CPU.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    pub(crate) region: Region<'a>,
    borrow: PhantomData<&'a [T]>,
}

/// Elements to write: the exclusive counterpart of [`View`].
pub struct ViewMut<'a, T> {
    pub(crate) region: Region<'a>,
    borrow: PhantomData<&'a mut [T]>,
}

macro_rules! common_methods {
    ($view:ident) => {
        impl<'a, T: Plain> $view<'a, T> {
            pub(crate) fn new(region: Region<'a>) -> Self {
                Self { region, borrow: PhantomData }
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.region.bytes / size_of::<T>()
            }

            /// Whether it has no elements.
            pub fn is_empty(&self) -> bool {
                self.region.bytes == 0
            }

            /// The device that holds it, or `None` for a host slice.
            pub fn device(&self) -> Option<&'a Device> {
                self.region.owner.map(|owner| &owner.device)
            }

            /// Fails unless a kernel on `device` can use it. `what` names it in the error.
            pub fn check_on(&self, device: &Device, what: impl fmt::Display) -> Result<()> {
                self.region.check_on(device, what)
            }

            /// Whether `other` starts at the same place.
            pub fn has_same_start(&self, other: View<'_, T>) -> bool {
                self.region.part(0, 1).overlaps(&other.region.part(0, 1))
            }

            /// Bytes from the start of its buffer, which is aligned for any access.
            pub fn byte_offset(&self) -> usize {
                self.region.offset
            }

            /// The address of the first element, if it is in host memory. Unlike a slice, it claims
            /// nothing about the elements that the caller leaves alone.
            pub fn host_address(&self) -> Option<*mut T> {
                self.region.host_address().map(<*mut u8>::cast)
            }

            /// A view of host memory that is known only by its address.
            ///
            /// # Safety
            ///
            /// `start` is aligned, not null, and has `length` elements after it for `'a`. Each one
            /// that is used through the view obeys the rules of a reference of the view's kind.
            pub unsafe fn from_raw_parts(start: *mut T, length: usize) -> Self {
                Self::new(Region::of_slice(start, length))
            }

            /// The backend's own allocation, if it is an `M`.
            pub fn memory<M: Memory>(&self) -> Option<&'a M> {
                (self.region.owner?.memory.as_ref() as &dyn std::any::Any).downcast_ref()
            }

            /// The same bytes as elements of another type.
            pub fn cast<U: Pod>(self) -> Result<$view<'a, U>>
            where
                T: Pod,
            {
                self.region.checked_for::<U>().map($view::new)
            }

            /// The same bytes, untyped.
            pub fn into_bytes(self) -> $view<'a, u8>
            where
                T: Pod,
            {
                $view::new(self.region)
            }

            /// The elements before `middle`, and the rest.
            pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
                let before = self.region.elements::<T>(..middle)?;
                Ok((Self::new(before), Self::new(self.region.elements::<T>(middle..)?)))
            }
        }

        impl<T: Plain> fmt::Debug for $view<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($view))
                    .field("device", &self.device())
                    .field("byte_offset", &self.byte_offset())
                    .field("len", &self.len())
                    .finish()
            }
        }
    };
}

common_methods!(View);
common_methods!(ViewMut);

impl<'a, T: Plain> View<'a, T> {
    /// A part of it.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.region.elements::<T>(range).map(Self::new)
    }

    /// The elements themselves, if they are in host memory.
    pub fn as_host(self) -> Option<&'a [T]> {
        let address = self.region.host_address()?;
        // SAFETY: the view borrows these aligned elements for `'a`, and a host device has no work
        // in flight.
        Some(unsafe { std::slice::from_raw_parts(address.cast(), self.len()) })
    }

    /// Forgets that the view may only be read, for an algorithm whose steps read and write
    /// interleaved parts of one buffer.
    ///
    /// # Safety
    ///
    /// It was made from a [`ViewMut`] that is otherwise unused for `'a`, and no element is written
    /// through one view while another thread, or the same launch, uses it through another.
    pub unsafe fn assume_mut(self) -> ViewMut<'a, T> {
        ViewMut::new(self.region)
    }
}

impl<'a, T: Plain> ViewMut<'a, T> {
    /// The same elements, to read.
    pub fn view(&self) -> View<'_, T> {
        View::new(self.region)
    }

    /// The same elements, for a shorter time.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(self.region)
    }

    /// A part of it, for a shorter time.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        self.view_mut().into_slice(range)
    }

    /// A part of it.
    pub fn into_slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.region.elements::<T>(range).map(Self::new)
    }

    /// The elements themselves, if they are in host memory.
    pub fn into_host(self) -> Option<&'a mut [T]> {
        let address = self.region.host_address()?;
        // SAFETY: the view borrows these aligned elements exclusively for `'a`, and a host device
        // has no work in flight.
        Some(unsafe { std::slice::from_raw_parts_mut(address.cast(), self.len()) })
    }
}

macro_rules! conversions {
    ($($view:ident from $source:ty $([$($extra:tt)*])? => |$it:ident| $region:expr;)*) => {$(
        impl<'a, T: Plain, $($($extra)*)?> From<$source> for $view<'a, T> {
            fn from($it: $source) -> Self {
                Self::new($region)
            }
        }
    )*};
}

conversions! {
    View from &'a Buffer<T> => |it| it.view().region;
    View from &'a mut Buffer<T> => |it| it.view_mut().region;
    View from ViewMut<'a, T> => |it| it.region;
    View from &'a ViewMut<'_, T> => |it| it.region;
    View from &'a [T] => |it| Region::of_slice(it.as_ptr().cast_mut(), it.len());
    View from &'a Vec<T> => |it| View::from(it.as_slice()).region;
    View from &'a [T; N] [const N: usize] => |it| View::from(it.as_slice()).region;
    ViewMut from &'a mut Buffer<T> => |it| it.view_mut().region;
    ViewMut from &'a mut ViewMut<'_, T> => |it| it.region;
    ViewMut from &'a mut [T] => |it| Region::of_slice(it.as_mut_ptr(), it.len());
    ViewMut from &'a mut Vec<T> => |it| ViewMut::from(it.as_mut_slice()).region;
    ViewMut from &'a mut [T; N] [const N: usize] => |it| ViewMut::from(it.as_mut_slice()).region;
}
