//! The matrices of `nalgebra`. On a device they are column-major.
//!
//! Kernels on the CPU and copies take a whole matrix's `as_slice()` as it is.

use nalgebra::{DMatrix, DMatrixView, DMatrixViewMut, Dim, Scalar, Storage};
use xpu_core::{Buffer, Device, Pod, Result, View, ViewMut};
#[cfg(feature = "blas")]
use {
    nalgebra::StorageMut,
    xpu_blas::{Entry, Matrix, MatrixMut, Vector, VectorMut},
};

use crate::{check_shape, not_on_host};

/// The elements of a buffer in host memory, as a matrix.
///
/// # Errors
///
/// They are not in host memory, or are not `rows * columns` in number.
pub fn array<'a, T: Pod + Scalar>(
    view: impl Into<View<'a, T>>,
    rows: usize,
    columns: usize,
) -> Result<DMatrixView<'a, T>> {
    let elements = view.into().as_host().ok_or_else(not_on_host)?;
    check_shape(&[rows, columns], elements.len())?;
    Ok(DMatrixView::from_slice(elements, rows, columns))
}

/// Like [`array`](fn@array), to write.
///
/// # Errors
///
/// As for [`array`](fn@array).
pub fn array_mut<'a, T: Pod + Scalar>(
    view: impl Into<ViewMut<'a, T>>,
    rows: usize,
    columns: usize,
) -> Result<DMatrixViewMut<'a, T>> {
    let elements = view.into().into_host().ok_or_else(not_on_host)?;
    check_shape(&[rows, columns], elements.len())?;
    Ok(DMatrixViewMut::from_slice(elements, rows, columns))
}

/// A buffer that holds a copy of any matrix or view.
///
/// # Errors
///
/// The device has no room.
pub fn upload<T: Pod + Scalar, R: Dim, C: Dim, S: Storage<T, R, C>>(
    device: &Device,
    matrix: &nalgebra::Matrix<T, R, C, S>,
) -> Result<Buffer<T>> {
    let (rows, columns) = matrix.shape();
    let (down, across) = matrix.strides();
    if matrix.is_empty() || down != 1 || columns > 1 && across != rows {
        return device.upload(&matrix.iter().copied().collect::<Vec<_>>());
    }
    // SAFETY: the matrix borrows its elements, which are adjacent.
    device.upload(unsafe { std::slice::from_raw_parts(matrix.as_ptr(), matrix.len()) })
}

/// Waits for the work that writes a buffer of any device, and copies it to a matrix.
///
/// # Errors
///
/// Its elements are not `rows * columns` in number, or that work failed.
pub fn download<'a, T: Pod + Scalar>(
    view: impl Into<View<'a, T>>,
    rows: usize,
    columns: usize,
) -> Result<DMatrix<T>> {
    let view = view.into();
    check_shape(&[rows, columns], view.len())?;
    Ok(DMatrix::from_vec(rows, columns, view.to_vec()?))
}

/// A matrix or a view as an operand of the CPU's BLAS.
///
/// # Errors
///
/// Neither its rows nor its columns are adjacent elements.
#[cfg(feature = "blas")]
pub fn matrix<T: Entry, R: Dim, C: Dim, S: Storage<T, R, C>>(
    matrix: &nalgebra::Matrix<T, R, C, S>,
) -> Result<Matrix<'_, T>> {
    let strides = <[usize; 2]>::from(matrix.strides()).map(|stride| stride as isize);
    // SAFETY: the matrix borrows these elements.
    unsafe { crate::strided::matrix(matrix.as_ptr(), matrix.shape().into(), strides) }
}

/// Like [`matrix`], to write.
///
/// # Errors
///
/// As for [`matrix`].
#[cfg(feature = "blas")]
pub fn matrix_mut<T: Entry, R: Dim, C: Dim, S: StorageMut<T, R, C>>(
    matrix: &mut nalgebra::Matrix<T, R, C, S>,
) -> Result<MatrixMut<'_, T>> {
    let strides = <[usize; 2]>::from(matrix.strides()).map(|stride| stride as isize);
    // SAFETY: the matrix borrows these elements exclusively.
    unsafe { crate::strided::matrix(matrix.as_mut_ptr(), matrix.shape().into(), strides) }
}

/// A column vector as an operand of the CPU's BLAS.
#[cfg(feature = "blas")]
pub fn vector<T: Entry, D: Dim, S: Storage<T, D>>(
    vector: &nalgebra::Vector<T, D, S>,
) -> Vector<'_, T> {
    // SAFETY: the vector borrows these elements.
    unsafe { crate::strided::vector(vector.as_ptr(), vector.len(), vector.strides().0 as isize) }
}

/// Like [`vector`], to write.
#[cfg(feature = "blas")]
pub fn vector_mut<T: Entry, D: Dim, S: StorageMut<T, D>>(
    vector: &mut nalgebra::Vector<T, D, S>,
) -> VectorMut<'_, T> {
    let stride = vector.strides().0 as isize;
    // SAFETY: the vector borrows these elements exclusively.
    unsafe { crate::strided::vector(vector.as_mut_ptr(), vector.len(), stride) }
}
