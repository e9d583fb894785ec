use xpu_core::kernel::{Group, Number, PerDevice};
use xpu_core::{Queue, Result, View, ViewMut, kernel, kernel_fn};

use super::{Shares, check_length};

pub(super) const SUM: u32 = 0;
const MIN: u32 = 1;
const MAX: u32 = 2;

/// The fewest elements that are worth a group.
const TILE: PerDevice = PerDevice::new(16_384, 2048);

#[kernel_fn]
fn combine<T: Number, const OPERATION: u32>(a: T, b: T) -> T {
    match OPERATION {
        SUM => a + b,
        MIN => a.min(b),
        _ => a.max(b),
    }
}

/// Reduces each share of `length` values to one result.
#[kernel]
pub(super) fn reduce_shares<T: Number, const OPERATION: u32>(
    group: Group,
    values: &[T],
    results: &mut [T],
    length: u32,
) {
    let first = group.index() * length;
    let mut partial = group.per_item(if OPERATION == SUM { 0 as T } else { values[first] });
    for i in group.items(first..first + length.min(values.len() - first)) {
        partial = combine::<T, OPERATION>(partial, values[i]);
    }
    let result = match OPERATION {
        SUM => group.sum(partial),
        MIN => group.min(partial),
        _ => group.max(partial),
    };
    for _ in group.items(0..1) {
        results[group.index()] = result;
    }
}

fn reduce<T: Number, const OPERATION: u32>(
    queue: &Queue,
    values: View<'_, T>,
    result: ViewMut<'_, T>,
) -> Result<()> {
    check_length("the result of a reduction", 1, result.len())?;
    if OPERATION != SUM && values.is_empty() {
        return check_length("the input of `min` or `max`", 1, 0);
    }
    let shares = Shares::new(queue.device(), values.len(), TILE.on(queue.device()));
    // SAFETY: each share has a first element, where one is read, and a result of its own. The first
    // launch writes all the partial results.
    unsafe {
        if shares.groups == 1 {
            return reduce_shares::launch::<T, OPERATION>(queue, 1, values, result, shares.length);
        }
        let mut partials = queue.scratch(shares.groups as usize)?;
        reduce_shares::launch::<T, OPERATION>(
            queue,
            shares.groups,
            values,
            &mut *partials,
            shares.length,
        )?;
        reduce_shares::launch::<T, OPERATION>(queue, 1, &*partials, result, shares.groups)
    }
}

/// Puts the sum of `values` in `result`, which has one element.
pub fn sum<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    result: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    reduce::<T, SUM>(queue, values.into(), result.into())
}

/// Puts the least of one or more `values` in `result`, which has one element. NaN is passed over.
pub fn min<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    result: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    reduce::<T, MIN>(queue, values.into(), result.into())
}

/// Puts the greatest of one or more `values` in `result`, which has one element. NaN is passed over.
pub fn max<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    result: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    reduce::<T, MAX>(queue, values.into(), result.into())
}
