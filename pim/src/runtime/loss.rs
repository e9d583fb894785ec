//! Finding results that `f16` arithmetic has made wrong, rather than rounded.

use xpu_core::f16;
use xpu_core::host::Executor;

use crate::address::LANES;
use crate::driver::Job;
use crate::lanes::{Kernel, Lanes, dispatch};
use crate::{Error, Result, WeightShape};

/// The share of the sum of its terms' magnitudes by which a sum may be off. Sums of terms with
/// either sign stay far inside it; one that stops growing soon leaves it.
const ALLOWED: f32 = 0.01;
/// Weights that are worth handing to another thread.
const TASK: usize = 1 << 18;

/// Fails if `result` overflowed, or has a sum that lost its terms.
pub(super) fn check(job: &Job<'_>, result: &[f16]) -> Result<()> {
    let overflow = match *job {
        Job::Elementwise { first, second, .. } => first_overflow(result, |index| {
            let second = second.get(index).or(second.first());
            first[index].is_finite() && second.is_none_or(|it| it.is_finite())
        }),
        Job::BatchNorm { input, .. } => first_overflow(result, |index| input[index].is_finite()),
        // The kernel language gives infinity, as it does on every device.
        Job::Kernel { .. } => None,
        Job::Gemv { shape, batch, weights, input } => {
            return check_sums(shape, batch, &weights.values()?, input, result);
        }
    };
    overflow.map_or(Ok(()), |index| Err(Error::Overflow { operation: job.operation(), index }))
}

/// The first result that is not finite though its operands are.
pub(super) fn first_overflow(
    result: &[f16],
    has_finite_operands: impl Fn(usize) -> bool,
) -> Option<usize> {
    if all_finite(result) {
        return None;
    }
    (0..result.len()).find(|&index| !result[index].is_finite() && has_finite_operands(index))
}

pub(super) fn all_finite(values: &[f16]) -> bool {
    // Without an early exit, so that it vectorises.
    let largest = values.iter().map(|it| (it.to_bits() & 0x7FFF) as i16).fold(0, i16::max);
    largest < f16::INFINITY.to_bits() as i16
}

fn check_sums(
    shape: WeightShape,
    batch: usize,
    weights: &[f16],
    input: &[f16],
    result: &[f16],
) -> Result<()> {
    let WeightShape { outputs, inputs, .. } = shape;
    let band = TASK.div_ceil(inputs);
    let first_loss = |(task, sums): (usize, &[f16])| {
        (task * band..).zip(sums).find_map(|(index, &actual)| {
            let vector = index / outputs;
            let row = &weights[(vector / batch * outputs + index % outputs) * inputs..][..inputs];
            let exact = lost_sum(row, &input[vector * inputs..][..inputs], actual)?;
            Some(Error::LostSum { output: index % outputs, vector, actual, exact })
        })
    };
    let losses = Executor::shared().map(result.chunks(band).enumerate(), first_loss);
    losses.into_iter().flatten().next().map_or(Ok(()), Err)
}

/// The sum in `f32`, if `actual` is too far from it.
fn lost_sum(row: &[f16], input: &[f16], actual: f16) -> Option<f32> {
    let exact = dot::<false>(row, input);
    let error = (actual.to_f32() - exact).abs() - f16::MIN_POSITIVE_SUBNORMAL.to_f32();
    // Most sums pass by their own size, which spares the second pass.
    let is_close = error <= ALLOWED * exact.abs() || error <= ALLOWED * dot::<true>(row, input);
    (exact.is_finite() && !is_close).then_some(exact)
}

/// The sum of the products, or of their magnitudes, in `f32`.
fn dot<const MAGNITUDES: bool>(row: &[f16], input: &[f16]) -> f32 {
    struct Dot<'a, const MAGNITUDES: bool>([&'a [f16]; 2], &'a mut f32);

    impl<const MAGNITUDES: bool> Kernel for Dot<'_, MAGNITUDES> {
        #[inline(always)]
        fn run<L: Lanes>(self) {
            // Several sums hide the latency of each.
            const SUMS: usize = 4;
            let [(row, row_end), (input, input_end)] =
                self.0.map(<[f16]>::as_chunks::<{ SUMS * LANES }>);
            let mut sums = [[0.0; LANES]; SUMS];
            for (row, input) in row.iter().zip(input) {
                for (part, sums) in sums.iter_mut().enumerate() {
                    add::<L, MAGNITUDES>(sums, &row[part * LANES..], &input[part * LANES..]);
                }
            }
            for (row, input) in row_end.chunks(LANES).zip(input_end.chunks(LANES)) {
                add::<L, MAGNITUDES>(&mut sums[0], row, input);
            }
            *self.1 = (0..LANES).map(|lane| sums.iter().map(|it| it[lane]).sum::<f32>()).sum();
        }
    }

    #[inline(always)]
    fn add<L: Lanes, const MAGNITUDES: bool>(sums: &mut [f32; LANES], row: &[f16], input: &[f16]) {
        let row = L::load_start(row).widened();
        let input = L::load_start(input).widened();
        for lane in 0..LANES {
            let product = row[lane] * input[lane];
            sums[lane] += if MAGNITUDES { product.abs() } else { product };
        }
    }

    let mut sum = 0.0;
    dispatch(Dot::<MAGNITUDES>([row, input], &mut sum));
    sum
}
