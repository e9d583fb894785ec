use std::marker::PhantomData;

use xpu_core::{View, ViewMut};

use super::{Elements, Items};
use crate::Stored;
use crate::primitive::{Memory, Step, Strided};

/// A vector to read. Routines convert `&buffer`, `&slice` and views to one.
pub type Vector<'a, T> = VectorOf<'a, View<'a, T>>;
/// A vector to write. Routines convert `&mut buffer`, `&mut slice` and views to one.
pub type VectorMut<'a, T> = VectorOf<'a, ViewMut<'a, T>>;

/// Evenly spaced elements: a [`Vector`] or a [`VectorMut`].
#[derive(Clone, Copy, Debug)]
pub struct VectorOf<'a, E> {
    pub(crate) strided: Strided<'a>,
    pub(crate) items: Items,
    elements: PhantomData<E>,
}

impl<'a, E: Elements<'a>> VectorOf<'a, E> {
    #[inline(always)]
    pub(super) fn from_parts(strided: Strided<'a>, items: Items) -> Self {
        Self { strided, items, elements: PhantomData }
    }

    /// All of `elements`.
    #[inline(always)]
    pub fn new(elements: impl Into<E>) -> Self {
        let view: View<'a, E::Entry> = elements.into().into();
        Self::from_parts(Strided::contiguous(Memory::new(view), view.len()), Items::One)
    }

    /// `length` of `elements`, `increment` apart. With a negative increment the same elements are
    /// taken in reverse, and with 0 the first is repeated.
    #[inline(always)]
    pub fn strided(elements: impl Into<E>, length: usize, increment: isize) -> Self {
        Self::from_parts(Strided { length, increment, ..Self::new(elements).strided }, Items::One)
    }

    /// `count` vectors like this one, which start `stride` elements apart.
    pub fn strided_batch(self, count: usize, stride: usize) -> Self {
        let strided = Strided { step: Step::Stride(stride), ..self.strided };
        Self::from_parts(strided, self.items.batched(count))
    }

    /// This strided batch `count` times over, as [`repeat`](crate::MatrixOf::repeat) of a matrix.
    pub fn repeat(self, count: usize, stride: usize) -> Self {
        let (items, step) = self.items.repeated(self.strided.step, count, stride);
        Self::from_parts(Strided { step, ..self.strided }, items)
    }

    /// Vectors like this one, which start `offsets` elements after it.
    pub fn batch(self, offsets: &'a [usize]) -> Self {
        let strided = Strided { step: Step::Table(Memory::new(offsets)), ..self.strided };
        Self::from_parts(strided, self.items.batched(offsets.len()))
    }

    /// The same vector, which can no longer be made a batch, and so uses no elements but its own.
    pub fn into_part(self) -> Self {
        Self::from_parts(self.strided, self.items.into_part())
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.strided.length
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T: Stored> VectorMut<'_, T> {
    /// The same vector, to read.
    #[inline(always)]
    pub fn view(&self) -> Vector<'_, T> {
        Vector::from_parts(self.strided, self.items)
    }

    /// The same vector, for a shorter time: for a call that would otherwise consume it.
    pub fn view_mut(&mut self) -> VectorMut<'_, T> {
        VectorMut::from_parts(self.strided, self.items)
    }
}

impl<'a, T: Stored, E: Into<View<'a, T>>> From<E> for Vector<'a, T> {
    #[inline(always)]
    fn from(elements: E) -> Self {
        Self::new(elements)
    }
}

impl<'a, T: Stored, E: Into<ViewMut<'a, T>>> From<E> for VectorMut<'a, T> {
    #[inline(always)]
    fn from(elements: E) -> Self {
        Self::new(elements)
    }
}
