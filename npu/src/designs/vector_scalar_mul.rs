//! A vector times a factor that the host supplies.

use xpu_core::kernel;
use xpu_core::kernel::Item;

use super::BuiltIn;
use super::map::{self, Buffer::*};
use crate::harness::{Test, Tolerance};

#[kernel]
fn scale(_item: Item, x: &i16, factor: &[i32], y: &mut i16) {
    *y = *x * if factor.len() > 0 { factor[0] as i16 } else { 0 };
}

pub(super) const DESIGN: BuiltIn = BuiltIn {
    name: "vector-scalar-mul",
    summary: "i16 values times one i32 factor, wrapping",
    parameters: &[("elements", 4096), ("cores", 4)],
    check_sizes: map::check_sizes::<i16>,
    design: |sizes| map::design(sizes, 2, scale::definition(), &[Stream, Word, Stream]),
    test: |sizes, random| {
        let factor = random.i16(2..);
        let x: Vec<_> = (0..sizes.get("elements")).map(|_| random.i16(..)).collect();
        let y: Vec<_> = x.iter().map(|x| x.wrapping_mul(factor)).collect();
        let test = Test::new().input(&x).input(&[i32::from(factor)]);
        test.expect(&y, Tolerance::EXACT).operations(x.len() as u64)
    },
};
