//! Reductions, prefix sums, selection, histograms, sorting and random numbers, on every device that runs kernels.
//!
//! Calls only enqueue, and take the scratch memory that they need from the device. They can be
//! recorded in a [`Sequence`](xpu_core::Sequence), which then keeps that memory. Integers wrap. Floats are added in an
//! order that depends on the device and the length, but is the same in every run.
//!
//! ```
//! use xpu::primitives;
//!
//! let device = xpu::default_device()?;
//! let (mut values, mut sums) = (device.upload(&[3, -1, 2])?, device.zeros(3)?);
//! primitives::sort(&device.queue(), &mut values)?;
//! primitives::inclusive_sum(&device.queue(), &values, &mut sums)?;
//! assert_eq!(sums.to_vec()?, [-1, 1, 4]);
//! # Ok::<(), xpu::Error>(())
//! ```

mod axis;
mod board;
mod carry;
mod convert;
mod histogram;
mod lanes;
mod operator;
mod position;
mod random;
mod reduce;
mod scan;
mod segments;
mod select;
mod sort;

pub use axis::reduce_axis;
pub use convert::convert;
pub use histogram::histogram;
pub use operator::{Data, Max, Min, Operator, Predicate, Sum};
pub use position::{argmax, argmin};
pub use random::{Random, normal_pair, philox, unit_interval};
pub use reduce::{max, min, reduce, sum};
pub use scan::{exclusive_scan, exclusive_sum, inclusive_scan, inclusive_sum};
pub use segments::{segmented_exclusive_scan, segmented_inclusive_scan, segmented_reduce};
pub use select::{select, select_if, unique};
pub use sort::{
    SortKey, segmented_sort, segmented_sort_by_key, segmented_top_k, sort, sort_by_key, top_k,
};
use xpu_core::{Device, Error, Result};

/// How some elements are shared between groups.
#[derive(Clone, Copy)]
struct Shares {
    groups: u32,
    /// Elements in each share but the last: a whole number of tiles.
    length: u32,
}

impl Shares {
    /// At least one group, and at most `per_unit` for each of the device's compute units.
    fn new(device: &Device, elements: usize, tile: u32, per_unit: u32) -> Self {
        let tiles = tiles_of(elements, tile);
        let tiles_each = tiles.div_ceil(per_unit * device.capabilities().compute_units.max(1));
        Self { groups: tiles.div_ceil(tiles_each), length: tiles_each.saturating_mul(tile) }
    }
}

/// At least one.
fn tiles_of(elements: usize, tile: u32) -> u32 {
    u32::try_from(elements.div_ceil(tile as usize)).unwrap_or(u32::MAX).max(1)
}

fn check_length(what: &str, expected: usize, actual: usize) -> Result<()> {
    if expected == actual {
        return Ok(());
    }
    Err(Error::Length { what: what.to_owned(), expected, actual })
}
