//! A PIM block's sixteen lanes on the host's vector units.
//!
//! Values are held as `f32` and rounded to `f16` after every operation. `f32` has more than twice
//! the bits, so rounding twice gives what one `f16` operation would.

use half::slice::HalfFloatSliceExt;
use xpu_core::f16;
use xpu_core::host::{Executor, Level, Simd, with_simd};

use crate::address::LANES;

/// Sixteen `f16` values.
pub(crate) trait Lanes: Copy {
    fn load(values: &[f16; LANES]) -> Self;
    fn store(self) -> [f16; LANES];
    fn widened(self) -> [f32; LANES];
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
pub(crate) trait Kernel {
    fn run<L: Lanes>(self);
}

/// Runs `kernel` with the process's instruction set.
pub(crate) fn dispatch(kernel: impl Kernel) {
    run_on(Executor::shared().level(), kernel);
}

pub(crate) fn run_on(level: Level, kernel: impl Kernel) {
    #[inline(always)]
    fn run<S: Simd>(_: S, kernel: impl Kernel) {
        match S::SET {
            #[cfg(target_arch = "x86_64")]
            xpu_core::host::InstructionSet::Avx512 => kernel.run::<x86::Avx512>(),
            #[cfg(target_arch = "x86_64")]
            xpu_core::host::InstructionSet::Avx2 => kernel.run::<x86::Avx2>(),
            _ => kernel.run::<Portable>(),
        }
    }
    with_simd!(level, simd => simd.call(#[inline(always)] || run(simd, kernel)));
}

/// `half` converts with the processor's own instructions where it has them, as on AArch64.
#[derive(Clone, Copy)]
struct Portable([f32; LANES]);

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
    fn widened(self) -> [f32; LANES] {
        self.0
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
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::{Zeroable, cast};

    use super::{LANES, Lanes, f16};

    macro_rules! lanes {
        ($name:ident([$wide:ty; $count:literal]),
         $widen:ident, $narrow:ident -> $packed:ty, $add:ident, $mul:ident) => {
            #[derive(Clone, Copy)]
            pub(super) struct $name([$wide; $count]);

            impl Lanes for $name {
                #[inline(always)]
                fn load(values: &[f16; LANES]) -> Self {
                    let packed: [$packed; $count] = cast(*values);
                    // SAFETY: zero bits are valid floats.
                    let mut wide: [$wide; $count] = unsafe { std::mem::zeroed() };
                    for (wide, packed) in wide.iter_mut().zip(packed) {
                        // SAFETY: only `run_on` uses this type, with proof of its instructions.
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
                fn widened(self) -> [f32; LANES] {
                    cast(self.0)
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
        };
    }

    lanes!(Avx512([__m512; 1]),
        _mm512_cvtph_ps, _mm512_cvtps_ph -> __m256i, _mm512_add_ps, _mm512_mul_ps);
    lanes!(Avx2([__m256; 2]),
        _mm256_cvtph_ps, _mm256_cvtps_ph -> __m128i, _mm256_add_ps, _mm256_mul_ps);
}
