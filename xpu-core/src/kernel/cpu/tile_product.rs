//! Products of tiles on the CPU, a block of vector registers at a time.

use super::arithmetic::Arithmetic;
use super::context::BASELINE_FUSES;
use super::tile_memory::Elements;
use crate::host::{InstructionSet, Level, Simd, with_simd};
use crate::kernel::{Number, Scalar};
use crate::{bf16, f16};

/// The elements of tiles that can be multiplied.
#[diagnostic::on_unimplemented(
    message = "tiles of `{Self}` cannot be multiplied",
    note = "factors are `f16`, `bf16`, `f32`, `f64` or `i8`"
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

factors!(f16: f32, bf16: f32, f32: f32, f64: f64, i8: i32);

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
    with_simd!(level, simd => in_blocks_for(simd, sums, left, right, sides));
}

/// A block is two vectors wide, and as tall as leaves registers for the factors.
#[inline(always)]
fn in_blocks_for<S: Simd, T: Factor>(
    simd: S,
    sums: &mut [T::Sum],
    left: &[T],
    right: &[T],
    sides: [usize; 2],
) {
    macro_rules! shapes {
        ($($set:ident $bytes:literal => $rows:literal x $columns:literal,)*) => {$(
            if const { matches!(S::SET, InstructionSet::$set) && size_of::<T::Sum>() == $bytes } {
                simd.call(#[inline(always)] || in_blocks::<S, T, $rows, $columns>(simd, sums, left, right, sides));
            }
        )*};
    }
    shapes! {
        Avx512 4 => 8 x 32, Avx512 8 => 8 x 16, Avx2 4 => 6 x 16, Avx2 8 => 6 x 8,
        Neon 4 => 8 x 8, Neon 8 => 8 x 4, Baseline 4 => 4 x 8, Baseline 8 => 4 x 4,
    }
}

#[inline(always)]
fn in_blocks<S: Simd, T: Factor, const R: usize, const C: usize>(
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
    let mut strip = Elements::<[T::Sum; C]>::new(depth);
    for first in (0..columns).step_by(C) {
        let width = C.min(columns - first);
        for (wide, line) in strip.iter_mut().zip(right.chunks_exact(columns)) {
            match line[first..].first_chunk::<C>() {
                Some(whole) => widen(wide, whole),
                None => widen(wide, &line[first..]),
            }
        }
        for (sums, rows) in sums.chunks_mut(R * columns).zip(rows.chunks(R * depth)) {
            if width == C && sums.len() == R * columns {
                add_block::<S, _, R, C>(simd, &mut sums[first..], columns, rows, &strip);
                continue;
            }
            let mut block = [[T::Sum::default(); C]; R];
            for (own, line) in block.iter_mut().zip(sums.chunks_exact(columns)) {
                own[..width].copy_from_slice(&line[first..][..width]);
            }
            add_block::<S, _, R, C>(simd, block.as_flattened_mut(), C, rows, &strip);
            for (own, line) in block.iter().zip(sums.chunks_exact_mut(columns)) {
                line[first..][..width].copy_from_slice(&own[..width]);
            }
        }
    }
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
fn add_block<S: Simd, T: Number, const R: usize, const C: usize>(
    simd: S,
    sums: &mut [T],
    pitch: usize,
    rows: &[T],
    strip: &[[T; C]],
) {
    let fuses = const { !matches!(S::SET, InstructionSet::Baseline) || BASELINE_FUSES };
    simd.call(
        #[inline(always)]
        move || {
            let depth = strip.len();
            // A short block repeats its last row.
            let last = rows.len() - depth;
            let rows: [&[T]; R] = std::array::from_fn(|it| &rows[last.min(it * depth)..][..depth]);
            let mut block = [[T::default(); C]; R];
            for (step, right) in strip.iter().enumerate() {
                for row in 0..R {
                    let left = rows[row][step];
                    for column in 0..C {
                        let (right, sum) = (right[column], block[row][column]);
                        block[row][column] = match fuses {
                            true => Arithmetic::fused(left, right, sum),
                            false => Arithmetic::sum(Arithmetic::product(left, right), sum),
                        };
                    }
                }
            }
            for row in 0..R {
                let line = &mut sums[row * pitch..][..C];
                let mut total = block[row];
                for column in 0..C {
                    total[column] = Arithmetic::sum(total[column], line[column]);
                }
                line.copy_from_slice(&total);
            }
        },
    );
}
