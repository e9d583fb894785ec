//! Operations from `bf16` to `bf16`, on their bits. These keep to lanes of 16 bits, and so cost a
//! vector far less than a trip through `f32`.

use xpu_core::kernel_fn;

use super::floats::{add, mul, to_bf16};

/// A function that the vector unit has itself. There, a sum or a product that is subnormal or zero
/// may come out as +0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Native {
    Sum,
    Product,
    FixedPoint,
}

impl Native {
    /// Those of [`fixed_point`].
    pub const FRACTION_BITS: u32 = 24;

    pub fn named(name: &str) -> Option<Self> {
        let all =
            [("sum", Self::Sum), ("product", Self::Product), ("fixed_point", Self::FixedPoint)];
        all.into_iter().find(|it| it.0 == name).map(|it| it.1)
    }
}

#[kernel_fn]
fn sum(a: u32, b: u32) -> u32 {
    to_bf16(add(f32::from_bits(a << 16), f32::from_bits(b << 16)))
}

#[kernel_fn]
fn product(a: u32, b: u32) -> u32 {
    to_bf16(mul(f32::from_bits(a << 16), f32::from_bits(b << 16)))
}

/// x 2^24, within 1, if |x| < 128.
#[kernel_fn]
fn fixed_point(x: u32) -> i32 {
    let digits = (x & 127 | 128) as i32;
    let signed = if x >= 0x8000 { -digits } else { digits };
    signed << 23 >> (133 - (x >> 7 & 255)).min(31)
}

#[kernel_fn]
pub fn add_bf16(a: u32, b: u32) -> u32 {
    sum(a, b) | a & b & 0x8000
}

#[kernel_fn]
pub fn mul_bf16(a: u32, b: u32) -> u32 {
    product(a, b) | (a ^ b) & 0x8000
}

/// The two halves of log2(e) 2^31.
const LOG2_E_HIGH: i32 = 47_274;
const LOG2_E_LOW: i32 = 15_145;

/// The nearest `bf16` to e^x, for every x, or 0 if that is subnormal.
///
/// With 23 bits after the point, x log2(e) + 127 is nearly the bits of the result: the exponent,
/// and then a fraction f where 2^f - 1 belongs. The difference is f (1 - f) times a cubic.
#[kernel_fn]
pub fn exp_bf16(x: u32) -> u32 {
    // From -88 to 89.
    let fixed = fixed_point(((x as i16).min(0x42b2) as u16).min(0xc2b0) as u32);
    let (high, low) = (fixed >> 16, fixed & 0xffff);
    let lower = ((1 << 29) + high * LOG2_E_LOW) as u32 + low as u32 * LOG2_E_HIGH as u32;
    let power = ((127 << 23) - (1 << 13) + high * LOG2_E_HIGH) as u32 + (lower >> 16);
    let fraction = power >> 7 & 0xffff;
    let arch = (fraction * ((0 - fraction) & 0xffff)) >> 14 & 0xffff;
    let linear = ((248 * fraction) >> 16) + 1421;
    let quadratic = ((linear * fraction) >> 16) + 8743;
    let cubic = ((quadratic * fraction) >> 16) + 40_220;
    let bits = (power - ((arch * cubic) >> 16) * 16 + 0x8000) >> 16;
    let normal = if bits < 0x80 { 0 } else { bits.min(0x7f80) };
    if x & 0x7fff > 0x7f80 { x } else { normal }
}
