//! The arrays of `ndarray`. On a device they are row-major.

use ndarray::{Array, ArrayView, ArrayViewMut, Dimension, IntoDimension, ShapeError};
use xpu_core::{Buffer, Device, Error, Pod, Result, View, ViewMut};
#[cfg(feature = "blas")]
use {
    ndarray::{ArrayView1, ArrayView2, ArrayViewMut1, ArrayViewMut2},
    xpu_blas::{Entry, Matrix, MatrixMut, Vector, VectorMut},
};

use crate::{check_shape, not_on_host};

/// An array's own elements, for a kernel on the CPU or a copy to any device.
///
/// # Errors
///
/// It is not in the standard layout. [`upload`] takes any.
pub fn view<'a, T: Pod, D: Dimension>(array: ArrayView<'a, T, D>) -> Result<View<'a, T>> {
    array.to_slice().map(View::from).ok_or_else(not_standard)
}

/// Like [`view`], to write.
///
/// # Errors
///
/// It is not in the standard layout.
pub fn view_mut<'a, T: Pod, D: Dimension>(array: ArrayViewMut<'a, T, D>) -> Result<ViewMut<'a, T>> {
    array.into_slice().map(ViewMut::from).ok_or_else(not_standard)
}

/// The elements of a buffer in host memory, as an array.
///
/// # Errors
///
/// They are not in host memory, or `shape` does not have their number.
pub fn array<'a, T: Pod, S: IntoDimension>(
    view: impl Into<View<'a, T>>,
    shape: S,
) -> Result<ArrayView<'a, T, S::Dim>> {
    let elements = view.into().as_host().ok_or_else(not_on_host)?;
    ArrayView::from_shape(checked(shape, elements.len())?, elements).map_err(bad_shape)
}

/// Like [`array`](fn@array), to write.
///
/// # Errors
///
/// As for [`array`](fn@array).
pub fn array_mut<'a, T: Pod, S: IntoDimension>(
    view: impl Into<ViewMut<'a, T>>,
    shape: S,
) -> Result<ArrayViewMut<'a, T, S::Dim>> {
    let elements = view.into().into_host().ok_or_else(not_on_host)?;
    ArrayViewMut::from_shape(checked(shape, elements.len())?, elements).map_err(bad_shape)
}

/// A buffer that holds a copy of an array of any layout.
///
/// # Errors
///
/// The device has no room.
pub fn upload<T: Pod, D: Dimension>(
    device: &Device,
    array: ArrayView<'_, T, D>,
) -> Result<Buffer<T>> {
    device.upload(array.as_standard_layout().as_slice().ok_or_else(not_standard)?)
}

/// Waits for the work that writes a buffer of any device, and copies it to an array.
///
/// # Errors
///
/// `shape` does not have the number of its elements, or that work failed.
pub fn download<'a, T: Pod, S: IntoDimension>(
    view: impl Into<View<'a, T>>,
    shape: S,
) -> Result<Array<T, S::Dim>> {
    let view = view.into();
    Array::from_shape_vec(checked(shape, view.len())?, view.to_vec()?).map_err(bad_shape)
}

/// An array as an operand of the CPU's BLAS. It may be a block or a transpose of another.
///
/// # Errors
///
/// Neither its rows nor its columns are adjacent elements, or an axis is reversed.
#[cfg(feature = "blas")]
pub fn matrix<T: Entry>(array: ArrayView2<'_, T>) -> Result<Matrix<'_, T>> {
    let strides = [array.strides()[0], array.strides()[1]];
    // SAFETY: the array borrows these elements.
    unsafe { crate::strided::matrix(array.as_ptr(), array.dim().into(), strides) }
}

/// Like [`matrix`], to write.
///
/// # Errors
///
/// As for [`matrix`].
#[cfg(feature = "blas")]
pub fn matrix_mut<T: Entry>(mut array: ArrayViewMut2<'_, T>) -> Result<MatrixMut<'_, T>> {
    let strides = [array.strides()[0], array.strides()[1]];
    // SAFETY: the array borrows these elements exclusively.
    unsafe { crate::strided::matrix(array.as_mut_ptr(), array.dim().into(), strides) }
}

/// An array with any stride as an operand of the CPU's BLAS.
#[cfg(feature = "blas")]
pub fn vector<T: Entry>(array: ArrayView1<'_, T>) -> Vector<'_, T> {
    // SAFETY: the array borrows these elements.
    unsafe { crate::strided::vector(array.as_ptr(), array.len(), array.strides()[0]) }
}

/// Like [`vector`], to write.
#[cfg(feature = "blas")]
pub fn vector_mut<T: Entry>(mut array: ArrayViewMut1<'_, T>) -> VectorMut<'_, T> {
    // SAFETY: the array borrows these elements exclusively.
    unsafe { crate::strided::vector(array.as_mut_ptr(), array.len(), array.strides()[0]) }
}

fn checked<S: IntoDimension>(shape: S, length: usize) -> Result<S::Dim> {
    let shape = shape.into_dimension();
    check_shape(shape.slice(), length).map(|()| shape)
}

fn not_standard() -> Error {
    Error::Invalid("the array's elements are not adjacent and row-major; use `upload`".to_owned())
}

fn bad_shape(error: ShapeError) -> Error {
    Error::Invalid(error.to_string())
}
