//! A complete BLAS for CPUs and GPUs.
//!
//! [`Blas`] has the routines. They take [`Matrix`] and [`Vector`] views, which carry the layout,
//! the stored triangle, the transposition and the batch, and are generic over the [`Entry`].
//!
//! ```
//! use xpu_blas::{Blas, Matrix, MatrixMut, Side, Triangle};
//! # let device = xpu::open("cpu")?;
//!
//! let blas = Blas::new(&device.queue())?;
//! let a = device.upload(&[2.0, f32::NAN, 1.0, 3.0])?;
//! let b = device.upload(&[1.0, 0.0, 1.0, 0.0, 1.0, 1.0])?;
//! let mut c = device.zeros(6)?;
//!
//! let a = Matrix::row_major(&a, 2, 2).symmetric(Triangle::Lower);
//! let b = Matrix::row_major(&b, 2, 3);
//! blas.symm(Side::Left, 1.0, a, b, 0.0, MatrixMut::row_major(&mut c, 2, 3))?;
//! assert_eq!(c.to_vec()?, [2.0, 1.0, 3.0, 1.0, 3.0, 4.0]);
//! assert_eq!(blas.iamax(&c)?, 5);
//! # Ok::<(), xpu_blas::Error>(())
//! ```
//!
//! Every routine comes down to a few primitives over an operand's storage. The CPU runs them as
//! vectorised Rust; every other device gets C that is generated for the case at hand. It has run on
//! x86-64 CPUs, PoCL, and an NVIDIA H200 through CUDA and OpenCL, and not on AMD's cards.

mod check;
mod cpu;
mod decompose;
mod entry;
mod error;
mod format;
mod function;
mod gpu;
mod multiplier;
mod primitive;
mod recording;
mod routines;
mod solver;

mod target;
pub mod tune;
mod view;

pub use entry::{Entry, Field, Real};
pub use error::{Error, Result};
pub use format::{Format, Gives, Output, Stored, f8e4m3, f8e5m2};
pub use function::Function;
pub use gpu::level3::IntegerUnits;
pub use half::{bf16, f16};
pub use primitive::{Diagonal, Triangle};
pub use routines::{Blas, Epilogue, Index, Side};
pub use solver::{Refinement, Transpose};
pub use target::Target;
pub use view::{
    Elements, Layout, Matrix, MatrixMut, MatrixOf, Vector, VectorMut, VectorOf, form, storage,
};
pub use xpu_core::{DType, Element, c32, c64};

/// What [`epilogue!`] expands to. Nothing else should use it.
#[doc(hidden)]
pub mod support {
    pub use xpu_core as core;
    pub use xpu_core::kernel::Item;

    pub use crate::function::{Line, Parts};
}
