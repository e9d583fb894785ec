//! A complete BLAS for CPUs and GPUs.

mod error;
mod gpu;
pub mod primitive;
mod scalar;

pub use error::{Error, Result};
pub use half::{bf16, f16};
pub use scalar::{Kind, c32, c64};
