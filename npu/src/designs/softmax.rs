//! The softmax of each row of a matrix.

use half::bf16;

use super::{BuiltIn, MOST_ELEMENTS, Sizes, bfloats, divisor};
use crate::builder::{Design, Kernel, Streamed};
use crate::harness::{Test, Tolerance};
use crate::{Generation, Result};

/// A core holds two rows of input and two of output.
const LONGEST_ROW: usize = 4096;

/// About 2%: the exponential, the sum, its reciprocal and the result are each rounded to bf16.
const TOLERANCE: Tolerance = Tolerance { relative: 0.01, absolute: 1e-36 };

pub(super) const DESIGN: BuiltIn = BuiltIn {
    name: "softmax",
    summary: "the softmax of each row of a bf16 matrix",
    parameters: &[("rows", 64), ("length", 1024), ("cores", 4)],
    check_sizes,
    design,
    test: |sizes, random| {
        // Rows from nearly flat to so steep that exp(x) itself overflows.
        let limits = [0.5, 4.0, 30.0, 1000.0].into_iter().cycle().take(sizes.get("rows"));
        let rows: Vec<_> =
            limits.map(|limit| bfloats(random, sizes.get("length"), limit)).collect();
        let expected: Vec<_> = rows.iter().flat_map(|row| softmax(row)).collect();
        Test::new().input(&rows.concat()).expect(&expected, TOLERANCE)
    },
};

fn check_sizes(sizes: &Sizes) -> Result<()> {
    let cores = sizes.columns("cores")?;
    let length = sizes.checked("length", 32, LONGEST_ROW)?;
    sizes.checked("rows", cores, MOST_ELEMENTS / length).map(drop)
}

fn design(sizes: &Sizes) -> Result<Design> {
    let [rows, length, cores] = ["rows", "length", "cores"].map(|key| sizes.get(key));
    let macros = match sizes.generation {
        Generation::Npu1 => include_str!("aie2/softmax.s"),
        Generation::Npu2 => include_str!("aie2p/softmax.s"),
    };
    let kernel = Kernel::assembly(
        [include_str!("power_of_two.s"), macros, include_str!("softmax.s")].concat(),
    )
    .constant("UNROLLED", divisor(length / 32, 16) as i64);
    let bytes = 2 * rows * length;
    Design::streaming(
        &kernel,
        &[Streamed::In(bytes), Streamed::Out(bytes)],
        cores as u8,
        rows / cores,
    )
}

fn softmax(row: &[bf16]) -> Vec<bf16> {
    let largest = row.iter().map(|x| x.to_f64()).fold(f64::MIN, f64::max);
    let powers = || row.iter().map(|x| (x.to_f64() - largest).exp());
    let sum: f64 = powers().sum();
    powers().map(|power| bf16::from_f64(power / sum)).collect()
}
