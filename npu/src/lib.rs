//! AMD Ryzen AI NPU designs: file formats, an AIE2 emulator, an assembler and a design builder.

pub mod aie2;
pub mod builder;
pub mod designs;
pub mod emulator;
mod error;
pub mod format;
pub mod hardware;
pub mod harness;
pub mod inspect;
mod provider;
mod timeline;
pub mod trace;

pub use error::{Error, Result};
pub use format::Binary;
pub use hardware::Tile;
pub use provider::{EmulatorProvider, emulator_device};
pub use timeline::{Timeline, Total};
