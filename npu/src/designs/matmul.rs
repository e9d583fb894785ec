//! C = A B for row-major matrices: A is m x k and B is k x n.

use fastrand::Rng;
use half::bf16;
use xpu_core::kernel::Factor;

use super::{BuiltIn, Sizes, bfloats};
use crate::Result;
use crate::builder::Design;
use crate::compiler::{Argument, Compiled, matmul};
use crate::harness::{Test, Tolerance};

const PARAMETERS: &[(&str, u64)] = &[("m", 512), ("k", 512), ("n", 512), ("columns", 4)];
const LARGEST_SIDE: usize = 4096;

pub(super) const INTEGER: BuiltIn = BuiltIn {
    name: "matmul",
    summary: "an i16 matrix product, summed in i32, on four cores a column",
    parameters: PARAMETERS,
    check_sizes,
    design: design::<i16>,
    test: integer_test,
};

pub(super) const BFLOAT: BuiltIn = BuiltIn {
    name: "matmul-bf16",
    summary: "a bf16 matrix product, summed in f32, on four cores a column",
    parameters: PARAMETERS,
    check_sizes,
    design: design::<bf16>,
    test: bfloat_test,
};

fn check_sizes(sizes: &Sizes) -> Result<()> {
    let steps = [("m", 128), ("k", 64), ("n", 32 * sizes.columns("columns")?)];
    steps.into_iter().try_for_each(|(key, step)| sizes.checked(key, step, LARGEST_SIDE).map(drop))
}

fn design<T: Factor>(sizes: &Sizes) -> Result<Design> {
    let [m, k, n, columns] = ["m", "k", "n", "columns"].map(|key| sizes.get(key));
    let [a, b] = [[m, k, k, 1], [k, n, n, 1]].map(|layout| layout.map(|it| it as u32));
    let arguments = [
        Argument::Buffer(size_of::<T>() * m * k),
        Argument::Value(bytemuck::bytes_of(&a)),
        Argument::Buffer(size_of::<T>() * k * n),
        Argument::Value(bytemuck::bytes_of(&b)),
        Argument::Buffer(size_of::<T::Sum>() * m * n),
    ];
    let compiled = Compiled::new(matmul::definition::<T>(), sizes.generation)?;
    Ok(compiled.placed([n, m].into(), &arguments, Some(columns))?.design)
}

fn integer_test(sizes: &Sizes, random: &mut Rng) -> Test {
    let [m, k, n] = ["m", "k", "n"].map(|key| sizes.get(key));
    let [a, b] = [m * k, k * n].map(|count| (0..count).map(|_| random.i16(..)).collect::<Vec<_>>());
    let c = product(&a, &b, k, |sum: i32, a, b| sum.wrapping_add(i32::from(a) * i32::from(b)));
    Test::new().input(&a).input(&b).expect(&c, Tolerance::EXACT).operations(operations(sizes))
}

fn bfloat_test(sizes: &Sizes, random: &mut Rng) -> Test {
    let [m, k, n] = ["m", "k", "n"].map(|key| sizes.get(key));
    let [a, b] = [m * k, k * n].map(|count| bfloats(random, count, 1.0));
    let [wide_a, wide_b] =
        [&a, &b].map(|matrix| matrix.iter().map(|x| x.to_f64()).collect::<Vec<_>>());
    let c: Vec<_> = product(&wide_a, &wide_b, k, |sum: f64, a, b| sum + a * b);
    let c: Vec<_> = c.into_iter().map(|sum| sum as f32).collect();
    // Each of k products is rounded to the last place of a sum that is near the square root of k.
    let tolerance = Tolerance { relative: 0.0, absolute: 4.0 * k as f64 * f64::from(f32::EPSILON) };
    Test::new().input(&a).input(&b).expect(&c, tolerance).operations(operations(sizes))
}

fn operations(sizes: &Sizes) -> u64 {
    2 * ["m", "k", "n"].map(|key| sizes.get(key) as u64).iter().product::<u64>()
}

fn product<T: Copy, Sum: Copy + Default>(
    a: &[T],
    b: &[T],
    k: usize,
    add: impl Fn(Sum, T, T) -> Sum,
) -> Vec<Sum> {
    let n = b.len() / k;
    let mut c = vec![Sum::default(); a.len() / k * n];
    for (a_row, c_row) in a.chunks(k).zip(c.chunks_mut(n)) {
        for (&a, b_row) in a_row.iter().zip(b.chunks(n)) {
            c_row.iter_mut().zip(b_row).for_each(|(sum, &b)| *sum = add(*sum, a, b));
        }
    }
    c
}
