//! What xpu's communicators and its ACCL driver share. Programs reach it through `xpu::collectives`.

pub mod arithmetic;
pub mod error;
pub mod library;
pub mod pattern;
mod rank_file;
mod reduction;
mod status;
pub mod zmq;

pub use error::{Error, Fault, Result};
pub use pattern::Operation;
pub use rank_file::RankFile;
pub use reduction::Reduction;
pub use status::Status;
use xpu_core::DType;

/// The most ranks in a job.
pub const MAX_RANKS: usize = 4096;

/// Refuses a job of no ranks or of too many, and a rank that it does not have.
pub fn check_place(rank: usize, size: usize) -> Result<()> {
    require!((1..=MAX_RANKS).contains(&size), "a job has 1 to {MAX_RANKS} ranks, not {size}");
    require!(rank < size, "a job of {size} has no rank {rank}; ranks count from 0");
    Ok(())
}
