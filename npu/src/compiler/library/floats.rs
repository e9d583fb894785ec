//! IEEE 754 arithmetic on `f32`, in integers. The core's own adder drops the guard digit and
//! flushes subnormals, and it multiplies only `bf16`.

use xpu_core::kernel_fn;

pub const SIGN: u32 = 0x8000_0000;
pub const INFINITY: u32 = 0x7f80_0000;
pub const NAN: u32 = 0x7fc0_0000;

/// The upper half of a product.
#[kernel_fn]
pub fn mul_high(a: u32, b: u32) -> u32 {
    let (a_high, a_low) = (a >> 16, a & 0xffff);
    let (b_high, b_low) = (b >> 16, b & 0xffff);
    let first = a_high * b_low + ((a_low * b_low) >> 16);
    let second = a_low * b_high + (first & 0xffff);
    a_high * b_high + (first >> 16) + (second >> 16)
}

#[kernel_fn]
pub fn magnitude(x: f32) -> u32 {
    x.to_bits() & !SIGN
}

/// Shifts right, and sets the lowest bit if any that were set fall off.
#[kernel_fn]
fn shift_sticky(digits: u32, count: u32) -> u32 {
    let kept = digits >> count;
    kept | (kept << count != digits) as u32
}

/// The digits, with the first in bit 31, and the biased exponent of that one.
#[kernel_fn]
pub fn unpack(x: f32) -> (u32, i32) {
    let exponent = (magnitude(x) >> 23).max(1);
    let digits = magnitude(x) - ((exponent - 1) << 23);
    let room = digits.leading_zeros();
    (digits << room, (exponent + 8 - room) as i32)
}

/// The nearest float to `digits`, which are below 2^31, if bit 30 has this biased exponent.
#[kernel_fn]
pub fn pack(sign: u32, exponent: i32, digits: u32) -> f32 {
    let room = digits.leading_zeros() - 1;
    let exponent = exponent - room as i32;
    let kept = shift_sticky(digits << room, (1 - exponent).clamp(0, 31) as u32);
    let rounded = (kept + 63 + (kept >> 7 & 1)) >> 7;
    let bits = (((exponent.clamp(1, 255) - 1) as u32) << 23) + rounded;
    f32::from_bits(sign | if digits == 0 { 0 } else { bits.min(INFINITY) })
}

#[kernel_fn]
pub fn add(a: f32, b: f32) -> f32 {
    let (large, small) = (magnitude(a).max(magnitude(b)), magnitude(a).min(magnitude(b)));
    let leader = if magnitude(a) == large { a.to_bits() } else { b.to_bits() };
    let subtracts = ((a.to_bits() ^ b.to_bits()) as i32) < 0;
    let (high, low) = ((large >> 23).max(1), (small >> 23).max(1));
    let first = (large - ((high - 1) << 23)) << 6;
    let second = shift_sticky((small - ((low - 1) << 23)) << 6, (high - low).min(31));
    let digits = if subtracts { first - second } else { first + second };
    let sign = if subtracts & (large == small) { 0 } else { leader & SIGN };
    let sum = pack(sign, high as i32 + 1, digits);
    let special = if subtracts & (small == INFINITY) { NAN } else { leader };
    if large >= INFINITY { f32::from_bits(special) } else { sum }
}

#[kernel_fn]
pub fn mul(a: f32, b: f32) -> f32 {
    let (large, small) = (magnitude(a).max(magnitude(b)), magnitude(a).min(magnitude(b)));
    let sign = (a.to_bits() ^ b.to_bits()) & SIGN;
    let (first, first_exponent) = unpack(a);
    let (second, second_exponent) = unpack(b);
    let digits = mul_high(first, second >> 1) | (first * (second >> 1) != 0) as u32;
    let product = pack(sign, first_exponent + second_exponent - 126, digits);
    let special = if small == 0 { NAN } else { sign | large };
    if large >= INFINITY { f32::from_bits(special) } else { product }
}

/// 2^62 / `digits`, within a few units, if bit 31 is set. Newton's steps improve a straight line.
#[kernel_fn]
pub fn reciprocal(digits: u32) -> u32 {
    let mut guess = 3_031_741_621 - mul_high(digits, 2_021_161_080);
    for _ in 0..3u32 {
        let shortfall = (1 << 30) - mul_high(digits, guess);
        guess += mul_high(guess, (shortfall << 2) + SIGN) - (guess >> 1);
    }
    guess
}

