//! A copy through the cores.

use xpu_core::kernel;
use xpu_core::kernel::Item;

use super::BuiltIn;
use super::map::{self, Buffer::Stream};
use crate::harness::{Test, Tolerance};

#[kernel]
fn copy(_item: Item, from: &u16, to: &mut u16) {
    *to = *from;
}

pub(super) const DESIGN: BuiltIn = BuiltIn {
    name: "passthrough",
    summary: "copies u32 values through the cores",
    parameters: &[("elements", 65_536), ("cores", 4)],
    check_sizes: map::check_sizes::<u32>,
    design: |sizes| map::design(sizes, 4, copy::definition(), &[Stream; 2]),
    test: |sizes, random| {
        let values: Vec<_> = (0..sizes.get("elements")).map(|_| random.u32(..)).collect();
        Test::new().input(&values).expect(&values, Tolerance::EXACT)
    },
};
