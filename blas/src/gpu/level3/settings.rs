//! The settings of level 3 on a GPU. On the CPU they change nothing.

use crate::Blas;

/// When `f64` and `c64` products run on a card's integer matrix units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IntegerUnits {
    /// At the sizes at which the card has measured them faster.
    #[default]
    WhereFaster,
    /// From a depth of 256, and with ordinary integer arithmetic where there are no such units.
    Always,
    /// In no product.
    Never,
}

impl Blas {
    /// Says when `f64` and `c64` products use the integer matrix units. Every choice keeps the usual
    /// error bound on every input, but their roundings differ.
    pub fn set_integer_units(&self, units: IntegerUnits) {
        self.gpu().inspect(|gpu| gpu.level3.set_integer_units(units));
    }

    /// Makes `f32` and `c32` products use only ordinary `f32` arithmetic, and keeps `f64` and `c64`
    /// off the integer units, or undoes that. `XPU_BLAS_PLAIN=1` does the same for every `Blas`.
    ///
    /// Both ways keep the usual error bound on every input, but their roundings differ.
    pub fn set_plain_arithmetic(&self, plain: bool) {
        self.gpu().inspect(|gpu| gpu.level3.set_plain(plain));
    }

    /// Limits the device memory into which a product packs its factors, and that into which trmm
    /// copies its operand. Each is at most 12 GiB by default, and an eighth of the device's memory.
    /// Larger problems run in parts.
    pub fn set_scratch_limit(&self, bytes: u64) {
        self.gpu().inspect(|gpu| gpu.level3.set_scratch_limit(bytes));
    }
}
