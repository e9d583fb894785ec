use xpu_core::kernel::{Group, Number, PerDevice};
use xpu_core::{Queue, Result, View, ViewMut, kernel};

use super::reduce::{SUM, reduce_shares};
use super::{Shares, check_length};

const ITEMS: PerDevice = PerDevice::with(1, |it| it.max_group_size.min(256));
/// Consecutive values that one item adds up.
const RUN: PerDevice = PerDevice::new(16_384, 4);

/// Scans each share of `length` values, starting from the `totals` of the shares before it.
#[kernel(group_size = ITEMS)]
fn scan_shares<T: Number>(
    group: Group,
    values: &[T],
    totals: &[T],
    sums: &mut [T],
    length: u32,
    inclusive: u32,
) {
    let mut running = group.per_item(0 as T);
    for share in group.items(0..group.index()) {
        running += totals[share];
    }
    let mut carried = group.sum(running);
    let first = group.index() * length;
    let end = first + length.min(values.len() - first);
    for tile in (first..end).step_by(ITEMS * RUN) {
        let mut before = group.per_item(0 as T);
        // A lone item has nobody before it.
        if ITEMS > 1 {
            for item in group.items() {
                for i in tile + item * RUN..end.min(tile + (item + 1) * RUN) {
                    before += values[i];
                }
            }
        }
        let total = group.exclusive_sum(&mut before);
        for item in group.items() {
            let mut sum = before;
            for i in tile + item * RUN..end.min(tile + (item + 1) * RUN) {
                sums[i] = carried + if inclusive == 1 { sum + values[i] } else { sum };
                sum += values[i];
            }
            running = sum;
        }
        carried += if ITEMS > 1 { total } else { group.sum(running) };
    }
}

fn scan<T: Number>(
    queue: &Queue,
    values: View<'_, T>,
    sums: ViewMut<'_, T>,
    inclusive: bool,
) -> Result<()> {
    check_length("the output of a prefix sum", values.len(), sums.len())?;
    let device = queue.device();
    let Shares { groups, length } =
        Shares::new(device, values.len(), ITEMS.on(device) * RUN.on(device));
    // SAFETY: the shares partition both buffers, and the totals of all but the last, which nobody
    // reads, are written first.
    unsafe {
        let mut totals = queue.scratch(groups as usize - 1)?;
        reduce_shares::launch::<T, SUM>(queue, groups - 1, values, &mut *totals, length)?;
        scan_shares::launch(queue, groups, values, &*totals, sums, length, inclusive.into())
    }
}

/// Sets each of `sums` to the sum of the `values` before its place.
pub fn exclusive_sum<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    sums: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    scan(queue, values.into(), sums.into(), false)
}

/// Sets each of `sums` to the sum of the `values` up to and including its place.
pub fn inclusive_sum<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    sums: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    scan(queue, values.into(), sums.into(), true)
}
