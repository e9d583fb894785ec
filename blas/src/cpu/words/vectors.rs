//! AVX-512's products of words.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::pack::LINES;
use super::{Factors, Sums};

#[target_feature(enable = "avx512f,avx512bf16")]
pub(super) unsafe fn square_of_bf16(factors: &Factors, sums: &mut Sums) {
    square(factors, sums, |sums, a, b| {
        let halves = |words| transmute::<__m512i, __m512bh>(words);
        _mm512_castps_si512(_mm512_dpbf16_ps(_mm512_castsi512_ps(sums), halves(a), halves(b)))
    });
}

/// The instruction wants one factor without a sign. So `a` gains 128, and each column's sums lose
/// what that adds.
#[target_feature(enable = "avx512f,avx512vnni")]
pub(super) unsafe fn square_of_i8(factors: &Factors, sums: &mut Sums) {
    let signs = _mm512_set1_epi8(i8::MIN);
    square(factors, sums, |sums, a, b| _mm512_dpbusd_epi32(sums, _mm512_xor_si512(a, signs), b));
    for (column, sums) in sums[..factors.columns].iter_mut().enumerate() {
        let mut gains = _mm512_setzero_si512();
        for step in 0..factors.tiles {
            let tile = &*factors.b.add(column / LINES * factors.tiles + step);
            gains = _mm512_dpbusd_epi32(gains, signs, tile[column % LINES]);
        }
        let gain = _mm512_set1_epi32(_mm512_reduce_add_epi32(gains));
        for half in sums {
            *half = _mm512_sub_epi32(*half, gain);
        }
    }
}

#[inline(always)]
unsafe fn square(
    factors: &Factors,
    sums: &mut Sums,
    multiply: impl Fn(__m512i, __m512i, __m512i) -> __m512i,
) {
    match (factors.rows > LINES, factors.columns) {
        (false, _) => strips::<1, 16>(factors, sums, multiply),
        (true, ..=2) => strips::<2, 2>(factors, sums, multiply),
        (true, _) => strips::<2, 8>(factors, sums, multiply),
    }
}

/// Keeps `HEIGHT` registers of each of `WIDTH` columns until all the terms are in them.
#[inline(always)]
unsafe fn strips<const HEIGHT: usize, const WIDTH: usize>(
    factors: &Factors,
    sums: &mut Sums,
    multiply: impl Fn(__m512i, __m512i, __m512i) -> __m512i,
) {
    for left in (0..factors.columns).step_by(WIDTH) {
        let mut strip = [[_mm512_setzero_si512(); HEIGHT]; WIDTH];
        for step in 0..factors.tiles {
            let tile = factors.b.add(left / LINES * factors.tiles + step);
            let lines = tile.cast::<[i32; LINES]>().add(left % LINES);
            for word in 0..LINES {
                for (column, sums) in strip.iter_mut().enumerate() {
                    let b = _mm512_set1_epi32((*lines.add(column))[word]);
                    for (half, sums) in sums.iter_mut().enumerate() {
                        let a = (*factors.a.add(half * factors.tiles + step))[word];
                        *sums = multiply(*sums, a, b);
                    }
                }
            }
        }
        for (to, column) in sums[left..].iter_mut().zip(strip) {
            to[..HEIGHT].copy_from_slice(&column);
        }
    }
}
