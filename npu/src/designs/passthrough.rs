//! A copy through the cores.

use super::BuiltIn;
use super::map::{self, Input};
use crate::harness::{Test, Tolerance};

pub(super) const DESIGN: BuiltIn = BuiltIn {
    name: "passthrough",
    summary: "copies u32 values through the cores",
    parameters: &[("elements", 65_536), ("cores", 4)],
    design: |sizes| map::design(sizes, 4, &[Input::Stream("a")], include_str!("passthrough.s")),
    test: |sizes, random| {
        let values: Vec<_> = (0..sizes.get("elements")).map(|_| random.u32(..)).collect();
        Test::new().input(&values).expect(&values, Tolerance::EXACT)
    },
};
