//! The `xpu` command, run as a user runs it.

pub mod support;

#[cfg(feature = "rodinia")]
mod bench;
#[cfg(feature = "blas")]
mod blas;
#[cfg(feature = "collectives")]
mod collectives;
mod general;
#[cfg(all(
    feature = "collectives",
    feature = "npu",
    feature = "pim",
    feature = "blas",
    feature = "rodinia",
    feature = "runtime"
))]
mod manual;
#[cfg(all(feature = "blas", feature = "npu", feature = "pim", feature = "rodinia"))]
mod mistakes;
#[cfg(feature = "npu")]
mod npu;
#[cfg(feature = "pim")]
mod pim;
#[cfg(feature = "runtime")]
mod runtime;
