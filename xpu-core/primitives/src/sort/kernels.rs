//! One pass of the radix sort: count a digit in every share of the keys, then scatter by it.

use xpu_core::kernel::{Group, Integer, PerDevice};
use xpu_core::{Device, kernel, kernel_fn};

use crate::Shares;

pub(super) const DIGIT_BITS: u32 = 8;
pub(super) const DIGITS: u32 = 1 << DIGIT_BITS;

/// A power of two, so that each item has as many digits to add up.
const ITEMS: PerDevice = PerDevice::with(1, |it| {
    1 << it.max_group_size.clamp(1, if it.shared_memory < 32_000 { 128 } else { DIGITS }).ilog2()
});
/// The items that share a word of bits.
const TEAM: PerDevice = PerDevice::with(1, |it| 1 << it.max_group_size.clamp(1, 32).ilog2());
/// The keys that an item holds. With 64-bit keys, the tile and the counters fit the shared memory.
const RUN: PerDevice = PerDevice::with(1, |it| if it.shared_memory < 48_000 { 7 } else { 15 });

/// The keys for each group. A GPU's groups take one tile each: neighbours then write neighbouring
/// runs at about the same time, which its cache joins.
pub(super) fn shares(device: &Device, keys: usize) -> Shares {
    if device.is_host() {
        return Shares::new(device, keys, 32_768);
    }
    let length = ITEMS.on(device) * RUN.on(device);
    Shares { groups: keys.div_ceil(length as usize).max(1) as u32, length }
}

/// The digit at `shift`. Every key has `flips[0]` flipped, and those whose top bit is set `flips[1]`
/// too, which puts their bits in their order.
#[kernel_fn]
fn digit_of<B: Integer>(key: B, flips: [B; 2], shift: u32) -> u32 {
    let further = if key.leading_zeros() == 0 { flips[1] } else { 0 as B };
    ((key ^ flips[0] ^ further) >> shift) as u32 & (DIGITS - 1)
}

/// Counts each digit in each share of `length` keys, digit by digit.
#[kernel(group_size = ITEMS)]
pub(super) fn count_digits<B: Integer>(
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
    let first = group.index() * length;
    let count = length.min(keys.len() - first);
    if RUN > 1 && count == ITEMS * RUN {
        // All of an item's loads are under way before it waits for one.
        for item in group.items() {
            let mut held = [0 as B; RUN];
            #[unroll]
            for k in 0..RUN {
                held[k] = keys[first + k * ITEMS + item];
            }
            #[unroll]
            for k in 0..RUN {
                local[digit_of(held[k], flips, shift)].atomic_add(1);
            }
        }
    } else {
        for i in group.items(first..first + count) {
            local[digit_of(keys[i], flips, shift)].atomic_add(1);
        }
    }
    group.barrier();
    for digit in group.items(0..DIGITS) {
        counts[digit * group.count() + group.index()] = local[digit];
    }
}

/// Moves a share's keys, and its values if there are any, one by one to the places that `starts`
/// gives each digit. A processor's cache gathers the writes.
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
    for digit in group.items(0..DIGITS) {
        next[digit] = starts[digit * group.count() + group.index()];
    }
    let first = group.index() * length;
    for i in group.items(first..first + length.min(keys.len() - first)) {
        let key = keys[i];
        let digit = digit_of(key, flips, shift);
        let place = next[digit];
        next[digit] = place + 1;
        moved_keys[place] = key;
        if values.len() > 0 {
            moved_values[place] = values[i];
        }
    }
}

/// The same for a GPU, which sorts its tile in shared memory so that it writes runs of keys.
///
/// Each team of 32 items ranks a stretch of the tile, a key for each item in a round. The items set
/// their bits in a word for each digit, and a key's rank follows from the bits below its own.
#[kernel(group_size = ITEMS)]
#[allow(clippy::too_many_arguments)]
pub(super) fn scatter_by_tiles<B: Integer>(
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
    const TEAMS: u32 = ITEMS / TEAM;
    const DIGITS_EACH: u32 = DIGITS / ITEMS;
    let mut peers = group.shared::<u32>(TEAMS * DIGITS);
    let mut counts = group.shared::<u32>(TEAMS * DIGITS);
    let mut sorted = group.shared::<B>(ITEMS * RUN);
    let tile = group.index() * length;
    let count = (keys.len() - tile).min(ITEMS * RUN);
    let mut held = group.per_item([0 as B; RUN]);
    let mut places = group.per_item([0u32; RUN]);
    for cell in group.items(0..TEAMS * DIGITS) {
        peers[cell] = 0;
        counts[cell] = 0;
    }
    for item in group.items() {
        #[unroll]
        for k in 0..RUN {
            let i = (item / TEAM * RUN + k) * TEAM + item % TEAM;
            // The greatest key fills the last tile, and stays at its end.
            held[k] = if i < count { keys[tile + i] } else { !flips[0] };
        }
    }
    group.barrier();

    #[unroll]
    for k in 0..RUN {
        let mut cell = group.per_item(0u32);
        let mut bits = group.per_item(0u32);
        for item in group.items() {
            cell = item / TEAM * DIGITS + digit_of(held[k], flips, shift);
            peers[cell].atomic_add(1 << (item % TEAM));
        }
        group.barrier();
        for item in group.items() {
            bits = peers[cell];
            places[k] = counts[cell] + (bits & ((1 << (item % TEAM)) - 1)).count_ones();
        }
        group.barrier();
        for item in group.items() {
            if bits >> (item % TEAM) == 1 {
                counts[cell] = places[k] + 1;
                // The next round may already be adding its own bits.
                peers[cell].atomic_sub(bits);
            }
        }
    }
    group.barrier();

    let mut before = group.per_item(0u32);
    for item in group.items() {
        for digit in item * DIGITS_EACH..(item + 1) * DIGITS_EACH {
            #[unroll]
            for team in 0..TEAMS {
                before += counts[team * DIGITS + digit];
            }
        }
    }
    group.exclusive_sum(&mut before);
    for item in group.items() {
        for digit in item * DIGITS_EACH..(item + 1) * DIGITS_EACH {
            // The words of bits now take a key from its place in the tile to that in the output.
            peers[digit] = starts[digit * group.count() + group.index()] - before;
            #[unroll]
            for team in 0..TEAMS {
                let of_team = counts[team * DIGITS + digit];
                counts[team * DIGITS + digit] = before;
                before += of_team;
            }
        }
    }
    group.barrier();

    for item in group.items() {
        #[unroll]
        for k in 0..RUN {
            places[k] += counts[item / TEAM * DIGITS + digit_of(held[k], flips, shift)];
            sorted[places[k]] = held[k];
        }
    }
    group.barrier();
    let mut targets = group.per_item([0u32; RUN]);
    for item in group.items() {
        #[unroll]
        for k in 0..RUN {
            let i = k * ITEMS + item;
            let key = sorted[i];
            targets[k] = i + peers[digit_of(key, flips, shift)];
            if i < count {
                moved_keys[targets[k]] = key;
            }
        }
    }
    if values.len() == 0 {
        return;
    }

    group.barrier();
    for item in group.items() {
        #[unroll]
        for k in 0..RUN {
            let i = (item / TEAM * RUN + k) * TEAM + item % TEAM;
            sorted[places[k]] = if i < count { values[tile + i] as B } else { 0 as B };
        }
    }
    group.barrier();
    for item in group.items() {
        #[unroll]
        for k in 0..RUN {
            if k * ITEMS + item < count {
                moved_values[targets[k]] = sorted[k * ITEMS + item] as u32;
            }
        }
    }
}
