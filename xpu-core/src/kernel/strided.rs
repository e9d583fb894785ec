//! Buffers seen as arrays of several axes.

use std::ops::{Bound, RangeBounds};

use super::Extent;
use crate::{Error, Pod, Result, View};

/// The index that stands for any outside a shape. No buffer is this long.
pub const OUTSIDE_SHAPE: u32 = Extent::LIMIT + 0x5a5a;

/// Elements to read, with a shape and a stride for each of `N` axes, from 1 to 4.
///
/// A kernel declares one as `a: Strided<f32, 2>`, and has `a[[row, column]]`, which checks each
/// index, and `a.shape()`. Slicing, transposing and broadcasting it copy nothing.
#[derive(Clone, Copy)]
pub struct Strided<'a, T, const N: usize> {
    /// Starts at the element whose indices are all 0.
    elements: View<'a, T>,
    shape: [u32; N],
    strides: [u32; N],
}

impl<'a, T: Pod, const N: usize> Strided<'a, T, N> {
    /// Sees `elements` as an array of `shape`, whose last axis is contiguous.
    ///
    /// # Errors
    ///
    /// If the shape does not have exactly that many elements.
    pub fn new(elements: impl Into<View<'a, T>>, shape: [usize; N]) -> Result<Self> {
        let (elements, mut strides, mut count) = (elements.into(), [0; N], 1usize);
        for axis in (0..N).rev() {
            strides[axis] = count;
            count = count.saturating_mul(shape[axis]);
        }
        if count != elements.len() {
            let what = format!("a buffer of shape {shape:?}");
            return Err(Error::Length { what, expected: count, actual: elements.len() });
        }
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
        const { assert!(N >= 1 && N <= 4, "a `Strided` has from 1 to 4 axes") };
        let elements = elements.into();
        let [shape, strides] = [narrowed(shape)?, narrowed(strides)?];
        let steps = shape
            .iter()
            .zip(strides)
            .map(|(&side, stride)| u128::from(side.saturating_sub(1)) * u128::from(stride));
        let needed = if shape.contains(&0) { 0 } else { steps.sum::<u128>() + 1 };
        if needed > elements.len() as u128 {
            return Err(Error::Invalid(format!(
                "a shape of {shape:?} with strides of {strides:?} needs {needed} elements, and \
                 the buffer has {}",
                elements.len()
            )));
        }
        Ok(Self { elements, shape, strides })
    }

    /// Its length along each axis.
    pub fn shape(&self) -> [usize; N] {
        self.shape.map(|side| side as usize)
    }

    /// The elements between neighbours along each axis.
    pub fn strides(&self) -> [usize; N] {
        self.strides.map(|stride| stride as usize)
    }

    /// The part whose indices along `axis` lie in `range`.
    ///
    /// # Errors
    ///
    /// If there is no such axis, or the range is not within it.
    pub fn slice(mut self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        let length = self.shape()[checked_axis::<N>(axis)?];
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
        self.shape[axis] = (end - start) as u32;
        if !self.shape.contains(&0) {
            self.elements = self.elements.slice(start * self.strides()[axis]..)?;
        }
        Ok(self)
    }

    /// The same with two axes exchanged.
    ///
    /// # Errors
    ///
    /// If there is no such axis.
    pub fn transpose(mut self, first: usize, second: usize) -> Result<Self> {
        self.shape.swap(checked_axis::<N>(first)?, checked_axis::<N>(second)?);
        self.strides.swap(first, second);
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
                    self.shape
                )));
            }
        }
        Strided::with_strides(self.elements, shape, strides)
    }
}

/// The two arguments that a kernel gets for one.
pub fn unpack<T, const N: usize>(it: Strided<'_, T, N>) -> (View<'_, T>, [[u32; N]; 2]) {
    (it.elements, [it.shape, it.strides])
}

fn checked_axis<const N: usize>(axis: usize) -> Result<usize> {
    if axis < N {
        return Ok(axis);
    }
    Err(Error::Invalid(format!("there is no axis {axis}: the axes are 0 to {}", N - 1)))
}

fn narrowed<const N: usize>(counts: [usize; N]) -> Result<[u32; N]> {
    if counts.iter().all(|&it| it as u64 <= Extent::LIMIT.into()) {
        return Ok(counts.map(|it| it as u32));
    }
    Err(Error::Invalid(format!("a side or a stride in {counts:?} is past {}", Extent::LIMIT)))
}
