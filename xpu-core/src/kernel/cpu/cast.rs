//! `as`, with Rust's results and without branches: the standard float-to-integer cast on x86 and
//! `half`'s conversions both keep a loop from vectorising.

use super::arithmetic::inlined;
use crate::kernel::Integer;
use crate::{bf16, f16};

#[diagnostic::on_unimplemented(message = "a kernel cannot cast to `{Self}`")]
pub trait CastFrom: Copy {
    fn from_i32(value: i32) -> Self;
    fn from_u32(value: u32) -> Self;
    fn from_i64(value: i64) -> Self;
    fn from_u64(value: u64) -> Self;
    fn from_f32(value: f32) -> Self;
    fn from_f64(value: f64) -> Self;
}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot cast `{Self}`",
    note = "number an enum's variants with `match`"
)]
pub trait CastInto: Copy {
    fn convert<T: CastFrom>(value: Self) -> T;
}

#[inline(always)]
pub fn cast<F: CastInto, T: CastFrom>(value: F) -> T {
    F::convert(value)
}

/// `T::from(value)`.
#[inline(always)]
pub fn widen<F: CastInto, T: CastFrom + From<F>>(value: F) -> T {
    F::convert(value)
}

#[diagnostic::on_unimplemented(message = "only floats have `to_bits` and `from_bits`")]
pub trait Bits: Copy {
    type Bits: Integer;

    fn as_bits(x: Self) -> Self::Bits;
    fn of_bits(bits: Self::Bits) -> Self;
}

macro_rules! bits {
    ($($float:ty: $bits:ty),*) => {$(
        impl Bits for $float {
            type Bits = $bits;

            inlined! {
                as_bits(x: Self) -> $bits = x.to_bits();
                of_bits(bits: $bits) -> Self = Self::from_bits(bits);
            }
        }
    )*};
}

bits!(f16: u16, bf16: u16, f32: u32, f64: u64);

macro_rules! sources {
    ($($($ty:ty),* => |$value:ident| $conversion:expr;)*) => {$($(
        impl CastInto for $ty {
            #[inline(always)]
            fn convert<T: CastFrom>($value: Self) -> T {
                $conversion
            }
        }
    )*)*};
}

sources! {
    i32 => |value| T::from_i32(value);
    u32 => |value| T::from_u32(value);
    i8, i16 => |value| T::from_i32(value.into());
    bool, u8, u16 => |value| T::from_u32(value.into());
    i64 => |value| T::from_i64(value);
    u64 => |value| T::from_u64(value);
    f32 => |value| T::from_f32(value);
    f64 => |value| T::from_f64(value);
    f16 => |value| T::from_f32(f16_to_f32(value.to_bits()));
    bf16 => |value| T::from_f32(f32::from_bits(u32::from(value.to_bits()) << 16));
}

macro_rules! targets {
    ($($($ty:ty),* => |$value:ident: $float:ident| $from_integer:expr, $from_float:expr;)*) => {$($(
        impl CastFrom for $ty {
            inlined! {
                from_i32($value: i32) -> Self = $from_integer;
                from_u32($value: u32) -> Self = $from_integer;
                from_i64($value: i64) -> Self = $from_integer;
                from_u64($value: u64) -> Self = $from_integer;
                from_f32($value: f32) -> Self = { #[allow(dead_code)] type $float = f32; $from_float };
                from_f64($value: f64) -> Self = { #[allow(dead_code)] type $float = f64; $from_float };
            }
        }
    )*)*};
}

targets! {
    i8, u8, i16, u16, i32, u32, i64, u64 => |value: F| value as Self, {
        // Arm's instruction saturates by itself, and its maximum lets a signalling NaN through.
        if cfg!(not(target_arch = "x86_64")) {
            return value as Self;
        }
        // Both bounds are powers of two, so they are exact.
        let (low, high) = (Self::MIN as F, (Self::MAX / 2 + 1) as F * 2.0);
        // Each of these is one instruction, and a NaN becomes `low`.
        let floored = if value > low { value } else { low };
        let inside = if floored < high.next_down() { floored } else { high.next_down() };
        // SAFETY: `inside` is finite, and in range once truncated.
        let truncated: Self = unsafe { inside.to_int_unchecked() };
        let number = if Self::MIN != 0 && value.is_nan() { 0 } else { truncated };
        if value >= high { Self::MAX } else { number }
    };
    f32, f64 => |value: F| value as Self, value as Self;
    f16 => |value: F| f32_to_f16(value as f32), f32_to_f16(value as f32);
    bf16 => |value: F| f32_to_bf16(value as f32), f32_to_bf16(value as f32);
}

/// The difference between the exponent biases of `f32` and `f16`, in place.
const REBIAS: u32 = (127 - 15) << 23;

#[inline(always)]
fn f16_to_f32(bits: u16) -> f32 {
    let (sign, magnitude) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff));
    let subnormal = (magnitude as i32 as f32 * (1.0 / 16_777_216.0)).to_bits();
    let normal = (magnitude << 13) + if magnitude >= 0x7c00 { 2 * REBIAS } else { REBIAS };
    f32::from_bits(sign | if magnitude < 0x400 { subnormal } else { normal })
}

#[inline(always)]
fn f32_to_f16(value: f32) -> f16 {
    let (sign, magnitude) = (value.to_bits() >> 16 & 0x8000, value.abs());
    // Beside 0.5 the spacing of `f32` is that of subnormal `f16`, so the addition rounds for us.
    let subnormal = (magnitude + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let normal = round_off(magnitude.to_bits().wrapping_sub(REBIAS), 13).min(0x7c00);
    let finite = if magnitude < 1.0 / 16384.0 { subnormal } else { normal };
    f16::from_bits((sign | if value.is_nan() { 0x7e00 } else { finite }) as u16)
}

#[inline(always)]
fn f32_to_bf16(value: f32) -> bf16 {
    let bits = value.to_bits();
    bf16::from_bits(if value.is_nan() { bits >> 16 | 0x40 } else { round_off(bits, 16) } as u16)
}

/// Drops `count` bits, rounding to nearest even.
#[inline(always)]
fn round_off(bits: u32, count: u32) -> u32 {
    bits.wrapping_add((1 << (count - 1)) - 1 + (bits >> count & 1)) >> count
}
