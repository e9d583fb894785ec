//! The fast path's data: results computed directly, with the hardware's rounding and order.

use xpu_core::f16;
use xpu_core::host::Executor;

use crate::Result;
use crate::address::LANES;
use crate::driver::Job;
use crate::error::check_length;
use crate::lanes::{Kernel, Lanes, dispatch};
use crate::operation::{Elementwise, WeightShape};

/// Elements of work that are worth handing to another thread.
const TASK: usize = 1 << 18;
/// Inputs in a tile.
const TILE: usize = 8 * LANES;

/// Calls `work` with each piece of `values` and its number. Each element costs `weight`.
fn for_pieces(
    values: &mut [f16],
    length: usize,
    weight: usize,
    work: impl Fn(usize, &mut [f16]) + Sync,
) {
    let together = (TASK / weight / length).max(1);
    let work = |(task, pieces): (usize, &mut [f16])| {
        (task * together..).zip(pieces.chunks_mut(length)).for_each(|(at, piece)| work(at, piece));
    };
    if values.len().saturating_mul(weight) <= 2 * TASK {
        work((0, values));
    } else {
        Executor::shared().for_each_of(values.chunks_mut(together * length).enumerate(), work);
    }
}

pub(super) fn run(job: &Job<'_>, result: &mut [f16]) -> Result<()> {
    match *job {
        Job::Elementwise { kind, first, second } => for_pieces(result, TASK, 1, |index, result| {
            let range = index * TASK..index * TASK + result.len();
            let second = second.get(range.clone()).unwrap_or(second);
            elementwise(kind, &first[range], second, result);
        }),
        Job::Kernel { kernel, inputs } => super::fused::run(kernel, inputs, result),
        Job::BatchNorm { shape, input, scalars } => {
            batch_norm(shape.spatial, input, scalars, result)
        }
        Job::Gemv { shape, batch, weights, input } => {
            let (weights, WeightShape { outputs, inputs, .. }) = (weights.values()?, shape);
            check_length("the weight matrix", weights.len(), shape.elements() as usize)?;
            let band = (TASK / inputs).max(1).next_multiple_of(LANES);
            let multiply = |row: usize, first: usize, result: &mut [f16]| {
                let weights = &weights[(row / batch * outputs + first) * inputs..];
                dispatch(Products { weights, input: &input[row * inputs..][..inputs], result });
            };
            if outputs <= band {
                for_pieces(result, outputs, inputs, |row, result| multiply(row, 0, result));
            } else {
                let bands = result.chunks_mut(outputs).enumerate().flat_map(|(row, result)| {
                    result.chunks_mut(band).enumerate().map(move |(at, it)| (row, at * band, it))
                });
                Executor::shared().for_each_of(bands, |(row, first, it)| multiply(row, first, it));
            }
        }
    }
    Ok(())
}

/// Adds a vector of the same length to `values`.
pub(crate) fn add_bias(values: &mut [f16], bias: &[f16]) {
    dispatch(Steps { input: None, steps: [Step::Add(bias)], result: values });
}

fn elementwise(kind: Elementwise, first: &[f16], second: &[f16], result: &mut [f16]) {
    let step = match kind {
        Elementwise::Add | Elementwise::AddScalar => Step::Add(second),
        Elementwise::Mul | Elementwise::MulScalar => Step::Mul(second),
        Elementwise::Copy => return result.copy_from_slice(first),
        Elementwise::Relu => {
            let rectify = |value: &f16| f16::from_bits((value.to_bits() as i16).max(0) as u16);
            return result.iter_mut().zip(first).for_each(|(to, from)| *to = rectify(from));
        }
    };
    dispatch(Steps { input: Some(first), steps: [step], result });
}

fn batch_norm(spatial: usize, input: &[f16], scalars: &[[f16; 4]], result: &mut [f16]) {
    let normalize = |start: usize, result: &mut [f16], [a, b, c, d]: [&[f16]; 4]| {
        let steps = [Step::Mul(a), Step::Add(b), Step::Mul(c), Step::Add(d)];
        dispatch(Steps { input: Some(&input[start..][..result.len()]), steps, result });
    };
    if spatial >= 4 * LANES {
        return for_pieces(result, spatial, 4, |plane, result| {
            let scalars = scalars[plane % scalars.len()].each_ref().map(std::slice::from_ref);
            normalize(plane * spatial, result, scalars);
        });
    }
    // Planes too small to fill the lanes: spread the scalars over a whole sample instead.
    let spread = [0, 1, 2, 3].map(|which| {
        scalars.iter().flat_map(|it| std::iter::repeat_n(it[which], spatial)).collect::<Vec<_>>()
    });
    let sample = scalars.len() * spatial;
    for_pieces(result, sample, 4, |index, result| {
        normalize(index * sample, result, spread.each_ref().map(Vec::as_slice));
    });
}

