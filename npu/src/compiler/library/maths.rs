//! The elementary functions. Powers, logarithms and the reduction of angles work in fixed point,
//! which on this core is both quicker and more exact than `f32`. The rest follow from those.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, PI};

use xpu_core::kernel_fn;

use super::floats::*;

/// 1 and log2(e), with 31 bits after the point.
const UNIT: u32 = 1 << 31;
const LOG2_E: u32 = 3_098_164_009;

/// ln(2)^k / k! from k = 9 down, with 32 bits after the point.
const DOUBLING: [u32; 9] =
    [437, 5_676, 65_510, 661_577, 5_726_720, 41_309_550, 238_388_332, 1_031_764_991, 2_977_044_472];
/// 2 log2(e) / k for odd k from 11 down, with 30 bits after the point.
const AREA: [u32; 6] = [LOG2_E / 11, LOG2_E / 9, LOG2_E / 7, LOG2_E / 5, LOG2_E / 3, LOG2_E];
/// The bits of 1 / 2 pi, after a word of zeros.
const TURNS: [u32; 8] =
    [0, 0x28be_60db, 0x9391_054a, 0x7f09_d5f4, 0x7d4d_3770, 0x36d8_a566, 0x4f10_e410, 0x7f94_58ea];

/// Polynomials, each from its highest power down.
#[rustfmt::skip]
const TERMS: [f32; 39] = [
    // (sin x - x) / x^3 and (cos x - 1) / x^2, in x^2.
    1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0,
    1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5,
    // (e^x - 1 - x) / x^2.
    1.0 / 40_320.0, 1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5,
    // (atan x - x) / x^3, in x^2.
    1.0 / 17.0, -1.0 / 15.0, 1.0 / 13.0, -1.0 / 11.0, 1.0 / 9.0, -1.0 / 7.0, 0.2, -1.0 / 3.0,
    // sqrt(pi) erf(x) / 2 x, in x^2.
    1.0 / 76_204_800.0, -1.0 / 6_894_720.0, 1.0 / 685_440.0, -1.0 / 75_600.0, 1.0 / 9360.0,
    -1.0 / 1320.0, 1.0 / 216.0, -1.0 / 42.0, 0.1, -1.0 / 3.0, 1.0,
    // Abramowitz and Stegun's 7.1.26.
    1.061_405_4, -1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6,
];
const SINE: u32 = 0;
const COSINE: u32 = 4;
const GROWTH: u32 = 8;
const ARC: u32 = 15;
const NEAR_ERF: u32 = 23;
const FAR_ERF: u32 = 34;
const END: u32 = 39;

#[kernel_fn]
fn polynomial(x: f32, first: u32, end: u32) -> f32 {
    let mut sum = TERMS[first];
    for at in first + 1..end {
        sum = sum * x + TERMS[at];
    }
    sum
}

/// 2^(x factor 2^(scale - 31) + offset), for a factor of at least 2^30.
#[kernel_fn]
fn power(x: f32, factor: u32, scale: i32, offset: i32) -> f32 {
    let (digits, exponent) = unpack(x);
    let (high, low) = (mul_high(digits, factor), digits * factor);
    // The bits of `high` after the point. With 16, the result is 0 or infinite already.
    let point = (157 - exponent - scale).clamp(16, 63) as u32;
    let near = point >= 32;
    let size = if near { 0 } else { high >> point };
    let part = if near { high >> point } else { high << (32 - point) | low >> point };
    let is_negative = (x.to_bits() as i32) < 0;
    let whole = if is_negative { !size + (part == 0) as u32 } else { size };
    let fraction = if is_negative { 0 - part } else { part };
    let mut growth = 0;
    for at in 0..9u32 {
        growth = mul_high(growth + DOUBLING[at], fraction);
    }
    let result = pack(0, whole as i32 + 127 + offset, 1 << 30 | growth >> 2);
    if x.is_nan() { x } else { result }
}

