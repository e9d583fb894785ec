//! The commonest products and sums in AVX-512's own instructions, which the compiler does not find.
//!
//! Each gives what the portable code does. A caller needs an `S: Simd` with `HAS_VBMI`.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::flags::{IS_ZERO, TINY};
use super::floats::FloatSum;
use super::multiply::{
    NEGATE_FIRST, NEGATE_PRODUCT, NEGATE_SECOND, X_SIGNED, Y_SIGNED, ZERO_FIRST, mode,
};
use super::op::{Add, Multiply};
use super::registers::{Blocks, Registers, WIDEST};

const EXPONENT: i32 = 0x7f80_0000;

#[inline(always)]
fn vector(bytes: &[u8]) -> __m512i {
    // SAFETY: any 64 bytes are a vector.
    unsafe { transmute::<[u8; 64], _>(*bytes.first_chunk().expect("a whole vector")) }
}

#[inline(always)]
fn half(bytes: &[u8]) -> __m256i {
    bytemuck::pod_read_unaligned(&bytes[..32])
}

#[inline(always)]
fn words(lanes: [i32; 16]) -> __m512i {
    vector(bytemuck::cast_slice(&lanes))
}

#[inline(always)]
fn lanes<T: bytemuck::Pod>(vector: __m512i) -> T {
    // SAFETY: a vector is 64 bytes.
    bytemuck::cast(unsafe { transmute::<__m512i, [u8; 64]>(vector) })
}

/// A constant of `$count` lanes.
macro_rules! table {
    ($count:expr, |$lane:ident| $value:expr) => {
        const {
            let mut table = [0; $count];
            let mut $lane = 0;
            while $lane < $count {
                table[$lane] = $value as _;
                $lane += 1;
            }
            table
        }
    };
}

macro_rules! with_avx512 {
    ($($function:item)*) => {$(
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi")]
        #[inline]
        $function
    )*};
}

