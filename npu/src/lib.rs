//! AMD Ryzen AI NPUs: a [`compiler`] for kernels, file formats, an emulator, an assembler and a
//! design builder.
//!
//! ```
//! use xpu_npu::harness::Options;
//!
//! let relu = xpu_npu::designs::find("relu")?;
//! // `Binary::read` takes a design that another compiler has built.
//! let binary = relu.design(&[])?.build()?;
//! let outcome = relu.test(&[], 1)?.run(&xpu_npu::emulator_device()?, &binary, &Options::default())?;
//! assert!(outcome.passed());
//! # Ok::<(), xpu_npu::Error>(())
//! ```
//!
//! Everything here has run on the [`emulator`]s of npu1 (AIE2) and npu2 (AIE2P), and nothing on an NPU.

pub mod aie2;
pub mod builder;
pub mod compiler;
mod compression;
pub mod designs;
mod device;
pub mod emulator;
mod error;
pub mod format;
pub mod hardware;
pub mod harness;
pub mod inspect;
pub mod launch;
mod loaded;
mod timeline;
pub mod trace;

pub use device::{EmulatorProvider, emulator_device, emulator_device_of, emulator_of};
pub use error::{Error, Result};
pub use format::Binary;
pub use hardware::{Generation, Tile};
pub use loaded::{Loaded, Operand};
pub use timeline::{Timeline, Total};

#[cfg(doctest)]
#[doc = include_str!("../docs/npu-designs.md")]
struct Guide;
