//! A pass of the sort on the CPU, where one item moves a whole share.

use xpu_core::kernel;
use xpu_core::kernel::{Group, Integer, prefetch};

use super::digits::{DIGITS, digit_of};

/// The keys of a digit that are written together. Single writes to so many places would each miss
/// the cache.
const RUN: u32 = 32;

/// So few keys stay in the cache, where single writes are quicker.
const FEW_KEYS: u32 = 1 << 16;

/// Moves a share's keys, and its values if there are any, to the places that `starts` gives each digit.
#[kernel(group_size = 1)]
#[allow(clippy::too_many_arguments)]
pub(super) fn scatter_in_order<B: Integer>(
    group: Group,
    keys: &[B],
    values: &[u32],
    starts: &[u32],
    moved_keys: &mut [B],
    moved_values: &mut [u32],
    flips: [B; 2],
    shift: u32,
    length: u32,
) {
    let mut next = group.shared::<u32>(DIGITS);
    let mut held_keys = group.shared::<B>(DIGITS * RUN);
    let mut held_values = group.shared::<u32>(DIGITS * RUN);
    let first = group.index() * length;
    for _ in group.items() {
        let start_of = |digit: u32| starts[digit * group.count() + group.index()];
        let mut write_out = |digit: u32, place: u32, count: u32| {
            let slot = digit * RUN + place % RUN;
            let from = &held_keys[slot..];
            let to = &mut moved_keys[place..];
            for k in 0..count {
                to[k] = from[k];
            }
            // The next run's loads wait for these stores, so those must find their lines at hand.
            prefetch(moved_keys, place + count, RUN);
            if !values.is_empty() {
                let from = &held_values[slot..];
                let to = &mut moved_values[place..];
                for k in 0..count {
                    to[k] = from[k];
                }
                prefetch(moved_values, place + count, RUN);
            }
        };
        for digit in 0..DIGITS {
            next[digit] = start_of(digit);
        }
        let end = first + length.min(keys.len() - first);
        if keys.len() <= FEW_KEYS {
            for i in first..end {
                let digit = digit_of(keys[i], flips, shift);
                let place = next[digit];
                next[digit] = place + 1;
                moved_keys[place] = keys[i];
                if !values.is_empty() {
                    moved_values[place] = values[i];
                }
            }
            continue;
        }
        for i in first..end {
            let digit = digit_of(keys[i], flips, shift);
            let place = next[digit];
            next[digit] = place + 1;
            held_keys[digit * RUN + place % RUN] = keys[i];
            if !values.is_empty() {
                held_values[digit * RUN + place % RUN] = values[i];
            }
            if place % RUN == RUN - 1 {
                let count = place + 1 - start_of(digit);
                if count >= RUN {
                    write_out(digit, place / RUN * RUN, RUN);
                } else {
                    write_out(digit, start_of(digit), count);
                }
            }
        }
        for digit in 0..DIGITS {
            let place = start_of(digit).max(next[digit] / RUN * RUN);
            write_out(digit, place, next[digit] - place);
        }
    }
}
