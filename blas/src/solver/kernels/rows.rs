//! Row exchanges, and the identity that an inverse starts from.

use xpu_core::kernel::{Float, Group, PerDevice};
use xpu_core::{kernel, kernel_fn, kernel_struct};

use super::number::number;
use super::{ON_HOST, Shape};

const FEW_ITEMS: PerDevice = PerDevice::new(1, 32);
/// The exchanges that [`swap_at_once`] joins into one permutation.
const JOINED: u32 = 64;
/// The columns that a group of [`swap_at_once`] has.
pub(in crate::solver) const SWAPPED_COLUMNS: u32 = 8;

/// The exchanges of rows `0..count` of a block that starts at row `origin` of its matrix.
#[kernel_struct]
pub(in crate::solver) struct Swaps {
    pub(in crate::solver) origin: u32,
    pub(in crate::solver) count: u32,
    /// 1 if they are undone, from the last to the first.
    pub(in crate::solver) backward: u32,
    /// The distance between the pivots of one matrix and the next.
    pub(in crate::solver) pivots_each: u32,
    /// The columns that a group has.
    pub(in crate::solver) width: u32,
}

/// The two rows of exchange number `turn`. A pivot that is no row counts as the last.
#[kernel_fn]
fn rows_of(pivots: &[u32], swaps: Swaps, shape: Shape, item: u32, turn: u32) -> [u32; 2] {
    let row = if swaps.backward == 1 { swaps.count - 1 - turn } else { turn };
    let pivot = pivots[item * swaps.pivots_each + swaps.origin + row];
    [row, (pivot - swaps.origin).min(shape.rows - 1)]
}

/// Makes the exchanges one after the other, with an item for each column.
#[kernel(group_size = FEW_ITEMS)]
pub(in crate::solver) fn swap_in_turn<T: Float, const P: usize>(
    group: Group,
    a: &mut [[T; P]],
    pivots: &[u32],
    shape: Shape,
    swaps: Swaps,
) {
    let groups_each = shape.columns.div_ceil(swaps.width);
    let item = group.index() / groups_each;
    let left = group.index() % groups_each * swaps.width;
    let right = shape.columns.min(left + swaps.width);
    let corner = item * shape.stride;
    if shape.down == 1 {
        for j in group.items(left..right) {
            let top = corner + j * shape.across;
            for turn in 0..swaps.count {
                let [one, other] = rows_of(pivots, swaps, shape, item, turn);
                let displaced = a[top + one];
                a[top + one] = a[top + other];
                a[top + other] = displaced;
            }
        }
        return;
    }
    for turn in 0..swaps.count {
        let [one, other] = rows_of(pivots, swaps, shape, item, turn);
        let (first, second) = (corner + one * shape.down, corner + other * shape.down);
        let end = if one == other { left } else { right };
        for j in group.items(left..end) {
            let displaced = a[first + j];
            a[first + j] = a[second + j];
            a[second + j] = displaced;
        }
    }
}

/// Which move, and in which column, element `at` of a group's share belongs to.
#[kernel_fn]
fn move_and_column(at: u32, shape: Shape) -> (u32, u32) {
    if shape.down == 1 {
        (at % (2 * JOINED), at / (2 * JOINED))
    } else {
        (at / SWAPPED_COLUMNS, at % SWAPPED_COLUMNS)
    }
}

