//! The settings of level 3 on a GPU. On the CPU they change nothing.

use crate::Blas;

impl Blas {
    /// Makes `f32` and `c32` products use only ordinary `f32` arithmetic, or allows the tensor cores
    /// again. `XPU_BLAS_PLAIN=1` does the same for every `Blas`.
    ///
    /// Both ways keep the usual error bound on every input, but their roundings differ.
    pub fn set_plain_arithmetic(&self, plain: bool) {
        self.gpu().inspect(|gpu| gpu.level3.set_plain(plain));
    }

    /// Limits the device memory into which a product packs its factors, and that into which trmm
    /// copies its operand. Each is at most 4 GiB by default, and an eighth of the device's memory.
    /// Larger problems run in parts.
    pub fn set_scratch_limit(&self, bytes: u64) {
        self.gpu().inspect(|gpu| gpu.level3.set_scratch_limit(bytes));
    }
}
