//! The matrix-matrix primitives as generated kernels.

/// What the matrix-matrix primitives keep between calls.
#[derive(Default)]
pub(crate) struct State {}

use super::Gpu;
use crate::Result;
use crate::primitive::{Product, Triangular};

fn missing(gpu: &Gpu) -> Result<()> {
    Err(xpu_core::Error::unsupported(gpu.info().selector, "level 3", "use the CPU").into())
}

pub(crate) fn product(gpu: &Gpu, _: &Product) -> Result<()> {
    missing(gpu)
}

pub(crate) fn triangular_product(gpu: &Gpu, _: &Triangular) -> Result<()> {
    missing(gpu)
}

pub(crate) fn solve_order(_: &Gpu, _: &Triangular) -> usize {
    64
}

pub(crate) fn solve_block(gpu: &Gpu, _: &Triangular) -> Result<()> {
    missing(gpu)
}
