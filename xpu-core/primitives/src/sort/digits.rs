//! The digits that keys are sorted by, and counting them.

use xpu_core::kernel::{Group, Integer, PerDevice};
use xpu_core::{kernel, kernel_fn};

use crate::lanes::ITEMS;
use crate::operator::Size;

pub(super) const DIGIT_BITS: u32 = 8;
pub(super) const DIGITS: u32 = 1 << DIGIT_BITS;
/// The keys that an item loads before it counts any.
pub(super) const BATCH: PerDevice = PerDevice::new(4, 8);
/// The digits in the widest key.
pub(super) const MAX_PASSES: u32 = 8;

/// A key's bits, in the keys' order: every key has `flips[0]` flipped, and those whose top bit is
/// set `flips[1]` too.
#[kernel_fn]
pub(super) fn ordered<B: Integer>(key: B, flips: [B; 2]) -> B {
    let is_negative = key >> (8 * Size::<B>::BYTES - 1) != 0 as B;
    key ^ flips[0] ^ if is_negative { flips[1] } else { 0 as B }
}

#[kernel_fn]
pub(super) fn digit_of<B: Integer>(key: B, flips: [B; 2], shift: u32) -> u32 {
    (ordered(key, flips) >> shift) as u32 % DIGITS
}

/// Calls `tally` with each key of this group's share of `length`.
#[kernel_fn]
fn for_each_key<B: Integer>(group: Group, keys: &[B], length: u32, tally: impl Fn(B)) {
    let first = group.index() * length;
    let count = length.min(keys.len() - first);
    let batches = count / (ITEMS * BATCH);
    for item in group.items() {
        for batch in 0..batches {
            let own = &keys[first + batch * ITEMS * BATCH + item..];
            let mut held = [0 as B; BATCH];
            #[unroll]
            for k in 0..BATCH {
                held[k] = own[k * ITEMS];
            }
            #[unroll]
            for k in 0..BATCH {
                tally(held[k]);
            }
        }
    }
    for i in group.items(batches * ITEMS * BATCH..count) {
        tally(keys[first + i]);
    }
}

/// Counts one digit in each share of `length` keys, digit by digit.
#[kernel(group_size = ITEMS)]
pub(super) fn count_one_digit<B: Integer>(
    group: Group,
    keys: &[B],
    counts: &mut [u32],
    flips: [B; 2],
    shift: u32,
    length: u32,
) {
    let mut local = group.shared::<u32>(DIGITS);
    for digit in group.items(0..DIGITS) {
        local[digit] = 0;
    }
    group.barrier();
    for_each_key::<B>(group, keys, length, |key| {
        local[digit_of(key, flips, shift)].atomic_add(1);
    });
    group.barrier();
    for digit in group.items(0..DIGITS) {
        counts[digit * group.count() + group.index()] = local[digit];
    }
}

/// Adds the counts of every digit of the keys to `counts`, and zeroes `cleared` on the way.
#[kernel(group_size = ITEMS)]
pub(super) fn count_all_digits<B: Integer>(
    group: Group,
    keys: &[B],
    counts: &mut [u32],
    cleared: &mut [u32],
    flips: [B; 2],
    length: u32,
) {
    let mut local = group.shared::<u32>(MAX_PASSES * DIGITS);
    let bins = Size::<B>::BYTES * DIGITS;
    for bin in group.items(0..bins) {
        local[bin] = 0;
    }
    let share = cleared.len().div_ceil(group.count());
    for i in group.items(group.index() * share..cleared.len().min((group.index() + 1) * share)) {
        cleared[i] = 0;
    }
    group.barrier();
    for_each_key::<B>(group, keys, length, |key| {
        #[unroll]
        for pass in 0..Size::<B>::BYTES {
            let bin = pass * DIGITS + digit_of(key, flips, pass * DIGIT_BITS);
            local[bin].atomic_add(1);
        }
    });
    group.barrier();
    for bin in group.items(0..bins) {
        if local[bin] > 0 {
            counts[bin].atomic_add(local[bin]);
        }
    }
}