#[kernel_fn]
pub fn exp(x: f32) -> f32 {
    power(x, LOG2_E, 0, 0)
}

#[kernel_fn]
pub fn exp2(x: f32) -> f32 {
    power(x, UNIT, 0, 0)
}

/// log2 |x| as a sign, digits with the first in bit 31, and the exponent of that one.
#[kernel_fn]
fn logarithm(x: f32) -> (u32, u32, i32) {
    let (digits, exponent) = unpack(x);
    // With m within a factor of root 2 of 1, ln m is 2 atanh((m - 1) / (m + 1)).
    let is_below = digits > 0xb504_f333;
    let whole = exponent - 127 + is_below as i32;
    let difference = if is_below { (0 - digits) >> 1 } else { digits - UNIT };
    let sum = if is_below { (digits >> 1) + UNIT } else { (digits >> 1) + (UNIT >> 1) };
    let room = difference.leading_zeros().min(31);
    let slope = mul_high(difference << room, reciprocal(sum).min(UNIT - 1) << 1);
    // The slope has this many bits after the point, beyond 31.
    let extra = room + !is_below as u32;
    let coarse = slope >> (extra - 1);
    let square = mul_high(coarse, coarse);
    let mut series = 0;
    for at in 0..6u32 {
        series = mul_high(series, square) + AREA[at];
    }
    let part = mul_high(slope, series);
    // `part` has `extra + 29` bits after the point, and `total` has `point`.
    let size = whole.abs() as u32;
    let point = if size == 0 { extra + 29 } else { size.leading_zeros() - 1 };
    let aligned = part >> (extra + 29 - point).min(31);
    let adds = (size == 0) | ((whole < 0) == is_below);
    let total = if adds { (size << point) + aligned } else { (size << point) - aligned };
    let is_negative = if size == 0 { is_below } else { whole < 0 };
    let spare = total.leading_zeros();
    (if is_negative { SIGN } else { 0 }, total << spare, 31 - (spare + point) as i32)
}

/// log2(x) times a factor that has 31 bits after the point.
#[kernel_fn]
fn scaled_logarithm(x: f32, factor: u32) -> f32 {
    let (sign, digits, exponent) = logarithm(x);
    let finite = pack(sign, exponent + 127, mul_high(digits, factor)).to_bits();
    let bits = if x.to_bits() > INFINITY {
        NAN
    } else if x.to_bits() == INFINITY {
        INFINITY
    } else {
        finite
    };
    f32::from_bits(if magnitude(x) == 0 { SIGN | INFINITY } else { bits })
}

#[kernel_fn]
pub fn ln(x: f32) -> f32 {
    scaled_logarithm(x, 1_488_522_236)
}

#[kernel_fn]
pub fn log2(x: f32) -> f32 {
    scaled_logarithm(x, UNIT)
}

#[kernel_fn]
pub fn log10(x: f32) -> f32 {
    scaled_logarithm(x, 646_456_993)
}

#[kernel_fn]
pub fn powf(x: f32, y: f32) -> f32 {
    let (sign, digits, exponent) = logarithm(x);
    let is_extreme = (magnitude(x) == 0) | x.is_infinite() | y.is_infinite();
    let size = power(
        f32::from_bits(y.to_bits() ^ sign),
        digits,
        if is_extreme { 300 } else { exponent },
        0,
    );
    let size = if magnitude(x) == 0 {
        if (y.to_bits() as i32) < 0 { INFINITY } else { 0 }
    } else {
        size.to_bits()
    };
    let is_whole = trunc(y).to_bits() == y.to_bits();
    let is_odd = is_whole & (magnitude(y) < 0x4b80_0000) & (to_integer(y, SIGN, SIGN) & 1 == 1);
    let is_unreal = ((x.to_bits() as i32) < 0) & !is_whole & !is_extreme;
    let bits = if is_odd { size | x.to_bits() & SIGN } else { size };
    let is_one = (magnitude(y) == 0) | (x.to_bits() == 0x3f80_0000);
    if is_one {
        1.0
    } else if y.to_bits() == 0x3f80_0000 {
        // The logarithm of the greatest number rounds up to that of infinity.
        x
    } else {
        f32::from_bits(if is_unreal | x.is_nan() | y.is_nan() { NAN } else { bits })
    }
}

