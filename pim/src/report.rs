//! What an operation costs on PIM and on the host.

use std::collections::HashMap;
use std::hash::Hash;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use xpu_core::host::Executor;

use crate::address::LANES;
use crate::compiler::Step;
use crate::driver::{Job, Residence};
use crate::kernel::Streams;
use crate::operation::Operation;
use crate::timing::{Breakdown, Commands, Cost, sweep};
use crate::{Config, Result};

/// Where an operation ran.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// In memory, with `f16` rounding after every step.
    Pim,
    /// In `xpu-blas`, which sums in `f32`.
    Blas,
}

/// An operation's cycles, of 1 ns each, on PIM and on the host.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The operation.
    pub operation: Operation,
    /// Where it ran. The figures below are the same either way.
    pub ran_on: Unit,
    /// The kernel alone, with its operands in place and its results left in the banks.
    pub pim_cycles: u64,
    /// A host's time to read the operands from the same memory and write the result. Its
    /// arithmetic counts as free.
    pub host_cycles: u64,
    /// Writing the operands that were not in PIM memory yet.
    pub place_cycles: u64,
    /// Reading the results that do not stay in PIM memory; for GEMV, 16 partial sums an output.
    pub read_cycles: u64,
    /// Placing, the kernel and reading.
    pub total_cycles: u64,
    /// Where `pim_cycles` went, on the slowest channel.
    pub breakdown: Breakdown,
    /// The kernel's commands, on all channels.
    pub commands: Commands,
    /// The memory's energy.
    pub energy: Energy,
}

/// An estimate from command counts; see [`Cost::joules`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Energy {
    /// During `pim_cycles`.
    pub pim_joules: f64,
    /// During `host_cycles`.
    pub host_joules: f64,
    /// During `total_cycles`.
    pub total_joules: f64,
    /// False: it has not been compared with any hardware.
    pub calibrated: bool,
}

impl Report {
    /// The kernel and reading its results: what each call costs once operands are in place.
    pub fn steady_cycles(&self) -> u64 {
        self.pim_cycles + self.read_cycles
    }

    /// Whether PIM is faster than the host once operands are in place.
    pub fn pim_wins(&self) -> bool {
        self.steady_cycles() < self.host_cycles
    }
}

/// Remembers results, since programs repeat few shapes.
pub(crate) struct Memo<K>(Mutex<HashMap<K, Cost>>);

impl<K> Default for Memo<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq> Memo<K> {
    const MOST_ENTRIES: usize = 4096;

    pub(crate) fn get(&self, key: K, simulate: impl FnOnce() -> Result<Cost>) -> Result<Cost> {
        if let Some(&cost) = self.0.lock().get(&key) {
            return Ok(cost);
        }
        let cost = simulate()?;
        let mut known = self.0.lock();
        if known.len() == Self::MOST_ENTRIES {
            known.clear();
        }
        known.insert(key, cost);
        Ok(cost)
    }
}

/// Times operations by their shapes, with no memory for operands.
///
/// ```
/// use xpu_pim::{Config, Estimator, Operation};
///
/// let report = Estimator::new(Config::default())?.estimate(Operation::gemv(4096, 4096, 1))?;
/// assert_eq!((report.pim_cycles, report.host_cycles), (13166, 36082));
/// # Ok::<(), xpu_pim::Error>(())
/// ```
pub struct Estimator {
    config: Config,
    kernels: Memo<Operation>,
    /// By the elements and each pass's steps.
    fused: Memo<(usize, Vec<Vec<Step>>)>,
    sweeps: Memo<(u64, u64)>,
}

impl Estimator {
    /// An estimator for a configuration, which it checks.
    pub fn new(config: Config) -> Result<Self> {
        config.check()?;
        Ok(Self {
            config,
            kernels: Memo::default(),
            fused: Memo::default(),
            sweeps: Memo::default(),
        })
    }

    /// Its configuration.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The whole report, for operands that start outside PIM memory and a result that leaves it.
    pub fn estimate(&self, operation: Operation) -> Result<Report> {
        self.predict(operation, Residence::default())
    }

    /// [`estimate`](Self::estimate) for each of `operations`, on all cores.
    pub fn estimate_all(&self, operations: &[Operation]) -> Result<Vec<Report>> {
        Executor::shared().map(operations.iter(), |&it| self.estimate(it)).into_iter().collect()
    }

    /// The whole report, for data of which some is in PIM memory already.
    pub fn predict(&self, operation: Operation, residence: Residence) -> Result<Report> {
        self.report(operation, self.kernel(operation)?, residence)
    }

    /// The cost of the PIM kernel alone.
    pub fn kernel(&self, operation: Operation) -> Result<Cost> {
        if operation.is_empty() {
            return Ok(Cost::default());
        }
        self.kernels.get(operation, || Streams::new(&self.config, &operation)?.cost())
    }

    /// The cost of a job's kernel.
    pub(crate) fn job(&self, job: &Job<'_>) -> Result<Cost> {
        let Job::Kernel { kernel, .. } = job else { return self.kernel(job.operation()) };
        let steps = kernel.passes.iter().map(|pass| pass.steps.clone()).collect();
        self.fused.get((kernel.elements, steps), || Streams::of(&self.config, job)?.cost())
    }

    /// The report on an operation whose kernel cost `kernel`.
    pub(crate) fn report(
        &self,
        operation: Operation,
        kernel: Cost,
        residence: Residence,
    ) -> Result<Report> {
        let sizes = if operation.is_empty() { [0; 3] } else { operation.sizes() };
        let [first, second, result] = sizes.map(|elements| elements.div_ceil(LANES as u64));
        let (vectors, each, to_read) = match operation {
            Operation::Gemv { .. } => (1, first, sizes[2]),
            Operation::Elementwise { kind, .. } => (kind.vectors(), first, result),
            Operation::BatchNorm(_) => (1, first, result),
            Operation::Kernel { elements, inputs, .. } => {
                (inputs, elements.div_ceil(LANES) as u64, result)
            }
        };
        let to_place = each * vectors.saturating_sub(residence.operands) as u64;
        let traffic =
            |reads, writes| self.sweeps.get((reads, writes), || sweep(&self.config, reads, writes));
        let host = traffic(first + second, result)?;
        let place = traffic(0, to_place)?;
        let read = traffic(if residence.result { 0 } else { to_read }, 0)?;
        let joules = |cost: Cost| cost.joules(&self.config);
        Ok(Report {
            operation,
            ran_on: Unit::Pim,
            pim_cycles: kernel.cycles,
            host_cycles: host.cycles,
            place_cycles: place.cycles,
            read_cycles: read.cycles,
            total_cycles: place.cycles + kernel.cycles + read.cycles,
            breakdown: kernel.breakdown,
            commands: kernel.commands,
            energy: Energy {
                pim_joules: joules(kernel),
                host_joules: joules(host),
                total_joules: joules(place) + joules(kernel) + joules(read),
                calibrated: false,
            },
        })
    }
}
