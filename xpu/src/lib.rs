//! One SDK for CPUs, GPUs, NPUs and processing in memory, with kernels written in Rust.

mod devices;
pub mod testing;

pub use devices::{default_device, devices, open, registry};
pub use xpu_backends as backends;
pub use xpu_core::*;
