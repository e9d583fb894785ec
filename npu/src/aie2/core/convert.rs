//! Conversions between lane widths, and between integers, bfloat16 and floats.

use super::host::Simd;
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
    fn new(mode: u32, bits: u32) -> Result<Self, String> {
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
            12 => (below_half, below_half, half - below_half),
            13 => (half, half, below_half - half),
            _ => {
                return Err(format!(
                    "crRnd holds {mode}; the rounding modes are 0 to 3 and 8 to 13"
                ));
            }
        };
        Ok(Self { bits, positive, negative, odd })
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
    /// The range to clamp to, if saturation is on.
    range: Option<(i64, i64)>,
}

impl Registers {
    #[inline(always)]
    fn limits(&self, widths: Widths, sign_register: u8) -> Limits {
        let signed = widths.signed || self.get(sign_register) != 0;
        let highest = (1 << (widths.narrow - u8::from(signed))) - 1;
        let range = match self.get(scalar::SATURATION) {
            0 | 2 => None,
            _ if !signed => Some((0, highest)),
            1 => Some((-highest - 1, highest)),
            _ => Some((-highest, highest)),
        };
        Limits { signed, range }
    }

    /// Converts `from` into `to`. `rows` is the size of the wide side.
    #[inline(always)]
    pub fn convert(
        &self,
        simd: impl Simd,
        conversion: Conversion,
        from: &[u8; 4 * ROW],
        to: &mut [u8; 4 * ROW],
        rows: u8,
    ) -> Result<(), String> {
        simd.call(
            #[inline(always)]
            || self.convert_lanes(conversion, from, to, rows),
        )
    }

    #[inline(always)]
    fn convert_lanes(
        &self,
        conversion: Conversion,
        from: &[u8; 4 * ROW],
        to: &mut [u8; 4 * ROW],
        rows: u8,
    ) -> Result<(), String> {
        match conversion {
            Conversion::Upshift { widths, shift } => {
                let signed = self.limits(widths, scalar::UPS_SIGN).signed;
                let how = (signed, self.get(shift), self.get(scalar::SATURATION) & 1 == 1);
                match (widths.narrow, widths.wide, rows) {
                    (8, ..) => upshift::<i8, i32, 32>(from, to, how),
                    (16, 32, 2) => upshift::<i16, i32, 16>(from, to, how),
                    (16, 32, _) => upshift::<i16, i32, 32>(from, to, how),
                    (16, ..) => upshift::<i16, i64, 16>(from, to, how),
                    (.., 2) => upshift::<i32, i64, 8>(from, to, how),
                    _ => upshift::<i32, i64, 16>(from, to, how),
                }
            }
            Conversion::ShiftRoundSaturate { widths, shift } => {
                // The six bits of a shift register stand for -4 to 59.
                let shift = ((self.get(shift) + 4) & 63) as i32 - 4;
                let rounding = Rounding::new(self.get(scalar::ROUNDING), shift.max(0) as u32)?;
                let how = (rounding, (-shift).max(0) as u32, self.limits(widths, scalar::SRS_SIGN));
                match (widths.narrow, widths.wide, rows) {
                    (8, ..) => narrow::<i32, i8, 32>(from, to, how),
                    (16, 32, 2) => narrow::<i32, i16, 16>(from, to, how),
                    (16, 32, _) => narrow::<i32, i16, 32>(from, to, how),
                    (16, ..) => narrow::<i64, i16, 16>(from, to, how),
                    (.., 2) => narrow::<i64, i32, 8>(from, to, how),
                    _ => narrow::<i64, i32, 16>(from, to, how),
                }
            }
            Conversion::Pack(widths) => {
                let Limits { signed, range } = self.limits(widths, scalar::PACK_SIGN);
                let (lowest, highest) = range.unwrap_or((i32::MIN.into(), i32::MAX.into()));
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
            Conversion::ToFloat => upshift::<i16, i32, 16>(from, to, (false, 16, false)),
            Conversion::ToBfloat => {
                let rounding = Rounding::new(self.get(scalar::ROUNDING), 16)?;
                let lanes = load::<i32, 16>(from);
                store::<i16, 16>(array(|index| to_bfloat(lanes[index], rounding)), to);
            }
            Conversion::Floor { shift } => {
                let exponent = 1023 + ((self.get(shift) << 26) as i32 >> 26);
                let scale = f64::from_bits((exponent as u64) << 52);
                let lanes = load::<i16, 16>(from);
                store::<i32, 16>(array(|index| floor(lanes[index], scale)), to);
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn upshift<Narrow: Lane, Wide: Lane, const N: usize>(
    from: &[u8],
    to: &mut [u8],
    (signed, shift, saturate): (bool, u32, bool),
) {
    let lanes = widen::<Narrow, Wide, N>(from, signed);
    let highest = i64::MAX >> (64 - 8 * Wide::BYTES);
    let shifted: [Wide; N] = if saturate && shift > 0 {
        array(|index| {
            Wide::wrap(match lanes[index].signed() {
                value if value > highest >> shift => highest,
                value if value < !highest >> shift => !highest,
                value => (value << shift).max(!highest),
            })
        })
    } else {
        array(|index| Wide::wrap(lanes[index].signed() << (shift & 63)))
    };
    store(shifted, to);
}

#[inline(always)]
fn narrow<Wide: Lane, Narrow: Lane, const N: usize>(
    from: &[u8],
    to: &mut [u8],
    (rounding, left, limits): (Rounding, u32, Limits),
) {
    let lanes = load::<Wide, N>(from);
    let narrowed: [Narrow; N] = match limits.range {
        None if rounding.bits == 0 => array(|index| Narrow::wrap(lanes[index].signed() << left)),
        None => array(|index| Narrow::wrap(rounding.apply(lanes[index].signed()))),
        Some((lowest, highest)) => array(|index| {
            let clamp = |value: i64| value.max(lowest).min(highest);
            Narrow::wrap(clamp(clamp(rounding.apply(lanes[index].signed())) << left))
        }),
    };
    store(narrowed, to);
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

/// Saturates, and takes a NaN for the infinity of its sign.
#[inline(always)]
fn floor(bfloat: i16, scale: f64) -> i32 {
    let bits = (bfloat & 0x7fff).min(0x7f7f) | bfloat & i16::MIN;
    let value = (f64::from(f32::from_bits((bits as u32) << 16)) * scale).floor();
    // Adding 1.5 * 2^52 leaves the integer in the low bits, which vectorises where a cast does not.
    (value.clamp(i32::MIN.into(), i32::MAX.into()) + 6_755_399_441_055_744.0).to_bits() as i32
}
