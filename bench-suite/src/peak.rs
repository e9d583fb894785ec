//! What a device achieves at best, measured, as a yardstick for the benchmarks.

use std::fmt;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use xpu::prelude::*;

use crate::results::units;
use crate::{Precision, Result};

/// A device's measured limits.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Peak {
    /// The device's selector.
    pub device: String,
    /// Bytes read plus written in a buffer that is too large for the caches.
    pub bytes_per_second: f64,
    /// The same for smaller buffers, as `[bytes in the buffer, bytes per second]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cached_bytes_per_second: Vec<[f64; 2]>,
    /// The rate of multiplications and additions in `f32`, without matrix units.
    pub f32_flops_per_second: Option<f64>,
    /// The same in `f64`.
    pub f64_flops_per_second: Option<f64>,
    /// The rate of additions and comparisons of 32-bit integers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub integer_operations_per_second: Option<f64>,
    /// The rate of a large `f32` product of the BLAS, where a benchmark needed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matrix_flops_per_second: Option<f64>,
    /// Its cores or multiprocessors, which share those rates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compute_units: Option<u32>,
    /// What one more launch of one item adds to a sequence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch_seconds: Option<f64>,
    /// A launch of one item, and the host's wait for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_seconds: Option<f64>,
}

impl Peak {
    /// Measures `device`, in about a second.
    pub fn measure(device: &Device) -> Result<Self> {
        let (info, queue) = (device.info(), device.queue());
        let largest = (info.memory / 8).min(info.max_allocation).min(512 << 20) as usize;
        let mut words = device.zeros::<u32>(largest / 4)?;
        let mut peak = Self { device: info.selector.to_string(), ..Self::default() };
        if !info.capabilities.kernels {
            let (from, mut to) = words.view_mut().split_at(largest / 8)?;
            let seconds = fastest(device, &mut || queue.copy(&from, &mut to))?;
            return Ok(Self { bytes_per_second: largest as f64 / seconds, ..peak });
        }

        let launch_seconds = seconds_per_pass(&mut words, 1, 64)?;
        let mut rate = |bytes: usize| -> Result<f64> {
            let seconds = seconds_per_pass(&mut words, bytes / 4, (largest / bytes).min(16))?;
            Ok(2.0 * bytes as f64 / (seconds - launch_seconds).max(seconds / 2.0))
        };
        peak.bytes_per_second = rate(largest)?;
        for bytes in (18..28).map(|power| 1 << power).filter(|&bytes| bytes < largest) {
            peak.cached_bytes_per_second.push([bytes as f64, rate(bytes)?]);
        }
        let mut wait_seconds = f64::INFINITY;
        for _ in 0..20 {
            let start = Instant::now();
            increment::launch(&queue, 1, words.slice_mut(..1)?)?;
            queue.finish()?;
            wait_seconds = wait_seconds.min(start.elapsed().as_secs_f64());
        }
        let has_f64 = info.capabilities.f64;
        Ok(Self {
            f32_flops_per_second: Some(arithmetic::<f32, false>(device)?),
            f64_flops_per_second: has_f64.then(|| arithmetic::<f64, false>(device)).transpose()?,
            integer_operations_per_second: Some(arithmetic::<i32, true>(device)?),
            compute_units: Some(info.capabilities.compute_units),
            launch_seconds: Some(launch_seconds),
            wait_seconds: Some(wait_seconds),
            ..peak
        })
    }

    /// Measures [`matrix_flops_per_second`](Self::matrix_flops_per_second) too.
    #[cfg(any(feature = "gaussian", feature = "lud"))]
    pub(crate) fn measure_matrix_product(&mut self, device: &Device) -> Result<()> {
        use xpu::blas::{Blas, Matrix, MatrixMut};

        let n = if device.info().kind == xpu::DeviceKind::Gpu { 4096 } else { 1024 };
        let (blas, mut product) = (Blas::new(&device.queue())?, device.zeros::<f32>(n * n)?);
        let mut factor = device.zeros(n * n)?;
        xpu::primitives::Random::new(1).uniform(&device.queue(), &mut factor)?;
        let seconds = fastest(device, &mut || -> Result<()> {
            let a = || Matrix::row_major(&factor, n, n);
            Ok(blas.gemm(1.0, a(), a(), 0.0, MatrixMut::row_major(&mut product, n, n))?)
        })?;
        self.matrix_flops_per_second = Some(2.0 * (n as f64).powi(3) / seconds);
        Ok(())
    }

