//! The BLAS on every device found, against exact sums.
//!
//! `XPU_BLAS_ROUNDS` multiplies the number of random cases, and `XPU_BLAS_SEED` changes them.

#[macro_use]
mod cases;

mod arguments;
mod generator;
mod level1;
mod level2;
mod level3;
mod mixed;
mod operand;
mod reference;
mod semantics;
mod sequences;
mod solvers;
