//! One host program for every design, on the emulator or on an NPU.

mod check;
mod files;
mod fit;
mod races;
mod session;

use std::path::PathBuf;

pub use check::{Buffers, Tolerance, Verdict, nearly_equal};
pub use files::Values;
pub use session::Session;
use xpu_core::Device;
#[doc(no_inline)]
pub use xpu_core::Element;

use crate::emulator::{DEFAULT_MAX_BUNDLES, Statistics};
use crate::trace::Trace;
use crate::{Binary, Error, Result};

/// The most bytes in a host buffer.
pub const LARGEST_BUFFER: u64 = 2 << 30;

/// The values in `bytes`; a part of one at the end is left out.
fn values<T: Element>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

/// How to run a test.
#[derive(Clone, Debug)]
pub struct Options {
    /// The start of the kernel's name. The default, empty, takes the first NPU kernel.
    pub kernel: String,
    /// The timed runs.
    pub iterations: u32,
    /// The runs before those, which are checked but not timed.
    pub warmup: u32,
    /// Whether to check the results.
    pub verify: bool,
    /// The bytes of hardware trace to keep.
    pub trace_bytes: usize,
    /// The emulator's [limit](crate::emulator::Settings::max_bundles) for a runaway.
    pub max_bundles: u64,
    /// Where the emulator writes a timeline of the last run, also of one that stopped.
    pub timeline: Option<PathBuf>,
    /// The folder in which the emulator dumps its state after the last run or a stop.
    pub dump: Option<PathBuf>,
    /// In how many other legal orders of cores and DMAs the emulator repeats the runs. A buffer that
    /// then differs shows a race, and counts as an error.
    pub orders: u32,
    /// Whether the design is meant to leave parts of its buffers alone. Otherwise a buffer of which
    /// it uses half or less is refused.
    pub partial_buffers: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            kernel: String::new(),
            iterations: 1,
            warmup: 0,
            verify: true,
            trace_bytes: 0,
            max_bundles: DEFAULT_MAX_BUNDLES,
            timeline: None,
            dump: None,
            orders: 0,
            partial_buffers: false,
        }
    }
}

/// A host buffer as each run finds it: `start`, then zeros.
struct Argument {
    start: Vec<u8>,
    size: usize,
    is_output: bool,
}

type Check = Box<dyn Fn(&Buffers) -> Verdict + Send + Sync>;

/// A design's host buffers, in the order of its kernel's arguments, and the checks on them.
#[derive(Default)]
pub struct Test {
    arguments: Vec<Argument>,
    checks: Vec<Check>,
    operations: Option<u64>,
}

impl Test {
    /// A test without buffers or checks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a buffer that holds `values` before each run.
    pub fn input<T: Element>(mut self, values: &[T]) -> Self {
        let size = size_of_val(values);
        let start = bytemuck::cast_slice(values).to_vec();
        self.arguments.push(Argument { start, size, is_output: false });
        self
    }

    /// Adds a buffer that holds `count` zeros before each run.
    pub fn output<T: Element>(mut self, count: usize) -> Self {
        let size = count.saturating_mul(size_of::<T>());
        self.arguments.push(Argument { start: Vec::new(), size, is_output: true });
        self
    }

    /// Adds an output, and a check that it holds `values` after each run.
    pub fn expect<T: Element>(self, values: &[T], tolerance: Tolerance) -> Self {
        let (index, values) = (self.arguments.len(), values.to_vec());
        self.output::<T>(values.len())
            .check(move |buffers| buffers.compare(index, &values, tolerance))
    }

    /// Adds a check of the buffers after each run.
    pub fn check(mut self, check: impl Fn(&Buffers) -> Verdict + Send + Sync + 'static) -> Self {
        self.checks.push(Box::new(check));
        self
    }

    /// States the arithmetic operations of one run, for [`Outcome::gflops`].
    pub fn operations(mut self, count: u64) -> Self {
        self.operations = Some(count);
        self
    }

    /// The size of each buffer, in bytes.
    pub fn sizes(&self) -> impl Iterator<Item = usize> {
        self.arguments.iter().map(|argument| argument.size)
    }

    /// The arithmetic operations of one run, if they were stated.
    pub fn operation_count(&self) -> Option<u64> {
        self.operations
    }

    /// Runs `binary` on an NPU, real or emulated, and checks every run.
    pub fn run(&self, device: &Device, binary: &Binary, options: &Options) -> Result<Outcome> {
        if options.iterations == 0 {
            return Err(Error::Invalid("there must be at least one iteration".into()));
        }
        let mut session = Session::new(self, device, binary, options)?;
        let (mut seconds, mut verdict) = (Vec::new(), Verdict::default());
        let runs = u64::from(options.warmup) + u64::from(options.iterations);
        let result = (0..runs).try_for_each(|run| {
            let time = session.run()?;
            seconds.extend((run >= options.warmup.into()).then_some(time));
            if options.verify {
                verdict.merge(session.verify());
            }
            Ok(())
        });
        let saved = session.save(options);
        if let (Err(_), Err(unsaved)) = (&result, &saved) {
            tracing::warn!("{unsaved}");
        }
        result.and(saved)?;
        let statistics = session.emulator().map(|emulator| emulator.statistics());
        let mut outcome = Outcome {
            seconds,
            verdict,
            operations: self.operations,
            statistics,
            warnings: session.warnings(),
            trace: session.trace(),
            buffers: session.into_buffers(),
        };
        races::look_for_races(self, device, binary, options, &mut outcome)?;
        Ok(outcome)
    }
}

/// What running a test gave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The time of each timed run. On the emulator it is the host's time, not an NPU's.
    pub seconds: Vec<f64>,
    /// The checks of all runs together.
    pub verdict: Verdict,
    /// The buffers after the last run.
    pub buffers: Buffers,
    /// The hardware trace, if one was asked for.
    pub trace: Option<Trace>,
    /// The emulator's counts for the last run.
    pub statistics: Option<Statistics>,
    /// Likely mistakes that did not stop the design.
    pub warnings: Vec<String>,
    operations: Option<u64>,
}

impl Outcome {
    /// Whether something was checked, and was right in every run.
    pub fn passed(&self) -> bool {
        self.verdict.passed()
    }

    /// The mean, the least and the most seconds of a run.
    pub fn mean_min_max(&self) -> [f64; 3] {
        let seconds = || self.seconds.iter().copied();
        let mean = seconds().sum::<f64>() / self.seconds.len() as f64;
        [mean, seconds().fold(f64::INFINITY, f64::min), seconds().fold(0.0, f64::max)]
    }

    /// Billions of operations a second in a mean run, if the test states its operations.
    pub fn gflops(&self) -> Option<f64> {
        self.operations.map(|operations| operations as f64 / self.mean_min_max()[0] / 1e9)
    }
}
