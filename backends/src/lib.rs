//! The backends of xpu, one module each. The `xpu` crate gathers their providers into a registry.

#[cfg(any(feature = "hip", feature = "opencl"))]
mod clang_clash;
pub mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(any(feature = "cuda", feature = "hip"))]
pub mod driver;
#[cfg(feature = "hip")]
pub mod hip;
#[cfg(feature = "opencl")]
pub mod opencl;
#[cfg(any(feature = "cuda", feature = "hip", feature = "opencl", feature = "xrt"))]
#[cfg_attr(not(any(feature = "cuda", feature = "hip", feature = "opencl")), allow(dead_code))]
mod shared;
pub mod xrt;
