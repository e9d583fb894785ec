//! Conversions between lane widths, and between integers, bfloat16 and floats.

use xpu_core::host::Simd;

use super::blocks;
use super::flags::{self, HUGE, INVALID, IS_ZERO, TINY};
use super::lanes::{Lane, array, load, store, widen, widen_nibbles};
use super::op::{Conversion, Converter};
use super::registers::{ROW, Registers, WIDEST};
use super::scalar::scale;
use crate::aie2::isa::scalar;

/// Rounding as an addition before the low bits are dropped.
#[derive(Clone, Copy)]
pub(super) struct Rounding {
    bits: u32,
    positive: i64,
    negative: i64,
    /// Added as well when the part that is kept is odd.
    odd: i64,
}

impl Rounding {
    #[inline(always)]
    pub fn new(mode: u32, bits: u32) -> Self {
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

    /// The same in 32 bits, for fewer than 31 that are dropped.
    #[inline(always)]
    pub fn apply_to_word(self, value: i32) -> i32 {
        let kept = value >> self.bits;
        let bias = if value < 0 { self.negative } else { self.positive } as i32
            + (self.odd as i32 & -(kept & 1));
        kept + (((value & ((1 << self.bits) - 1)) + bias) >> self.bits)
    }
}

/// The control registers' say in one conversion.
#[derive(Clone, Copy, Default)]
pub(super) struct Controls {
    pub signed: bool,
    /// Whether the lanes are of the wider of their two widths.
    pub mode: bool,
    pub shift: u8,
    pub saturation: u8,
    pub rounding: u8,
    pub records_flags: bool,
}

/// What narrow lanes can hold, and whether other values are clamped to it.
#[derive(Clone, Copy)]
struct Limits {
    range: (i64, i64),
    saturates: bool,
}

impl Controls {
    /// All but the mode.
    #[inline(always)]
    pub fn to_word(self) -> u32 {
        let flags = u8::from(self.signed) | u8::from(self.records_flags) << 1;
        u32::from_le_bytes([flags, self.shift, self.saturation, self.rounding])
    }

    #[inline(always)]
    pub fn from_word(word: u32, mode: bool) -> Self {
        let [flags, shift, saturation, rounding] = word.to_le_bytes();
        let records_flags = flags & 2 != 0;
        Self { signed: flags & 1 != 0, mode, shift, saturation, rounding, records_flags }
    }

    #[inline(always)]
    fn limits(self, bits: u8) -> Limits {
        let highest = (1 << (bits - u8::from(self.signed))) - 1;
        let lowest = match self.saturation {
            _ if !self.signed => 0,
            0 | 1 => -highest - 1,
            _ => -highest,
        };
        Limits { range: (lowest, highest), saturates: self.saturation != 0 }
    }
}

impl Registers {
    #[inline(always)]
    pub fn controls(&self, conversion: &Conversion) -> Controls {
        Controls {
            signed: self.get(conversion.sign) != 0,
            mode: self.get(conversion.mode) != 0,
            shift: self.get(conversion.shift) as u8,
            saturation: self.get(scalar::SATURATION) as u8,
            rounding: self.get(scalar::ROUNDING) as u8,
            records_flags: self.get(scalar::TO_BFLOAT_MASK) != 0,
        }
    }
}

impl Conversion {
    /// The size of the narrow side, which is one row or two.
    #[inline(always)]
    pub fn narrow_rows(&self) -> u8 {
        1 + u8::from(self.rows > self.times)
    }

