//! Between the two precisions of a refined solve.

use xpu_core::kernel::{Float, Group, PerDevice};
use xpu_core::{kernel, kernel_struct};

const ITEMS: PerDevice = PerDevice::with(32, |it| it.max_group_size.min(256));

/// Runs of `length` real numbers, and how far apart they start.
#[kernel_struct]
pub(in crate::solver) struct Lines {
    pub(in crate::solver) length: u32,
    pub(in crate::solver) from_pitch: u32,
    pub(in crate::solver) to_pitch: u32,
}

/// Stores a line, or if `ADDS` adds it, in each group. `sizes` gets the largest magnitude and the
/// sum of magnitudes of what is stored, before it is rounded.
#[kernel(group_size = ITEMS)]
pub(in crate::solver) fn convert<A: Float, B: Float, const ADDS: bool>(
    group: Group,
    from: &[A],
    to: &mut [B],
    sizes: &mut [[f64; 2]],
    lines: Lines,
) {
    let source = group.index() * lines.from_pitch;
    let target = group.index() * lines.to_pitch;
    let mut largest = group.per_item(0.0f64);
    let mut total = group.per_item(0.0f64);
    for i in group.items(0..lines.length) {
        let mut value = from[source + i] as f64;
        if ADDS {
            value += to[target + i] as f64;
        }
        to[target + i] = value as B;
        largest = largest.max(value.abs());
        total += value.abs();
    }
    let totals = [group.max(largest), group.sum(total)];
    for _ in group.items(0..1) {
        sizes[group.index()] = totals;
    }
}
