//! A bridge to XRT's C++ interface, which alone has the hardware contexts that an NPU needs.
//!
//! It is empty without the feature `xrt`. Every C++ exception comes back as an `Err`.
//! It has run against XRT's no-op shim, and not on an NPU or an Alveo card.

#[cfg(feature = "xrt")]
mod bridge;

#[cfg(feature = "xrt")]
pub use bridge::ffi::*;
#[cfg(feature = "xrt")]
pub use cxx::{Exception, UniquePtr};
