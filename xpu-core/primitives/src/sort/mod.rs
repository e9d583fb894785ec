//! A stable radix sort. For each digit: count it in every share, sum the counts, and scatter.

mod kernels;

use kernels::{DIGIT_BITS, DIGITS, count_digits, scatter_by_tiles, scatter_in_order};
use xpu_core::kernel::Integer;
use xpu_core::{Pod, Queue, Result, ViewMut};

use super::{Shares, check_length, exclusive_sum};

mod sealed {
    pub trait Sealed {}
}

/// A type that can be sorted by: an integer or a float of 32 or 64 bits.
pub trait SortKey: Pod + sealed::Sealed {
    /// The unsigned integer of its width.
    #[doc(hidden)]
    type Bits: Integer;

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

/// `values` is empty or has one for each key.
fn sort_bits<B: Integer>(
    queue: &Queue,
    flips: [B; 2],
    mut keys: ViewMut<'_, B>,
    mut values: ViewMut<'_, u32>,
) -> Result<()> {
    let device = queue.device();
    let Shares { groups, length } = kernels::shares(device, keys.len());
    // SAFETY: each pass writes all of each before it is read.
    let scratch = |length| unsafe { queue.scratch::<u32>(length) };
    let mut counts = scratch((groups * DIGITS) as usize)?;
    let mut starts = scratch(counts.len())?;
    let mut spare_values = scratch(values.len())?;
    // SAFETY: as above.
    let mut spare_keys = unsafe { queue.scratch::<B>(keys.len())? };
    let mut sides =
        [(keys.view_mut(), values.view_mut()), (spare_keys.view_mut(), spare_values.view_mut())];
    // The passes are even in number, so the last one ends in the caller's buffers.
    for shift in (0..8 * size_of::<B>() as u32).step_by(DIGIT_BITS as usize) {
        let [(keys, values), (moved_keys, moved_values)] = &mut sides;
        // SAFETY: there is a count for each digit of each share.
        unsafe {
            count_digits::launch(queue, groups, keys.view(), &mut *counts, flips, shift, length)?
        };
        exclusive_sum(queue, &*counts, &mut *starts)?;
        macro_rules! scatter {
            ($kernel:ident) => {
                // SAFETY: the sums of those counts give every key a place of its own.
                unsafe {
                    $kernel::launch(
                        queue,
                        groups,
                        keys.view(),
                        values.view(),
                        &*starts,
                        moved_keys,
                        moved_values,
                        flips,
                        shift,
                        length,
                    )
                }
            };
        }
        if device.is_host() {
            scatter!(scatter_in_order)?
        } else {
            scatter!(scatter_by_tiles)?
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
    sort_bits(queue, K::FLIPS, keys, no_values.cast()?)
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
    sort_bits(queue, K::FLIPS, keys, values)
}
