//! Conversions between lane widths, and between integers, bfloat16 and floats.

use xpu_core::host::Simd;

use super::flags::{self, FloatUnit, HUGE, INVALID, IS_ZERO, TINY};
use super::lanes::{Lane, array, load, store, widen, widen_nibbles};
use super::op::{Conversion, Widths};
use super::registers::{ROW, Registers};
use crate::aie2::isa::scalar;

/// Rounding as an addition before the low bits are dropped.
#[derive(Clone, Copy)]
struct Rounding {
    bits: u32,
    positive: i64,
    negative: i64,
    /// Added as well when the part that is kept is odd.
    odd: i64,
}

impl Rounding {
    #[inline(always)]
    fn new(mode: u32, bits: u32) -> Self {
        let all = (1 << bits) - 1;
        let (below_half, half) = (all >> 1, (all + 1) >> 1);
        let (positive, negative, odd) = match mode {
            0 => (0, 0, 0),
            1 => (all, all, 0),
            2 => (0, all, 0),
            3 => (all, 0, 0),
            8 => (below_half, below_half, 0),
            9 => (half, half, 0),
            10 => (below_half, half, 0),
            11 => (half, below_half, 0),
            // AMD names none of 4 to 7, 14 and 15.
            4 | 6 => (0, 0, all),
            5 | 7 => (all, all, -all),
            12 | 14 => (below_half, below_half, half - below_half),
            _ => (half, half, below_half - half),
        };
        Self { bits, positive, negative, odd }
    }

    #[inline(always)]
    fn apply(self, value: i64) -> i64 {
        let kept = value >> self.bits;
        let bias = if value < 0 { self.negative } else { self.positive } + (self.odd & -(kept & 1));
        kept + (((value & ((1 << self.bits) - 1)) + bias) >> self.bits)
    }
}

/// The control registers' say in one conversion.
#[derive(Clone, Copy)]
struct Limits {
    signed: bool,
    /// What the narrow lanes can hold, and whether other values are clamped to it.
    range: (i64, i64),
    saturates: bool,
}

impl Registers {
    #[inline(always)]
    fn limits(&self, widths: Widths, sign_register: u8) -> Limits {
        let signed = widths.signed || self.get(sign_register) != 0;
        let highest = (1 << (widths.narrow - u8::from(signed))) - 1;
        let saturation = self.get(scalar::SATURATION);
        let lowest = match saturation {
            _ if !signed => 0,
            0 | 1 => -highest - 1,
            _ => -highest,
        };
        Limits { signed, range: (lowest, highest), saturates: saturation != 0 }
    }

    /// Converts `from` into `to`, and raises its flags. `rows` is the size of the wide side.
    #[inline(always)]
    pub fn convert(
        &mut self,
        simd: impl Simd,
        conversion: Conversion,
        from: &[u8; 4 * ROW],
        to: &mut [u8; 4 * ROW],
        rows: u8,
    ) {
        simd.call(
            #[inline(always)]
            || self.convert_lanes(conversion, from, to, rows),
        );
    }

    #[inline(always)]
    fn convert_lanes(
        &mut self,
        conversion: Conversion,
        from: &[u8; 4 * ROW],
        to: &mut [u8; 4 * ROW],
        rows: u8,
    ) {
        match conversion {
            Conversion::Upshift { widths, shift } => {
                let Limits { signed, saturates, .. } = self.limits(widths, scalar::UPS_SIGN);
                let how = (signed, self.get(shift), saturates);
                let overflowed = match (widths.narrow, widths.wide, rows) {
                    (8, ..) => upshift::<i8, i32, 32>(from, to, how),
                    (16, 32, 2) => upshift::<i16, i32, 16>(from, to, how),
                    (16, 32, _) => upshift::<i16, i32, 32>(from, to, how),
                    (16, ..) => upshift::<i16, i64, 16>(from, to, how),
                    (.., 2) => upshift::<i32, i64, 8>(from, to, how),
                    _ => upshift::<i32, i64, 16>(from, to, how),
                };
                self.raise(scalar::UPSHIFT_OVERFLOW, 2, overflowed);
            }
            Conversion::ShiftRoundSaturate { widths, shift } => {
                // The six bits of a shift register stand for -4 to 59.
                let shift = ((self.get(shift) + 4) & 63) as i32 - 4;
                let rounding = Rounding::new(self.get(scalar::ROUNDING), shift.max(0) as u32);
                let how = (rounding, (-shift).max(0) as u32, self.limits(widths, scalar::SRS_SIGN));
                let overflowed = match (widths.narrow, widths.wide, rows) {
                    (8, ..) => narrow::<i32, i8, 32>(from, to, how),
                    (16, 32, 2) => narrow::<i32, i16, 16>(from, to, how),
                    (16, 32, _) => narrow::<i32, i16, 32>(from, to, how),
                    (16, ..) => narrow::<i64, i16, 16>(from, to, how),
                    (.., 2) => narrow::<i64, i32, 8>(from, to, how),
                    _ => narrow::<i64, i32, 16>(from, to, how),
                };
                self.raise(scalar::NARROWING_OVERFLOW, 2, overflowed);
            }
            Conversion::Pack(widths) => {
                let Limits { signed, range, saturates } = self.limits(widths, scalar::PACK_SIGN);
                let wraps = !saturates || signed && self.get(scalar::SATURATION) == 2;
                let (lowest, highest) =
                    if wraps { (i32::MIN.into(), i32::MAX.into()) } else { range };
                let clamp = |value: i32| value.max(lowest as i32).min(highest as i32) as u8;
                let packed: [u8; ROW] = if widths.narrow == 8 {
                    let lanes = widen::<i16, i32, 32>(from, signed);
                    array(|index| clamp(lanes[index]))
                } else {
                    let lanes = widen::<i8, i32, 64>(from, signed);
                    array(|index| clamp(lanes[2 * index]) & 15 | clamp(lanes[2 * index + 1]) << 4)
                };
                to[..ROW].copy_from_slice(&packed);
            }
            Conversion::Unpack(widths) => {
                let signed = self.limits(widths, scalar::UNPACK_SIGN).signed;
                match widths.narrow {
                    8 => store(widen::<i8, i16, 32>(from, signed), to),
                    _ => to[..2 * ROW].copy_from_slice(&widen_nibbles::<64>(from, signed)),
                }
            }
            Conversion::ToFloat => _ = upshift::<i16, i32, 16>(from, to, (false, 16, false)),
            Conversion::ToBfloat => {
                let rounding = Rounding::new(self.get(scalar::ROUNDING), 16);
                let lanes = load::<i32, 16>(from);
                let rounded: [i16; 16] = array(|index| to_bfloat(lanes[index], rounding));
                store(rounded, to);
                if self.get(scalar::TO_BFLOAT_MASK) == 0 {
                    return;
                }
                let raised = any::<16>(|index| {
                    let magnitude = lanes[index] & i32::MAX;
                    let result = i32::from(rounded[index]) << 16;
                    flags::of_float(result, magnitude != 0, magnitude < 0x7f80_0000)
                });
                self.raise_float(FloatUnit::ToBfloat, 0, raised);
            }
            Conversion::Floor { shift } => {
                let exponent = 1023 + ((self.get(shift) << 26) as i32 >> 26);
                let scale = f64::from_bits((exponent as u64) << 52);
                let lanes = load::<i16, 16>(from);
                store::<i32, 16>(array(|index| floor(lanes[index], scale).0), to);
                let raised = any::<16>(|index| floor(lanes[index], scale).1);
                self.raise_float(FloatUnit::ToInteger, 1, raised);
            }
        }
    }
}