#[kernel_fn]
pub fn powi(x: f32, exponent: i32) -> f32 {
    let (mut product, mut square, mut bits) = (1f32, x, exponent.abs() as u32);
    while bits != 0 {
        if bits & 1 == 1 {
            product *= square;
        }
        square *= square;
        bits >>= 1;
    }
    if exponent < 0 { 1.0 / product } else { product }
}

#[kernel_fn]
pub fn cbrt(x: f32) -> f32 {
    let (sign, digits, exponent) = logarithm(x);
    let third = f32::from_bits(sign | 0x3f00_0000);
    let root = power(third, mul_high(digits, 0xaaaa_aaab), exponent, 0);
    if x.is_finite() & (magnitude(x) != 0) { root.copysign(x) } else { x }
}

#[kernel_fn]
pub fn exp_m1(x: f32) -> f32 {
    if magnitude(x) < 0x3f00_0000 {
        (polynomial(x, GROWTH, ARC) * x * x + x).copysign(x)
    } else {
        exp(x) - 1.0
    }
}

#[kernel_fn]
pub fn ln_1p(x: f32) -> f32 {
    let sum = x + 1.0;
    let correction = (x - (sum - 1.0)) / sum;
    if correction.is_nan() { ln(sum) } else { (ln(sum) + correction).copysign(x) }
}

#[kernel_fn]
pub fn hypot(a: f32, b: f32) -> f32 {
    let long = f32::from_bits(magnitude(a).max(magnitude(b)));
    let short = f32::from_bits(magnitude(a).min(magnitude(b)));
    if a.is_infinite() | b.is_infinite() {
        return f32::from_bits(INFINITY);
    } else if magnitude(short) == 0 {
        return long;
    }
    let ratio = short / long;
    sqrt(ratio * ratio + 1.0) * long
}

#[kernel_fn]
fn turns_from(bit: u32) -> u32 {
    TURNS[bit >> 5] << bit | TURNS[(bit >> 5) + 1] >> 1 >> !bit
}

/// sin(|x| + quarters pi / 2).
#[kernel_fn]
fn sine(x: f32, quarters: u32) -> f32 {
    let (mut angle, mut quadrant) = (x.abs(), quarters);
    if magnitude(x) > 0x3f49_0fdb {
        // The fraction of a turn, in two words. Bits of 1 / 2 pi before these give whole turns.
        let (digits, bit) = (x.to_bits() & 0x7f_ffff | 0x80_0000, (magnitude(x) >> 23) - 118);
        let middle = turns_from(bit + 32);
        let low = digits * middle + mul_high(digits, turns_from(bit + 64));
        let high =
            digits * turns_from(bit) + mul_high(digits, middle) + (low < digits * middle) as u32;
        quadrant += (high + (1 << 29)) >> 30;
        let flip = ((high << 2) as i32 >> 31) as u32;
        let (high, low) = ((high << 2 | low >> 30) ^ flip, (low << 2) ^ flip);
        let room = high.leading_zeros().min(31);
        let rest = mul_high(high << room | low >> 1 >> !room, 0x6487_ed51);
        angle = pack(flip & SIGN, 127 - room as i32, rest);
    }
    let square = angle * angle;
    let (first, lead) = if quadrant & 1 == 0 { (SINE, angle) } else { (COSINE, 1.0) };
    let value = polynomial(square, first, first + 4) * square * lead + lead;
    f32::from_bits(if x.is_finite() { value.to_bits() ^ (quadrant >> 1 << 31) } else { NAN })
}

#[kernel_fn]
pub fn sin(x: f32) -> f32 {
    sine(x, x.to_bits() >> 31 << 1)
}

