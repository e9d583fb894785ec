//! The Rodinia suite. Each benchmark is a module that implements [`Benchmark`].
//!
//! A benchmark has a cargo feature of its name, and `rodinia` turns them all on.

mod framework;

pub use framework::*;

/// Every benchmark in this build.
pub const BENCHMARKS: &[Entry] = &[];