/// The flags of all lanes together.
#[inline(always)]
fn any<const N: usize>(of_lane: impl FnMut(usize) -> u32) -> u32 {
    let mut all = 0;
    for flags in array::<u32, N>(of_lane) {
        all |= flags;
    }
    all
}

/// Says whether a lane overflowed.
#[inline(always)]
fn upshift<Narrow: Lane, Wide: Lane, const N: usize>(
    from: &[u8],
    to: &mut [u8],
    (signed, shift, saturate): (bool, u32, bool),
) -> bool {
    let lanes = widen::<Narrow, Wide, N>(from, signed);
    store::<Wide, N>(array(|index| Wide::wrap(lanes[index].signed() << (shift & 63))), to);
    if shift as usize + usize::from(!signed) <= 8 * (Wide::BYTES - Narrow::BYTES) {
        return false;
    }
    let highest = i64::MAX >> (64 - 8 * Wide::BYTES);
    let exact = |index: usize| i128::from(lanes[index].signed()) << (shift & 63);
    let clamped = |index| exact(index).clamp((!highest).into(), highest.into());
    if saturate {
        store::<Wide, N>(array(|index| Wide::wrap(clamped(index) as i64)), to);
    }
    (0..N).any(|index| clamped(index) != exact(index))
}

/// Says whether a lane overflowed.
#[inline(always)]
fn narrow<Wide: Lane, Narrow: Lane, const N: usize>(
    from: &[u8],
    to: &mut [u8],
    (rounding, left, limits): (Rounding, u32, Limits),
) -> bool {
    let lanes = load::<Wide, N>(from);
    let rounded: [i64; N] = match rounding.bits {
        0 => array(|index| lanes[index].signed()),
        _ => array(|index| rounding.apply(lanes[index].signed())),
    };
    let (lowest, highest) = limits.range;
    let clamp = |value: i64| value.max(lowest).min(highest);
    let narrowed: [Narrow; N] = match limits.saturates {
        false => array(|index| Narrow::wrap(rounded[index] << left)),
        true => array(|index| Narrow::wrap(clamp(clamp(rounded[index]) << left))),
    };
    store(narrowed, to);
    let (least, most) = (-(-lowest >> left), highest >> left);
    any::<N>(|index| u32::from((rounded[index] < least) | (rounded[index] > most))) != 0
}

#[inline(always)]
fn to_bfloat(float: i32, rounding: Rounding) -> i16 {
    let magnitude = float & i32::MAX;
    let kept = magnitude >> 16;
    // Rounding a negative number up rounds its magnitude down.
    let bias = match float < 0 && rounding.odd == 0 {
        true => 0xffff - rounding.negative as i32,
        false => rounding.positive as i32 + (rounding.odd as i32 & -(kept & 1)),
    };
    let rounded = match magnitude > 0x7f80_0000 {
        true => kept.max(0x7f81),
        false => magnitude.wrapping_add(bias) >> 16,
    };
    (rounded | float >> 16 & 0x8000) as i16
}

/// A lane and its flags. It saturates, and takes a NaN for the infinity of its sign.
#[inline(always)]
fn floor(bfloat: i16, scale: f64) -> (i32, u32) {
    let bits = (bfloat & 0x7fff).min(0x7f7f) | bfloat & i16::MIN;
    let value = (f64::from(f32::from_bits((bits as u32) << 16)) * scale).floor();
    let clamped = value.clamp(i32::MIN.into(), i32::MAX.into());
    let flags = match bfloat & 0x7fff {
        0 => IS_ZERO,
        0x7f81.. => INVALID,
        _ if value == 0.0 => IS_ZERO | TINY,
        _ if value != clamped => HUGE,
        _ => 0,
    };
    // Adding 1.5 * 2^52 leaves the integer in the low bits, which vectorises where a cast does not.
    ((clamped + 6_755_399_441_055_744.0).to_bits() as i32, flags)
}
