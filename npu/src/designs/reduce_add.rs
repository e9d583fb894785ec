//! The sum of a vector, on one core.

use super::{BuiltIn, MOST_ELEMENTS, Sizes, divisor};
use crate::builder::{Access, Design, Fifo, Kernel};
use crate::harness::{Test, Tolerance};
use crate::{Result, Tile};

pub(super) const DESIGN: BuiltIn = BuiltIn {
    name: "reduce-add",
    summary: "the sum of i32 values, wrapping",
    parameters: &[("elements", 1024)],
    check_sizes: |sizes| sizes.checked("elements", 16, MOST_ELEMENTS).map(drop),
    design,
    test: |sizes, random| {
        let x: Vec<_> = (0..sizes.get("elements")).map(|_| random.i32(..)).collect();
        let sum = x.iter().fold(0_i32, |sum, x| sum.wrapping_add(*x));
        Test::new().input(&x).expect(&[sum], Tolerance::EXACT).operations(x.len() as u64)
    },
};

fn design(sizes: &Sizes) -> Result<Design> {
    let bytes = 4 * sizes.get("elements");
    let object = 64 * divisor(bytes / 64, 64);
    let (shim, core) = (Tile::shim(0), Tile::core(0, 0));

    let mut design = Design::new();
    let (values, sum) = (design.host_buffer(bytes), design.host_buffer(4));
    let input = design.fifo(Fifo::new("input", object, shim, [core]));
    let output = design.fifo(Fifo::new("output", 4, core, [shim]));
    let kernel = Kernel::assembly(include_str!("reduce_add.s"))
        .port("input", input)
        .port("output", output)
        .constant("OBJECTS", (bytes / object) as i64);
    design.kernel(core, kernel);
    design.send(input, values, Access::bytes(bytes));
    design.receive(output, sum, Access::bytes(4));
    Ok(design)
}
