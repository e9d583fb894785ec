//! Scans and reductions of segments, as one scan that starts anew at each segment's head. The time
//! does not depend on how the segments' lengths vary.

use std::marker::PhantomData;

use xpu_core::kernel::{Atomic, Group, Item, repack};
use xpu_core::{Error, Queue, Result, View, ViewMut, kernel, kernel_fn, kernel_impl};

use crate::carry::sweep;
use crate::check_length;
use crate::lanes::{ITEMS, VECTOR, is_aligned};
use crate::operator::{Data, Operator};
use crate::scan::{Plan, load_vector, scan_tile, store_vector, tiles};

#[kernel]
fn require_rising(item: Item, offsets: &[u32], length: u32) {
    let (at, offset) = (item.index(), offsets[item.index()]);
    let is_right = if at == 0 { offset == 0 } else { offsets[at - 1] <= offset };
    let ends_right = at + 1 < offsets.len() || offset == length;
    assert!(
        is_right && ends_right,
        "offsets must rise from 0 to {length}, but number {at} is {offset}"
    );
}

/// Only the device can read the offsets, so a wrong one is its fault to report.
pub(crate) fn check_offsets(queue: &Queue, offsets: View<'_, u32>, length: usize) -> Result<()> {
    if offsets.is_empty() {
        let text = "segments need offsets: one for the start of each, and one for the end";
        return Err(Error::Invalid(text.to_owned()));
    }
    require_rising::launch(queue, offsets.len(), offsets, length as u32)
}

/// How many of the rising `offsets` are at most `index`.
#[kernel_fn]
pub(crate) fn offsets_up_to(offsets: &[u32], index: u32) -> u32 {
    let mut low = 0;
    let mut high = offsets.len();
    while low < high {
        let middle = low + (high - low) / 2;
        if offsets[middle] <= index { low = middle + 1 } else { high = middle }
    }
    low
}

/// Sets a bit of `heads` for each offset.
#[kernel]
fn mark_heads(_item: Item, offset: &u32, heads: &[Atomic<u32>]) {
    if *offset / 32 < heads.len() {
        heads[*offset / 32].atomic_or(1 << (*offset % 32));
    }
}

/// Combines a value and a mark, whose first byte says whether a head lies within it.
struct Restarting<Op>(PhantomData<Op>);

#[kernel_impl]
impl<T: Data, Op: Operator<T>> Operator<[T; 2]> for Restarting<Op> {
    fn identity() -> [T; 2] {
        [Op::identity(), repack::<u8, T>(0)]
    }

    fn combine(a: [T; 2], b: [T; 2]) -> [T; 2] {
        if repack::<T, u8>(b[1]) != 0 { b } else { [Op::combine(a[0], b[0]), a[1]] }
    }
}

#[kernel(group_size = ITEMS)]
fn scan_segments<T: Data, Op: Operator<T>>(
    group: Group,
    values: &[T],
    heads: &[u32],
    results: &mut [T],
    board: &mut [u32],
    totals: &mut [[T; 2]],
    plan: Plan,
) {
    let heads_at = |at: u32| if at < values.len() { heads[at / 32] >> (at % 32) } else { 0 };
    let load = |at: u32, is_wide: bool| {
        let vector = load_vector(values, at, is_wide, Op::identity());
        let bits = heads_at(at);
        let marked = |k: u32| [vector[k], repack::<u32, T>(bits >> k & 1)];
        [marked(0), marked(1), marked(2), marked(3)]
    };
    let store = |at: u32, is_wide: bool, vector: [[T; 2]; VECTOR]| {
        let bits = if plan.is_inclusive == 0 { heads_at(at) } else { 0 };
        let result = |k: u32| if bits >> k & 1 == 1 { Op::identity() } else { vector[k][0] };
        store_vector(results, at, is_wide, [result(0), result(1), result(2), result(3)]);
    };
    scan_tile::<[T; 2], Restarting<Op>>(group, board, totals, plan, load, store);
}

fn scan<T: Data, Op: Operator<T>>(
    queue: &Queue,
    offsets: View<'_, u32>,
    values: View<'_, T>,
    mut results: ViewMut<'_, T>,
    is_inclusive: bool,
) -> Result<()> {
    check_length("the output of a scan", values.len(), results.len())?;
    check_offsets(queue, offsets, values.len())?;
    // SAFETY: it is filled first.
    let mut heads = unsafe { queue.scratch(values.len().div_ceil(32))? };
    queue.fill(&mut *heads, 0)?;
    mark_heads::launch(queue, offsets.len(), offsets, &mut *heads)?;
    let tiles = tiles::<[T; 2]>(queue.device(), values.len());
    let is_aligned = (is_aligned(values) && is_aligned(results.view())).into();
    let (length, is_inclusive) = (values.len() as u32, is_inclusive.into());
    // SAFETY: the tiles partition both buffers, only whole, aligned ones are accessed widely, and
    // there is a bit for each value.
    unsafe {
        sweep::<[T; 2], Restarting<Op>>(queue, tiles, &mut |board, totals, tag| {
            let plan = Plan { length, tag, is_inclusive, is_aligned };
            let heads = heads.view();
            scan_segments::launch::<T, Op>(
                queue,
                tiles,
                values,
                heads,
                &mut results,
                board,
                totals,
                plan,
            )
        })
    }
}

/// An [`exclusive_scan`](crate::exclusive_scan) of each segment. Segment `s` is
/// `offsets[s]..offsets[s + 1]`, and the offsets rise from 0 to the number of values.
pub fn segmented_exclusive_scan<'a, T: Data, Op: Operator<T>>(
    queue: &Queue,
    _operator: Op,
    offsets: impl Into<View<'a, u32>>,
    values: impl Into<View<'a, T>>,
    results: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    scan::<T, Op>(queue, offsets.into(), values.into(), results.into(), false)
}

/// As [`segmented_exclusive_scan`], with the value at each place too.
pub fn segmented_inclusive_scan<'a, T: Data, Op: Operator<T>>(
    queue: &Queue,
    _operator: Op,
    offsets: impl Into<View<'a, u32>>,
    values: impl Into<View<'a, T>>,
    results: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    scan::<T, Op>(queue, offsets.into(), values.into(), results.into(), true)
}

#[kernel]
fn take_lasts<T: Data, Op: Operator<T>>(
    item: Item,
    offsets: &[u32],
    scanned: &[T],
    result: &mut T,
) {
    let (start, end) = (offsets[item.index()], offsets[item.index() + 1]);
    *result = if start < end { scanned[end - 1] } else { Op::identity() };
}

/// Puts the reduction of each segment in `results`, which has one element fewer than the `offsets`.
/// An empty segment gives the operator's identity.
pub fn segmented_reduce<'a, T: Data, Op: Operator<T>>(
    queue: &Queue,
    _operator: Op,
    offsets: impl Into<View<'a, u32>>,
    values: impl Into<View<'a, T>>,
    results: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let offsets = offsets.into();
    let values = values.into();
    let results = results.into();
    check_length("the offsets of the segments", results.len() + 1, offsets.len())?;
    // SAFETY: the scan writes all of it.
    let mut scanned = unsafe { queue.scratch(values.len())? };
    scan::<T, Op>(queue, offsets, values, scanned.view_mut(), true)?;
    take_lasts::launch::<T, Op>(queue, results.len(), offsets, &*scanned, results)
}
