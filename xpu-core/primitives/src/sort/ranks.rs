//! The sorts that order indices, and then fetch what those point to.

use xpu_core::kernel::{Integer, Item};
use xpu_core::{Error, Queue, Result, Scratch, View, ViewMut, kernel};

use super::digits::ordered;
use super::{SortKey, sort_bits};
use crate::check_length;
use crate::segments::{check_offsets, offsets_up_to};

#[kernel]
fn number_keys<B: Integer>(item: Item, key: &B, flips: [B; 2], bits: &mut B, index: &mut u32) {
    *bits = ordered(*key, flips);
    *index = item.index();
}

/// Replaces indices by their segments' numbers.
#[kernel]
fn find_segments(_item: Item, offsets: &[u32], index: &u32, segment: &mut u32) {
    *segment = offsets_up_to(offsets, *index);
}

#[kernel]
fn gather<B: Integer>(_item: Item, all: &[B], index: &u32, fetched: &mut B) {
    *fetched = all[*index];
}

/// The indices of `keys` in the order that `flips` gives, within each segment if there are `offsets`.
fn order_of<B: Integer>(
    queue: &Queue,
    keys: View<'_, B>,
    flips: [B; 2],
    offsets: Option<View<'_, u32>>,
) -> Result<Scratch<u32>> {
    let length = keys.len();
    // SAFETY: the first launch writes all of both.
    let (mut bits, mut order) = unsafe { (queue.scratch::<B>(length)?, queue.scratch(length)?) };
    number_keys::launch(queue, length, keys, flips, &mut *bits, &mut *order)?;
    let width = 8 * size_of::<B>() as u32;
    sort_bits(queue, [B::zeroed(); 2], width, (bits.view_mut(), order.view_mut()))?;
    if let Some(offsets) = offsets {
        check_offsets(queue, offsets, length)?;
        let mut segments = bits.view_mut().cast::<u32>()?.split_at(length)?.0;
        find_segments::launch(queue, length, offsets, &*order, &mut segments)?;
        let width = offsets.len().max(1).ilog2() + 1;
        sort_bits(queue, [0; 2], width, (segments, order.view_mut()))?;
    }
    Ok(order)
}

fn permute<B: Integer>(queue: &Queue, order: View<'_, u32>, values: ViewMut<'_, B>) -> Result<()> {
    // SAFETY: the copy writes all of it.
    let mut before = unsafe { queue.scratch(values.len())? };
    queue.copy(values.view(), &mut *before)?;
    gather::launch(queue, order.len(), &*before, order, values)
}

/// Sorts each segment of `keys` in place. Segment `s` is `offsets[s]..offsets[s + 1]`, and the
/// offsets rise from 0 to the number of keys.
pub fn segmented_sort<'a, K: SortKey>(
    queue: &Queue,
    offsets: impl Into<View<'a, u32>>,
    keys: impl Into<ViewMut<'a, K>>,
) -> Result<()> {
    let keys = keys.into().cast::<K::Bits>()?;
    let order = order_of(queue, keys.view(), K::FLIPS, Some(offsets.into()))?;
    permute(queue, order.view(), keys)
}

/// As [`segmented_sort`], and moves `values` with the keys. Equal keys keep their order.
pub fn segmented_sort_by_key<'a, K: SortKey>(
    queue: &Queue,
    offsets: impl Into<View<'a, u32>>,
    keys: impl Into<ViewMut<'a, K>>,
    values: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    let keys = keys.into().cast::<K::Bits>()?;
    let values = values.into();
    check_length("the values to sort", keys.len(), values.len())?;
    let order = order_of(queue, keys.view(), K::FLIPS, Some(offsets.into()))?;
    permute(queue, order.view(), keys)?;
    permute(queue, order.view(), values)
}

/// Takes the first of each segment of `order`, as many as the launch is wide.
#[kernel]
fn take_firsts<B: Integer>(
    item: Item,
    keys: &[B],
    order: &[u32],
    offsets: &[u32],
    best: &mut B,
    index: &mut u32,
) {
    let segment = item.y();
    let start = if offsets.is_empty() { 0 } else { offsets[segment] };
    let length = if offsets.is_empty() { keys.len() } else { offsets[segment + 1] - start };
    let wanted = item.width();
    assert!(wanted <= length, "segment {segment} has {length} keys, and {wanted} are wanted");
    *index = order[start + item.x()];
    *best = keys[*index];
}

fn greatest<K: SortKey>(
    queue: &Queue,
    offsets: Option<View<'_, u32>>,
    keys: View<'_, K>,
    best: ViewMut<'_, K>,
    indices: ViewMut<'_, u32>,
) -> Result<()> {
    let segments = offsets.map_or(1, |it| it.len().saturating_sub(1));
    let wanted = best.len().checked_div(segments).unwrap_or(0);
    check_length("the greatest keys of all the segments", wanted * segments, best.len())?;
    check_length("the indices of the greatest keys", best.len(), indices.len())?;
    if best.len() > keys.len() {
        let (wanted, length) = (best.len(), keys.len());
        return Err(Error::Invalid(format!(
            "the greatest {wanted} keys are wanted of only {length}"
        )));
    }
    let keys = keys.cast::<K::Bits>()?;
    let order = order_of(queue, keys, [!K::FLIPS[0], K::FLIPS[1]], offsets)?;
    let offsets = offsets.unwrap_or(order.slice(..0)?);
    take_firsts::launch(queue, [wanted, segments], keys, &*order, offsets, best.cast()?, indices)
}

/// Fills `best` with the greatest `keys`, from the top down, and `indices` with where they are.
/// Equal keys come in their order. Floats rank as in [`sort`](super::sort).
pub fn top_k<'a, K: SortKey>(
    queue: &Queue,
    keys: impl Into<View<'a, K>>,
    best: impl Into<ViewMut<'a, K>>,
    indices: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    greatest(queue, None, keys.into(), best.into(), indices.into())
}

/// As [`top_k`] for each segment, which gets an equal part of `best` and of `indices`. The indices
/// count from the start of all the keys.
pub fn segmented_top_k<'a, K: SortKey>(
    queue: &Queue,
    offsets: impl Into<View<'a, u32>>,
    keys: impl Into<View<'a, K>>,
    best: impl Into<ViewMut<'a, K>>,
    indices: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    greatest(queue, Some(offsets.into()), keys.into(), best.into(), indices.into())
}
