//! The exception flags, which stay set until the program clears them.

use super::op::Target;
use super::registers::Registers;
use crate::aie2::isa::scalar;

/// What a floating-point unit reports, each for any of its lanes.
pub(super) const IS_ZERO: u32 = 1;
pub(super) const INFINITE: u32 = 2;
pub(super) const INVALID: u32 = 4;
/// Zero, although the exact result is not.
pub(super) const TINY: u32 = 8;
/// Too large, although the inputs are finite.
pub(super) const HUGE: u32 = 16;

/// The units that have five flags.
#[derive(Clone, Copy)]
pub(super) enum FloatUnit {
    ToBfloat,
    ToInteger,
    Sum,
}

/// Each unit's flag register, and the register that says which flags it records.
const FLOAT_REGISTERS: [(u8, u8); 3] = [
    (scalar::TO_BFLOAT_FLAGS, scalar::TO_BFLOAT_MASK),
    (scalar::TO_INTEGER_FLAGS, scalar::TO_INTEGER_MASK),
    (scalar::SUM_FLAGS, scalar::SUM_MASK),
];

/// The flags of a float result, given as its bits, whose exact value was `nonzero` and `finite`.
#[inline(always)]
pub(super) fn of_float(result: i32, nonzero: bool, finite: bool) -> u32 {
    let when = |condition: bool, flags: u32| if condition { flags } else { 0 };
    let magnitude = result & i32::MAX;
    when(magnitude == 0, IS_ZERO | when(nonzero, TINY))
        | when(magnitude == 0x7f80_0000, INFINITE | when(finite, HUGE))
        | when(magnitude > 0x7f80_0000, INVALID)
}

impl Registers {
    /// Sets a register of one flag `delay` cycles from now, if `raised`.
    #[inline(always)]
    pub fn raise(&mut self, register: u8, delay: u8, raised: bool) {
        if raised {
            self.set(Target { register, delay }, 1);
        }
    }

    /// Adds to each unit's register those of its flags, a byte each, that its mask lets through.
    #[inline(never)]
    pub fn record_float_flags(&mut self, raised: u32) {
        for ((register, mask), flags) in FLOAT_REGISTERS.into_iter().zip(raised.to_le_bytes()) {
            self.scalars[usize::from(register)] |= u32::from(flags) & self.get(mask);
        }
    }
}
