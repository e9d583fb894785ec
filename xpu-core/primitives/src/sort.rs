//! A stable radix sort. For each digit: count it in every tile, sum the counts, and scatter.

use xpu_core::kernel::{Group, PerDevice};
use xpu_core::{Pod, Queue, Result, ViewMut, kernel, kernel_fn, kernel_struct};

use super::{check_length, exclusive_sum};

/// A GPU's items each need counters of their own, so its digits are short.
const DIGIT_BITS: PerDevice = PerDevice::new(8, 4);
const ITEMS: PerDevice = PerDevice::with(1, |it| it.max_group_size.min(128));
/// Consecutive keys that one item places.
const RUN: PerDevice = PerDevice::new(32_768, 16);

/// A type that can be sorted by: `u32`, `i32` or `f32`.
pub trait SortKey: Pod {
    /// The bits to flip in every key, and besides in those whose top bit is set, so that the bits
    /// are in the keys' order.
    #[doc(hidden)]
    const FLIPS: [u32; 2];
}

impl SortKey for u32 {
    const FLIPS: [u32; 2] = [0, 0];
}

impl SortKey for i32 {
    const FLIPS: [u32; 2] = [1 << 31, 0];
}

impl SortKey for f32 {
    const FLIPS: [u32; 2] = [1 << 31, u32::MAX >> 1];
}

#[kernel_struct]
struct Pass {
    flips: [u32; 2],
    shift: u32,
}

#[kernel_fn]
fn digit_of(key: u32, pass: Pass) -> u32 {
    let ordered = key ^ pass.flips[0] ^ (pass.flips[1] & (key as i32 >> 31) as u32);
    ordered >> pass.shift & ((1 << DIGIT_BITS) - 1)
}

/// Counts each digit in each tile, digit by digit.
#[kernel(group_size = ITEMS)]
fn count_digits(group: Group, keys: &[u32], counts: &mut [u32], pass: Pass) {
    let mut local = group.shared::<u32>(1 << DIGIT_BITS);
    for digit in group.items(0..local.len()) {
        local[digit] = 0;
    }
    group.barrier();
    let first = group.index() * ITEMS * RUN;
    for i in group.items(first..keys.len().min(first + ITEMS * RUN)) {
        local[digit_of(keys[i], pass)].atomic_add(1);
    }
    group.barrier();
    for digit in group.items(0..local.len()) {
        counts[digit * group.count() + group.index()] = local[digit];
    }
}

/// Moves a tile's keys, and its values if there are any, to the places that `starts` gives each digit.
#[kernel(group_size = ITEMS)]
fn scatter(
    group: Group,
    keys: &[u32],
    values: &[u32],
    starts: &[u32],
    moved_keys: &mut [u32],
    moved_values: &mut [u32],
    pass: Pass,
) {
    const DIGITS: u32 = 1 << DIGIT_BITS;
    let first = group.index() * ITEMS * RUN;
    let count = (keys.len() - first).min(ITEMS * RUN);
    let mut places = group.shared::<u32>(DIGITS * ITEMS);
    for i in group.items(0..DIGITS * ITEMS) {
        places[i] = 0;
    }
    // A lone item has nobody before it.
    if ITEMS > 1 {
        for item in group.items() {
            for i in item * RUN..count.min((item + 1) * RUN) {
                places[digit_of(keys[first + i], pass) * ITEMS + item] += 1;
            }
        }
    }
    let mut before = group.per_item(0);
    for digit in 0..DIGITS {
        for item in group.items() {
            before = places[digit * ITEMS + item];
        }
        group.exclusive_sum(&mut before);
        for item in group.items() {
            places[digit * ITEMS + item] = starts[digit * group.count() + group.index()] + before;
        }
    }
    for item in group.items() {
        for i in item * RUN..count.min((item + 1) * RUN) {
            let key = keys[first + i];
            let counter = digit_of(key, pass) * ITEMS + item;
            let place = places[counter];
            places[counter] = place + 1;
            moved_keys[place] = key;
            if values.len() > 0 {
                moved_values[place] = values[first + i];
            }
        }
    }
}

/// `values` is empty or has one for each key.
fn sort_bits(
    queue: &Queue,
    flips: [u32; 2],
    mut keys: ViewMut<'_, u32>,
    mut values: ViewMut<'_, u32>,
) -> Result<()> {
    let (device, bits) = (queue.device(), DIGIT_BITS.on(queue.device()));
    let tiles = keys.len().div_ceil((ITEMS.on(device) * RUN.on(device)) as usize);
    // SAFETY: each pass writes all of each before it is read.
    let scratch = |length| unsafe { queue.scratch::<u32>(length) };
    let (mut counts, mut starts) = (scratch(tiles << bits)?, scratch(tiles << bits)?);
    let (mut spare_keys, mut spare_values) = (scratch(keys.len())?, scratch(values.len())?);
    let mut sides =
        [(keys.view_mut(), values.view_mut()), (spare_keys.view_mut(), spare_values.view_mut())];
    // The passes are even in number, so the last one ends in the caller's buffers.
    for shift in (0..u32::BITS).step_by(bits as usize) {
        let ([(keys, values), (moved_keys, moved_values)], pass) =
            (&mut sides, Pass { flips, shift });
        // SAFETY: there is a count for each digit of each tile.
        unsafe { count_digits::launch(queue, tiles, keys.view(), &mut *counts, pass)? };
        exclusive_sum(queue, &*counts, &mut *starts)?;
        // SAFETY: the sums of those counts give every key a place of its own.
        unsafe {
            scatter::launch(
                queue,
                tiles,
                keys.view(),
                values.view(),
                &*starts,
                moved_keys,
                moved_values,
                pass,
            )?
        };
        sides.reverse();
    }
    Ok(())
}

/// Sorts `keys` in place. Floats go in the order of [`f32::total_cmp`].
pub fn sort<'a, K: SortKey>(queue: &Queue, keys: impl Into<ViewMut<'a, K>>) -> Result<()> {
    let (keys, no_values) = keys.into().cast().and_then(|keys| {
        let length = keys.len();
        keys.split_at(length)
    })?;
    sort_bits(queue, K::FLIPS, keys, no_values)
}

/// Sorts `keys` in place, and moves `values` with them. Equal keys keep their order.
pub fn sort_by_key<'a, K: SortKey>(
    queue: &Queue,
    keys: impl Into<ViewMut<'a, K>>,
    values: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    let (keys, values) = (keys.into().cast()?, values.into());
    check_length("the values to sort", keys.len(), values.len())?;
    sort_bits(queue, K::FLIPS, keys, values)
}
