//! The exception flags, which stay set until the program clears them.

/// What a floating-point unit reports, each for any of its lanes.
pub(super) const IS_ZERO: u32 = 1;
pub(super) const INFINITE: u32 = 2;
pub(super) const INVALID: u32 = 4;
/// Zero, although the exact result is not.
pub(super) const TINY: u32 = 8;
/// Too large, although the inputs are finite.
pub(super) const HUGE: u32 = 16;

/// The flags of a float result, given as its bits, whose exact value was `nonzero` and `finite`.
#[inline(always)]
pub(super) fn of_float(result: i32, nonzero: bool, finite: bool) -> u32 {
    let when = |condition: bool, flags: u32| u32::from(condition) * flags;
    let magnitude = result & i32::MAX;
    when(magnitude == 0, IS_ZERO | when(nonzero, TINY))
        | when(magnitude == 0x7f80_0000, INFINITE | when(finite, HUGE))
        | when(magnitude > 0x7f80_0000, INVALID)
}
