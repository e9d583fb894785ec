//! Keeping some of the values, in their order: count those of each share, then move them.

use xpu_core::kernel::{Group, Number, PerDevice};
use xpu_core::{Queue, Result, View, ViewMut, kernel, kernel_fn};

use super::{Shares, check_length};

const ITEMS: PerDevice = PerDevice::with(1, |it| it.max_group_size.min(256));
/// Consecutive values that one item moves.
const RUN: PerDevice = PerDevice::new(16_384, 4);

/// Without flags, the first of each run of equal values is kept.
#[kernel_fn]
fn is_kept<T: Number>(values: &[T], flags: &[u8], i: u32) -> bool {
    if flags.len() > 0 { flags[i] != 0 } else { i == 0 || values[i] != values[i - 1] }
}

#[kernel]
fn count_kept<T: Number>(
    group: Group,
    values: &[T],
    flags: &[u8],
    counts: &mut [u32],
    length: u32,
) {
    let first = group.index() * length;
    let mut kept = group.per_item(0u32);
    for i in group.items(first..first + length.min(values.len() - first)) {
        kept += is_kept(values, flags, i) as u32;
    }
    let count = group.sum(kept);
    for _ in group.items(0..1) {
        counts[group.index()] = count;
    }
}

#[kernel(group_size = ITEMS)]
fn move_kept<T: Number>(
    group: Group,
    values: &[T],
    flags: &[u8],
    counts: &[u32],
    kept: &mut [T],
    total: &mut [u32],
    length: u32,
) {
    let mut place = group.per_item(0u32);
    for share in group.items(0..group.index()) {
        place += counts[share];
    }
    let mut carried = group.sum(place);
    let first = group.index() * length;
    let end = first + length.min(values.len() - first);
    for tile in (first..end).step_by(ITEMS * RUN) {
        for item in group.items() {
            place = 0;
            // A lone item has nobody before it.
            if ITEMS > 1 {
                for i in tile + item * RUN..end.min(tile + (item + 1) * RUN) {
                    place += is_kept(values, flags, i) as u32;
                }
            }
        }
        let in_tile = group.exclusive_sum(&mut place);
        for item in group.items() {
            for i in tile + item * RUN..end.min(tile + (item + 1) * RUN) {
                if is_kept(values, flags, i) {
                    kept[carried + place] = values[i];
                    place += 1;
                }
            }
        }
        carried += if ITEMS > 1 { in_tile } else { group.sum(place) };
    }
    if group.index() + 1 == group.count() {
        for _ in group.items(0..1) {
            total[0] = carried;
        }
    }
}

fn keep<T: Number>(
    queue: &Queue,
    values: View<'_, T>,
    flags: View<'_, u8>,
    kept: ViewMut<'_, T>,
    count: ViewMut<'_, u32>,
) -> Result<()> {
    check_length("the output of a selection", values.len(), kept.len())?;
    check_length("the count of a selection", 1, count.len())?;
    let device = queue.device();
    let Shares { groups, length } =
        Shares::new(device, values.len(), ITEMS.on(device) * RUN.on(device));
    // SAFETY: the shares partition the values, the counts of all but the last are written first,
    // and their sums give each kept value a place of its own that is no later than its index.
    unsafe {
        let mut counts = queue.scratch(groups as usize - 1)?;
        count_kept::launch(queue, groups - 1, values, flags, &mut *counts, length)?;
        move_kept::launch(queue, groups, values, flags, &*counts, kept, count, length)
    }
}

/// Moves the `values` whose flag is not zero to the start of `kept`, which is as long as they are,
/// and puts their number in `count`. The rest of `kept` stays as it was.
pub fn select<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    flags: impl Into<View<'a, u8>>,
    kept: impl Into<ViewMut<'a, T>>,
    count: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    let values = values.into();
    let flags = flags.into();
    check_length("the flags of a selection", values.len(), flags.len())?;
    keep(queue, values, flags, kept.into(), count.into())
}

/// As [`select`], but keeps the first of each run of equal values. A NaN equals nothing.
pub fn unique<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    kept: impl Into<ViewMut<'a, T>>,
    count: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    let values = values.into();
    keep(queue, values, values.slice(..0)?.cast()?, kept.into(), count.into())
}
