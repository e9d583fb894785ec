//! Scalar arithmetic and address generation.

use super::op::{Address, Arithmetic, Mode};
use super::registers::Registers;
use crate::aie2::isa::scalar::{self, CARRY};

impl Registers {
    #[inline(always)]
    pub fn calculate(&mut self, arithmetic: Arithmetic, a: u32, b: u32) -> u32 {
        use Arithmetic::*;
        // A negative count shifts right.
        let right = b.wrapping_neg() & 31;
        match arithmetic {
            Move => b,
            AddQuietly => a.wrapping_add(b),
            Add => self.add(a, b, 0),
            AddWithCarry => self.add(a, b, self.get(CARRY)),
            Subtract => self.subtract(a, b, 0),
            SubtractWithCarry => self.subtract(a, b, self.get(CARRY)),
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
                self.set_now(CARRY, a >> 31);
                (a as i32).unsigned_abs()
            }
            LeadingSignBits => a.leading_zeros().max(a.leading_ones()),
            LeadingZeros => a.leading_zeros(),
            SignExtend => ((a << right) as i32 >> right) as u32,
        }
    }

    #[inline(always)]
    fn add(&mut self, a: u32, b: u32, carry: u32) -> u32 {
        let sum = u64::from(a) + u64::from(b) + u64::from(carry);
        self.set_now(CARRY, (sum >> 32) as u32);
        sum as u32
    }

    /// The carry flag is a borrow here.
    #[inline(always)]
    fn subtract(&mut self, a: u32, b: u32, borrow: u32) -> u32 {
        let difference = i64::from(a) - i64::from(b) - i64::from(borrow);
        self.set_now(CARRY, (difference < 0).into());
        difference as u32
    }

    /// The address to access; the pointer moves on if the mode says so.
    #[inline(always)]
    pub fn address(&mut self, address: Address) -> u32 {
        let pointer = self.get(address.pointer);
        let step = match address.mode {
            Mode::Offset => return pointer.wrapping_add(self.value(address.by)) & 0xf_ffff,
            Mode::PostModify => self.value(address.by),
            Mode::Walk2 => self.walk(address.by.register, 1),
            Mode::Walk3 => self.walk(address.by.register, 2),
        };
        self.set_now(address.pointer, pointer.wrapping_add(step));
        pointer
    }

    /// Steps the counters of a walk like an odometer, and gives the stride of the one that moved on.
    #[inline(always)]
    fn walk(&mut self, walk: u8, counters: u8) -> u32 {
        for level in (0..counters).map(|level| walk + 4 * level) {
            let count = self.get(scalar::dc(level));
            if count < self.get(scalar::dn(level)) {
                self.set_now(scalar::dc(level), count + 1);
                return self.get(scalar::dj(level));
            }
            self.set_now(scalar::dc(level), 0);
        }
        self.get(scalar::m(walk))
    }
}