    /// Converts `from` into `to`, and gives the flags that this raises.
    #[inline(always)]
    pub fn apply(
        &self,
        simd: impl Simd,
        controls: Controls,
        from: &[u8; WIDEST],
        to: &mut [u8; WIDEST],
    ) -> u32 {
        let rounding = u32::from(controls.rounding);
        // Runs `$part` on each 512 bits of the wide side and its share of the narrow side.
        macro_rules! parts {
            (|$from:ident: $from_bytes:literal, $to:ident: $to_bytes:literal| $part:expr) => {
                simd.call(
                    #[inline(always)]
                    || {
                        let parts = from
                            .as_chunks::<$from_bytes>()
                            .0
                            .iter()
                            .zip(to.as_chunks_mut::<$to_bytes>().0);
                        let mut flags = 0;
                        for ($from, $to) in parts.take(usize::from(self.rows / 2)) {
                            flags |= u32::from($part);
                        }
                        flags
                    },
                )
            };
        }
        match (self.converter, controls.mode, self.times) {
            (Converter::Upshift, false, 4) => {
                parts!(|from: 16, to: 64| upshift::<i8, i32, 16>(from, to, controls))
            }
            (Converter::Upshift, false, _) => {
                parts!(|from: 32, to: 64| upshift::<i16, i32, 16>(from, to, controls))
            }
            (Converter::Upshift, true, 4) => {
                parts!(|from: 16, to: 64| upshift::<i16, i64, 8>(from, to, controls))
            }
            (Converter::Upshift, true, _) => {
                parts!(|from: 32, to: 64| upshift::<i32, i64, 8>(from, to, controls))
            }
            (Converter::ShiftRoundSaturate, false, 4) => {
                parts!(|from: 64, to: 16| narrow::<i32, i8, 16>(from, to, controls))
            }
            (Converter::ShiftRoundSaturate, false, _) => {
                parts!(|from: 64, to: 32| narrow::<i32, i16, 16>(from, to, controls))
            }
            (Converter::ShiftRoundSaturate, true, 4) => {
                parts!(|from: 64, to: 16| narrow::<i64, i16, 8>(from, to, controls))
            }
            (Converter::ShiftRoundSaturate, true, _) => {
                parts!(|from: 64, to: 32| narrow::<i64, i32, 8>(from, to, controls))
            }
            (Converter::Pack, ..) => parts!(|from: 64, to: 32| pack(from, to, controls)),
            (Converter::Unpack, ..) => parts!(|from: 32, to: 64| unpack(from, to, controls)),
            (Converter::ToFloat, ..) => parts!(|from: 32, to: 64| {
                upshift::<i16, i32, 16>(from, to, Controls { shift: 16, signed: true, ..Controls::default() })
            }),
            (Converter::ToBfloat, ..) => parts!(|from: 64, to: 32| to_bfloats(from, to, controls)),
            (Converter::Floor, ..) => parts!(|from: 32, to: 64| {
                let (lanes, scale) = (load::<i16, 16>(from), scale(controls.shift.into()));
                store::<i32, 16>(array(|index| floor(lanes[index], scale).0), to);
                any::<16>(|index| floor(lanes[index], scale).1)
            }),
            (Converter::Exp2, ..) => nearest_bfloats(f32::exp2, from, to),
            (Converter::Tanh, ..) => nearest_bfloats(f32::tanh, from, to),
            (Converter::ToBlocks | Converter::MergeBlocks, _, length) => simd.call(
                #[inline(always)]
                || {
                    match length {
                        8 => blocks::from_floats::<8>(from, to, rounding),
                        _ if self.converter == Converter::ToBlocks => {
                            blocks::from_floats::<16>(from, to, rounding)
                        }
                        _ => blocks::merge(from, to, rounding),
                    }
                    0
                },
            ),
        }
    }
}

/// It raises no flag.
#[inline(always)]
fn pack(from: &[u8; 2 * ROW], to: &mut [u8; ROW], controls: Controls) -> u32 {
    let Limits { range, saturates } = controls.limits(4 << u8::from(controls.mode));
    let wraps = !saturates || controls.signed && controls.saturation == 2;
    let (lowest, highest) = if wraps { (i32::MIN.into(), i32::MAX.into()) } else { range };
    let clamp = |value: i32| value.max(lowest as i32).min(highest as i32) as u8;
    *to = if controls.mode {
        let lanes = widen::<i16, i32, 32>(from, controls.signed);
        array(|index| clamp(lanes[index]))
    } else {
        let lanes = widen::<i8, i32, 64>(from, controls.signed);
        array(|index| clamp(lanes[2 * index]) & 15 | clamp(lanes[2 * index + 1]) << 4)
    };
    0
}

/// It raises no flag.
#[inline(always)]
fn unpack(from: &[u8; ROW], to: &mut [u8; 2 * ROW], controls: Controls) -> u32 {
    match controls.mode {
        true => store(widen::<i8, i16, 32>(from, controls.signed), to),
        false => *to = widen_nibbles(from, controls.signed),
    }
    0
}

#[inline(always)]
fn to_bfloats(from: &[u8], to: &mut [u8], controls: Controls) -> u32 {
    let rounding = Rounding::new(controls.rounding.into(), 16);
    let lanes = load::<i32, 16>(from);
    let rounded: [i16; 16] = array(|index| to_bfloat(lanes[index], rounding));
    store(rounded, to);
    if !controls.records_flags {
        return 0;
    }
    any::<16>(|index| {
        let magnitude = lanes[index] & i32::MAX;
        flags::of_float(i32::from(rounded[index]) << 16, magnitude != 0, magnitude < 0x7f80_0000)
    })
}

/// The nearest bfloat16 to a function of each of 16 floats. It raises no flag.
fn nearest_bfloats(function: fn(f32) -> f32, from: &[u8], to: &mut [u8]) -> u32 {
    let results = load::<i32, 16>(from).map(|bits| function(f32::from_bits(bits as u32)));
    store(results.map(|result| half::bf16::from_f32(result).to_bits() as i16), to);
    0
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
fn upshift<Narrow: Lane, Broad: Lane, const N: usize>(
    from: &[u8],
    to: &mut [u8],
    controls: Controls,
) -> bool {
    let (signed, shift) = (controls.signed, u32::from(controls.shift));
    let lanes = widen::<Narrow, Broad, N>(from, signed);
    store::<Broad, N>(array(|index| Broad::wrap(lanes[index].signed() << (shift & 63))), to);
    if shift as usize + usize::from(!signed) <= 8 * (Broad::BYTES - Narrow::BYTES) {
        return false;
    }
    let highest = i64::MAX >> (64 - 8 * Broad::BYTES);
    let exact = |index: usize| i128::from(lanes[index].signed()) << (shift & 63);
    let clamped = |index| exact(index).clamp((!highest).into(), highest.into());
    if controls.saturation != 0 {
        store::<Broad, N>(array(|index| Broad::wrap(clamped(index) as i64)), to);
    }
    (0..N).any(|index| clamped(index) != exact(index))
}

/// Says whether a lane overflowed.
#[inline(always)]
fn narrow<Broad: Lane, Narrow: Lane, const N: usize>(
    from: &[u8],
    to: &mut [u8],
    controls: Controls,
) -> bool {
    // The six bits of a shift register stand for -4 to 59.
    let shift = i32::from((controls.shift + 4) & 63) - 4;
    let rounding = Rounding::new(controls.rounding.into(), shift.max(0) as u32);
    let left = (-shift).max(0) as u32;
    let limits = controls.limits(8 * Narrow::BYTES as u8);
    let lanes = load::<Broad, N>(from);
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
