//! What bounds a benchmark on a device, how near it comes to that, and the device's score.

use std::fmt;

use serde::{Deserialize, Serialize};
use xpu::{Device, DeviceKind};

use super::table::geometric_mean;
use super::{Precision, Record, Results, units};
use crate::{Peak, Result};

/// Work that is this far from every limit spends its time waiting for one result after another.
const LEAST_BINDING_SHARE: f64 = 0.1;

/// What a run needs besides its record's `bytes` and `flops`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Needs {
    /// The bytes that it moves before it comes back to the same data, which decides what caches hold.
    pub pass_bytes: f64,
    /// Operations on integers.
    pub integer_operations: f64,
    /// Whether its `flops` are those of matrix products, which may run on matrix units.
    pub is_matrix_product: bool,
    /// Launches that each need the one before.
    pub launches: u64,
    /// How many of those the host waits for.
    pub waits: u64,
    /// The part of its operations that lies on one chain of groups, and so on one compute unit at a time.
    pub serial_share: f64,
}

/// What keeps a benchmark from being faster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    /// The bandwidth of the memory or the cache that holds its data.
    Memory,
    /// The rate of operations.
    Arithmetic,
    /// Launches, waits, and steps that need the one before.
    Latency,
}

impl Bound {
    /// Its name, as in `memory`.
    pub fn name(self) -> &'static str {
        ["memory", "arithmetic", "latency"][self as usize]
    }
}

/// A result against its device's [`Peak`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    /// What bounds it.
    pub bound: Bound,
    /// The least time that the peak allows, over the median.
    pub share: f64,
}

/// One figure for all that a device ran. Only scores of the same work can be compared.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Score {
    /// The device's selector.
    pub device: String,
    /// How many benchmarks it covers.
    pub benchmarks: usize,
    /// The geometric mean of their runs in a second.
    pub runs_per_second: f64,
    /// The geometric mean of their shares of the limit.
    pub share: Option<f64>,
}

impl Peak {
    /// The rate of the operations that `record` counts.
    pub(crate) fn operation_rate(&self, record: &Record) -> Option<f64> {
        if record.flops.is_none() {
            return self.integer_operations_per_second;
        }
        let plain = self.flop_rate(record.precision.unwrap_or(Precision::F32))?;
        let is_matrix_product = record.needs.is_some_and(|it| it.is_matrix_product);
        Some(self.matrix_flops_per_second.filter(|_| is_matrix_product).unwrap_or(0.0).max(plain))
    }

    /// The highest of the floors that memory, arithmetic and latency put under `record`'s time.
    pub fn limit(&self, record: &Record) -> Option<Limit> {
        let (needs, seconds) = (record.needs?, record.median_seconds?);
        let memory = record.bytes.unwrap_or(0.0) / self.bandwidth(needs.pass_bytes);
        let arithmetic = record.operations().unwrap_or(0.0) / self.operation_rate(record)?;
        let latency = needs.waits as f64 * self.wait_seconds?
            + needs.launches.saturating_sub(needs.waits) as f64 * self.launch_seconds?;
        let chain = arithmetic * needs.serial_share * f64::from(self.compute_units?);
        let floors = [
            (Bound::Latency, latency.max(chain)),
            (Bound::Memory, memory),
            (Bound::Arithmetic, arithmetic),
        ];
        let (bound, floor) = floors.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let share = floor / seconds;
        Some(Limit {
            bound: if share < LEAST_BINDING_SHARE { Bound::Latency } else { bound },
            share,
        })
    }
}

impl Results {
    /// Measures the peak of each of `devices` that is no emulator, and [rates](Self::rate) the
    /// results. A peak that cannot be measured is logged and left out.
    pub fn measure_limits(&mut self, devices: &[Device]) {
        for device in devices.iter().filter(|it| it.info().kind != DeviceKind::Emulator) {
            match self.measure_peak(device) {
                Ok(peak) => self.peaks.push(peak),
                Err(error) => tracing::warn!(%error, "cannot measure the peak of {device}"),
            }
        }
        self.rate();
    }

    fn measure_peak(&self, device: &Device) -> Result<Peak> {
        #[cfg(any(feature = "gaussian", feature = "lud"))]
        if self.results.iter().filter_map(|it| it.needs).any(|it| it.is_matrix_product) {
            let mut peak = Peak::measure(device)?;
            return peak.measure_matrix_product(device).map(|()| peak);
        }
        Peak::measure(device)
    }

    /// Sets each record's `limit` from the `peaks`, and the `scores`. A device has a score if it ran
    /// several benchmarks that say what they need, and none failed.
    pub fn rate(&mut self) {
        for record in &mut self.results {
            let peak = self.peaks.iter().find(|peak| peak.device == record.device);
            record.limit = peak.and_then(|peak| peak.limit(record));
        }
        let score = |first: &Record| {
            let records = self.results.iter().filter(|it| it.device == first.device);
            let rates = records.clone().map(|it| it.needs.and(it.median_seconds).map(f64::recip));
            let rates = rates.collect::<Option<Vec<_>>>().filter(|it| it.len() > 1)?;
            let shares: Option<Vec<_>> = records.map(|it| Some(it.limit?.share)).collect();
            Some(Score {
                device: first.device.clone(),
                benchmarks: rates.len(),
                runs_per_second: geometric_mean(&rates)?,
                share: shares.and_then(|it| geometric_mean(&it)),
            })
        };
        self.scores = self.devices().into_iter().filter_map(score).collect();
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rate, count) = (units::significant(self.runs_per_second), self.benchmarks);
        write!(f, "{rate} runs a second over {count} benchmarks")?;
        self.share.map_or(Ok(()), |it| write!(f, ", at {} of their limits", units::percent(it)))
    }
}
