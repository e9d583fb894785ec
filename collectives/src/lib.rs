//! MPI-style collectives on slices and xpu buffers, and a driver and emulator for ACCL's engine.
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

pub mod accl;
mod algorithms;
mod arithmetic;
mod blame;
mod call;
mod communicator;
mod element;
mod endpoint;
mod error;
mod exchange;
#[cfg(test)]
mod fuzz;
mod job;
pub mod launch;
mod library;
mod link;
mod meeting;
#[cfg(feature = "mpi")]
pub mod mpi;
mod offload;
mod options;
mod pattern;
mod rank_file;
mod streams;
mod zmq;

pub use communicator::{Communicator, Request, RequestState, Stream};
pub use element::{DataType, Element, Reduction};
pub use error::{Error, Fault, Result};
pub use job::{Job, Launcher};
pub use options::{Options, Transport};
pub use pattern::Operation;
pub use rank_file::RankFile;
