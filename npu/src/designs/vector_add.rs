//! The sum of two vectors.

use super::map::{self, Input};
use super::{BuiltIn, bfloats};
use crate::harness::{Test, Tolerance};

/// One unit in the last place, so that a binary that truncates passes too.
const TOLERANCE: Tolerance = Tolerance::relative(1.0 / 256.0);

pub(super) const DESIGN: BuiltIn = BuiltIn {
    name: "vector-add",
    summary: "a + b of bf16 vectors",
    parameters: &[("elements", 4096), ("cores", 4)],
    design: |sizes| {
        map::design(
            sizes,
            2,
            &[Input::Stream("a"), Input::Stream("b")],
            kernel!(sizes, "vector_add.s"),
        )
    },
    test: |sizes, random| {
        let [a, b] = [(); 2].map(|()| bfloats(random, sizes.get("elements"), 100.0));
        let sums: Vec<_> = a.iter().zip(&b).map(|(a, b)| a + b).collect();
        Test::new().input(&a).input(&b).expect(&sums, TOLERANCE).operations(a.len() as u64)
    },
};
