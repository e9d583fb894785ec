//! AMD Ryzen AI NPU designs: file formats, an AIE2 emulator, an assembler and a design builder.

pub mod aie2;
mod error;

pub use error::{Error, Result};
