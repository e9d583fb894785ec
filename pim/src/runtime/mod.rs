//! The operations, on operands from any device.

mod batch_norm;
mod elementwise;
mod gemm;
mod loss;
mod measure;
mod route;
mod weights;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tracing::Level;
use xpu_core::{Device, View, ViewMut, f16};

pub use batch_norm::BatchNorm;
pub use gemm::{Gemm, Order};
pub use route::Route;
pub use weights::{GemmWeights, Matrix, Weights};

use crate::driver::{Driver, Job, Residence};
use crate::profile::Profile;
use crate::timing::Cost;
use crate::trace::Trace;
use crate::{Config, Emulator, Error, Estimator, Report, Result, emulator, logging};

/// Runs operations on a PIM device. Clones share it, and it may be used from many threads.
///
/// Operands are `f16` slices, or buffers on any device. Buffers on [`device`](Self::device) are
/// PIM memory; others are copied in and out, after the work queued on them. Every call has
/// finished when it returns, and says what it cost.
#[derive(Clone)]
pub struct Pim {
    shared: Arc<Shared>,
    module: Arc<str>,
    trace_folder: Option<PathBuf>,
    is_checked: bool,
}

struct Shared {
    driver: Box<dyn Driver>,
    estimator: Estimator,
    profile: Mutex<Option<Profile>>,
}

impl Pim {
    /// A runtime on `device`, which must be `pim-emu`.
    pub fn new(device: &Device) -> Result<Self> {
        Self::with_driver(Emulator::of(device)?)
    }

    /// A runtime on a new emulator.
    pub fn emulated(config: Config) -> Result<Self> {
        Self::with_driver(Emulator::new(config)?)
    }

    /// A runtime on any driver.
    pub fn with_driver(driver: impl Driver + 'static) -> Result<Self> {
        let estimator = Estimator::new(driver.config().clone())?;
        let shared = Shared { driver: Box::new(driver), estimator, profile: Mutex::default() };
        Ok(Self {
            shared: Arc::new(shared),
            module: "".into(),
            trace_folder: None,
            is_checked: true,
        })
    }

    /// The device whose buffers are PIM memory, and whose queues copy them.
    pub fn device(&self) -> &Device {
        self.shared.driver.device()
    }

    /// Times operations on this device without running them.
    pub fn estimator(&self) -> &Estimator {
        &self.shared.estimator
    }

    /// The same runtime, with its calls profiled and logged under `name`. Nested names join
    /// with dots.
    pub fn in_module(&self, name: &str) -> Self {
        let dot = if self.module.is_empty() { "" } else { "." };
        Self { module: format!("{}{dot}{name}", self.module).into(), ..self.clone() }
    }

    /// The same runtime, with each call's requests saved as `fmtd16.dat` and `fmtd32.dat` in
    /// `folder`, replacing those of the call before.
    pub fn tracing_to(&self, folder: impl Into<PathBuf>) -> Self {
        Self { trace_folder: Some(folder.into()), ..self.clone() }
    }

    /// The same runtime, but giving the hardware's bits even where they overflowed or a sum lost
    /// its terms. [`Error::Overflow`] and [`Error::LostSum`] are then only logged.
    pub fn unchecked(&self) -> Self {
        Self { is_checked: false, ..self.clone() }
    }

    /// Starts to record calls, those of clones too, in a new profile.
    pub fn start_profile(&self) {
        *self.shared.profile.lock() = Some(Profile::default());
    }

    /// Stops recording, and gives the calls since [`start_profile`](Self::start_profile).
    pub fn finish_profile(&self) -> Profile {
        self.shared.profile.lock().take().unwrap_or_default()
    }

    /// Logs and profiles a call.
    fn call(&self, work: impl FnOnce() -> Result<Report>) -> Result<Report> {
        xpu_core::refuse_while_recording("a PIM operation")?;
        let start = Instant::now();
        let report = work()?;
        let seconds = start.elapsed().as_secs_f64();
        if let Some(profile) = self.shared.profile.lock().as_mut() {
            profile.push(&self.module, report, seconds);
        }
        if tracing::enabled!(Level::INFO) && logging::allows(Level::INFO) {
            let Report { operation, ran_on, pim_cycles, host_cycles, total_cycles, .. } = report;
            let module = Some(&*self.module).filter(|name| !name.is_empty());
            tracing::info!(
                module,
                ?ran_on,
                pim_cycles,
                host_cycles,
                total_cycles,
                seconds,
                "{operation}"
            );
        }
        Ok(report)
    }

    /// Passes a loss on as an error, or logs it if results are unchecked.
    fn judge(&self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(loss @ (Error::Overflow { .. } | Error::LostSum { .. })) if !self.is_checked => {
                if logging::allows(Level::WARN) {
                    tracing::warn!("{loss}");
                }
                Ok(())
            }
            other => other,
        }
    }

    fn execute(&self, job: &Job<'_>, residence: Residence, result: &mut [f16]) -> Result<Report> {
        job.check(result.len())?;
        let (operation, config) = (job.operation(), self.shared.driver.config());
        let mut cost = Cost::default();
        if operation.is_empty() {
            result.fill(f16::ZERO);
        } else {
            if let Some(folder) = &self.trace_folder {
                Trace { streams: emulator::accesses(config, job)? }.save(config, folder)?;
            }
            cost = self.shared.driver.execute(job, residence, result)?;
            self.judge(loss::check(job, result))?;
        }
        self.shared.estimator.report(operation, cost, residence)
    }
}

/// The elements in host memory: the view's own, or a copy.
fn on_host(view: View<'_, f16>) -> Result<Cow<'_, [f16]>> {
    Ok(match view.as_host() {
        Some(values) => values.into(),
        None => view.to_vec()?.into(),
    })
}

/// Lets `write` fill `output` through host memory.
fn through_host<T>(
    mut output: ViewMut<'_, f16>,
    write: impl FnOnce(&mut [f16]) -> Result<T>,
) -> Result<T> {
    if let Some(values) = output.view_mut().into_host() {
        return write(values);
    }
    let mut values = vec![f16::ZERO; output.len()];
    let outcome = write(&mut values)?;
    View::from(&values).copy_to(output)?;
    Ok(outcome)
}
