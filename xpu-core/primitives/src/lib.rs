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

mod convert;
mod histogram;
mod position;
mod random;
mod reduce;
mod scan;
mod select;
mod sort;

pub use convert::convert;
pub use histogram::histogram;
pub use position::{argmax, argmin};
pub use random::{Random, normal_pair, philox, unit_interval};
pub use reduce::{max, min, sum};
pub use scan::{exclusive_sum, inclusive_sum};
pub use select::{select, unique};
pub use sort::{SortKey, sort, sort_by_key};
use xpu_core::{Device, Error, Result};

/// How some elements are shared between groups.
#[derive(Clone, Copy)]
struct Shares {
    groups: u32,
    /// Elements in each share but the last: a whole number of tiles.
    length: u32,
}

impl Shares {
    /// Enough groups to fill `device`, and at least one.
    fn new(device: &Device, elements: usize, tile: u32) -> Self {
        let tiles = u32::try_from(elements.div_ceil(tile as usize)).unwrap_or(u32::MAX).max(1);
        let tiles_each = tiles.div_ceil(8 * device.capabilities().compute_units.max(1));
        Self { groups: tiles.div_ceil(tiles_each), length: tiles_each.saturating_mul(tile) }
    }
}

fn check_length(what: &str, expected: usize, actual: usize) -> Result<()> {
    if expected == actual {
        return Ok(());
    }
    Err(Error::Length { what: what.to_owned(), expected, actual })
}
