//! Safe bridges between xpu and other libraries, each behind a feature of its name.
//!
//! The `xpu` crate has the same features, and shows this crate as `xpu::bridges`. A buffer or a
//! stream crosses without a copy, and work on both sides stays in order.

#[cfg(feature = "cudarc")]
pub mod cudarc;
#[cfg(feature = "dlpack")]
pub mod dlpack;
#[cfg(any(feature = "cudarc", feature = "dlpack", feature = "opencl3"))]
mod foreign;
#[cfg(feature = "nalgebra")]
pub mod nalgebra;
#[cfg(feature = "ndarray")]
pub mod ndarray;
#[cfg(feature = "opencl3")]
pub mod opencl3;
#[cfg(all(feature = "blas", any(feature = "nalgebra", feature = "ndarray")))]
mod strided;

/// The manual's examples, as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Manual;

#[cfg(any(feature = "nalgebra", feature = "ndarray"))]
fn not_on_host() -> xpu_core::Error {
    xpu_core::Error::Invalid("this buffer is not in host memory; use `download`".to_owned())
}

/// Fails unless an array of `shape` has `length` elements.
#[cfg(any(feature = "dlpack", feature = "nalgebra", feature = "ndarray"))]
fn check_shape(shape: &[usize], length: usize) -> xpu_core::Result<()> {
    let expected = shape.iter().fold(1_usize, |count, &side| count.saturating_mul(side));
    if expected == length {
        return Ok(());
    }
    let what = format!("the buffer for an array of shape {shape:?}");
    Err(xpu_core::Error::Length { what, expected, actual: length })
}