#[kernel_fn]
pub fn cos(x: f32) -> f32 {
    sine(x, 1)
}

#[kernel_fn]
pub fn tan(x: f32) -> f32 {
    sin(x) / cos(x)
}

#[kernel_fn]
pub fn atan2(y: f32, x: f32) -> f32 {
    let long = f32::from_bits(magnitude(x).max(magnitude(y)));
    let short = f32::from_bits(magnitude(x).min(magnitude(y)));
    let mut slope = if short.is_infinite() & !long.is_nan() { 1.0 } else { short };
    if !short.is_infinite() & (magnitude(long) != 0) {
        slope = short / long;
    }
    let mut angle = 0f32;
    // Past tan(pi / 8), measure from the diagonal.
    if magnitude(slope) > 0x3ed4_13cd {
        slope = (slope - 1.0) / (slope + 1.0);
        angle = FRAC_PI_4;
    }
    let square = slope * slope;
    angle += polynomial(square, ARC, NEAR_ERF) * square * slope + slope;
    if magnitude(y) > magnitude(x) {
        angle = FRAC_PI_2 - angle;
    }
    if (x.to_bits() as i32) < 0 {
        angle = PI - angle;
    }
    if long.is_nan() { long } else { angle.copysign(y) }
}

#[kernel_fn]
pub fn atan(x: f32) -> f32 {
    atan2(x, 1.0)
}

#[kernel_fn]
fn other_side(x: f32) -> f32 {
    sqrt((1.0 - x) * (1.0 + x)) + 0.0
}

#[kernel_fn]
pub fn asin(x: f32) -> f32 {
    atan2(x, other_side(x))
}

#[kernel_fn]
pub fn acos(x: f32) -> f32 {
    atan2(other_side(x), x)
}

#[kernel_fn]
pub fn cosh(x: f32) -> f32 {
    power(x, LOG2_E, 0, -1) + power(-x, LOG2_E, 0, -1)
}

#[kernel_fn]
pub fn sinh(x: f32) -> f32 {
    if magnitude(x) < 0x3f80_0000 {
        return (exp_m1(x) - exp_m1(-x)) * 0.5;
    }
    power(x, LOG2_E, 0, -1) - power(-x, LOG2_E, 0, -1)
}

#[kernel_fn]
pub fn tanh(x: f32) -> f32 {
    let shrunk = exp_m1(x.abs() * -2.0);
    (shrunk / (shrunk + 2.0)).copysign(x)
}

/// Beyond 2^13, x^2 + 1 and x^2 - 1 are x^2.
const LARGE: u32 = 0x4600_0000;

#[kernel_fn]
pub fn asinh(x: f32) -> f32 {
    let size = x.abs();
    if magnitude(x) > LARGE {
        return (ln(size) + LN_2).copysign(x);
    }
    let square = size * size;
    ln_1p(square / (sqrt(square + 1.0) + 1.0) + size).copysign(x)
}

#[kernel_fn]
pub fn acosh(x: f32) -> f32 {
    if x.to_bits() > LARGE {
        return ln(x) + LN_2 + f32::from_bits(if magnitude(x) == 0 { NAN } else { 0 });
    }
    let excess = x - 1.0;
    ln_1p(sqrt(excess * (x + 1.0)) + excess)
}

#[kernel_fn]
pub fn atanh(x: f32) -> f32 {
    (ln_1p(x) - ln_1p(-x)) * 0.5
}

#[kernel_fn]
pub fn erf(x: f32) -> f32 {
    let square = x * x;
    if magnitude(x) < 0x3f80_0000 {
        return polynomial(square, NEAR_ERF, FAR_ERF) * std::f32::consts::FRAC_2_SQRT_PI * x;
    }
    let t = 1.0 / (x.abs() * 0.327_591_1 + 1.0);
    (1.0 - polynomial(t, FAR_ERF, END) * t * exp(-square)).copysign(x)
}
