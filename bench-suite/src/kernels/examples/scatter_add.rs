//! Adds each value to the sum that its index names.

use xpu::prelude::*;

#[kernel]
fn add_one(_item: Item, index: &u32, value: &f32, sums: &[Atomic<f32>]) {
    sums[*index].atomic_add(*value);
}

/// Adds `values[i]` to `sums[indices[i]]`, in no fixed order.
pub fn scatter_add(
    queue: &Queue,
    indices: &Buffer<u32>,
    values: &Buffer<f32>,
    sums: &mut Buffer<f32>,
) -> xpu::Result<()> {
    add_one::launch(queue, values.len(), indices, values, sums)
}
