//! Products of `bf16` tiles on the x86 instructions that take two depths in each 32-bit word. The
//! left factor's rows are such words already, so only the right one is rearranged.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::{MaybeUninit, transmute};

use super::tile_memory::{Elements, end_row};
use crate::host::{Amx, Avx512, Simd};

/// The rows and columns of a square of sums, and the depths that AMX takes at once.
const SIDE: usize = 32;
/// The rows of a square that fit in vector registers.
const ROWS: usize = 8;

/// Two depths of [`SIDE`] columns.
type Words = [u32; SIDE];

/// Adds the product to `sums` and says so, if the processor has such instructions and they suit it.
pub fn add_product(
    simd: Avx512,
    sums: &mut [f32],
    [left, right]: [&[u16]; 2],
    [depth, columns]: [usize; 2],
) -> bool {
    let fits = [left.len() / depth, columns, depth].iter().all(|it| it.is_multiple_of(SIDE));
    if !fits || !(Amx::is_usable(simd) || is_x86_feature_detected!("avx512bf16")) {
        return false;
    }
    simd.call(
        #[inline(always)]
        || {
            if could_underflow(least_exponent(left), least_exponent(right)) {
                return false;
            }
            let (amx, mut strip) = (Amx::claim(simd), Elements::<Words>::new(depth / 2));
            let height = if amx.is_some() { SIDE } else { ROWS };
            for first in (0..columns).step_by(SIDE) {
                for (words, lines) in strip.iter_mut().zip(right.chunks_exact(2 * columns)) {
                    let (even, odd) = (&lines[first..][..SIDE], &lines[columns + first..][..SIDE]);
                    let mut joined = [0; SIDE];
                    for at in 0..SIDE {
                        joined[at] = u32::from(even[at]) | u32::from(odd[at]) << 16;
                    }
                    *words = joined;
                    end_row();
                }
                let blocks = sums.chunks_exact_mut(height * columns);
                for (sums, rows) in blocks.zip(left.chunks_exact(height * depth)) {
                    let (sums, rows) = (sums[first..].as_mut_ptr(), rows.as_ptr().cast());
                    match &amx {
                        // SAFETY: both have `height` rows, and the sums `SIDE` more columns.
                        Some(amx) => unsafe { add_square(amx, sums, columns, rows, &strip) },
                        // SAFETY: as above, and without AMX the processor has the other instructions.
                        None => unsafe { add_rows(sums, columns, rows, &strip) },
                    }
                }
            }
            true
        },
    )
}

/// The least biased exponent, zeros aside.
#[inline(always)]
fn least_exponent(numbers: &[u16]) -> i32 {
    // Doubling drops the sign, and taking 1 off makes zero the greatest.
    let least = numbers.iter().fold(u16::MAX, |least, it| least.min((it << 1).wrapping_sub(1)));
    i32::from(least.saturating_add(1) >> 8)
}

/// The instructions take subnormal factors and sums for zero.
fn could_underflow(left_exponent: i32, right_exponent: i32) -> bool {
    let last_place = |exponent| exponent - 127 - 7;
    left_exponent.min(right_exponent) == 0
        || last_place(left_exponent) + last_place(right_exponent) < -126
}

/// # Safety
///
/// The processor has the instructions. `sums` has [`ROWS`] rows of [`SIDE`], `pitch` apart, and
/// `rows` as many rows of a word for each line of `strip`.
#[target_feature(enable = "avx512f,avx512bf16")]
unsafe fn add_rows(sums: *mut f32, pitch: usize, rows: *const i32, strip: &[Words]) {
    let mut block = [[_mm512_setzero_ps(); 2]; ROWS];
    // SAFETY: the caller promises the lengths, and any bits make a vector.
    unsafe {
        for (step, words) in strip.iter().enumerate() {
            let right = transmute::<Words, [__m512bh; 2]>(*words);
            for (row, halves) in block.iter_mut().enumerate() {
                let left = _mm512_set1_epi32(rows.add(row * strip.len() + step).read_unaligned());
                for (half, right) in halves.iter_mut().zip(right) {
                    *half = _mm512_dpbf16_ps(*half, right, transmute::<__m512i, __m512bh>(left));
                }
            }
        }
        add_block(sums, pitch, &block);
    }
}

/// # Safety
///
/// As for [`add_rows`], with [`SIDE`] rows. The strip's lines are a multiple of 16.
#[inline(always)]
unsafe fn add_square(_: &Amx, sums: *mut f32, pitch: usize, rows: *const i32, strip: &[Words]) {
    // Starting from zero keeps a subnormal number among the old sums.
    let mut square = MaybeUninit::<[[__m512; 2]; SIDE]>::uninit();
    // SAFETY: the caller promises the lengths, and the four registers fill the square.
    unsafe {
        asm!(
            "tilezero tmm0",
            "tilezero tmm1",
            "tilezero tmm2",
            "tilezero tmm3",
            "2:",
            "tileloaddt1 tmm4, [{upper} + {row_bytes} * 1]",
            "tileloadd tmm6, [{strip} + {line_bytes} * 1]",
            "tdpbf16ps tmm0, tmm4, tmm6",
            "tileloadd tmm7, [{strip} + {line_bytes} * 1 + 64]",
            "tdpbf16ps tmm1, tmm4, tmm7",
            "tileloaddt1 tmm5, [{lower} + {row_bytes} * 1]",
            "tdpbf16ps tmm2, tmm5, tmm6",
            "tdpbf16ps tmm3, tmm5, tmm7",
            "add {upper}, 64",
            "add {lower}, 64",
            "add {strip}, 2048",
            "dec {steps}",
            "jnz 2b",
            "tilestored [{square} + {line_bytes} * 1], tmm0",
            "tilestored [{square} + {line_bytes} * 1 + 64], tmm1",
            "tilestored [{square} + {line_bytes} * 1 + 2048], tmm2",
            "tilestored [{square} + {line_bytes} * 1 + 2048 + 64], tmm3",
            upper = inout(reg) rows => _,
            lower = inout(reg) rows.add(16 * strip.len()) => _,
            strip = inout(reg) strip.as_ptr() => _,
            steps = inout(reg) strip.len() / 16 => _,
            row_bytes = in(reg) 4 * strip.len(),
            line_bytes = in(reg) size_of::<Words>(),
            square = in(reg) square.as_mut_ptr(),
            options(nostack),
        );
        add_block(sums, pitch, square.assume_init_ref());
    }
}

/// # Safety
///
/// The processor has AVX-512, and `sums` has the block's rows, `pitch` apart.
#[inline(always)]
unsafe fn add_block<const R: usize>(sums: *mut f32, pitch: usize, block: &[[__m512; 2]; R]) {
    for (row, halves) in block.iter().enumerate() {
        for (at, half) in halves.iter().enumerate() {
            // SAFETY: the caller's promise is the same.
            unsafe {
                let place = sums.add(row * pitch + at * SIDE / 2);
                _mm512_storeu_ps(place, _mm512_add_ps(_mm512_loadu_ps(place), *half));
            }
        }
    }
}
