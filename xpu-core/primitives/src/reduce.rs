//! One value from many. Each group reduces a share, and the last one to finish combines their results.

use xpu_core::kernel::{Group, Number, PerDevice};
use xpu_core::{Queue, Result, View, ViewMut, kernel, kernel_fn};

use crate::board::{board_words, draw_ticket, post, posted};
use crate::lanes::{ITEMS, VECTOR, is_aligned, reduce_items};
use crate::operator::{Data, Max, Min, Operator, Sum};
use crate::{Shares, check_length};

/// The vectors that an item loads before it combines any.
const BATCH: PerDevice = PerDevice::new(16, 4);
/// The fewest batches that are worth a group.
const MIN_BATCHES: PerDevice = PerDevice::new(256, 1);

/// In place of a tag: each group writes its own result.
const NO_BOARD: u32 = 0;

/// Combines `term(i)` for each `i` of a range into the items' `partial`s.
#[kernel_fn]
pub(crate) fn fold_range<T: Data, Op: Operator<T>>(
    group: Group,
    partial: &mut xpu_core::kernel::PerItem<T>,
    start: u32,
    end: u32,
    term: impl Fn(u32) -> T,
) {
    let run = (end - start).div_ceil(ITEMS);
    for item in group.items() {
        let (first, step) =
            if Op::COMMUTES { (start + item, ITEMS) } else { (start + item * run, 1) };
        for k in 0..run {
            if first + k * step < end {
                partial = Op::combine(partial, term(first + k * step));
            }
        }
    }
}

/// Reduces each share of `length` values.
#[kernel(group_size = ITEMS)]
fn reduce_shares<T: Data, Op: Operator<T>>(
    group: Group,
    values: &[T],
    results: &mut [T],
    board: &mut [u32],
    tag: u32,
    length: u32,
    is_aligned: bool,
) {
    const SPAN: u32 = ITEMS * BATCH * VECTOR;
    let first = group.index() * length;
    let count = length.min(values.len() - first);
    let batches = if is_aligned && Op::COMMUTES { count / SPAN } else { 0 };
    let mut partial = group.per_item(Op::identity());
    for item in group.items() {
        let mut sums = [Op::identity(); BATCH * VECTOR];
        for batch in 0..batches {
            let own = &values[first + batch * SPAN + item * VECTOR..];
            #[unroll]
            for round in 0..BATCH {
                let vector = own.load::<VECTOR>(round * ITEMS * VECTOR);
                #[unroll]
                for k in 0..VECTOR {
                    // A processor's vector holds many sums, and a GPU is short of registers.
                    let at = if ITEMS == 1 { round * VECTOR + k } else { k };
                    sums[at] = Op::combine(sums[at], vector[k]);
                }
            }
        }
        #[unroll]
        for at in 0..if ITEMS == 1 { BATCH * VECTOR } else { VECTOR } {
            partial = Op::combine(partial, sums[at]);
        }
    }
    fold_range::<T, Op>(group, &mut partial, first + batches * SPAN, first + count, |i| values[i]);
    let total = reduce_items::<T, Op>(group, &mut partial);

    let mut is_last = group.shared::<u32>(1);
    for _ in group.items(0..1) {
        if tag == NO_BOARD {
            results[group.index()] = total;
            is_last[0] = 0;
        } else {
            post(board, tag, group.index(), total);
            is_last[0] = (draw_ticket(board, group.count()) == group.count() - 1) as u32;
        }
    }
    group.barrier();
    if is_last[0] == 1 {
        let mut partial = group.per_item(Op::identity());
        fold_range::<T, Op>(group, &mut partial, 0, group.count(), |i| posted::<T>(board, tag, i));
        let total = reduce_items::<T, Op>(group, &mut partial);
        for _ in group.items(0..1) {
            results[0] = total;
        }
    }
}

/// Puts all the `values`, combined in their order by an operator, in `result`, which has one element.
pub fn reduce<'a, T: Data, Op: Operator<T>>(
    queue: &Queue,
    _operator: Op,
    values: impl Into<View<'a, T>>,
    result: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    reduce_views::<T, Op>(queue, values.into(), result.into())
}

fn reduce_views<T: Data, Op: Operator<T>>(
    queue: &Queue,
    values: View<'_, T>,
    result: ViewMut<'_, T>,
) -> Result<()> {
    check_length("the result of a reduction", 1, result.len())?;
    let device = queue.device();
    let tile = ITEMS.on(device) * BATCH.on(device) * VECTOR as u32 * MIN_BATCHES.on(device);
    let Shares { groups, length } = Shares::new(device, values.len(), tile, 4);
    let launch = |groups: u32,
                  values: View<'_, T>,
                  length,
                  results: ViewMut<'_, T>,
                  board: ViewMut<'_, u32>,
                  tag| {
        let is_aligned = is_aligned(values);
        // SAFETY: the shares partition the values and start at aligned places. Each has a slot on
        // the board or else a result of its own.
        unsafe {
            reduce_shares::launch::<T, Op>(
                queue, groups, values, results, board, tag, length, is_aligned,
            )
        }
    };
    if let Some(words) = board_words::<T>(device, groups) {
        // SAFETY: the groups draw all the tickets, and write nothing else there but posts.
        return unsafe {
            queue.with_board(words, |board, tag| launch(groups, values, length, result, board, tag))
        };
    }
    // SAFETY: there is no board, and the first launch writes all the partial results.
    let (mut board, mut partials) = unsafe { (queue.scratch(0)?, queue.scratch(groups as usize)?) };
    launch(groups, values, length, partials.view_mut(), board.view_mut(), NO_BOARD)?;
    launch(1, partials.view(), groups, result, board.view_mut(), NO_BOARD)
}

/// Puts the sum of `values` in `result`, which has one element.
pub fn sum<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    result: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    reduce(queue, Sum, values, result)
}

fn some<T: Data>(values: View<'_, T>) -> Result<View<'_, T>> {
    check_length("the input of `min` or `max`", 1, values.len().min(1)).map(|()| values)
}

/// Puts the least of one or more `values` in `result`, which has one element. NaN is passed over.
pub fn min<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    result: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    reduce(queue, Min, some(values.into())?, result)
}

/// Puts the greatest of one or more `values` in `result`, which has one element. NaN is passed over.
pub fn max<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    result: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    reduce(queue, Max, some(values.into())?, result)
}
