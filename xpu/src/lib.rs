//! One SDK for CPUs, GPUs, NPUs and processing in memory, with kernels written in Rust.

mod devices;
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
pub use xpu_primitives as primitives;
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
mod manual {
    macro_rules! pages {
        ($($page:ident $file:literal $(if $feature:literal)?;)*) => {$(
            $(#[cfg(feature = $feature)])?
            #[doc = include_str!($file)]
            struct $page;
        )*};
    }

    pages! {
        Readme "../README.md";
        Kernels "../docs/kernels.md";
        Runtime "../docs/runtime.md";
        Blas "../docs/blas.md" if "blas";
        Npu "../docs/npu.md" if "npu";
        Pim "../docs/pim.md" if "pim";
        Collectives "../docs/collectives.md" if "collectives";
        Accl "../docs/accl.md" if "collectives";
    }
}