#[kernel_fn]
pub fn div(a: f32, b: f32) -> f32 {
    let sign = (a.to_bits() ^ b.to_bits()) & SIGN;
    let (above, above_exponent) = unpack(a);
    let (below, below_exponent) = unpack(b);
    // This is the quotient's first 25 or 26 bits, or one less.
    let guess = (mul_high(above, reciprocal(below)) - 16) >> 5;
    let divisor = below >> 8;
    let rest = (above << 17) - guess * divisor;
    let digits = (guess + (rest >= divisor) as u32) * 2 + ((rest != 0) & (rest != divisor)) as u32;
    let quotient = pack(sign, above_exponent - below_exponent + 131, digits).to_bits();
    let is_infinite = (magnitude(a) == INFINITY) | (magnitude(b) == 0);
    let is_zero = (magnitude(a) == 0) | (magnitude(b) == INFINITY);
    let is_nan = is_infinite & is_zero | (magnitude(a).max(magnitude(b)) > INFINITY);
    let bits = if is_zero {
        sign
    } else if is_infinite {
        sign | INFINITY
    } else {
        quotient
    };
    f32::from_bits(if is_nan { NAN } else { bits })
}

#[kernel_fn]
pub fn rem(a: f32, b: f32) -> f32 {
    if !a.is_finite() | b.is_nan() | (magnitude(b) == 0) {
        return f32::from_bits(NAN);
    } else if magnitude(a) < magnitude(b) {
        return a;
    }
    let (above, above_exponent) = unpack(a);
    let (below, below_exponent) = unpack(b);
    let (mut rest, divisor) = (above >> 8, below >> 8);
    for _ in below_exponent..=above_exponent {
        rest = rest.min(rest - divisor) << 1;
    }
    pack(a.to_bits() & SIGN, below_exponent + 6, rest)
}

/// The same as `shift_sticky`, for two words.
#[kernel_fn]
fn shift_pair(high: u32, low: u32, count: u32) -> (u32, u32) {
    let upper = if count >= 32 { 0 } else { high };
    let lower = if count >= 32 { high | (low != 0) as u32 } else { low };
    let rest = count.min(63) & 31;
    (upper >> rest, shift_sticky(lower, rest) | upper << 1 << (31 - rest))
}

#[kernel_fn]
pub fn mul_add(a: f32, b: f32, c: f32) -> f32 {
    if !a.is_finite() | !b.is_finite() | (magnitude(a).min(magnitude(b)) == 0) {
        return add(mul(a, b), c);
    } else if !c.is_finite() {
        return c;
    } else if magnitude(c) == 0 {
        return mul(a, b);
    }
    let (first, first_exponent) = unpack(a);
    let (second, second_exponent) = unpack(b);
    let (third, third_exponent) = unpack(c);
    // Both terms are two words, and these are the exponents of their bits 60.
    let product_exponent = first_exponent + second_exponent - 127;
    let exponent = product_exponent.max(third_exponent);
    let (first, second) = (first >> 1, second >> 1);
    let product =
        shift_pair(mul_high(first, second), first * second, (exponent - product_exponent) as u32);
    let term = shift_pair(third >> 3, 0, (exponent - third_exponent) as u32);
    let mut sign = (a.to_bits() ^ b.to_bits()) & SIGN;
    let mut low = product.1 + term.1;
    let mut high = product.0 + term.0 + (low < term.1) as u32;
    if sign != c.to_bits() & SIGN {
        low = product.1 - term.1;
        high = product.0 - term.0 - (product.1 < term.1) as u32;
    }
    if (high as i32) < 0 {
        sign ^= SIGN;
        high = !high + (low == 0) as u32;
        low = 0 - low;
    }
    let excess = 33 - high.leading_zeros();
    let digits = shift_pair(high, low, excess).1;
    pack(if digits == 0 { 0 } else { sign }, exponent - 30 + excess as i32, digits)
}

#[kernel_fn]
pub fn sqrt(x: f32) -> f32 {
    let (digits, exponent) = unpack(x);
    let mut waiting = if exponent & 1 == 1 { digits >> 1 } else { digits };
    let (mut root, mut rest) = (0u32, 0u32);
    for _ in 0..25u32 {
        let raised = rest << 2 | waiting >> 30;
        waiting <<= 2;
        rest = raised.min(raised - (root * 4 + 1));
        root = root * 2 + (rest != raised) as u32;
    }
    let result = pack(0, ((exponent + 127) >> 1) + 5, root * 2 + (rest != 0) as u32);
    let is_itself = (magnitude(x) == 0) | (x.to_bits() == INFINITY);
    if is_itself {
        x
    } else if x.to_bits() > INFINITY {
        f32::from_bits(NAN)
    } else {
        result
    }
}

