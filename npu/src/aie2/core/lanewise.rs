//! The vector ALU: sums, comparisons and selections of lanes.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use xpu_core::host::Simd;

use super::lanes::{Lane, array, load, store};
use super::op::{Lanewise, LanewiseOp};
use super::registers::{ROW, Registers};

trait Bits:
    Lane
    + Ord
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
{
}
impl Bits for i8 {}
impl Bits for i16 {}
impl Bits for i32 {}

impl Registers {
    #[inline(always)]
    pub fn lanewise(&mut self, simd: impl Simd, op: &LanewiseOp) {
        match op.bytes {
            1 => simd.call(
                #[inline(always)]
                || self.lanewise_of::<i8, 64>(op),
            ),
            2 => simd.call(
                #[inline(always)]
                || self.lanewise_of::<i16, 32>(op),
            ),
            _ => simd.call(
                #[inline(always)]
                || self.lanewise_of::<i32, 16>(op),
            ),
        }
    }

    #[inline(always)]
    fn lanewise_of<T: Bits, const N: usize>(&mut self, op: &LanewiseOp) {
        use Lanewise::*;
        let a = load::<T, N>(&self.read::<{ 2 * ROW }>(op.a));
        let b = load::<T, N>(&self.read::<{ 2 * ROW }>(op.b));
        let zero = T::default();
        let difference = |a: T, b: T| T::wrap(a.signed() - b.signed());
        let sum = |a: T, b: T| T::wrap(a.signed() + b.signed());

        let signed = self.get(op.sign) != 0;
        let (below, at_least): ([bool; N], [bool; N]) = if op.bfloat {
            // Ordered by sign and magnitude, so -0 is below +0; nothing compares with a NaN.
            let magnitude = T::wrap(0x7fff);
            let key = |value: T| if value < zero { value ^ magnitude } else { value };
            let ordered =
                |lane: usize| (a[lane] & magnitude).max(b[lane] & magnitude) <= T::wrap(0x7f80);
            let below: [bool; N] = array(|lane| key(a[lane]) < key(b[lane]));
            (array(|lane| ordered(lane) & below[lane]), array(|lane| ordered(lane) & !below[lane]))
        } else {
            let flip = if signed { zero } else { T::wrap(1 << (8 * T::BYTES - 1)) };
            let below: [bool; N] = array(|lane| a[lane] ^ flip < b[lane] ^ flip);
            (below, array(|lane| !below[lane]))
        };
        let positive = || array(|lane| if signed { a[lane] > zero } else { a[lane] != zero });
        let either = |second: [bool; N], a: [T; N], b: [T; N]| -> [T; N] {
            array(|lane| if second[lane] { b[lane] } else { a[lane] })
        };
        let differences: [T; N] = array(|lane| difference(a[lane], b[lane]));
        let negated = || array(|lane| difference(zero, a[lane]));
        let sums = || array(|lane| sum(a[lane], b[lane]));

        let (values, flags): ([T; N], Option<[bool; N]>) = match op.operation {
            Add => (sums(), None),
            Subtract => (differences, None),
            AddOrSubtract => (either(spread(self.pair(op.mask)), sums(), differences), None),
            Select => (either(spread(self.pair(op.mask)), a, b), None),
            And => (array(|lane| a[lane] & b[lane]), None),
            Or => (array(|lane| a[lane] | b[lane]), None),
            SubtractBelow => (differences, Some(below)),
            SubtractAtLeast => (differences, Some(at_least)),
            Excess => (either(below, differences, [zero; N]), Some(below)),
            Maximum => (either(below, a, b), Some(below)),
            Minimum => (either(at_least, a, b), Some(at_least)),
            Absolute => (either(positive(), negated(), a), Some(positive())),
            Negate => (negated(), Some(positive())),
            Invert => (array(|lane| !a[lane]), Some(array(|lane| a[lane] < zero))),
            IsZero => (a, Some(array(|lane| a[lane] == zero))),
        };
        if op.to.count > 0 {
            store(values, self.result(op.to));
        }
        if let Some(flags) = flags {
            self.set_pair(op.comparison, collect(flags));
        }
    }
}

/// A flag for each bit of a mask.
#[inline(always)]
fn spread<const N: usize>(mask: u64) -> [bool; N] {
    let bytes = mask.to_le_bytes();
    array(|lane| bytes[lane / 8] & 1 << (lane % 8) != 0)
}

/// A bit for each flag.
#[inline(always)]
fn collect<const N: usize>(flags: [bool; N]) -> u64 {
    let bytes: [u8; N] = array(|lane| flags[lane].into());
    // The product gathers the low bits of eight bytes in its top byte.
    let eight =
        |at: usize| (i64::load(&bytes[at..]) as u64).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    (0..N / 8).fold(0, |mask, group| mask | eight(8 * group) << (8 * group))
}
