//! The rectified linear unit.

use half::bf16;

use super::map::{self, Input};
use super::{BuiltIn, bfloats};
use crate::harness::{Test, Tolerance};

pub(super) const DESIGN: BuiltIn = BuiltIn {
    name: "relu",
    summary: "max(x, 0) of bf16 values",
    parameters: &[("elements", 65_536), ("cores", 4)],
    design: |sizes| map::design(sizes, 2, &[Input::Stream("a")], kernel!(sizes, "relu.s")),
    test: |sizes, random| {
        let x = bfloats(random, sizes.get("elements"), 100.0);
        let y: Vec<_> = x.iter().map(|x| x.max(bf16::ZERO)).collect();
        Test::new().input(&x).expect(&y, Tolerance::EXACT).operations(x.len() as u64)
    },
};
