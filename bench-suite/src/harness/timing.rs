//! How often a workload runs, and what is timed.

use std::time::{Duration, Instant};

use xpu::Queue;

use crate::{Result, Workload};

const MOST_RUNS: usize = 2000;
const FEWEST_RUNS: usize = 3;
const DEVICE_CLOCK_RUNS: usize = 9;

/// How many times to run each benchmark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Plan {
    /// Timed runs. By default, as many as fit in the budget.
    pub iterations: Option<usize>,
    /// Untimed runs before them. By default one; but on a device that compiles nothing, a first
    /// run that outlasts the budget is counted.
    pub warmup: Option<usize>,
    /// The time to spend on one benchmark's runs, resets included.
    pub budget: Duration,
}

impl Default for Plan {
    fn default() -> Self {
        Self { iterations: None, warmup: None, budget: Duration::from_millis(400) }
    }
}

impl Plan {
    /// A single run, for tests.
    pub const ONCE: Self = Self { iterations: Some(1), warmup: Some(0), budget: Duration::ZERO };

    pub(super) fn wants_more(&self, done: usize, spent: Duration) -> bool {
        match self.iterations {
            Some(iterations) => done < iterations.max(1),
            None if done < FEWEST_RUNS => done == 0 || spent < self.budget.saturating_mul(3),
            None => done < MOST_RUNS && spent < self.budget,
        }
    }
}

/// A workload and the times of its runs.
pub(super) struct Contender<'a> {
    pub workload: Box<dyn Workload + 'a>,
    pub queue: Queue,
    pub samples: Vec<f64>,
}

impl<'a> Contender<'a> {
    pub fn new(workload: Box<dyn Workload + 'a>, queue: Queue) -> Result<Self> {
        queue.finish()?;
        Ok(Self { workload, queue, samples: Vec::new() })
    }

    /// Resets the workload and gives the seconds of one run.
    pub fn run(&mut self) -> Result<f64> {
        self.reset()?;
        let start = Instant::now();
        self.workload.run()?;
        self.queue.finish()?;
        let elapsed = start.elapsed();
        Ok(self.workload.own_time().unwrap_or(elapsed).as_secs_f64())
    }

    fn reset(&mut self) -> Result<()> {
        self.workload.reset()?;
        Ok(self.queue.finish()?)
    }

    pub fn sample(&mut self) -> Result<()> {
        let seconds = self.run()?;
        self.samples.push(seconds);
        Ok(())
    }

    /// Takes as many samples as the plan wants, and calls `between` after each.
    pub fn sample_beside(&mut self, plan: &Plan, mut between: impl FnMut()) -> Result<()> {
        let counted = Duration::from_secs_f64(self.samples.iter().sum());
        let start = Instant::now();
        while plan.wants_more(self.samples.len(), counted + start.elapsed()) {
            self.sample()?;
            between();
        }
        Ok(())
    }

    /// Does the untimed runs, and gives the seconds of the first.
    pub fn warm_up(&mut self, plan: &Plan) -> Result<Option<f64>> {
        if plan.warmup == Some(0) {
            return Ok(None);
        }
        let first = self.run()?;
        let is_default = plan.warmup.is_none() && plan.iterations.is_none();
        if is_default && self.queue.device().is_host() && first > plan.budget.as_secs_f64() {
            self.samples.push(first);
        }
        for _ in 1..plan.warmup.unwrap_or(1) {
            self.run()?;
        }
        Ok(Some(first))
    }

    /// The median on the device's own clock. Events cost time, so these are runs of their own.
    pub fn device_seconds(&mut self, plan: &Plan, median: f64) -> Result<Option<f64>> {
        let runs = DEVICE_CLOCK_RUNS.min((plan.budget.as_secs_f64() / 4.0 / median) as usize);
        if runs == 0 || self.queue.device().is_host() || self.workload.own_time().is_some() {
            return Ok(None);
        }
        let mut samples = Vec::new();
        for _ in 0..runs {
            self.reset()?;
            samples.push(self.queue.time(|| self.workload.run())?.as_secs_f64());
        }
        Ok(Some(quantile(&mut samples, 0.5)))
    }
}

/// Waits until the threads that spin after a library's call have gone to sleep.
pub(super) fn wait_for_idle_threads() {
    // Intel's OpenMP spins for 200 ms.
    const LONGEST: Duration = Duration::from_millis(300);
    const STEP: Duration = Duration::from_millis(5);
    let start = Instant::now();
    while start.elapsed() < LONGEST {
        let before = processor_time();
        std::thread::sleep(STEP);
        if processor_time().zip(before).is_some_and(|(after, before)| after - before < STEP / 10) {
            return;
        }
    }
}

/// That of all this process's threads.
#[cfg(target_os = "linux")]
fn processor_time() -> Option<Duration> {
    let mut time = libc::timespec::default();
    // SAFETY: it writes only `time`.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    (status == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

#[cfg(not(target_os = "linux"))]
fn processor_time() -> Option<Duration> {
    None
}

/// The value below which `fraction` of the samples lie. There is at least one sample.
pub(super) fn quantile(samples: &mut [f64], fraction: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    let position = fraction * (samples.len() - 1) as f64;
    let (below, above) = (samples[position.floor() as usize], samples[position.ceil() as usize]);
    below + (above - below) * position.fract()
}

/// What `step` gives, and the seconds that it took.
pub fn timed<T>(step: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((step()?, start.elapsed().as_secs_f64()))
}