with_avx512! {
    fn widen_bytes(bytes: &[u8], signed: bool) -> __m512i {
        if signed { _mm512_cvtepi8_epi16(half(bytes)) } else { _mm512_cvtepu8_epi16(half(bytes)) }
    }

    fn widen_halves(bytes: &[u8], signed: bool) -> __m512i {
        if signed { _mm512_cvtepi16_epi32(half(bytes)) } else { _mm512_cvtepu16_epi32(half(bytes)) }
    }

    /// The four pairs of rows of an 8 x 8 matrix of bytes, as a 16-bit pair for each column, twice.
    fn row_pairs<const TRANSPOSED: bool>(y: &[u8], signed: bool) -> [__m512i; 4] {
        let (low, high) = (widen_bytes(y, signed), widen_bytes(&y[32..], signed));
        let first: [i16; 32] =
            table!(32, |at| if TRANSPOSED { at / 2 % 8 * 8 + at % 2 } else { at % 2 * 8 + at / 2 % 8 });
        let mut pairs = [low; 4];
        for (index, pair) in (0..).zip(&mut pairs) {
            let step = _mm512_set1_epi16(index * if TRANSPOSED { 2 } else { 16 });
            let places = _mm512_add_epi16(vector(bytemuck::cast_slice(&first)), step);
            *pair = _mm512_permutex2var_epi16(low, places, high);
        }
        pairs
    }

    /// Two of the four rows of eight 16-bit lanes in `x`, from `first` on, times `y`.
    fn two_rows(x: __m512i, first: i32, y: &[__m512i; 4]) -> __m512i {
        let mut sums = _mm512_setzero_si512();
        for (index, &y) in (0..).zip(y) {
            let step = _mm512_set1_epi32(4 * first + index);
            let places = _mm512_add_epi32(words(table!(16, |at| at / 8 * 4)), step);
            sums = _mm512_add_epi32(sums, _mm512_madd_epi16(_mm512_permutexvar_epi32(places, x), y));
        }
        sums
    }

    /// `ROWS` x 8 bytes by 8 x 8 bytes, in 32 bits.
    fn bytes_by_bytes<const ROWS: usize, const TRANSPOSED: bool>(
        x: &[u8],
        y: &[u8],
        configuration: u32,
        to: &mut [u8; WIDEST],
    ) {
        let y = row_pairs::<TRANSPOSED>(y, configuration & Y_SIGNED != 0);
        for (part, to) in to.as_chunks_mut::<64>().0[..ROWS / 2].iter_mut().enumerate() {
            let x = widen_bytes(&x[part / 2 * 32..], configuration & X_SIGNED != 0);
            *to = lanes(two_rows(x, part as i32 % 2 * 2, &y));
        }
    }

    /// 4 x 8 of 16 bits by 8 x 8 bytes, in 64 bits.
    fn halves_by_bytes(x: &[u8], y: &[u8], configuration: u32, to: &mut [u8; WIDEST]) {
        let y = row_pairs::<false>(y, configuration & Y_SIGNED != 0);
        // Unsigned lanes are moved into the signed range, and the sums moved back.
        let offset = _mm512_set1_epi16(if configuration & X_SIGNED == 0 { i16::MIN } else { 0 });
        let excess = two_rows(offset, 0, &y);
        let x = _mm512_xor_si512(vector(x), offset);
        for (part, to) in (0..).zip(to.as_chunks_mut::<128>().0) {
            let sums = _mm512_sub_epi32(two_rows(x, 2 * part, &y), excess);
            let halves = [_mm512_castsi512_si256(sums), _mm512_extracti64x4_epi64::<1>(sums)];
            for (to, sums) in to.as_chunks_mut::<64>().0.iter_mut().zip(halves) {
                *to = lanes(_mm512_cvtepi32_epi64(sums));
            }
        }
    }

    /// 4 x 4 by 4 x `COLUMNS`, both of 16 bits, in 64 bits.
    fn halves_by_halves<const COLUMNS: usize>(
        x: &[u8],
        y: &[u8],
        configuration: u32,
        to: &mut [u8; WIDEST],
    ) {
        let x = widen_halves(x, configuration & X_SIGNED != 0);
        let mut sums = [_mm512_setzero_si512(); 4];
        for k in 0..4 {
            let y = widen_halves(&y[k * COLUMNS / 16 * 32..], configuration & Y_SIGNED != 0);
            let row = _mm512_set1_epi32((k * COLUMNS) as i32);
            let places = _mm512_add_epi32(words(table!(16, |at| at / 2 % COLUMNS)), row);
            let y = _mm512_permutexvar_epi32(places, y);
            for (part, sums) in sums[..COLUMNS / 2].iter_mut().enumerate() {
                let first = _mm512_set1_epi32((part * 32 / COLUMNS + k) as i32);
                let places = _mm512_add_epi32(words(table!(16, |at| at / 2 / COLUMNS * 4)), first);
                let x = _mm512_permutexvar_epi32(places, x);
                *sums = _mm512_add_epi64(*sums, _mm512_mul_epi32(x, y));
            }
        }
        for (to, sums) in to.as_chunks_mut::<64>().0[..COLUMNS / 2].iter_mut().zip(sums) {
            *to = lanes(sums);
        }
    }

    /// Writes the product, if it has one of the shapes above.
    pub(super) fn dense(
        registers: &Registers,
        op: &Multiply,
        configuration: u32,
        to: &mut [u8; WIDEST],
    ) -> bool {
        let [x, y] = [op.x, op.y].map(|rows| registers.stored::<WIDEST>(rows.first));
        match (op.rows, mode(configuration)) {
            (4, (0, 1, 0)) => bytes_by_bytes::<4, false>(x, y, configuration, to),
            (8, (0, 1, 0)) => bytes_by_bytes::<8, false>(x, y, configuration, to),
            (8, (1, 2, 0)) => halves_by_bytes(x, y, configuration, to),
            (4, (1, 3, 1)) => halves_by_halves::<4>(x, y, configuration, to),
            (8, (1, 3, 0)) => halves_by_halves::<8>(x, y, configuration, to),
            _ => return false,
        }
        true
    }

    /// Adds such a product to its accumulator, if it has one of those shapes.
    pub(super) fn accumulate(
        registers: &mut Registers,
        multiply: &Multiply,
        add: &Add,
        configuration: u32,
    ) -> bool {
        let mut product = [0; WIDEST];
        if !dense(registers, multiply, configuration, &mut product) {
            return false;
        }
        let kept = if add.first.count > 0 && configuration & ZERO_FIRST == 0 { !0 } else { 0 };
        let is_long = mode(configuration).0 == 1;
        for part in 0..4 {
            if part < 2 || add.to.count == 8 {
                let term = vector(&product[64 * part..]);
                let first = vector(&registers.stored::<WIDEST>(add.first.first)[64 * part..]);
                let sum = match is_long {
                    true => _mm512_mask_add_epi64(term, kept as u8, term, first),
                    false => _mm512_mask_add_epi32(term, kept, term, first),
                };
                registers.result(add.to).as_chunks_mut::<64>().0[part] = lanes(sum);
            }
        }
        true
    }

    /// Whether 32 bfloats are zero or within 2^±50, so that their products are exact as floats.
    fn are_moderate(bfloats: __m512i) -> bool {
        let doubled = _mm512_add_epi16(bfloats, bfloats);
        let above = _mm512_sub_epi16(doubled, _mm512_set1_epi16((127 - 50) << 8));
        let nonzero = _mm512_test_epi16_mask(doubled, doubled);
        _mm512_mask_cmpge_epu16_mask(nonzero, above, _mm512_set1_epi16(100 << 8)) == 0
    }

    /// As floats, the bfloats at `places`, each `step` further on.
    fn floats_at(bfloats: __m512i, places: [i32; 16], step: usize) -> [i32; 16] {
        let places = _mm512_add_epi32(words(places), _mm512_set1_epi32(step as i32));
        lanes(_mm512_maskz_permutexvar_epi16(0xaaaa_aaaa, _mm512_slli_epi32::<16>(places), bfloats))
    }

    /// The terms of 4 x 8 by 8 x 4 bfloats.
    pub(super) fn bfloat_matrices(x: &[u8], y: &[u8], sum: &mut FloatSum) {
        let (x, y) = (vector(x), vector(y));
        for k in 0..8 {
            let column = floats_at(x, table!(16, |at| at / 4 * 8), k);
            sum.terms[k] = [column, floats_at(y, table!(16, |at| at % 4), 4 * k)];
        }
        sum.count = 8;
        sum.is_moderate = are_moderate(x) & are_moderate(y);
    }

    /// The terms of 32 bfloats lane by lane, for one sum or for two.
    pub(super) fn bfloat_lanes(x: &[u8], y: &[u8], sums: &mut [FloatSum]) {
        let (x, y) = (vector(x), vector(y));
        let last = sums.len() - 1;
        for half in 0..2 {
            let places = table!(16, |at| at);
            let sum = &mut sums[half.min(last)];
            sum.add(floats_at(x, places, 16 * half), floats_at(y, places, 16 * half));
            sum.is_moderate = are_moderate(x) & are_moderate(y);
        }
    }

    /// The terms of 8 x 8 block floats by the transpose of as many, unless one is not moderate.
    pub(super) fn blocks(x: &Blocks, y: &Blocks, configuration: u32, sums: &mut [FloatSum]) -> bool {
        let mut products = [0; WIDEST];
        bytes_by_bytes::<8, true>(x, y, configuration, &mut products);
        let [x, y] = [x, y].map(|blocks| i64::from_le_bytes(*blocks.last_chunk().expect("exponents")));
        let exponents = _mm512_cvtepu8_epi32(_mm_set_epi64x(y, x));
        let of_columns = _mm512_permutexvar_epi32(words(table!(16, |at| 8 + at % 8)), exponents);
        let of_columns = _mm512_add_epi32(of_columns, _mm512_set1_epi32(127 - 266));
        let mut extreme = 0;
        for (part, sum) in (0..4).zip(sums) {
            let rows = _mm512_add_epi32(words(table!(16, |at| at / 8)), _mm512_set1_epi32(2 * part));
            let exponent = _mm512_add_epi32(_mm512_permutexvar_epi32(rows, exponents), of_columns);
            let products = vector(&products[64 * part as usize..]);
            let nonzero = _mm512_test_epi32_mask(products, products);
            let above = _mm512_sub_epi32(exponent, _mm512_set1_epi32(127 - 100));
            extreme |= _mm512_mask_cmpge_epu32_mask(nonzero, above, _mm512_set1_epi32(180));
            let scale = _mm512_maskz_slli_epi32::<23>(nonzero, exponent);
            sum.terms[0] = [lanes(_mm512_castps_si512(_mm512_cvtepi32_ps(products))), lanes(scale)];
            sum.count = 1;
        }
        extreme == 0
    }

    /// [`FloatSum::total`] in single precision, which is exact while all numbers are moderate.
    pub(super) fn total(
        sum: &FloatSum,
        accumulators: [&[u8; 64]; 2],
        configuration: u32,
    ) -> Option<([i32; 16], u32)> {
        let float = _mm512_castsi512_ps;
        let power = |bits| float(_mm512_and_si512(bits, _mm512_set1_epi32(EXPONENT)));
        let sign = |flag| _mm512_set1_epi32(i32::from(configuration & flag != 0) << 31);
        let first = _mm512_xor_si512(vector(accumulators[0]), sign(NEGATE_FIRST));
        let second = _mm512_xor_si512(vector(accumulators[1]), sign(NEGATE_SECOND));
        let extreme = |bits| {
            let doubled = _mm512_add_epi32(bits, bits);
            let above = _mm512_sub_epi32(doubled, _mm512_set1_epi32((127 - 100) << 24));
            let nonzero = _mm512_test_epi32_mask(doubled, doubled);
            _mm512_mask_cmpge_epu32_mask(nonzero, above, _mm512_set1_epi32(200 << 24))
        };
        if !sum.is_moderate || extreme(first) | extreme(second) != 0 {
            return None;
        }
        let terms = &sum.terms[..sum.count];
        let mut unit = _mm512_max_ps(power(first), power(second));
        for &[x, y] in terms {
            unit = _mm512_max_ps(unit, _mm512_mul_ps(power(words(x)), power(words(y))));
        }
        // 2^23 over the unit. Where that is 0, so are all terms.
        let scale = float(_mm512_sub_epi32(_mm512_set1_epi32(277 << 23), _mm512_castps_si512(unit)));
        let mut total = _mm512_setzero_si512();
        let mut inexact = 0;
        let mut add = |term| {
            const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
            let scaled = _mm512_mul_ps(term, scale);
            let rounded = _mm512_cvt_roundps_epi32::<NEAREST>(scaled);
            total = _mm512_add_epi32(total, rounded);
            let nonzero = _mm512_cmpneq_ps_mask(term, _mm512_setzero_ps());
            inexact |= _mm512_mask_cmpneq_ps_mask(nonzero, _mm512_cvtepi32_ps(rounded), scaled)
                | _mm512_mask_testn_epi32_mask(nonzero, rounded, rounded);
        };
        add(float(first));
        add(float(second));
        for &[x, y] in terms {
            add(_mm512_mul_ps(float(_mm512_xor_si512(words(x), sign(NEGATE_PRODUCT))), float(words(y))));
        }
        let step = _mm512_mul_ps(unit, _mm512_set1_ps(1.0 / (1 << 23) as f32));
        let totals = _mm512_castps_si512(_mm512_mul_ps(_mm512_cvtepi32_ps(total), step));
        let zeros = _mm512_testn_epi32_mask(total, total);
        Some((lanes(totals), (u32::from(zeros != 0) * IS_ZERO) | (u32::from(zeros & inexact != 0) * TINY)))
    }

    /// 64 bytes of `a` followed by `b`, from byte `by` on.
    pub(super) fn shift(a: [u8; 64], b: [u8; 64], by: u8) -> [u8; 64] {
        let places: [u8; 64] = table!(64, |at| at);
        let places = _mm512_add_epi8(vector(&places), _mm512_set1_epi8(by as i8));
        lanes(_mm512_permutex2var_epi8(vector(&a), places, vector(&b)))
    }

    /// The first `count` bytes of `a`, and the others of `b`.
    pub(super) fn splice(a: [u8; 64], b: [u8; 64], count: u8) -> [u8; 64] {
        let others = u64::MAX.checked_shl(count.into()).unwrap_or(0);
        lanes(_mm512_mask_blend_epi8(others, vector(&a), vector(&b)))
    }
}
