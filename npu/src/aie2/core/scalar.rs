//! Scalar arithmetic and address generation.

use super::op::{Address, Arithmetic, Function, NOWHERE, Target};
use super::registers::Registers;
use crate::aie2::isa::scalar::{self, CARRY};

impl Registers {
    /// The result. The carry, or a division's dividend, goes to `also`.
    #[inline(always)]
    pub fn calculate(&mut self, arithmetic: Arithmetic, a: u32, b: u32, also: Target) -> u32 {
        use Arithmetic::*;
        // A negative count shifts right.
        let right = b.wrapping_neg() & 31;
        match arithmetic {
            Move | AddQuietly => a.wrapping_add(b),
            Add => self.add(also, a, b, 0),
            AddWithCarry => self.add(also, a, b, self.get(CARRY)),
            Subtract => self.subtract(also, a, b, 0),
            SubtractWithCarry => self.subtract(also, a, b, self.get(CARRY)),
            Multiply => a.wrapping_mul(b),
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Equal => (a == b).into(),
            NotEqual => (a != b).into(),
            AtLeast => (a as i32 >= b as i32).into(),
            Below => ((a as i32) < b as i32).into(),
            AtLeastUnsigned => (a >= b).into(),
            BelowUnsigned => (a < b).into(),
            ShiftUnsigned | ShiftSigned if b as i32 >= 0 => a << (b & 31),
            ShiftUnsigned => a >> right,
            ShiftSigned => (a as i32 >> right) as u32,
            SelectIfZero if self.get(scalar::r(27)) == 0 => a,
            SelectIfNotZero if self.get(scalar::r(27)) != 0 => a,
            SelectIfZero | SelectIfNotZero => b,
            DivideStep => {
                // The dividend leaves r31 at the top as the quotient enters it at the bottom.
                let dividend = self.get(scalar::r(31));
                let remainder = a << 1 | dividend >> 31;
                self.set(also, dividend << 1 | u32::from(remainder >= b));
                remainder.checked_sub(b).unwrap_or(remainder)
            }
            Absolute => {
                self.set(also, a >> 31);
                (a as i32).unsigned_abs()
            }
            LeadingSignBits => a.leading_zeros().max(a.leading_ones()),
            LeadingZeros => a.leading_zeros(),
            CountOnes => a.count_ones(),
            ZeroExtend => a << right >> right,
            SignExtend => ((a << right) as i32 >> right) as u32,
        }
    }

    #[inline(always)]
    fn add(&mut self, to: Target, a: u32, b: u32, carry: u32) -> u32 {
        let sum = u64::from(a) + u64::from(b) + u64::from(carry);
        self.set(to, (sum >> 32) as u32);
        sum as u32
    }

    /// The carry flag is a borrow here.
    #[inline(always)]
    fn subtract(&mut self, to: Target, a: u32, b: u32, borrow: u32) -> u32 {
        let difference = i64::from(a) - i64::from(b) - i64::from(borrow);
        self.set(to, (difference < 0).into());
        difference as u32
    }

    /// The address to access. The pointer may move on.
    #[inline(always)]
    pub fn address(&mut self, address: &Address) -> u32 {
        let pointer = self.get(address.pointer);
        let sum = pointer.wrapping_add(self.value(address.by)) & 0xf_ffff;
        self.scalars[usize::from(address.moved.register)] = sum;
        if address.is_sum { sum } else { pointer }
    }

    /// The same for a load.
    #[inline(always)]
    pub fn load_address(&mut self, address: &Address) -> u32 {
        let address = self.address(address);
        self.note_load(address);
        address
    }

    /// What a pointer moves by. A walk's counters step like an odometer, and the one that moves on
    /// gives the stride.
    #[inline(always)]
    pub fn walk(&mut self, walk: u8, [inner, outer]: [Target; 2]) -> u32 {
        let level = |level: u8| {
            let count = self.get(scalar::dc(level));
            (count, count < self.get(scalar::dn(level)), self.get(scalar::dj(level)))
        };
        let (count, moves_on, stride) = level(walk);
        let (outer_count, outer_moves_on, outer_stride) = level(walk | 4);
        let (step, counts) = match (moves_on, outer_moves_on && outer.register != NOWHERE.register)
        {
            (true, _) => (stride, [count + 1, outer_count]),
            (false, true) => (outer_stride, [0, outer_count + 1]),
            (false, false) => (self.get(scalar::m(walk)), [0, 0]),
        };
        self.set(inner, counts[0]);
        self.set(outer, counts[1]);
        step
    }
}

/// Two to the power that the six bits of a shift register stand for, from -32 to 31.
#[inline(always)]
pub(super) fn scale(shift: u32) -> f64 {
    f64::from_bits(((1023 + ((shift << 26) as i32 >> 26)) as u64) << 52)
}

/// The float nearest to a function of a float, or of a fixed-point number if it has a shift.
pub(super) fn evaluate(function: Function, argument: u32, shift: Option<u32>) -> f32 {
    let float = shift.map_or(f32::from_bits(argument), |shift| {
        (f64::from(argument as i32) / scale(shift)) as f32
    });
    match function {
        Function::Identity => float,
        Function::SquareRoot => float.sqrt(),
        Function::InverseSquareRoot => f64::from(float).sqrt().recip() as f32,
        Function::Inverse => float.recip(),
    }
}

/// The nearest fixed-point number. It saturates.
pub(super) fn to_fixed(float: f32, shift: u32) -> u32 {
    (f64::from(float) * scale(shift)).round_ties_even() as i32 as u32
}
