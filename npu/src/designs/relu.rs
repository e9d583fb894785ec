//! The rectified linear unit.

use half::bf16;
use xpu_core::kernel;
use xpu_core::kernel::Item;

use super::map::{self, Buffer::Stream};
use super::{BuiltIn, bfloats};
use crate::harness::{Test, Tolerance};

/// A bf16 is negative when its bits are, so an integer maximum serves.
#[kernel]
fn relu(_item: Item, x: &bf16, y: &mut bf16) {
    *y = bf16::from_bits((x.to_bits() as i16).max(0) as u16);
}

pub(super) const DESIGN: BuiltIn = BuiltIn {
    name: "relu",
    summary: "max(x, 0) of bf16 values",
    parameters: &[("elements", 65_536), ("cores", 4)],
    check_sizes: map::check_sizes::<bf16>,
    design: |sizes| map::design(sizes, 2, relu::definition(), &[Stream; 2]),
    test: |sizes, random| {
        let x = bfloats(random, sizes.get("elements"), 100.0);
        let y: Vec<_> = x.iter().map(|x| x.max(bf16::ZERO)).collect();
        Test::new().input(&x).expect(&y, Tolerance::EXACT).operations(x.len() as u64)
    },
};
