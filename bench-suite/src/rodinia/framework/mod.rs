//! What the benchmarks share: their trait, parameters, generators, file reading and outputs.

mod benchmark;
mod entry;
mod folder;
#[cfg(any(feature = "dwt2d", feature = "srad"))]
mod image;
mod numbers;
mod outputs;
mod params;
#[cfg(any(feature = "kmeans", feature = "streamcluster"))]
pub(super) mod points;
mod random;
mod recorded;
mod suite;
mod text;

pub use benchmark::{Benchmark, Run, Work};
pub use entry::{Entry, Problem};
#[cfg(any(feature = "dwt2d", feature = "srad"))]
pub(super) use image::read_image;
pub use numbers::Numbers;
pub use outputs::{Array, Outputs};
pub use params::{Param, Params, READING_KEYS};
pub use random::{Rand, Rand48};
pub use recorded::Launches;
pub use suite::SUITE;
pub use text::{Fields, Number, Text};
pub use xpu::Element;

pub use crate::read_bytes;
