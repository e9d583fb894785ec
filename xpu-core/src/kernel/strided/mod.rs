//! Buffers seen as arrays of several axes.

mod axes;
mod writable;

use std::ops::RangeBounds;

use axes::Axes;
pub use writable::{StridedMut, own_tile, unpack_mut};

use super::Extent;
use crate::{Error, Plain, Result, View};

/// The index that stands for any outside a shape. No buffer is this long.
pub const OUTSIDE_SHAPE: u32 = Extent::LIMIT + 0x5a5a;
/// The same for one outside the part that an item or a row may write.
pub const OUTSIDE_TILE: u32 = OUTSIDE_SHAPE + 1;

/// Elements to read, with a shape and a stride for each of `N` axes, from 1 to 4.
///
/// A kernel declares one as `a: Strided<f32, 2>`, and has `a[[row, column]]`, which checks each
/// index, and `a.shape()`. Slicing, transposing and broadcasting it copy nothing.
#[derive(Clone, Copy)]
pub struct Strided<'a, T, const N: usize> {
    /// Starts at the element whose indices are all 0.
    elements: View<'a, T>,
    axes: Axes<N>,
}

impl<'a, T: Plain, const N: usize> Strided<'a, T, N> {
    /// Sees `elements` as an array of `shape`, whose last axis is contiguous.
    ///
    /// # Errors
    ///
    /// If the shape does not have exactly that many elements.
    pub fn new(elements: impl Into<View<'a, T>>, shape: [usize; N]) -> Result<Self> {
        let elements = elements.into();
        let strides = Axes::dense_strides(shape, elements.len())?;
        Self::with_strides(elements, shape, strides)
    }

    /// Sees `elements` as an array of `shape`, with `strides` elements between neighbours.
    ///
    /// # Errors
    ///
    /// If that reaches past the last element, or a side or a stride is past [`Extent::LIMIT`].
    pub fn with_strides(
        elements: impl Into<View<'a, T>>,
        shape: [usize; N],
        strides: [usize; N],
    ) -> Result<Self> {
        let elements = elements.into();
        Ok(Self { elements, axes: Axes::new(shape, strides, elements.len())? })
    }

    /// Its length along each axis.
    pub fn shape(&self) -> [usize; N] {
        self.axes.shape.map(|side| side as usize)
    }

    /// The elements between neighbours along each axis.
    pub fn strides(&self) -> [usize; N] {
        self.axes.strides.map(|stride| stride as usize)
    }

    /// The part whose indices along `axis` lie in `range`.
    ///
    /// # Errors
    ///
    /// If there is no such axis, or the range is not within it.
    pub fn slice(mut self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        self.elements = self.elements.slice(self.axes.slice(axis, range)?..)?;
        Ok(self)
    }

    /// The same with two axes exchanged.
    ///
    /// # Errors
    ///
    /// If there is no such axis.
    pub fn transpose(mut self, first: usize, second: usize) -> Result<Self> {
        self.axes.transpose(first, second)?;
        Ok(self)
    }

    /// Repeats it to `shape`, as NumPy does: along new leading axes, and along those of length 1.
    ///
    /// # Errors
    ///
    /// If one of its other axes differs from that in `shape`, counting from the last.
    pub fn broadcast<const M: usize>(self, shape: [usize; M]) -> Result<Strided<'a, T, M>> {
        const { assert!(M >= N, "broadcasting cannot remove an axis") };
        let mut strides = [0; M];
        for (axis, side) in self.shape().into_iter().enumerate() {
            if side == shape[M - N + axis] {
                strides[M - N + axis] = self.strides()[axis];
            } else if side != 1 {
                return Err(Error::Invalid(format!(
                    "a shape of {:?} cannot be broadcast to {shape:?}: only a side of 1 repeats",
                    self.axes.shape
                )));
            }
        }
        Strided::with_strides(self.elements, shape, strides)
    }
}

/// The two arguments that a kernel gets for one.
pub fn unpack<T, const N: usize>(it: Strided<'_, T, N>) -> (View<'_, T>, [[u32; N]; 2]) {
    (it.elements, [it.axes.shape, it.axes.strides])
}
