//! A stable radix sort, from the lowest digit up.
//!
//! Where a GPU's groups may wait for each other, one launch counts every digit, and each pass then
//! reads the keys once: a tile learns its places from the posts of those before it. Elsewhere each
//! pass counts its digit in every share, sums the counts, and scatters.

mod by_tiles;
mod digits;
mod in_order;
mod ranks;

use by_tiles::{FIRST_COUNT, FIRST_POST, OWN, Pass, Tiling};
use digits::{DIGIT_BITS, DIGITS, count_all_digits, count_one_digit};
use in_order::scatter_in_order;
pub use ranks::{segmented_sort, segmented_sort_by_key, segmented_top_k, top_k};
use xpu_core::kernel::Integer;
use xpu_core::{Pod, Queue, Result, ViewMut};

use crate::board::groups_may_wait;
use crate::{Shares, check_length, exclusive_sum};

/// The fewest keys that are worth a thread.
const MIN_SHARE: u32 = 16_384;

mod sealed {
    pub trait Sealed {}
}

/// A type that can be sorted by: an integer or a float of 32 or 64 bits.
pub trait SortKey: Pod + sealed::Sealed {
    /// The unsigned integer of its width.
    #[doc(hidden)]
    type Bits: Integer + std::ops::Not<Output = Self::Bits>;

    /// The bits to flip in every key, and besides in those whose top bit is set, so that the bits
    /// are in the keys' order.
    #[doc(hidden)]
    const FLIPS: [Self::Bits; 2];
}

macro_rules! sort_keys {
    ($($key:ty: $bits:ty = $flips:expr;)*) => {$(
        impl sealed::Sealed for $key {}

        impl SortKey for $key {
            type Bits = $bits;
            const FLIPS: [$bits; 2] = $flips;
        }
    )*};
}

sort_keys! {
    u32: u32 = [0, 0];
    i32: u32 = [1 << 31, 0];
    f32: u32 = [1 << 31, u32::MAX >> 1];
    u64: u64 = [0, 0];
    i64: u64 = [1 << 63, 0];
    f64: u64 = [1 << 63, u64::MAX >> 1];
}

/// Keys, and either no values or one for each.
type Side<'a, B> = (ViewMut<'a, B>, ViewMut<'a, u32>);

/// Sorts by the lowest `bits`, or a few more.
fn sort_bits<B: Integer>(
    queue: &Queue,
    flips: [B; 2],
    bits: u32,
    (mut keys, mut values): Side<'_, B>,
) -> Result<()> {
    let device = queue.device();
    // SAFETY: the first pass writes all of both.
    let (mut spare_keys, mut spare_values) =
        unsafe { (queue.scratch(keys.len())?, queue.scratch(values.len())?) };
    let looks_back = !device.is_host() && groups_may_wait(device) && keys.len() < OWN as usize / 2;
    let sides =
        [(keys.view_mut(), values.view_mut()), (spare_keys.view_mut(), spare_values.view_mut())];
    // An even number of passes ends in the caller's buffers.
    let passes = bits.div_ceil(DIGIT_BITS).next_multiple_of(2);
    match looks_back {
        true => sort_looking_back(queue, flips, passes, sides),
        false => sort_by_counts(queue, flips, passes, sides),
    }
}

fn sort_looking_back<B: Integer>(
    queue: &Queue,
    flips: [B; 2],
    passes: u32,
    mut sides: [Side<'_, B>; 2],
) -> Result<()> {
    let keys = sides[0].0.view();
    let tiling = Tiling::new(queue, &sides[0]);
    let posts = (tiling.tiles * DIGITS) as usize;
    // SAFETY: the fill and the first launch clear all but the second set of posts, which the first pass does.
    let mut board = unsafe { queue.scratch(FIRST_POST as usize + 2 * posts)? };
    let (mut head, rest) = board.view_mut().split_at(FIRST_POST as usize)?;
    queue.fill(&mut head, 0)?;
    let counts = head.split_at(FIRST_COUNT as usize)?.1;
    let Shares { groups, length } = Shares::new(queue.device(), keys.len(), 2048, 8);
    // SAFETY: the shares partition the keys, and there is a count for each digit of each pass.
    unsafe {
        count_all_digits::launch(
            queue,
            groups,
            keys,
            counts,
            rest.split_at(posts)?.0,
            flips,
            length,
        )?
    };
    for number in 0..passes {
        let pass = Pass { number, looks_back: 1 };
        // SAFETY: the board has the counts, and this pass's posts are clear.
        unsafe { tiling.scatter(queue, &mut sides, board.view_mut(), flips, pass)? };
        sides.reverse();
    }
    Ok(())
}

fn sort_by_counts<B: Integer>(
    queue: &Queue,
    flips: [B; 2],
    passes: u32,
    mut sides: [Side<'_, B>; 2],
) -> Result<()> {
    let device = queue.device();
    let tiling = Tiling::new(queue, &sides[0]);
    let Shares { groups, length } = match device.is_host() {
        true => Shares::new(device, sides[0].0.len(), MIN_SHARE, 4),
        false => Shares { groups: tiling.tiles, length: tiling.length },
    };
    let cells = groups as usize * DIGITS as usize;
    // SAFETY: each pass writes all of each before it is read.
    let (mut counts, mut starts) = unsafe { (queue.scratch(cells)?, queue.scratch(cells)?) };
    for number in 0..passes {
        let [(keys, values), (moved_keys, moved_values)] = &mut sides;
        let (keys, values) = (keys.view(), values.view());
        let shift = number * DIGIT_BITS;
        // SAFETY: there is a count for each digit of each share.
        unsafe {
            count_one_digit::launch(queue, groups, keys, &mut *counts, flips, shift, length)?
        };
        exclusive_sum(queue, &*counts, &mut *starts)?;
        // SAFETY: the sums of those counts give every key a place of its own.
        unsafe {
            if device.is_host() {
                scatter_in_order::launch(
                    queue,
                    groups,
                    keys,
                    values,
                    &*starts,
                    moved_keys,
                    moved_values,
                    flips,
                    shift,
                    length,
                )?;
            } else {
                let pass = Pass { number, looks_back: 0 };
                tiling.scatter(queue, &mut sides, starts.view_mut(), flips, pass)?;
            }
        }
        sides.reverse();
    }
    Ok(())
}

/// Sorts `keys` in place. Floats go in the order of [`f32::total_cmp`].
pub fn sort<'a, K: SortKey>(queue: &Queue, keys: impl Into<ViewMut<'a, K>>) -> Result<()> {
    let keys = keys.into().cast::<K::Bits>()?;
    let length = keys.len();
    let (keys, no_values) = keys.split_at(length)?;
    sort_bits(queue, K::FLIPS, 8 * size_of::<K>() as u32, (keys, no_values.cast()?))
}

/// Sorts `keys` in place, and moves `values` with them. Equal keys keep their order.
pub fn sort_by_key<'a, K: SortKey>(
    queue: &Queue,
    keys: impl Into<ViewMut<'a, K>>,
    values: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    let keys = keys.into().cast()?;
    let values = values.into();
    check_length("the values to sort", keys.len(), values.len())?;
    sort_bits(queue, K::FLIPS, 8 * size_of::<K>() as u32, (keys, values))
}
