//! The `xpu` command, run as a user runs it.

pub mod support;

mod general;
#[cfg(feature = "pim")]
mod pim;
