//! The harness and the suites, through the public interface.

mod harness;

#[cfg(feature = "rodinia-core")]
pub mod rodinia;
