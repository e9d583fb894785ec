//! What a device achieves at best, measured, as a yardstick for the benchmarks.

use std::fmt;

use serde::{Deserialize, Serialize};
use xpu::Device;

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
            ..Self::default()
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
