//! Products of tiles on the CPU, a block of vector registers at a time.

use super::arithmetic::Arithmetic;
use super::context::BASELINE_FUSES;
use super::tile_memory::{Elements, end_row};
use crate::host::{InstructionSet, Level, Simd, with_simd};
use crate::kernel::{Number, Scalar};
use crate::{bf16, f16};

/// The elements of tiles that can be multiplied.
#[diagnostic::on_unimplemented(
    message = "tiles of `{Self}` cannot be multiplied",
    note = "factors are `f16`, `bf16`, `f32`, `f64`, `i8` or `i16`"
)]
pub trait Factor: Scalar {
    /// The type in which their products are added.
    type Sum: Number;
}

macro_rules! factors {
    ($($factor:ty: $sum:ty),*) => {$(
        impl Factor for $factor {
            type Sum = $sum;
        }
    )*};
}

factors!(f16: f32, bf16: f32, f32: f32, f64: f64, i8: i32, i16: i32);

/// Adds to `sums` the product of two dense matrices, of which the right one has these sides.
#[inline(never)]
pub fn add_product<T: Factor>(
    level: Option<Level>,
    sums: &mut [T::Sum],
    left: &[T],
    right: &[T],
    sides: [usize; 2],
) {
    let Some(level) = level.or(Level::of(InstructionSet::Baseline)) else { return };
    #[cfg(target_arch = "x86_64")]
    if let (Level::Avx512(simd), crate::DType::Bf16) = (level, T::DTYPE) {
        let factors = [left, right].map(bytemuck::cast_slice);
        if super::tile_pairs::add_product(simd, bytemuck::cast_slice_mut(sums), factors, sides) {
            return;
        }
    }
    with_simd!(level, simd => in_blocks_for(simd, sums, left, right, sides));
}

/// A row of a block: two vectors of `N` numbers.
type Line<T, const N: usize> = [[T; N]; 2];

