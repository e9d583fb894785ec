//! Reductions along one axis of an array. Each launch shortens the axis, until one element is left.

use xpu_core::kernel::{Group, Item};
use xpu_core::{Error, Queue, Result, View, ViewMut, kernel};

use crate::check_length;
use crate::lanes::{ITEMS, reduce_items};
use crate::operator::{Data, Operator};
use crate::reduce::fold_range;

/// The elements that an item combines where neighbouring items have neighbouring columns.
const COLUMN_PIECE: u32 = 32;
/// The elements that a group combines where they are contiguous.
const ROW_PIECE: u32 = 16_384;
/// The shortest row that is worth a group.
const MIN_ROW: usize = 256;

/// The launch has an item for each column, each piece of the axis, and each index before the axis.
#[kernel]
fn reduce_columns<T: Data, Op: Operator<T>>(item: Item, values: &[T], length: u32, result: &mut T) {
    let start = item.y() * COLUMN_PIECE;
    let mut total = Op::identity();
    for along in start..length.min(start + COLUMN_PIECE) {
        total = Op::combine(total, values[(item.z() * length + along) * item.width() + item.x()]);
    }
    *result = total;
}

#[kernel(group_size = ITEMS)]
fn reduce_rows<T: Data, Op: Operator<T>>(
    group: Group,
    values: &[T],
    length: u32,
    results: &mut [T],
) {
    let pieces = length.div_ceil(ROW_PIECE);
    let row = &values[group.index() / pieces * length..];
    let start = group.index() % pieces * ROW_PIECE;
    let mut partial = group.per_item(Op::identity());
    fold_range::<T, Op>(group, &mut partial, start, length.min(start + ROW_PIECE), |i| row[i]);
    let total = reduce_items::<T, Op>(group, &mut partial);
    for _ in group.items(0..1) {
        results[group.index()] = total;
    }
}

fn shorten<T: Data, Op: Operator<T>>(
    queue: &Queue,
    values: View<'_, T>,
    [outer, length, inner]: [usize; 3],
    results: ViewMut<'_, T>,
) -> Result<()> {
    let is_rows = inner == 1 && length >= MIN_ROW;
    let pieces = length.div_ceil(if is_rows { ROW_PIECE } else { COLUMN_PIECE } as usize).max(1);
    let launch = |results: ViewMut<'_, T>| match is_rows {
        // SAFETY: the pieces partition the rows, and each has its own result.
        true => unsafe {
            reduce_rows::launch::<T, Op>(queue, outer * pieces, values, length as u32, results)
        },
        false => reduce_columns::launch::<T, Op>(
            queue,
            [inner, pieces, outer],
            values,
            length as u32,
            results,
        ),
    };
    if pieces == 1 {
        return launch(results);
    }
    // SAFETY: the launch writes all of it.
    let mut partials = unsafe { queue.scratch(outer * pieces * inner)? };
    launch(partials.view_mut())?;
    shorten::<T, Op>(queue, partials.view(), [outer, pieces, inner], results)
}

/// Reduces `values`, a row-major array of `shape`, along `axis`. `results` is the array without that axis.
pub fn reduce_axis<'a, T: Data, Op: Operator<T>>(
    queue: &Queue,
    _operator: Op,
    values: impl Into<View<'a, T>>,
    shape: &[usize],
    axis: usize,
    results: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let values = values.into();
    let results = results.into();
    let Some(&length) = shape.get(axis) else {
        return Err(Error::Invalid(format!(
            "the shape {shape:?} has no axis {axis}; they count from 0"
        )));
    };
    let elements = |sides: &[usize]| sides.iter().fold(1, |all: usize, it| all.saturating_mul(*it));
    let (outer, inner) = (elements(&shape[..axis]), elements(&shape[axis + 1..]));
    check_length("the array to reduce", elements(shape), values.len())?;
    check_length("the results along an axis", elements(&[outer, inner]), results.len())?;
    if results.is_empty() {
        return Ok(());
    }
    shorten::<T, Op>(queue, values, [outer, length, inner], results)
}
