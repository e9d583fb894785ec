//! The exponential of every bfloat16.

use half::bf16;
use xpu_core::kernel;
use xpu_core::kernel::Item;

use super::BuiltIn;
use super::map::{self, Buffer::Stream};
use crate::harness::{Buffers, Test, Tolerance, Verdict};

/// That of mlir-aie's `vector_exp`. Its absolute part lets a result below the normal range be 0.
const TOLERANCE: Tolerance = Tolerance::relative(0.0078125);

#[kernel]
fn exp(_item: Item, x: &bf16, y: &mut bf16) {
    *y = (*x as f32).exp() as bf16;
}

pub(super) const DESIGN: BuiltIn = BuiltIn {
    name: "vector-exp",
    summary: "exp(x) of bf16 values; the default input is all 65,536 of them",
    parameters: &[("elements", 65_536), ("cores", 4)],
    check_sizes: map::check_sizes::<bf16>,
    design: |sizes| map::design(sizes, 2, exp::definition(), &[Stream; 2]),
    test: |sizes, _| {
        let count = sizes.get("elements");
        let stride = (65_536 / count).max(1);
        let x: Vec<_> = (0..count).map(|index| bf16::from_bits((index * stride) as u16)).collect();
        let test = Test::new().input(&x).output::<bf16>(count).operations(count as u64);
        test.check(move |buffers| check(&x, buffers))
    },
};

fn check(inputs: &[bf16], buffers: &Buffers) -> Verdict {
    let mut verdict = Verdict::default();
    for (x, actual) in inputs.iter().zip(buffers.get::<bf16>(1)) {
        let expected = bf16::from_f64(x.to_f64().exp());
        let zero_if_due = expected != bf16::ZERO || actual == bf16::ZERO;
        verdict.record(zero_if_due && TOLERANCE.accepts(actual, expected), || {
            format!("exp({x:e}) is {actual:e}, not {expected:e}")
        });
    }
    verdict
}
