//! Verified benchmarks for xpu's devices: one measuring harness, the suites that use it, and the
//! tables, files and pages that show their results.
//!
//! A [`Suite`] turns a [`Request`] into [`Case`]s and hands each, with its [`Workload`], to a
//! [`Session`], which times it, verifies it and keeps a [`Record`]. A program can do the same with
//! work of its own:
//!
//! ```
//! use xpu::{Buffer, Queue};
//! use xpu_bench::{Case, Plan, Result, Session, Workload, verify};
//!
//! struct Fill(Queue, Buffer<u32>);
//!
//! impl Workload for Fill {
//!     fn reset(&mut self) -> Result<()> {
//!         Ok(self.0.fill(&mut self.1, 0)?)
//!     }
//!     fn run(&mut self) -> Result<()> {
//!         Ok(self.0.fill(&mut self.1, 7)?)
//!     }
//!     fn verify(&mut self) -> Result<()> {
//!         verify::equal("values", &self.1.to_vec()?, &[7; 1000])
//!     }
//! }
//!
//! let device = xpu::open("cpu")?;
//! let mut session = Session::new("example", Plan::default());
//! let case = Case::new("fill", &device).param("n", 1000).bytes(4000.0);
//! session.measure(case, || Ok(Fill(device.queue(), device.zeros(1000)?)));
//! assert!(session.finish().results[0].verified);
//! # Ok::<(), xpu_bench::Error>(())
//! ```

mod error;
mod harness;
mod input;
#[cfg(any(feature = "blas", feature = "primitives"))]
mod library;
mod peak;
pub mod power;
pub mod report;
pub mod results;
pub mod verify;

#[cfg(feature = "blas")]
pub mod blas;
#[cfg(feature = "collectives")]
pub mod collectives;
#[cfg(feature = "kernels")]
pub mod kernels;
#[cfg(feature = "npu")]
pub mod npu;
#[cfg(feature = "pim")]
pub mod pim;
#[cfg(feature = "primitives")]
pub mod primitives;
#[cfg(feature = "rodinia-core")]
pub mod rodinia;

#[cfg(feature = "runtime")]
pub mod runtime;

pub use error::{Error, Result};
pub use harness::{
    Case, Flag, Plan, Progress, Request, Session, Settings, Size, Suite, Workload, is_same_name,
    timed, use_cpus,
};
pub use input::{listed_files, read_bytes};
pub use peak::Peak;
pub use results::{Picture, Precision, Record, Results, Value};

/// Every suite in this build. The command line offers each as `xpu bench NAME`.
pub const SUITES: &[Suite] = &[
    #[cfg(feature = "collectives")]
    collectives::SUITE,
    #[cfg(feature = "blas")]
    blas::SUITE,
    #[cfg(feature = "rodinia-core")]
    rodinia::SUITE,
    #[cfg(feature = "pim")]
    pim::SUITE,
    #[cfg(feature = "runtime")]
    runtime::SUITE,
    #[cfg(feature = "primitives")]
    primitives::SUITE,
    #[cfg(feature = "kernels")]
    kernels::SUITE,
    #[cfg(feature = "npu")]
    npu::SUITE,
];
