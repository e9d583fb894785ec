//! MPI-style collectives on slices and xpu buffers.
//!
//! ```
//! use xpu_collectives::{Communicator, Reduction};
//!
//! // Separate processes call `Communicator::from_env()` instead.
//! std::thread::scope(|scope| {
//!     for world in Communicator::threads(3)? {
//!         scope.spawn(move || {
//!             let mut values = [world.rank() as f32, 1.0];
//!             world.allreduce_in_place(&mut values, Reduction::Sum).unwrap();
//!             assert_eq!(values, [3.0, 3.0]);
//!         });
//!     }
//!     Ok::<(), xpu_collectives::Error>(())
//! })?;
//! # Ok::<(), xpu_collectives::Error>(())
//! ```
//!
//! The ACCL driver has run only against emulators and register-level models, not on an FPGA, and
//! nothing here has run on an AMD GPU.

mod algorithms;
mod call;
mod communicator;
mod endpoint;
mod exchange;
#[cfg(test)]
mod fuzz;
mod job;
pub mod launch;
mod layout;
mod link;
mod mailbox;
mod meeting;
#[cfg(feature = "mpi")]
pub mod mpi;
mod offload;
mod options;
mod roll_call;
#[cfg(test)]
mod simulation;
mod streams;

pub use communicator::{Communicator, Request, RequestState, Stream};
pub use job::{Job, Launcher};
pub use options::{Options, Transport};
#[cfg(feature = "accl")]
pub use xpu_accl as accl;
#[cfg(any(feature = "gpu", feature = "mpi"))]
use xpu_collectives_base::library;
pub use xpu_collectives_base::{Error, Fault, Operation, RankFile, Reduction, Result};
use xpu_collectives_base::{arithmetic, error, pattern, zmq};
pub use xpu_core::{DType, Element};
