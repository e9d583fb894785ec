//! The typed stand-ins for a kernel's values.

#![allow(missing_docs, reason = "each item is named for what it stands for")]

use std::marker::PhantomData;

use crate::kernel::Value;
use crate::kernel::value::zeroed;

/// Stands for a value of type `T`.
pub struct Handle<T>(pub(super) usize, PhantomData<fn() -> T>);

/// Stands for a branch that ends in a `T`.
pub struct Traced<T>(pub(super) Handle<T>);

/// The type of a buffer or a shared array.
pub struct SliceOf<T>(PhantomData<T>);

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
    pub(super) fn new(position: usize) -> Self {
        Self(position, PhantomData)
    }

    pub fn untyped(self) -> Handle<()> {
        Handle::new(self.0)
    }

    /// Some value of the type, for a closure that only relates types.
    pub fn example(self) -> T
    where
        T: Value,
    {
        zeroed()
    }
}

/// How a `for` loop counts.
pub enum Stepping<T> {
    Up,
    UpThrough,
    Down,
    By(T),
}

impl<T> Stepping<T> {
    pub(super) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Stepping<U> {
        match self {
            Self::Up => Stepping::Up,
            Self::UpThrough => Stepping::UpThrough,
            Self::Down => Stepping::Down,
            Self::By(step) => Stepping::By(convert(step)),
        }
    }
}
