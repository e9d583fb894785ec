//! A module for each subcommand, with its `Arguments` and their `run`.

pub mod bench;
#[cfg(feature = "blas")]
pub mod blas;
#[cfg(feature = "collectives")]
pub mod collectives;
pub mod list_devices;
pub mod manual;
#[cfg(feature = "npu")]
pub mod npu;
#[cfg(feature = "pim")]
pub mod pim;
