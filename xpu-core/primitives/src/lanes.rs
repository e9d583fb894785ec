//! The shape of the primitives' groups, and a user's operator across their lanes.

use xpu_core::kernel::{Group, PerDevice, PerItem};
use xpu_core::{Capabilities, View, kernel_fn};

use crate::operator::{Data, Operator};

/// The greatest power of two, up to `wanted`, that a device's groups may have.
pub(crate) fn items_up_to(capabilities: &Capabilities, wanted: u32) -> u32 {
    1 << capabilities.max_group_size.clamp(1, wanted).ilog2()
}

/// The items in a group that works on a tile. On the CPU one item takes the whole of it.
pub(crate) const ITEMS: PerDevice = PerDevice::with(1, |it| items_up_to(it, 256));
/// The items in each of its subgroups.
pub(crate) const LANES: PerDevice = PerDevice::with(1, |it| items_up_to(it, 32));
/// The neighbouring elements that an item loads at once.
pub(crate) const VECTOR: usize = 4;

/// Whether wide accesses to `view` are aligned, at indices that are multiples of their width.
pub(crate) fn is_aligned<T: Data>(view: View<'_, T>) -> bool {
    view.host_address().map_or(view.byte_offset(), |it| it.addr()).is_multiple_of(16)
}

/// Combines each item's `value` with those before it in its subgroup.
#[kernel_fn]
pub(crate) fn scan_lanes<T: Data, Op: Operator<T>>(group: Group, value: &mut PerItem<T>) {
    #[unroll]
    for step in 0..LANES.trailing_zeros() {
        let earlier = group.subgroups(LANES).shuffle_up(value, 1 << step);
        for item in group.items() {
            if item % LANES >= 1 << step {
                value = Op::combine(earlier, value);
            }
        }
    }
}

/// Combines the items' values in their order.
#[kernel_fn]
pub(crate) fn reduce_items<T: Data, Op: Operator<T>>(group: Group, value: &mut PerItem<T>) -> T {
    let mut totals = group.shared::<T>(ITEMS / LANES);
    scan_lanes::<T, Op>(group, &mut value);
    for item in group.items() {
        if item % LANES == LANES - 1 {
            totals[item / LANES] = value;
        }
    }
    group.barrier();
    let mut total = totals[0];
    #[unroll]
    for subgroup in 1..ITEMS / LANES {
        total = Op::combine(total, totals[subgroup]);
    }
    total
}
