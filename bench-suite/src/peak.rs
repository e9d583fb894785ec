//! What a device achieves at best, measured, as a yardstick for the benchmarks.

use std::fmt;

use serde::{Deserialize, Serialize};
use xpu::kernel::{Float, Group, PerDevice, Scalar};
use xpu::{Device, kernel};

use crate::results::units;
use crate::{Precision, Result};

/// A device's measured limits.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Peak {
    /// The device's selector.
    pub device: String,
    /// Bytes read plus written by a copy that is too large for the caches.
    pub bytes_per_second: f64,
    /// The rate of multiplications and additions in `f32`, without matrix units.
    pub f32_flops_per_second: Option<f64>,
    /// The same in `f64`.
    pub f64_flops_per_second: Option<f64>,
}

impl Peak {
    /// Measures `device`, in about a second.
    pub fn measure(device: &Device) -> Result<Self> {
        let info = device.info();
        let bytes = (info.memory / 16).min(info.max_allocation).min(256 << 20) as usize;
        let (from, mut to) = (device.zeros::<u32>(bytes / 4)?, device.zeros(bytes / 4)?);
        let queue = device.queue();
        let copy = fastest(device, &mut || queue.copy(&from, &mut to))?;
        Ok(Self {
            device: info.selector.to_string(),
            bytes_per_second: 2.0 * bytes as f64 / copy,
            f32_flops_per_second: arithmetic::<f32>(device, info.capabilities.kernels)?,
            f64_flops_per_second: arithmetic::<f64>(device, info.capabilities.f64)?,
        })
    }

    /// The peak arithmetic in `precision`, where that was measured.
    pub fn flop_rate(&self, precision: Precision) -> Option<f64> {
        match precision {
            Precision::F32 => self.f32_flops_per_second,
            Precision::F64 => self.f64_flops_per_second,
            _ => None,
        }
    }
}

const CHAINS: u32 = 12;
const GROUP: PerDevice = PerDevice::with(128, |it| it.max_group_size.min(256));
const ROUNDS: u32 = 256;
const STEPS_PER_ROUND: u32 = 16;

/// Independent chains of multiply-adds, enough of them to hide their latency.
#[kernel(group_size = GROUP)]
fn multiply_add<T: Float>(group: Group, factor: T, results: &mut [T]) {
    let mut chains = group.per_item([0.0 as T; CHAINS]);
    for item in group.items() {
        for chain in 0..CHAINS {
            chains[chain] = (item + chain) as T;
        }
    }
    for _ in 0..ROUNDS {
        for _ in group.items() {
            #[unroll]
            for _ in 0..16 {
                #[unroll]
                for chain in 0..12 {
                    chains[chain] = chains[chain] * factor + factor;
                }
            }
        }
    }
    for item in group.items() {
        for chain in 0..CHAINS {
            results[group.index() * GROUP + item] += chains[chain];
        }
    }
}

fn arithmetic<T: Float>(device: &Device, is_supported: bool) -> Result<Option<f64>> {
    if !is_supported {
        return Ok(None);
    }
    let (queue, groups) = (device.queue(), 32 * device.capabilities().compute_units);
    let mut results = device.zeros::<T>((groups * GROUP.on(device)) as usize)?;
    // SAFETY: each item has a result of its own.
    let mut run =
        || unsafe { multiply_add::launch(&queue, groups, 0.5f32.cast::<T>(), &mut results) };
    let seconds = fastest(device, &mut run)?;
    let each = 2 * ROUNDS * STEPS_PER_ROUND * CHAINS;
    Ok(Some(results.len() as f64 * f64::from(each) / seconds))
}

/// The least of a few times, on the device's clock.
fn fastest(device: &Device, work: &mut dyn FnMut() -> xpu::Result<()>) -> Result<f64> {
    let mut least = f64::INFINITY;
    for _ in 0..6 {
        least = least.min(device.queue().time(&mut *work)?.as_secs_f64());
    }
    Ok(least)
}

impl fmt::Display for Peak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} copied", units::si(self.bytes_per_second, "B/s"))?;
        [Precision::F32, Precision::F64].into_iter().try_for_each(|precision| {
            let Some(rate) = self.flop_rate(precision) else { return Ok(()) };
            write!(f, ", {} in {}", units::si(rate, "FLOP/s"), precision.name())
        })
    }
}