/// Joins exchanges into permutations, whose moves a GPU makes all at once.
#[kernel]
pub(in crate::solver) fn swap_at_once<T: Float, const P: usize>(
    group: Group,
    a: &mut [[T; P]],
    pivots: &[u32],
    shape: Shape,
    swaps: Swaps,
) {
    if ON_HOST == 1 {
        return;
    }
    let mut rows = group.shared::<u32>(2 * JOINED);
    let mut sources = group.shared::<u32>(2 * JOINED);
    let mut moving = group.shared::<[T; P]>(2 * JOINED * SWAPPED_COLUMNS);
    let groups_each = shape.columns.div_ceil(SWAPPED_COLUMNS);
    let item = group.index() / groups_each;
    let left = group.index() % groups_each * SWAPPED_COLUMNS;
    let corner = item * shape.stride + left * shape.across;
    for first in (0..swaps.count).step_by(JOINED) {
        for turn in group.items(0..JOINED) {
            let mut pair = [0, 0];
            if first + turn < swaps.count {
                pair = rows_of(pivots, swaps, shape, item, first + turn);
            }
            rows[turn] = pair[0];
            rows[JOINED + turn] = pair[1];
        }
        group.barrier();
        // Each row that is named is followed back to its source, and moved by its first mention.
        for own in group.items(0..2 * JOINED) {
            let row = rows[own];
            let mut source = row;
            let mut is_repeated = false;
            #[unroll]
            for back in 0..JOINED {
                let turn = JOINED - 1 - back;
                let (one, other) = (rows[turn], rows[JOINED + turn]);
                let unless_one = if source == other { one } else { source };
                source = if source == one { other } else { unless_one };
                is_repeated |= (row == one) & (turn < own) | (row == other) & (JOINED + turn < own);
            }
            sources[own] = if is_repeated || source == row { u32::MAX } else { source };
        }
        group.barrier();
        for at in group.items(0..2 * JOINED * SWAPPED_COLUMNS) {
            let (own, j) = move_and_column(at, shape);
            if sources[own] != u32::MAX && left + j < shape.columns {
                moving[at] = a[corner + sources[own] * shape.down + j * shape.across];
            }
        }
        group.barrier();
        for at in group.items(0..2 * JOINED * SWAPPED_COLUMNS) {
            let (own, j) = move_and_column(at, shape);
            if sources[own] != u32::MAX && left + j < shape.columns {
                a[corner + rows[own] * shape.down + j * shape.across] = moving[at];
            }
        }
        group.barrier();
    }
}

/// The most elements that a group of [`move_rows`] holds.
pub(in crate::solver) const MOVED_ELEMENTS: u32 = 2048;

/// A permutation of rows, each of whose moves starts or ends in the first `count`.
#[kernel_struct]
pub(in crate::solver) struct Moves {
    pub(in crate::solver) count: u32,
    /// The columns that a group has.
    pub(in crate::solver) width: u32,
}

/// Where element `at` of a group's share comes from and goes to. The two are equal if it stays.
#[kernel_fn]
fn journey(
    places: &[u32],
    sources: &[u32],
    shape: Shape,
    moves: Moves,
    left: u32,
    at: u32,
) -> [u32; 2] {
    let both = 2 * moves.count;
    let (turn, j) =
        if shape.down == 1 { (at % both, at / both) } else { (at / moves.width, at % moves.width) };
    let mut rows = [0, 0];
    if turn < moves.count {
        rows = [sources[turn], turn];
    } else if places[turn - moves.count] >= moves.count {
        rows = [turn - moves.count, places[turn - moves.count]];
    }
    let top = (left + j) * shape.across;
    if left + j < shape.columns {
        [top + rows[0] * shape.down, top + rows[1] * shape.down]
    } else {
        [0, 0]
    }
}

/// Brings row `sources[i]` to each of the first rows `i`, and takes that to row `places[i]`.
#[kernel]
pub(in crate::solver) fn move_rows<T: Float, const P: usize>(
    group: Group,
    a: &mut [[T; P]],
    places: &[u32],
    sources: &[u32],
    shape: Shape,
    moves: Moves,
) {
    if ON_HOST == 1 {
        return;
    }
    let mut moving = group.shared::<[T; P]>(MOVED_ELEMENTS);
    let left = group.index() * moves.width;
    for at in group.items(0..2 * moves.count * moves.width) {
        let [from, to] = journey(places, sources, shape, moves, left, at);
        if from != to {
            moving[at] = a[from];
        }
    }
    group.barrier();
    for at in group.items(0..2 * moves.count * moves.width) {
        let [from, to] = journey(places, sources, shape, moves, left, at);
        if from != to {
            a[to] = moving[at];
        }
    }
}

/// Each group has one square matrix.
#[kernel(group_size = FEW_ITEMS)]
pub(in crate::solver) fn set_diagonal_to_one<T: Float, const P: usize>(
    group: Group,
    a: &mut [[T; P]],
    shape: Shape,
) {
    for i in group.items(0..shape.rows) {
        let at = group.index() * shape.stride + i * (shape.down + shape.across);
        a[at] = number::<T, P>(1 as T, 0 as T);
    }
}