    /// The peak arithmetic in `precision`, where that was measured.
    pub fn flop_rate(&self, precision: Precision) -> Option<f64> {
        match precision {
            Precision::F32 => self.f32_flops_per_second,
            Precision::F64 => self.f64_flops_per_second,
            _ => None,
        }
    }

    /// The peak bandwidth for work that moves `pass_bytes` before it comes back to the same data.
    pub fn bandwidth(&self, pass_bytes: f64) -> f64 {
        // A measured pass moves its buffer twice, and the sizes are a factor of two apart.
        let fitting = self.cached_bytes_per_second.iter().filter(|it| 4.0 * it[0] > pass_bytes);
        fitting.fold(self.bytes_per_second, |best, it| best.max(it[1]))
    }
}

#[kernel]
fn increment(_item: Item, word: &mut u32) {
    *word += 1;
}

/// The time of each of `passes` over the first `count` of `words`, in a sequence.
fn seconds_per_pass(words: &mut Buffer<u32>, count: usize, passes: usize) -> Result<f64> {
    let device = words.device().clone();
    let sequence = device.queue().record_sequence(|queue| {
        (0..passes).try_for_each(|_| increment::launch(queue, count, words.slice_mut(..count)?))
    })?;
    Ok(fastest(&device, &mut || sequence.replay(&mut *words))? / passes as f64)
}

const CHAINS: u32 = 12;
const GROUP: PerDevice = PerDevice::with(128, |it| it.max_group_size.min(256));
const ROUNDS: u32 = 256;
const STEPS_PER_ROUND: u32 = 16;

/// Independent chains of two operations in turn, enough of them to hide their latency.
#[kernel(group_size = GROUP)]
fn compute<T: Number, const IS_INTEGER: bool>(row: Row, a: T, b: T, results: &mut [T]) {
    let mut chains = row.per_item([0 as T; CHAINS]);
    for item in row.items() {
        for chain in 0..CHAINS {
            chains[chain] = (item + chain) as T;
        }
    }
    for _ in 0..ROUNDS {
        for _ in row.items() {
            #[unroll]
            for _ in 0..16 {
                #[unroll]
                for chain in 0..12 {
                    let value = chains[chain];
                    chains[chain] = if IS_INTEGER { (value + a).min(b) } else { value * a + b };
                }
            }
        }
    }
    for item in row.items(0..GROUP) {
        for chain in 0..CHAINS {
            results[item] += chains[chain];
        }
    }
}

fn arithmetic<T: Number, const IS_INTEGER: bool>(device: &Device) -> Result<f64> {
    let (queue, rows) = (device.queue(), 32 * device.capabilities().compute_units);
    let mut results = device.zeros::<T>((rows * GROUP.on(device)) as usize)?;
    let [a, b] = [0.5f32, 3.0].map(|it| it.cast::<T>());
    let mut run = || compute::launch::<T, IS_INTEGER>(&queue, rows, a, b, &mut results);
    let seconds = fastest(device, &mut run)?;
    Ok(results.len() as f64 * f64::from(2 * ROUNDS * STEPS_PER_ROUND * CHAINS) / seconds)
}

/// The least of a few times, on the device's clock.
fn fastest<E: From<xpu::Error>>(
    device: &Device,
    work: &mut dyn FnMut() -> Result<(), E>,
) -> Result<f64, E> {
    let mut least = f64::INFINITY;
    for _ in 0..6 {
        least = least.min(device.queue().time(&mut *work)?.as_secs_f64());
    }
    Ok(least)
}

impl fmt::Display for Peak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to memory", units::si(self.bytes_per_second, "B/s"))?;
        let figures = [
            (self.f32_flops_per_second, "FLOP/s", "in f32"),
            (self.f64_flops_per_second, "FLOP/s", "in f64"),
            (self.matrix_flops_per_second, "FLOP/s", "in a matrix product"),
            (self.integer_operations_per_second, "OP/s", "in integers"),
            (self.launch_seconds, "s", "for a launch"),
            (self.wait_seconds, "s", "for one with its wait"),
        ];
        figures.into_iter().try_for_each(|(figure, unit, what)| {
            figure.map_or(Ok(()), |figure| write!(f, ", {} {what}", units::si(figure, unit)))
        })
    }
}
