//! The emulator as a driver: the fast path, or the interpreter that checks it.

mod device;
mod fast;
mod fused;
mod heap;
mod interpreted;

use std::borrow::Cow;
use std::sync::Arc;

use xpu_core::{Device, f16};

pub use device::PimProvider;
pub(crate) use device::{State, heap_bytes};
pub(crate) use fast::add_bias;

use crate::driver::{Driver, Job, Residence, StoredWeights};
use crate::kernel::{FeatureLayout, GemvLayout, LinearLayout, Streams};
use crate::operation::{Operation, WeightShape};
use crate::timing::Cost;
use crate::{Config, Result};
use device::EmulatedDevice;
use heap::Lease;
pub(crate) use interpreted::accesses;

/// The [`Driver`] of `pim-emu`.
#[derive(Clone)]
pub struct Emulator {
    device: Device,
    state: Arc<State>,
    interprets: bool,
}

struct EmulatedWeights {
    values: Vec<f16>,
    _lease: Lease,
}

impl StoredWeights for EmulatedWeights {
    fn values(&self) -> Result<Cow<'_, [f16]>> {
        Ok(self.values.as_slice().into())
    }
}

impl Emulator {
    /// A new device, with a heap of its own.
    pub fn new(config: Config) -> Result<Self> {
        Self::of(&device::open(config)?)
    }

    /// The emulator behind `device`, which must be `pim-emu`.
    pub fn of(device: &Device) -> Result<Self> {
        let Some(EmulatedDevice { state, .. }) = device.backend() else {
            let remedy = "open `pim-emu`; operands may still be on any device";
            let error = xpu_core::Error::unsupported(device.selector(), "PIM operations", remedy);
            return Err(error.into());
        };
        Ok(Self { device: device.clone(), state: state.clone(), interprets: false })
    }

    /// The same device, but running every command of every channel in the
    /// [interpreter](crate::interpreter). Results and cycles are the same, only slower.
    pub fn interpreted(self) -> Self {
        Self { interprets: true, ..self }
    }

    /// Bytes of the heap that are not in use.
    pub fn free_bytes(&self) -> u64 {
        self.state.heap.free_bytes()
    }
}

impl State {
    /// Gives a job's results, without its cycles.
    pub(crate) fn compute(
        &self,
        job: &Job<'_>,
        residence: Residence,
        result: &mut [f16],
    ) -> Result<()> {
        job.check(result.len())?;
        Streams::of(self.estimator.config(), job)?;
        let _lease = self.lease_for(job, residence)?;
        fast::run(job, result)
    }

    /// Room for the copies that a job makes of data outside PIM memory, padding included.
    fn lease_for(&self, job: &Job<'_>, residence: Residence) -> Result<Option<Lease>> {
        let config = self.estimator.config();
        let copies = |vectors: usize| {
            vectors.saturating_sub(residence.operands) + usize::from(!residence.result)
        };
        let rows = match *job {
            Job::Elementwise { kind, first, .. } => {
                LinearLayout::new(config, kind.vectors(), first.len()).rows()
                    * copies(kind.vectors())
            }
            Job::BatchNorm { shape, .. } => {
                FeatureLayout::new(config, shape).vectors.rows() * copies(1)
            }
            Job::Gemv { .. } if residence.operands > 0 => 0,
            Job::Gemv { shape, .. } => GemvLayout::new(config, shape).weight_rows(),
            Job::Kernel { kernel, .. } => {
                let in_place = residence.operands + usize::from(residence.result) * kernel.outputs;
                let vectors = kernel.vectors.saturating_sub(in_place);
                LinearLayout::new(config, 0, kernel.elements).packed_row(vectors)
            }
        };
        (rows > 0).then(|| self.heap.lease(rows as u64 * config.row_bytes())).transpose()
    }
}

impl Driver for Emulator {
    fn device(&self) -> &Device {
        &self.device
    }

    fn config(&self) -> &Config {
        self.state.estimator.config()
    }

    fn store_weights(
        &self,
        shape: WeightShape,
        values: Vec<f16>,
    ) -> Result<Box<dyn StoredWeights>> {
        let (operation, mut rows) = (Operation::Gemv { weights: shape, batch: 1 }, 0);
        if !operation.is_empty() {
            Streams::new(self.config(), &operation)?;
            rows = GemvLayout::new(self.config(), shape).weight_rows() as u64;
        }
        let _lease = self.state.heap.lease(rows * self.config().row_bytes())?;
        Ok(Box::new(EmulatedWeights { values, _lease }))
    }

    fn execute(&self, job: &Job<'_>, residence: Residence, result: &mut [f16]) -> Result<Cost> {
        job.check(result.len())?;
        let cost = self.state.estimator.job(job)?;
        if job.operation().is_empty() {
            return Ok(cost);
        }
        let _lease = self.state.lease_for(job, residence)?;
        if self.interprets {
            return interpreted::run(self.config(), job, result);
        }
        fast::run(job, result)?;
        Ok(cost)
    }
}
