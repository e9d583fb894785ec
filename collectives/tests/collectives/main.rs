//! Collectives, on every transport at hand.

mod damage;
mod driver;
mod emulator;
mod emulator_fuzz;
mod faults;
mod gpu;
mod hardware;
#[cfg(all(feature = "mpi", target_os = "linux"))]
mod hosts;
mod job;
mod messages;
#[cfg(all(feature = "mpi", target_os = "linux"))]
mod mpi;
mod processes;
mod properties;
mod support;
