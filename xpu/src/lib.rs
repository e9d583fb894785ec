//! One SDK for CPUs, GPUs, NPUs and processing in memory, with kernels written in Rust.
//!
//! ```
//! use xpu::prelude::*;
//!
//! #[kernel]
//! fn saxpy(_item: Item, a: f32, x: &f32, y: &mut f32) {
//!     *y += a * *x;
//! }
//!
//! # fn main() -> xpu::Result<()> {
//! let device = xpu::default_device()?;
//! let x = device.upload(&[1.0, 2.0, 3.0])?;
//! let mut y = device.upload(&[10.0, 20.0, 30.0])?;
//! saxpy::launch(&device.queue(), 3, 2.0, &x, &mut y)?;
//! assert_eq!(y.to_vec()?, [12.0, 24.0, 36.0]);
//! # Ok(())
//! # }
//! ```
//!
//! # Where to look
//!
//! - A [`Device`] comes from [`default_device`], [`open`] or [`devices`]. Drivers are loaded when
//!   the program runs, so one build serves every machine, and the CPU is always there.
//! - A [`Buffer`] is memory on a device, and a [`View`] borrows a part of one, or a host slice.
//! - A [`Queue`] runs work in order. A [`Sequence`] records that work once and replays it cheaply.
//! - [`#[kernel]`](macro@kernel) turns a function into a kernel for every device, and
//!   [`primitives`] has sums, scans and sorts.
//! - The modules `blas`, `pim`, `npu` and `collectives` stand on those, each behind a feature of
//!   its name. Their errors convert to [`Error`] with `?`.
//!
//! A device that was named is used, or the call fails: nothing falls back in silence. Safe code
//! cannot cause undefined behaviour on any device. HIP, the NPUs and PIM have run only on emulators
//! and stand-ins; the README has the whole table.

mod devices;
pub mod testing;

pub use devices::{default_device, devices, open, registry};
pub use xpu_backends as backends;
#[cfg(feature = "blas")]
pub use xpu_blas as blas;
#[cfg(any(
    feature = "cudarc",
    feature = "dlpack",
    feature = "nalgebra",
    feature = "ndarray",
    feature = "opencl3"
))]
pub use xpu_bridges as bridges;
#[cfg(feature = "collectives")]
pub use xpu_collectives as collectives;
pub use xpu_core::{
    Architecture, Arg, Backend, Buffer, Capabilities, DEVICE_TIME_TARGET, DType, Device,
    DeviceInfo, DeviceKind, Element, Error, Event, Grid, Inventory, Kernel, Language, Lend, Loans,
    OpenClPlace, PinnedBuffer, Pitch, Plain, Program, Provider, Queue, Rect, Registry, Result,
    Scratch, Selector, Sequence, Source, Statistics, TileLayout, TileMap, Unavailable,
    UnknownDType, View, ViewMut, backend, c32, c64, dialect, for_dtype, host,
    refuse_while_recording, variants,
};
// These have their own documentation.
#[doc(no_inline)]
pub use xpu_core::{Pod, Zeroable, bf16, bytemuck, f16, half};
#[cfg(feature = "files")]
pub use xpu_files as files;
pub use xpu_macros::{kernel, kernel_enum, kernel_fn, kernel_impl, kernel_struct, kernel_trait};
#[cfg(feature = "pim")]
pub use xpu_pim as pim;
pub use xpu_primitives as primitives;
#[cfg(feature = "npu")]
pub use {devices::default_npu, devices::default_npu_for, xpu_npu as npu, xpu_xdna as xdna};

pub mod kernel {
    //! The types of kernels written in Rust, which [`#[kernel]`](macro@crate::kernel) makes.

    pub use xpu_core::kernel::*;
}

/// What a program that defines and launches kernels needs.
pub mod prelude {
    pub use xpu_core::kernel::{
        Atomic, Corner, Factor, Float, Group, Integer, Item, Number, PerDevice, PerItem, Row,
        Scalar, Strided, StridedMut, Tile,
    };
    pub use xpu_core::{Buffer, Device, Queue, bf16, c32, c64, f16};
    pub use xpu_macros::{
        kernel, kernel_enum, kernel_fn, kernel_impl, kernel_struct, kernel_trait,
    };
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
        FirstHour "../docs/first-hour.md" if "trace";
        Kernels "../docs/kernels.md";
        Language "../docs/language.md";
        Tiles "../docs/tiles.md";
        Primitives "../docs/primitives.md";
        Runtime "../docs/runtime.md";
        Blas "../docs/blas.md" if "blas";
        Solvers "../docs/solvers.md" if "blas";
        Npu "../docs/npu.md" if "npu";
        NpuKernels "../docs/npu-kernels.md" if "npu";
        Pim "../docs/pim.md" if "pim";
        Collectives "../docs/collectives.md" if "collectives";
        Accl "../docs/accl.md" if "accl";
    }
}
