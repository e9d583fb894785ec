//! The typed stand-ins for a kernel's values.

use std::marker::PhantomData;

use crate::kernel::Value;
use crate::kernel::value::Structure;

/// Stands for a value of type `T`.
pub struct Handle<T>(pub(super) usize, PhantomData<fn() -> T>);

/// The type of a buffer or a shared array.
pub struct SliceOf<T>(PhantomData<T>);

#[diagnostic::on_unimplemented(message = "only arrays and buffers have elements")]
pub trait Indexed {
    type Element;
}

impl<T> Indexed for SliceOf<T> {
    type Element = T;
}

impl<T, const N: usize> Indexed for [T; N] {
    type Element = T;
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> Handle<T> {
    #[inline(always)]
    pub(super) fn new(position: usize) -> Self {
        Self(position, PhantomData)
    }

    #[inline(always)]
    pub fn untyped(self) -> Handle<()> {
        Handle::new(self.0)
    }

    /// Some value of the type, to find a method or a variant by.
    #[inline(always)]
    pub fn example(self) -> T
    where
        T: Value,
    {
        T::BLANK
    }

    #[inline(always)]
    pub fn fields(self) -> T::Fields
    where
        T: Structure,
    {
        T::FIELDS
    }
}
