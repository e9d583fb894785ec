//! Plain descriptions of the few primitives that every routine comes down to.
//!
//! Nothing here is generic over the element type, and nothing depends on the device. A description
//! reaches an engine only after its arguments were checked and the empty cases were dealt with.

mod level1;
mod level2;
mod level3;
mod memory;
mod mixed;
mod operand;
mod rotation;

pub use level1::{Map, Mapping, NormScales, Reduce, Reduction, Rotation, Strided};
pub use level2::{MatrixVector, Profile, RankUpdate, VectorSolve};
pub use level3::{Bias, Epilogue, Product, Transfer, Triangular};
pub use memory::Memory;
pub use mixed::Mixed;
pub use operand::{Diagonal, Operand, Step, Storage, Structure, Triangle};
pub(crate) use rotation::modified_rotation;

use crate::cpu::Cpu;
use crate::gpu::Gpu;
use crate::{Result, decompose};

/// Runs the primitives on one kind of device.
pub trait Engine: Send + Sync {
    fn map(&self, problem: &Map) -> Result<()>;
    fn reduce(&self, problem: &Reduce) -> Result<()>;
    fn rotation(&self, problem: &Rotation) -> Result<()>;

    fn matrix_vector(&self, problem: &MatrixVector) -> Result<()>;
    fn rank_update(&self, problem: &RankUpdate) -> Result<()>;
    fn vector_solve(&self, problem: &VectorSolve) -> Result<()>;

    fn transfer(&self, problem: &Transfer) -> Result<()>;
    fn product(&self, problem: &Product) -> Result<()>;
    fn triangular_product(&self, problem: &Triangular) -> Result<()>;

    fn mixed(&self, _: &Mixed) -> Result<()> {
        let problem = "mixed types, scales and functions need the CPU or a GPU; choose one of them";
        Err(xpu_core::Error::Invalid(problem.to_owned()).into())
    }

    /// Whether a caller's product with one row or column stays one, to be rounded as wider ones are.
    fn keeps_as_product(&self, _: &Product) -> bool {
        false
    }

    /// The order of the largest triangle that [`solve_block`](Self::solve_block) takes.
    fn solve_order(&self, problem: &Triangular) -> usize;
    fn solve_block(&self, problem: &Triangular) -> Result<()>;

    /// Solves with a triangle of any order.
    fn solve(&self, problem: &Triangular) -> Result<()> {
        decompose::solve(self, problem)
    }

    /// The host's threads, if it runs on them at once.
    fn cpu(&self) -> Option<&Cpu> {
        None
    }

    /// Itself, if it runs generated kernels.
    fn gpu(&self) -> Option<&Gpu> {
        None
    }
}
