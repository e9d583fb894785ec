//! Where the least or the greatest value is.

use xpu_core::kernel::{Group, Number, PerDevice};
use xpu_core::{Queue, Result, View, ViewMut, kernel};

use super::{Shares, check_length};

/// The fewest elements that are worth a group.
const TILE: PerDevice = PerDevice::new(16_384, 2048);

/// Finds the best of each share of `length` values. With `candidates`, those are the indices to try.
#[kernel]
fn best_of_shares<T: Number, const GREATEST: bool>(
    group: Group,
    values: &[T],
    candidates: &[u32],
    winners: &mut [u32],
    length: u32,
) {
    let count = if candidates.len() > 0 { candidates.len() } else { values.len() };
    let first = group.index() * length;
    let start = if candidates.len() > 0 { candidates[first] } else { first };
    let mut place = group.per_item(start);
    let mut best = group.per_item(values[start]);
    for i in group.items(first..first + length.min(count - first)) {
        let index = if candidates.len() > 0 { candidates[i] } else { i };
        let value = values[index];
        let is_better = if GREATEST { value > best } else { value < best };
        // Only a NaN differs from itself.
        if is_better || (best != best && value == value) {
            best = value;
            place = index;
        }
    }
    let winner = if GREATEST { group.max(best) } else { group.min(best) };
    let place = group.min(if best == winner || winner != winner { place } else { u32::MAX });
    for _ in group.items(0..1) {
        winners[group.index()] = place;
    }
}

fn find<T: Number, const GREATEST: bool>(
    queue: &Queue,
    values: View<'_, T>,
    index: ViewMut<'_, u32>,
) -> Result<()> {
    check_length("the result of a reduction", 1, index.len())?;
    if values.is_empty() {
        return check_length("the input of `argmin` or `argmax`", 1, 0);
    }
    let Shares { groups, length } =
        Shares::new(queue.device(), values.len(), TILE.on(queue.device()), 8);
    // SAFETY: each share has a first element and a winner of its own, which the first launch writes
    // and which is the index of a value.
    unsafe {
        let mut winners = queue.scratch(groups as usize)?;
        let none = index.view().slice(..0)?;
        best_of_shares::launch::<T, GREATEST>(queue, groups, values, none, &mut *winners, length)?;
        best_of_shares::launch::<T, GREATEST>(queue, 1, values, &*winners, index, groups)
    }
}

/// Puts the index of the first greatest of one or more `values` in `index`, which has one element.
/// NaN is passed over, and if there is nothing else the index is 0.
pub fn argmax<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    index: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    find::<T, true>(queue, values.into(), index.into())
}

/// As [`argmax`], for the least value.
pub fn argmin<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    index: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    find::<T, false>(queue, values.into(), index.into())
}
