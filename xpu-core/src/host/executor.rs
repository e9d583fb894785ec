use std::ops::Range;

use serde::Serialize;

/// The vector instructions for which host code is compiled. One build holds them all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum InstructionSet {
    /// What the build's target always has, such as SSE2.
    Baseline,
    /// Arm's, which every aarch64 processor has.
    Neon,
    /// AVX2 with FMA, F16C, BMI1, BMI2, LZCNT and POPCNT.
    Avx2,
    /// Those, and AVX-512 F, BW, CD, DQ and VL.
    Avx512,
}

impl InstructionSet {
    /// The best that this processor has.
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt)*) => { $(std::is_x86_feature_detected!($feature))&&* };
            }
            if has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt") {
                let wide = has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");
                return if wide { Self::Avx512 } else { Self::Avx2 };
            }
        }
        if cfg!(target_arch = "aarch64") { Self::Neon } else { Self::Baseline }
    }

    /// Whether this processor can run code compiled for it.
    pub fn is_available(self) -> bool {
        let best = Self::detect();
        self == best || self < best && self != Self::Neon
    }

    /// Lanes of `f32` in one vector.
    pub fn lanes(self) -> u32 {
        match self {
            Self::Baseline | Self::Neon => 4,
            Self::Avx2 => 8,
            Self::Avx512 => 16,
        }
    }
}

/// The CPU device's threads.
///
/// # Safety
///
/// [`instruction_set`](Self::instruction_set) is available, and [`for_each`](Self::for_each) does
/// exactly what it says: kernels write memory on the strength of both.
pub unsafe trait Executor: Send + Sync {
    /// How many threads work at once, the caller's included.
    fn threads(&self) -> usize;

    /// The instructions that kernels use.
    fn instruction_set(&self) -> InstructionSet;

    /// Whether kernels run with every access checked.
    fn is_checked(&self) -> bool;

    /// Calls `work` on ranges that together cover `0..count` once, and returns when all are done.
    ///
    /// Each range starts at a multiple of `grain`. A job of one grain runs on the calling thread,
    /// and so does one that finds the threads busy: calls must not wait for each other.
    fn for_each(&self, count: usize, grain: usize, work: &(dyn Fn(Range<usize>) + Sync));
}
