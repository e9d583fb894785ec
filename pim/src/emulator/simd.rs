//! A PIM block's sixteen lanes on the host's vector units.
//!
//! Values are held as `f32` and rounded to `f16` after every operation. `f32` has more than twice
//! the bits, so rounding twice gives what one `f16` operation would.

use half::slice::HalfFloatSliceExt;
use xpu_core::f16;

use crate::address::LANES;

/// Sixteen `f16` values.
pub(super) trait Lanes: Copy {
    fn load(values: &[f16; LANES]) -> Self;
    fn store(self) -> [f16; LANES];
    fn add(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;

    /// Up to sixteen values, then zeros.
    #[inline(always)]
    fn load_start(values: &[f16]) -> Self {
        if let Some(whole) = values.first_chunk() {
            return Self::load(whole);
        }
        let mut padded = [f16::ZERO; LANES];
        padded[..values.len()].copy_from_slice(values);
        Self::load(&padded)
    }
}

/// Work that is compiled once for each instruction set. `run` must be `#[inline(always)]`.
pub(super) trait Kernel {
    fn run<L: Lanes>(self);
}

/// Runs `kernel` on the widest vectors that this processor has.
pub(super) fn dispatch(kernel: impl Kernel) {
    #[cfg(target_arch = "x86_64")]
    let Err(kernel) = x86::try_avx512(kernel).or_else(x86::try_f16c) else {
        return;
    };
    kernel.run::<Portable>();
}

/// `half` converts with the processor's own instructions where it has them, as on AArch64.
#[derive(Clone, Copy)]
pub(super) struct Portable([f32; LANES]);

impl Lanes for Portable {
    #[inline(always)]
    fn load(values: &[f16; LANES]) -> Self {
        let mut wide = [0.0; LANES];
        values.convert_to_f32_slice(&mut wide);
        Self(wide)
    }

    #[inline(always)]
    fn store(self) -> [f16; LANES] {
        let mut narrow = [f16::ZERO; LANES];
        narrow.convert_from_f32_slice(&self.0);
        narrow
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::load(&Self(std::array::from_fn(|lane| self.0[lane] + other.0[lane])).store())
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::load(&Self(std::array::from_fn(|lane| self.0[lane] * other.0[lane])).store())
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::{Zeroable, cast};

    use super::{Kernel, LANES, Lanes, f16};

    macro_rules! lanes {
        ($try_run:ident, $name:ident([$wide:ty; $count:literal]), [$($feature:tt),+],
         $widen:ident, $narrow:ident -> $packed:ty, $add:ident, $mul:ident) => {
            /// Runs `kernel`, or gives it back if the processor lacks the instructions.
            pub(in crate::emulator) fn $try_run<K: Kernel>(kernel: K) -> Result<(), K> {
                // Declared here so that only `run` can make one.
                #[derive(Clone, Copy)]
                struct $name([$wide; $count]);

                impl Lanes for $name {
                    #[inline(always)]
                    fn load(values: &[f16; LANES]) -> Self {
                        let packed: [$packed; $count] = cast(*values);
                        // SAFETY: zero bits are valid floats.
                        let mut wide: [$wide; $count] = unsafe { std::mem::zeroed() };
                        for (wide, packed) in wide.iter_mut().zip(packed) {
                            // SAFETY: `run` has the features, and is the only user of this type.
                            *wide = unsafe { $widen(packed) };
                        }
                        Self(wide)
                    }

                    #[inline(always)]
                    fn store(self) -> [f16; LANES] {
                        let mut packed: [$packed; $count] = Zeroable::zeroed();
                        for (packed, wide) in packed.iter_mut().zip(self.0) {
                            // SAFETY: as above.
                            *packed = unsafe { $narrow::<_MM_FROUND_TO_NEAREST_INT>(wide) };
                        }
                        cast(packed)
                    }

                    #[inline(always)]
                    fn add(mut self, other: Self) -> Self {
                        for (it, other) in self.0.iter_mut().zip(other.0) {
                            // SAFETY: as above.
                            *it = unsafe { $add(*it, other) };
                        }
                        Self::load(&self.store())
                    }

                    #[inline(always)]
                    fn mul(mut self, other: Self) -> Self {
                        for (it, other) in self.0.iter_mut().zip(other.0) {
                            // SAFETY: as above.
                            *it = unsafe { $mul(*it, other) };
                        }
                        Self::load(&self.store())
                    }
                }

                $(#[target_feature(enable = $feature)])+
                fn run(kernel: impl Kernel) {
                    kernel.run::<$name>();
                }

                if !($(is_x86_feature_detected!($feature))&&+) {
                    return Err(kernel);
                }
                // SAFETY: the processor has the features.
                unsafe { run(kernel) };
                Ok(())
            }
        };
    }

    lanes!(try_avx512, Avx512([__m512; 1]), ["avx512f"],
        _mm512_cvtph_ps, _mm512_cvtps_ph -> __m256i, _mm512_add_ps, _mm512_mul_ps);
    lanes!(try_f16c, F16c([__m256; 2]), ["avx", "f16c"],
        _mm256_cvtph_ps, _mm256_cvtps_ph -> __m128i, _mm256_add_ps, _mm256_mul_ps);
}
