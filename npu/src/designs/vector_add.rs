//! The sum of two vectors.

use half::bf16;
use xpu_core::kernel;
use xpu_core::kernel::Item;

use super::map::{self, Buffer::Stream};
use super::{BuiltIn, bfloats};
use crate::harness::{Test, Tolerance};

/// One unit in the last place, so that a binary that truncates passes too.
const TOLERANCE: Tolerance = Tolerance::relative(1.0 / 256.0);

#[kernel]
fn add(_item: Item, a: &bf16, b: &bf16, sum: &mut bf16) {
    *sum = *a + *b;
}

pub(super) const DESIGN: BuiltIn = BuiltIn {
    name: "vector-add",
    summary: "a + b of bf16 vectors",
    parameters: &[("elements", 4096), ("cores", 4)],
    check_sizes: map::check_sizes::<bf16>,
    design: |sizes| map::design(sizes, 2, add::definition(), &[Stream; 3]),
    test: |sizes, random| {
        let [a, b] = [(); 2].map(|()| bfloats(random, sizes.get("elements"), 100.0));
        let sums: Vec<_> = a.iter().zip(&b).map(|(a, b)| a + b).collect();
        Test::new().input(&a).input(&b).expect(&sums, TOLERANCE).operations(a.len() as u64)
    },
};
