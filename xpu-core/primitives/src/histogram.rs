//! Counting integers. Each group counts its share in shared memory, and adds that to the result.

use xpu_core::kernel::{Group, Integer, PerDevice, repack};
use xpu_core::{Queue, Result, View, ViewMut, kernel};

use crate::Shares;
use crate::board::{board_words, post, posted, turn};
use crate::lanes::{is_aligned, items_up_to};
use crate::operator::Size;

const ITEMS: PerDevice = PerDevice::with(1, |it| items_up_to(it, 512));
/// The counters in shared memory, for the first bins.
const COUNTERS: PerDevice =
    PerDevice::with(16_384, |it| if it.shared_memory < 48_000 { 2048 } else { 8192 });
/// The most copies of a bin. With one for each bank of shared memory, no two lanes wait for each other.
const MAX_COPIES: PerDevice = PerDevice::new(1, 32);
/// The loads of 16 bytes that an item makes before it counts, so that they overlap.
const BATCH: PerDevice = PerDevice::new(1, 2);
/// The fewest batches that are worth a group.
const MIN_BATCHES: PerDevice = PerDevice::new(4096, 1);
/// The most bins that one group clears for the rest, in the time that a launch would take.
const MAX_CLEARED_BINS: usize = 8192;

/// In place of a tag: the counts are zero already.
const CLEARED: u32 = 0;

/// `words` has the same bytes as `values`, or none if they are not aligned.
#[kernel(group_size = ITEMS)]
fn count_shares<T: Integer>(
    group: Group,
    values: &[T],
    words: &[u32],
    counts: &mut [u32],
    board: &mut [u32],
    tag: u32,
    length: u32,
) {
    let mut local = group.shared::<u32>(COUNTERS);
    let local_bins = COUNTERS.min(counts.len());
    let spread = 31 - (COUNTERS / local_bins.max(1)).min(MAX_COPIES).leading_zeros();
    let copies = 1 << spread;
    for counter in group.items(0..local_bins << spread) {
        local[counter] = 0;
    }
    let is_first = turn(group, board, tag != CLEARED) == 0;
    if tag != CLEARED && is_first {
        for bin in group.items(0..counts.len()) {
            counts[bin] = 0;
        }
        group.fence();
        for _ in group.items(0..1) {
            post(board, tag, 0, 0u16);
        }
    }
    group.barrier();

    let per_load = 16 / Size::<T>::BYTES;
    let span = ITEMS * BATCH * per_load;
    let first = group.index() * length;
    let count = length.min(values.len() - first);
    let batches = if words.is_empty() { 0 } else { count / span };
    let has_every_bin = T::MIN == 0 as T && (T::MAX as u64) < local_bins as u64;
    for item in group.items() {
        let copy = item % MAX_COPIES & (copies - 1);
        let mut tally = |value: T| {
            if (value as u64) < local_bins as u64 {
                local[(value as u32) << spread | copy].atomic_add(1);
            } else if (value as u64) < counts.len() as u64 {
                counts[value as u32].atomic_add(1);
            }
        };
        for batch in 0..batches {
            let mut held = [[0u32; 4]; BATCH];
            #[unroll]
            for round in 0..BATCH {
                let load = (first + batch * span) / per_load + round * ITEMS + item;
                held[round] = words.load::<4>(load * 4);
            }
            #[unroll]
            for round in 0..BATCH {
                let loaded = repack::<[u32; 4], [T; 16]>(held[round]);
                if has_every_bin {
                    #[unroll]
                    for k in 0..per_load {
                        local[loaded[k] as u32 * copies + copy].atomic_add(1);
                    }
                } else {
                    #[unroll]
                    for k in 0..per_load {
                        tally(loaded[k]);
                    }
                }
            }
        }
        for i in (batches * span + item..count).step_by(ITEMS) {
            tally(values[first + i]);
        }
    }

    if tag != CLEARED {
        for _ in group.items(0..1) {
            posted::<u16>(board, tag, 0);
        }
        group.fence();
    }
    group.barrier();
    for bin in group.items(0..local_bins) {
        let mut total = 0;
        for copy in 0..copies {
            total += local[bin << spread | (copy + bin) & (copies - 1)];
        }
        if total > 0 {
            counts[bin].atomic_add(total);
        }
    }
}

/// Sets `counts[v]` to the number of `values` that equal `v`. Values with no such bin are not counted.
pub fn histogram<'a, T: Integer>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    counts: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    let (values, mut counts, device) = (values.into(), counts.into(), queue.device());
    let tile = ITEMS.on(device) * BATCH.on(device) * MIN_BATCHES.on(device) * 16 / Size::<T>::BYTES;
    let Shares { groups, length } = Shares::new(device, values.len(), tile, 2);
    let bytes = values.into_bytes();
    let is_wide = is_aligned(values) && bytes.len() < u32::MAX as usize;
    let words = bytes.slice(..if is_wide { bytes.len() & !15 } else { 0 })?.cast()?;
    // Bins that are not in shared memory are counted at once, so they must be zero from the start.
    let clears = counts.len() <= MAX_CLEARED_BINS.min(COUNTERS.on(device) as usize);
    let board = board_words::<u16>(device, 1).filter(|_| clears && !device.is_host());
    // SAFETY: the shares partition the values, every bin is tested, and all counting is atomic and
    // follows the clearing. The groups draw all the tickets, and write nothing else there but a post.
    unsafe {
        if let Some(board) = board {
            return queue.with_board(board, |board, tag| {
                count_shares::launch(queue, groups, values, words, counts, board, tag, length)
            });
        }
        queue.fill(&mut counts, 0)?;
        let (none, counts) = counts.split_at(0)?;
        count_shares::launch(queue, groups, values, words, counts, none, CLEARED, length)
    }
}
