//! One SDK for CPUs, GPUs, NPUs and processing in memory, with kernels written in Rust.

mod devices;
pub mod primitives;
pub mod testing;

pub use devices::{default_device, devices, open, registry};
pub use xpu_backends as backends;
#[cfg(feature = "blas")]
pub use xpu_blas as blas;
#[cfg(feature = "collectives")]
pub use xpu_collectives as collectives;
pub use xpu_core::*;
pub use xpu_macros::{kernel, kernel_fn, kernel_struct};
#[cfg(feature = "pim")]
pub use xpu_pim as pim;
#[cfg(feature = "npu")]
pub use {devices::default_npu, xpu_npu as npu};

/// What a program that defines and launches kernels needs.
pub mod prelude {
    pub use xpu_core::kernel::{Float, Group, Integer, Item, Number, PerDevice, Scalar};
    pub use xpu_core::{Buffer, Device, Queue, bf16, f16};
    pub use xpu_macros::{kernel, kernel_fn, kernel_struct};
}

/// The manual's examples, as tests.
#[cfg(doctest)]
#[doc = include_str!("../docs/kernels.md")]
struct WritingKernels;
