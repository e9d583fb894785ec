//! The arithmetic of shapes and strides.

use std::ops::{Bound, RangeBounds};

use crate::kernel::Extent;
use crate::{Error, Result};

/// A shape and its strides, which stay within the elements that they were made for.
#[derive(Clone, Copy)]
pub(super) struct Axes<const N: usize> {
    pub(super) shape: [u32; N],
    pub(super) strides: [u32; N],
}

impl<const N: usize> Axes<N> {
    /// The strides that lay `shape` over exactly `length` elements, with its last axis contiguous.
    pub(super) fn dense_strides(shape: [usize; N], length: usize) -> Result<[usize; N]> {
        let (mut strides, mut count) = ([0; N], 1usize);
        for axis in (0..N).rev() {
            strides[axis] = count;
            count = count.saturating_mul(shape[axis]);
        }
        if count != length {
            let what = format!("a buffer of shape {shape:?}");
            return Err(Error::Length { what, expected: count, actual: length });
        }
        Ok(strides)
    }

    pub(super) fn new(shape: [usize; N], strides: [usize; N], length: usize) -> Result<Self> {
        const { assert!(N >= 1 && N <= 4, "a strided view has from 1 to 4 axes") };
        let [shape, strides] = [narrowed(shape)?, narrowed(strides)?];
        let steps = shape
            .iter()
            .zip(strides)
            .map(|(&side, stride)| u128::from(side.saturating_sub(1)) * u128::from(stride));
        let needed = if shape.contains(&0) { 0 } else { steps.sum::<u128>() + 1 };
        if needed > length as u128 {
            return Err(Error::Invalid(format!(
                "a shape of {shape:?} with strides of {strides:?} needs {needed} elements, and \
                 the buffer has {length}"
            )));
        }
        Ok(Self { shape, strides })
    }

    /// Whether each axis steps past all the elements of those with shorter strides.
    pub(super) fn are_nested(&self) -> bool {
        let mut axes: [_; N] = std::array::from_fn(|axis| (self.strides[axis], self.shape[axis]));
        axes.sort_unstable();
        let mut long = axes.into_iter().filter(|(_, side)| *side > 1);
        let reach = long.try_fold(0u128, |reach, (stride, side)| {
            (u128::from(stride) > reach).then(|| reach + u128::from(stride) * u128::from(side - 1))
        });
        self.shape.contains(&0) || reach.is_some()
    }

    /// Keeps the indices in `range` along `axis`, and gives the offset of the new first element.
    pub(super) fn slice(&mut self, axis: usize, range: impl RangeBounds<usize>) -> Result<usize> {
        let length = self.shape[checked_axis::<N>(axis)?] as usize;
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
        Ok(if self.shape.contains(&0) { 0 } else { start * self.strides[axis] as usize })
    }

    pub(super) fn transpose(&mut self, first: usize, second: usize) -> Result<()> {
        self.shape.swap(checked_axis::<N>(first)?, checked_axis::<N>(second)?);
        self.strides.swap(first, second);
        Ok(())
    }
}

fn checked_axis<const N: usize>(axis: usize) -> Result<usize> {
    if axis < N {
        return Ok(axis);
    }
    Err(Error::Invalid(format!("there is no axis {axis}: the axes are 0 to {}", N - 1)))
}

pub(super) fn narrowed<const N: usize>(counts: [usize; N]) -> Result<[u32; N]> {
    if counts.iter().all(|&it| it as u64 <= Extent::LIMIT.into()) {
        return Ok(counts.map(|it| it as u32));
    }
    Err(Error::Invalid(format!("a side or a stride in {counts:?} is past {}", Extent::LIMIT)))
}
