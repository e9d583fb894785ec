//! Scalar arithmetic and address generation.

use super::op::{AT_ONCE, Address, Arithmetic, Function, Mode, Target};
use super::registers::Registers;
use crate::aie2::isa::scalar::{self, CARRY};

impl Registers {
    /// The result. Whatever else it changes lands with the result's `delay`.
    #[inline(always)]
    pub fn calculate(&mut self, arithmetic: Arithmetic, a: u32, b: u32, delay: u8) -> u32 {
        use Arithmetic::*;
        debug_assert!(delay == 0 || delay == AT_ONCE || arithmetic == Multiply);
        let carry = Target { register: CARRY, delay };
        // A negative count shifts right.
        let right = b.wrapping_neg() & 31;
        match arithmetic {
            Move | AddQuietly => a.wrapping_add(b),
            Add => self.add(carry, a, b, 0),
            AddWithCarry => self.add(carry, a, b, self.get(CARRY)),
            Subtract => self.subtract(carry, a, b, 0),
            SubtractWithCarry => self.subtract(carry, a, b, self.get(CARRY)),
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
                self.set_now(scalar::r(31), dividend << 1 | u32::from(remainder >= b));
                remainder.checked_sub(b).unwrap_or(remainder)
            }
            Absolute => {
                self.set(carry, a >> 31);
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

    /// The address to access; the pointer moves on if the mode says so.
    #[inline(always)]
    pub fn address(&mut self, address: &Address) -> u32 {
        let pointer = self.get(address.pointer.register);
        if address.mode == Mode::Offset {
            return pointer.wrapping_add(self.value(address.by)) & 0xf_ffff;
        }
        let step = self.step(address);
        self.set(address.pointer, pointer.wrapping_add(step));
        pointer
    }

    /// What a pointer moves by. A walk's counters step like an odometer, and the one that moves on
    /// gives the stride.
    #[inline(always)]
    pub fn step(&mut self, address: &Address) -> u32 {
        let counters = match address.mode {
            Mode::Offset | Mode::PostModify => return self.value(address.by),
            Mode::Walk2 => 1,
            Mode::Walk3 => 2,
        };
        let walk = address.by.register % 8;
        for level in (0..counters).map(|level| walk + 4 * level) {
            let counter = Target { register: scalar::dc(level), ..address.pointer };
            let count = self.get(counter.register);
            if count < self.get(scalar::dn(level)) {
                self.set(counter, count + 1);
                return self.get(scalar::dj(level));
            }
            self.set(counter, 0);
        }
        self.get(scalar::m(walk))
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
