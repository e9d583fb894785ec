//! The harness and the suites, through the public interface.

mod harness;
mod limits;
#[cfg(feature = "npu")]
mod npu;
mod power;
mod results;

#[cfg(feature = "rodinia-core")]
pub mod rodinia;
