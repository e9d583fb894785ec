//! A vector times a factor that the host supplies.

use super::BuiltIn;
use super::map::{self, Input};
use crate::harness::{Test, Tolerance};

pub(super) const DESIGN: BuiltIn = BuiltIn {
    name: "vector-scalar-mul",
    summary: "i16 values times one i32 factor, wrapping",
    parameters: &[("elements", 4096), ("cores", 4)],
    design: |sizes| {
        let inputs = [Input::Stream("a"), Input::Word("b")];
        map::design(sizes, 2, &inputs, kernel!(sizes, "vector_scalar_mul.s"))
    },
    test: |sizes, random| {
        let factor = random.i16(2..);
        let x: Vec<_> = (0..sizes.get("elements")).map(|_| random.i16(..)).collect();
        let y: Vec<_> = x.iter().map(|x| x.wrapping_mul(factor)).collect();
        let test = Test::new().input(&x).input(&[i32::from(factor)]);
        test.expect(&y, Tolerance::EXACT).operations(x.len() as u64)
    },
};
