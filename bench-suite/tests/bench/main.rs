//! The harness and the suites, through the public interface.

mod harness;
mod power;
mod results;

#[cfg(feature = "rodinia-core")]
pub mod rodinia;
