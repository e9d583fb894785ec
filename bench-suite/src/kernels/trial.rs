//! What the benchmarks share: random inputs, and a workload of a launch and a check.

use rayon::prelude::*;
use xpu::kernel::Scalar;
use xpu::{Buffer, Device, Queue};

use crate::{Error, Result, Workload};

/// The most by which rounding to `bf16` changes a number, relative to it.
pub const BF16_ROUNDING: f64 = 1.0 / 256.0;

type Launch<T> = Box<dyn Fn(&Queue, &mut Buffer<T>) -> xpu::Result<()>>;
type Check<T> = Box<dyn Fn(&[T]) -> Result<()>>;

pub struct Trial<T: Scalar> {
    pub queue: Queue,
    pub output: Buffer<T>,
    /// What the output holds before a run.
    pub blank: T,
    pub launch: Launch<T>,
    pub check: Check<T>,
}

impl<T: Scalar> Workload for Trial<T> {
    fn reset(&mut self) -> Result<()> {
        Ok(self.queue.fill(&mut self.output, self.blank)?)
    }

    fn run(&mut self) -> Result<()> {
        Ok((self.launch)(&self.queue, &mut self.output)?)
    }

    fn verify(&mut self) -> Result<()> {
        (self.check)(&self.output.to_vec()?)
    }
}

/// The elements of an array, if a kernel can have that many.
pub fn elements(shape: &[usize]) -> Result<usize> {
    let count = shape.iter().try_fold(1_usize, |count, side| count.checked_mul(*side));
    let refusal = || Error::Invalid(format!("an array of {shape:?} is past 2^31 elements"));
    count.filter(|it| *it <= 1 << 31).ok_or_else(refusal)
}

/// Numbers between `-bound` and `bound`, on the device and on the host.
pub fn random<T: Scalar>(
    device: &Device,
    shape: &[usize],
    bound: f32,
    seed: u64,
) -> Result<(Buffer<T>, Vec<T>)> {
    // The device refuses what it has no room for before the host makes anything.
    let mut buffer = device.zeros(elements(shape)?)?;
    let mut values = vec![T::zeroed(); buffer.len()];
    values.par_chunks_mut(1 << 16).enumerate().for_each(|(index, chunk)| {
        let mut random = fastrand::Rng::with_seed(seed << 32 | index as u64);
        chunk.fill_with(|| ((2.0 * random.f32() - 1.0) * bound).cast());
    });
    device.queue().copy(&values, &mut buffer)?;
    Ok((buffer, values))
}

pub fn widened<T: Scalar>(values: &[T]) -> Vec<f64> {
    values.iter().map(|it| it.cast()).collect()
}

#[cfg(test)]
impl<T: Scalar> Trial<T> {
    /// The check must pass what each device computes, and fail once the last element is changed.
    pub fn test(prepare: impl Fn(&Device) -> Result<Self>) -> Result<()> {
        for device in xpu::testing::devices() {
            let mut trial = prepare(device)?;
            trial.reset()?;
            trial.run()?;
            trial.verify()?;
            let mut wrong = trial.output.to_vec()?;
            let last = wrong.len() - 1;
            wrong[last] = (wrong[last].cast::<f32>() * 1.05 + 0.05).cast();
            assert!(matches!((trial.check)(&wrong), Err(Error::Mismatch(_))), "on {device}");
        }
        Ok(())
    }
}