/// A block is as tall as leaves registers for the factors.
#[inline(always)]
fn in_blocks_for<S: Simd, T: Factor>(
    simd: S,
    sums: &mut [T::Sum],
    left: &[T],
    right: &[T],
    sides: [usize; 2],
) {
    macro_rules! shapes {
        ($($set:ident $bytes:literal => $rows:literal x $lanes:literal,)*) => {$(
            if const { matches!(S::SET, InstructionSet::$set) && size_of::<T::Sum>() == $bytes } {
                simd.call(#[inline(always)] || in_blocks::<S, T, $rows, $lanes>(simd, sums, left, right, sides));
            }
        )*};
    }
    shapes! {
        Avx512 4 => 8 x 16, Avx512 8 => 8 x 8, Avx2 4 => 6 x 8, Avx2 8 => 6 x 4,
        Neon 4 => 8 x 4, Neon 8 => 8 x 2, Baseline 4 => 4 x 4, Baseline 8 => 4 x 2,
    }
}

#[inline(always)]
fn in_blocks<S: Simd, T: Factor, const R: usize, const N: usize>(
    simd: S,
    sums: &mut [T::Sum],
    left: &[T],
    right: &[T],
    [depth, columns]: [usize; 2],
) {
    let mut widened;
    let rows = if T::DTYPE == <T::Sum as crate::Element>::DTYPE {
        bytemuck::cast_slice(left)
    } else {
        widened = Elements::new(left.len());
        widen(&mut widened, left);
        &widened[..]
    };
    let (mut strip, full) = (Elements::<Line<T::Sum, N>>::new(depth), 2 * N);
    for first in (0..columns).step_by(full) {
        let width = full.min(columns - first);
        for (wide, line) in strip.iter_mut().zip(right.chunks_exact(columns)) {
            match line[first..].get(..full) {
                Some(whole) => *wide = widened_line(whole),
                None => widen(wide.as_flattened_mut(), &line[first..]),
            }
            end_row();
        }
        for (sums, rows) in sums.chunks_mut(R * columns).zip(rows.chunks(R * depth)) {
            if width == full && sums.len() == R * columns {
                add_block::<S, _, R, N>(simd, &mut sums[first..], columns, rows, &strip);
                continue;
            }
            let mut block = [[[T::Sum::default(); N]; 2]; R];
            let block = block.as_flattened_mut().as_flattened_mut();
            add_block::<S, _, R, N>(simd, block, full, rows, &strip);
            for (added, line) in block.chunks_exact(full).zip(sums.chunks_exact_mut(columns)) {
                for (sum, added) in line[first..].iter_mut().zip(added) {
                    *sum = Arithmetic::sum(*sum, *added);
                }
            }
        }
    }
}

#[inline(always)]
fn widened_line<T: Factor, const N: usize>(narrow: &[T]) -> Line<T::Sum, N> {
    let mut line = [[Default::default(); N]; 2];
    widen(line.as_flattened_mut(), narrow);
    line
}

/// Converts `narrow`, and adds zeros to fill `wide`.
#[inline(always)]
fn widen<T: Factor>(wide: &mut [T::Sum], narrow: &[T]) {
    let (filled, rest) = wide.split_at_mut(narrow.len());
    for (wide, narrow) in filled.iter_mut().zip(narrow) {
        *wide = narrow.cast();
    }
    rest.fill(Default::default());
}

/// It is a function of its own, so that nothing else competes for its registers.
#[inline(always)]
fn add_block<S: Simd, T: Number, const R: usize, const N: usize>(
    simd: S,
    sums: &mut [T],
    pitch: usize,
    rows: &[T],
    strip: &[Line<T, N>],
) {
    simd.call(
        #[inline(always)]
        move || {
            let (depth, whole) = (strip.len(), rows);
            // A short block repeats its last row.
            let mut rows = [&whole[whole.len() - depth..][..depth]; R];
            for (index, row) in rows.iter_mut().enumerate() {
                *row = &whole[(index * depth).min(whole.len() - depth)..][..depth];
            }
            let mut block = [[[T::default(); N]; 2]; R];
            for (step, right) in strip.iter().enumerate() {
                for row in 0..R {
                    for half in 0..2 {
                        block[row][half] =
                            multiply_add(simd, rows[row][step], right[half], block[row][half]);
                    }
                }
            }
            for (row, added) in block.iter().enumerate() {
                let line = &mut sums[row * pitch..][..2 * N];
                for (sum, added) in line.iter_mut().zip(added.as_flattened()) {
                    *sum = Arithmetic::sum(*sum, *added);
                }
            }
        },
    );
}

/// `a * b + c` for one vector. LLVM does not keep a whole block in registers by itself.
#[inline(always)]
fn multiply_add<S: Simd, T: Number, const N: usize>(
    _: S,
    a: T,
    b: [T; N],
    mut c: [T; N],
) -> [T; N] {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::*;
        use std::mem::transmute_copy as cast;
        macro_rules! instructions {
            ($($set:ident $dtype:ident => $splat:ident, $fused:ident;)*) => {$(
                if const { matches!((S::SET, T::DTYPE), (InstructionSet::$set, crate::DType::$dtype)) } {
                    // SAFETY: `S` proves the instructions, whose vectors are `N` of these numbers.
                    return unsafe { cast(&$fused($splat(a.cast()), cast(&b), cast(&c))) };
                }
            )*};
        }
        instructions! {
            Avx512 F32 => _mm512_set1_ps, _mm512_fmadd_ps;
            Avx512 F64 => _mm512_set1_pd, _mm512_fmadd_pd;
            Avx2 F32 => _mm256_set1_ps, _mm256_fmadd_ps;
            Avx2 F64 => _mm256_set1_pd, _mm256_fmadd_pd;
        }
    }
    for lane in 0..N {
        c[lane] = if const { !matches!(S::SET, InstructionSet::Baseline) || BASELINE_FUSES } {
            Arithmetic::fused(a, b[lane], c[lane])
        } else {
            Arithmetic::sum(Arithmetic::product(a, b[lane]), c[lane])
        };
    }
    c
}
