//! The host's vector instructions: which there are, and the one way into code compiled for them.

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
/// Proof that the processor has some instructions.
///
/// # Safety
///
/// A value exists only where the processor has what the constants say.
pub unsafe trait Simd: Copy + Send + Sync {
    /// The instructions.
    const SET: InstructionSet;
    /// Whether AVX-512's permutations of bytes are among them.
    const HAS_VBMI: bool;

    /// Runs `work` as a function of its own that may use them. Only code that is inlined into that
    /// function does, so `work` and what it calls must be `#[inline(always)]`.
    fn call<R>(self, work: impl FnOnce() -> R) -> R;
}

/// Compiles a function for one of the [`Simd`] types.
#[doc(hidden)]
#[macro_export]
macro_rules! compiled_for {
    (Avx512Vbmi $($function:tt)*) => {
        $crate::compiled_for! { Avx512 #[target_feature(enable = "avx512vbmi")] $($function)* }
    };
    (Avx512 $($function:tt)*) => {
        $crate::compiled_for! {
            Avx2
            #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
            $($function)*
        }
    };
    (Avx2 $($function:tt)*) => {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
        $($function)*
    };
    ($always_present:ident $($function:tt)*) => { $($function)* };
}

macro_rules! proofs {
    ($($(#[$only:meta])? $name:ident: $set:ident, $has_vbmi:literal;)*) => {$(
        #[doc = concat!("Proof of [`InstructionSet::", stringify!($set), "`].")]
        $(#[$only])?
        #[derive(Debug, Clone, Copy)]
        pub struct $name(());

        $(#[$only])?
        // SAFETY: this module makes one only after finding its instructions.
        unsafe impl Simd for $name {
            const SET: InstructionSet = InstructionSet::$set;
            const HAS_VBMI: bool = $has_vbmi;

            #[inline(always)]
            fn call<R>(self, work: impl FnOnce() -> R) -> R {
                compiled_for! {
                    $name #[inline(never)] unsafe fn call<R>(work: impl FnOnce() -> R) -> R { work() }
                }
                // SAFETY: `self` proves the instructions.
                unsafe { call(work) }
            }
        }
    )*};
}

proofs! {
    Baseline: Baseline, false;
    #[cfg(target_arch = "aarch64")] Neon: Neon, false;
    #[cfg(target_arch = "x86_64")] Avx2: Avx2, false;
    #[cfg(target_arch = "x86_64")] Avx512: Avx512, false;
    #[cfg(target_arch = "x86_64")] Avx512Vbmi: Avx512, true;
}

#[cfg(target_arch = "x86_64")]
impl Avx512 {
    /// The narrower instructions that it includes.
    #[inline(always)]
    pub fn avx2(self) -> Avx2 {
        Avx2(())
    }

    /// The same with permutations of bytes, which the first processors with AVX-512 lack.
    #[inline]
    pub fn with_vbmi(self) -> Option<Avx512Vbmi> {
        std::is_x86_feature_detected!("avx512vbmi").then_some(Avx512Vbmi(()))
    }
}

/// An instruction set that this processor has, for [`with_simd!`](crate::host::with_simd).
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "each variant holds the proof of its name")]
pub enum Level {
    Baseline(Baseline),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
}

impl Level {
    /// `set`, if this processor has it.
    pub fn of(set: InstructionSet) -> Option<Self> {
        set.is_available().then_some(match set {
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => Self::Neon(Neon(())),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => Self::Avx2(Avx2(())),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => Self::Avx512(Avx512(())),
            _ => Self::Baseline(Baseline(())),
        })
    }

    /// All that this processor has, from the narrowest.
    pub fn all() -> impl Iterator<Item = Self> {
        use InstructionSet::*;
        [Baseline, Neon, Avx2, Avx512].into_iter().filter_map(Self::of)
    }
}

/// Evaluates an expression with the [`Simd`] proof that a [`Level`] holds.
///
/// ```
/// use xpu_core::host::{Executor, Simd, with_simd};
///
/// let values = [3_u32; 1000];
/// let sum = with_simd!(Executor::shared().level(), simd => {
///     simd.call(#[inline(always)] || values.iter().sum::<u32>())
/// });
/// assert_eq!(sum, 3000);
/// ```
///
/// After `for bytes`, AVX-512 comes with VBMI, or gives way to AVX2 where that is missing.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_simd {
    (for bytes $level:expr, $simd:ident => $body:expr) => {
        $crate::__with_simd!($level, $simd => $body, match $simd.with_vbmi() {
            Some($simd) => $body,
            None => {
                let $simd = $simd.avx2();
                $body
            }
        })
    };
    ($level:expr, $simd:ident => $body:expr) => {
        $crate::__with_simd!($level, $simd => $body, $body)
    };
    ($level:expr, $simd:ident => $body:expr, $widest:expr) => {
        match $level {
            $crate::host::Level::Baseline($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            $crate::host::Level::Neon($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::host::Level::Avx2($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::host::Level::Avx512($simd) => $widest,
        }
    };
}