/// An integer that is in the order of the floats, with both zeros at 0.
#[kernel_fn]
fn rank(x: f32) -> i32 {
    if (x.to_bits() as i32) < 0 { (SIGN - x.to_bits()) as i32 } else { x.to_bits() as i32 }
}

#[kernel_fn]
pub fn lt(a: f32, b: f32) -> bool {
    (rank(a) < rank(b)) & (magnitude(a).max(magnitude(b)) <= INFINITY)
}

#[kernel_fn]
pub fn le(a: f32, b: f32) -> bool {
    (rank(a) <= rank(b)) & (magnitude(a).max(magnitude(b)) <= INFINITY)
}

#[kernel_fn]
pub fn eq(a: f32, b: f32) -> bool {
    (rank(a) == rank(b)) & !a.is_nan()
}

#[kernel_fn]
pub fn min(a: f32, b: f32) -> f32 {
    if a.is_nan() | (rank(b) < rank(a)) & !b.is_nan() { b } else { a }
}

#[kernel_fn]
pub fn max(a: f32, b: f32) -> f32 {
    if a.is_nan() | (rank(a) < rank(b)) & !b.is_nan() { b } else { a }
}

#[kernel_fn]
pub fn clamp(x: f32, low: f32, high: f32) -> f32 {
    let raised = if lt(x, low) { low } else { x };
    if lt(high, raised) { high } else { raised }
}

#[kernel_fn]
pub fn trunc(x: f32) -> f32 {
    let exponent = magnitude(x) >> 23;
    let fraction = 0x7f_ffff >> (exponent - 127).min(23);
    f32::from_bits(x.to_bits() & if exponent < 127 { SIGN } else { !fraction })
}

#[kernel_fn]
pub fn floor(x: f32) -> f32 {
    let whole = trunc(x);
    if lt(x, whole) { whole - 1.0 } else { whole }
}

#[kernel_fn]
pub fn ceil(x: f32) -> f32 {
    -floor(-x)
}

#[kernel_fn]
pub fn round(x: f32) -> f32 {
    trunc(x + 0.499_999_97_f32.copysign(x))
}

#[kernel_fn]
pub fn round_ties_even(x: f32) -> f32 {
    if magnitude(x) < 0x4b00_0000 { (x.abs() + 8_388_608.0 - 8_388_608.0).copysign(x) } else { x }
}

#[kernel_fn]
pub fn fract(x: f32) -> f32 {
    x - trunc(x)
}

#[kernel_fn]
pub fn signum(x: f32) -> f32 {
    if x.is_nan() { x } else { 1f32.copysign(x) }
}

#[kernel_fn]
pub fn from_integer(sign: u32, size: u32) -> f32 {
    pack(sign, 157 + (size >> 31) as i32, if size >= SIGN { size >> 1 | size & 1 } else { size })
}

/// Saturates at `-below` and `above`.
#[kernel_fn]
pub fn to_integer(x: f32, below: u32, above: u32) -> u32 {
    let exponent = magnitude(x) >> 23;
    let whole = (x.to_bits() << 8 | SIGN) >> (158 - exponent);
    let size = if (exponent < 127) | x.is_nan() {
        0
    } else if exponent > 158 {
        u32::MAX
    } else {
        whole
    };
    if (x.to_bits() as i32) < 0 { 0 - size.min(below) } else { size.min(above) }
}

#[kernel_fn]
pub fn to_bf16(x: f32) -> u32 {
    let kept = x.to_bits() >> 16;
    if x.is_nan() { kept | 0x40 } else { (x.to_bits() + 0x7fff + (kept & 1)) >> 16 }
}

#[kernel_fn]
pub fn from_f16(bits: u32) -> f32 {
    let (sign, size) = (bits >> 15 << 31, bits & 0x7fff);
    let exponent = (size >> 10).max(1);
    let finite = pack(sign, exponent as i32 + 132, size - ((exponent - 1) << 10));
    if size >= 0x7c00 { f32::from_bits(sign | INFINITY | size << 13) } else { finite }
}

#[kernel_fn]
pub fn to_f16(x: f32) -> u32 {
    let exponent = (magnitude(x) >> 23) as i32 - 112;
    let kept =
        shift_sticky(x.to_bits() & 0x7f_ffff | 0x80_0000, (1 - exponent).clamp(0, 31) as u32);
    let bits = (((exponent.max(1) - 1) as u32) << 10) + ((kept + 0xfff + (kept >> 13 & 1)) >> 13);
    x.to_bits() >> 31 << 15 | if x.is_nan() { 0x7e00 } else { bits.min(0x7c00) }
}
