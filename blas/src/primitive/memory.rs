//! Where an operand's elements are.

use xpu_core::{Arg, Pod, View, ViewMut};

use crate::Result;

/// A borrowed range of a device's memory, without an element type. Whether it may be written
/// follows from its place in a primitive.
#[derive(Clone, Copy, Debug)]
pub struct Memory<'a>(View<'a, u8>);

impl<'a> Memory<'a> {
    #[inline(always)]
    pub(crate) fn new<T: Pod>(view: impl Into<View<'a, T>>) -> Self {
        Self(view.into().into_bytes())
    }

    /// The bytes, to read.
    #[inline(always)]
    pub(crate) fn view(self) -> View<'a, u8> {
        self.0
    }

    /// What follows the first `bytes`.
    pub(crate) fn skip(self, bytes: usize) -> Result<Self> {
        Ok(Self(self.0.slice(bytes..)?))
    }

    /// Whether the place `bytes` into it has an address that is a multiple of `alignment`.
    pub(crate) fn is_aligned(self, bytes: usize, alignment: usize) -> bool {
        (self.0.byte_offset() + bytes).is_multiple_of(alignment)
    }

    /// A kernel argument that is only read.
    pub(crate) fn read(self) -> Arg<'a> {
        Arg::read(self.0)
    }

    /// A kernel argument that is written.
    pub(crate) fn write(self) -> Arg<'a> {
        Arg::write(self.view_mut())
    }

    /// The bytes, for a copy or a launch to write. Only for results and for scratch memory.
    pub(crate) fn view_mut(self) -> ViewMut<'a, u8> {
        // SAFETY: results come from exclusive views, and scratch memory has one holder.
        unsafe { self.0.assume_mut() }
    }
}
