//! A module for each subcommand, with its `Arguments` and their `run`.

pub mod bench;
pub mod list_devices;
pub mod manual;
