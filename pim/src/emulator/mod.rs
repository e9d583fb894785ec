//! The emulator as a driver: the fast path, or the interpreter that checks it.

mod device;
mod fast;
mod heap;
mod interpreted;

use std::borrow::Cow;
use std::sync::Arc;

use xpu_core::{Device, f16};

pub use device::PimProvider;
pub(crate) use device::heap_bytes;
pub(crate) use fast::add_bias;

use crate::driver::{Driver, Job, Residence, StoredWeights};
use crate::kernel::{FeatureLayout, GemvLayout, LinearLayout, Streams};
use crate::operation::{Operation, WeightShape};
use crate::timing::Cost;
use crate::{Config, Result};
use device::{EmulatedDevice, State};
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

    /// Room for the copies that a job makes of data outside PIM memory, padding included.
    fn lease_for(&self, operation: Operation, residence: Residence) -> Result<Option<Lease>> {
        let config = self.config();
        let copies = |vectors: usize| {
            vectors.saturating_sub(residence.operands) + usize::from(!residence.result)
        };
        let rows = match operation {
            Operation::Elementwise { kind, elements } => {
                LinearLayout::new(config, kind.vectors(), elements).rows() * copies(kind.vectors())
            }
            Operation::BatchNorm(shape) => {
                FeatureLayout::new(config, shape).vectors.rows() * copies(1)
            }
            Operation::Gemv { .. } if residence.operands > 0 => 0,
            Operation::Gemv { weights, .. } => GemvLayout::new(config, weights).weight_rows(),
        };
        (rows > 0).then(|| self.state.heap.lease(rows as u64 * config.row_bytes())).transpose()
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
        let operation = job.operation();
        let cost = self.state.estimator.kernel(operation)?;
        if operation.is_empty() {
            return Ok(cost);
        }
        let _lease = self.lease_for(operation, residence)?;
        if self.interprets {
            return interpreted::run(self.config(), job, result);
        }
        fast::run(job, result)?;
        Ok(cost)
    }
}
