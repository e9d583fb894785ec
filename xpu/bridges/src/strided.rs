//! The BLAS's matrices and vectors over another library's strided elements, between which others'
//! may lie.

use xpu_blas::{Elements, Layout, MatrixOf, VectorOf};
use xpu_core::{Error, Result, ViewMut};

/// # Safety
///
/// The elements that `shape` and `strides` describe from `start` are borrowed for `'a`, in the way
/// that `E` stands for.
pub(crate) unsafe fn matrix<'a, E: Elements<'a> + From<ViewMut<'a, E::Entry>>>(
    start: *const E::Entry,
    shape: [usize; 2],
    strides: [isize; 2],
) -> Result<MatrixOf<'a, E>> {
    // The leading dimension, if the elements along `inner` are adjacent.
    let pitch = |outer: usize, inner: usize| {
        let least = shape[inner].max(1);
        if shape.contains(&0) {
            return Some(least);
        }
        let pitch = if shape[outer] == 1 { least } else { strides[outer].try_into().ok()? };
        ((shape[inner] == 1 || strides[inner] == 1) && pitch >= least).then_some(pitch)
    };
    let (layout, pitch, [lines, run]) = match (pitch(1, 0), pitch(0, 1)) {
        (Some(pitch), _) => (Layout::ColumnMajor, pitch, [shape[1], shape[0]]),
        (_, Some(pitch)) => (Layout::RowMajor, pitch, shape),
        _ => {
            return Err(Error::Invalid(format!(
                "a matrix of shape {shape:?} with strides {strides:?} is made of neither rows nor \
                 columns of adjacent elements, in order; copy it first"
            )));
        }
    };
    let span = if shape.contains(&0) { 0 } else { (lines - 1) * pitch + run };
    // SAFETY: the span ends with the last element, and a part uses none but its own.
    let elements = unsafe { ViewMut::from_raw_parts(start.cast_mut(), span) };
    Ok(MatrixOf::<E>::new(elements, layout, shape[0], shape[1], pitch).into_part())
}

/// # Safety
///
/// As for [`matrix`].
pub(crate) unsafe fn vector<'a, E: Elements<'a> + From<ViewMut<'a, E::Entry>>>(
    first: *const E::Entry,
    length: usize,
    stride: isize,
) -> VectorOf<'a, E> {
    let stride = if length > 1 { stride } else { 1 };
    let reach = length.saturating_sub(1) * stride.unsigned_abs();
    let lowest = if stride < 0 { first.wrapping_sub(reach) } else { first };
    // SAFETY: the span runs from the lowest element to the highest, and a part uses only its own.
    let elements = unsafe { ViewMut::from_raw_parts(lowest.cast_mut(), reach + length.min(1)) };
    VectorOf::<E>::strided(elements, length, stride).into_part()
}