/// An operation with its other operand: a vector, or a scalar alone.
#[derive(Clone, Copy)]
enum Step<'a> {
    Add(&'a [f16]),
    Mul(&'a [f16]),
}

/// Applies steps to each element of the input, or of the result itself.
struct Steps<'a, const N: usize> {
    input: Option<&'a [f16]>,
    steps: [Step<'a>; N],
    result: &'a mut [f16],
}

impl<const N: usize> Kernel for Steps<'_, N> {
    #[inline(always)]
    fn run<L: Lanes>(self) {
        for (index, result) in self.result.chunks_mut(LANES).enumerate() {
            let start = index * LANES;
            let mut value = L::load_start(self.input.map_or(&*result, |input| &input[start..]));
            for step in self.steps {
                let operand = match step {
                    Step::Add(&[scalar]) | Step::Mul(&[scalar]) => L::load(&[scalar; LANES]),
                    Step::Add(vector) | Step::Mul(vector) => L::load_start(&vector[start..]),
                };
                value = match step {
                    Step::Add(_) => value.add(operand),
                    Step::Mul(_) => value.mul(operand),
                };
            }
            match result.first_chunk_mut() {
                Some(whole) => *whole = value.store(),
                None => result.copy_from_slice(&value.store()[..result.len()]),
            }
        }
    }
}

/// Rows of weights times one input.
struct Products<'a> {
    weights: &'a [f16],
    input: &'a [f16],
    result: &'a mut [f16],
}

/// Rows summed at once, to hide the latency of rounding.
const ROWS: usize = 8;

impl Kernel for Products<'_> {
    #[inline(always)]
    fn run<L: Lanes>(self) {
        let inputs = self.input.len();
        for (weights, result) in
            self.weights.chunks(LANES * inputs).zip(self.result.chunks_mut(LANES))
        {
            // Transposed, so that one addition folds a lane of sixteen outputs.
            let mut by_lane = [[f16::ZERO; LANES]; LANES];
            for first in (0..result.len()).step_by(ROWS) {
                let row =
                    |row: usize| &weights[(first + row).min(result.len() - 1) * inputs..][..inputs];
                let sums = partial_sums::<L>(std::array::from_fn(row), self.input);
                for (row, sum) in sums.into_iter().enumerate() {
                    by_lane
                        .iter_mut()
                        .zip(sum.store())
                        .for_each(|(lane, it)| lane[first + row] = it);
                }
            }
            let mut total = L::load(&[f16::ZERO; LANES]);
            for lane in &by_lane {
                total = total.add(L::load(lane));
            }
            result.copy_from_slice(&total.store()[..result.len()]);
        }
    }
}

/// Takes all the even tiles and then all the odd ones, as the banks do. Padding adds +0, which
/// changes no sum, so it is skipped.
#[inline(always)]
fn partial_sums<L: Lanes>(rows: [&[f16]; ROWS], input: &[f16]) -> [L; ROWS] {
    let mut sums = [L::load(&[f16::ZERO; LANES]); ROWS];
    for first in [0, TILE] {
        for tile in (first..input.len()).step_by(2 * TILE) {
            let end = input.len().min(tile + TILE);
            let whole = end / LANES * LANES;
            for start in (tile..whole).step_by(LANES) {
                let factor = L::load_start(&input[start..start + LANES]);
                for (sum, row) in sums.iter_mut().zip(rows) {
                    *sum = sum.add(factor.mul(L::load_start(&row[start..start + LANES])));
                }
            }
            if whole < end {
                let factor = L::load_start(&input[whole..]);
                for (sum, row) in sums.iter_mut().zip(rows) {
                    *sum = sum.add(factor.mul(L::load_start(&row[whole..])));
                }
            }
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lanes;

    /// The interpreter checks the widest instruction set; this holds the others to it.
    #[test]
    fn every_instruction_set_gives_the_same_bits() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut values = |count| -> Vec<_> {
            (0..count).map(|_| f16::from_bits(random.u16(..) & 0xBFFF)).collect()
        };
        let (weights, input) = (values(37 * 300), values(300));
        let through = |level| {
            let mut result = [f16::NAN; 37];
            lanes::run_on(
                level,
                Products { weights: &weights, input: &input, result: &mut result },
            );
            result.map(f16::to_bits)
        };
        let widest = through(Executor::shared().level());
        xpu_core::host::Level::all().for_each(|level| assert_eq!(through(level), widest));
    }
}
