//! The host's SIMD: the same source is compiled once for each level, and one is chosen at run time.

use super::lanes::array;

/// Proof that the host has some SIMD features.
pub(super) trait Simd: Copy {
    /// Runs `work`, which must be `#[inline(always)]`, as a function of its own that may use them.
    fn call<R>(self, work: impl FnOnce() -> R) -> R;

    /// The bytes of `inputs` that `sources` names.
    #[inline(always)]
    fn permute(self, inputs: [[u8; 64]; 2], sources: &[u8; 64]) -> [u8; 64] {
        array(|at| inputs.as_flattened()[usize::from(sources[at]) % 128])
    }
}

/// What every host of this architecture has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Baseline;

impl Simd for Baseline {
    #[inline(never)]
    fn call<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }
}

#[cfg(target_arch = "x86_64")]
macro_rules! level {
    ($name:ident: $($feature:tt),* { $($method:item)* }) => {
        #[derive(Clone, Copy, Debug)]
        pub(super) struct $name(());

        impl $name {
            fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&*).then_some(Self(()))
            }
        }

        impl Simd for $name {
            #[inline(always)]
            fn call<R>(self, work: impl FnOnce() -> R) -> R {
                $(#[target_feature(enable = $feature)])*
                #[inline(never)]
                fn call<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }
                // SAFETY: only `detect` makes this type, after finding these features.
                unsafe { call(work) }
            }

            $($method)*
        }
    };
}

#[cfg(target_arch = "x86_64")]
level!(Avx2: "avx2", "bmi2" {});

#[cfg(target_arch = "x86_64")]
level!(Avx512: "avx512vbmi", "avx512bw", "avx512dq", "avx512vl", "bmi2" {
    #[inline(always)]
    fn permute(self, [a, b]: [[u8; 64]; 2], sources: &[u8; 64]) -> [u8; 64] {
        use std::arch::x86_64::{__m512i, _mm512_permutex2var_epi8};
        use std::mem::transmute;
        // SAFETY: `self` proves AVX-512 VBMI, and any 64 bytes are valid as either type.
        unsafe {
            let [a, sources, b] = transmute::<[[u8; 64]; 3], [__m512i; 3]>([a, *sources, b]);
            transmute::<__m512i, [u8; 64]>(_mm512_permutex2var_epi8(a, sources, b))
        }
    }
});

/// One of the levels.
#[derive(Clone, Copy, Debug)]
pub(super) enum Host {
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    Baseline,
}

impl Host {
    /// The levels that this host has, from the fastest.
    pub fn available() -> impl Iterator<Item = Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Self::Avx2),
            Some(Self::Baseline),
        ];
        levels.into_iter().flatten()
    }
}
