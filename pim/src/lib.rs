//! Processing in memory: a runtime for Samsung's HBM-PIM, and a cycle-exact emulator of it.
//!
//! Everything here has run only on the emulator. Real HBM-PIM needs a driver that is not public;
//! one would implement [`driver::Driver`]. Cycle counts agree with the figures measured on
//! Samsung's PIMSimulator.
//!
//! ```
//! use xpu_core::f16;
//! use xpu_pim::{Config, Matrix, Pim};
//!
//! let pim = Pim::emulated(Config::default())?;
//! let values = vec![f16::from_f32(0.5); 4096 * 256];
//! let weights = pim.convert_weights(Matrix::output_major(&values, 4096, 256))?;
//! let mut output = vec![f16::ZERO; 4096];
//! let report = pim.gemv(&weights, &[f16::ONE; 256], &mut output)?;
//! assert_eq!(output[0].to_f32(), 128.0);
//! assert!(report.pim_cycles < report.host_cycles);
//! # Ok::<(), xpu_pim::Error>(())
//! ```
//!
//! An element-wise `#[kernel]` over `f16` launches on the device's queue like any other.
//!
//! [`Pim`] runs operations and [`Estimator`] times them by shape alone. Beneath them, [`isa`]
//! assembles programs, the [`interpreter`] runs any request stream, and [`timing`] times one.

pub mod address;
mod compiler;
mod config;
pub mod driver;
mod emulator;
mod error;
pub mod interpreter;
pub mod isa;
mod kernel;
mod lanes;
mod logging;
mod mode;
mod operation;
pub mod profile;
mod report;
mod runtime;
pub mod timing;
pub mod trace;
pub mod transformer;

pub use config::Config;
pub use emulator::{Emulator, PimProvider};
pub use error::{Error, Result};
pub use logging::log_level;
pub use operation::{Elementwise, FeatureShape, Operation, WeightShape};
pub use report::{Energy, Estimator, Report, Unit};
pub use runtime::{BatchNorm, Gemm, GemmWeights, Matrix, Order, Pim, Route, Weights};
