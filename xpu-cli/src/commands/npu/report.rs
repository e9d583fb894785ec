//! What `run` prints.

use std::io::{self, Write};

use serde_json::json;
use xpu::Device;
use xpu::npu::Error;
use xpu::npu::harness::{Outcome, Verdict};

use crate::failure::Failure;
use crate::output;

pub struct Report<'a> {
    pub design: Option<&'a str>,
    pub device: &'a Device,
    pub json: bool,
    pub verbose: bool,
}

impl Report<'_> {
    /// A run that stopped still has a JSON document.
    pub fn stop(&self, error: Error) -> Failure {
        if let (Error::Stopped(diagnosis), true) = (&error, self.json) {
            let (design, device) = (self.design, self.device.selector());
            let document = json!({"design": design, "device": device, "status": "stopped", "diagnosis": diagnosis});
            if let Err(failure) = output::json(&document) {
                return failure;
            }
        }
        error.into()
    }

    pub fn outcome(&self, outcome: &Outcome) -> Result<(), Failure> {
        outcome.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let Verdict { checked, errors, .. } = outcome.verdict;
        if self.json {
            let [mean, min, max] = outcome.mean_min_max();
            output::json(&json!({
                "design": self.design,
                "device": self.device.selector(),
                "emulated": outcome.statistics.is_some(),
                "status": if outcome.passed() { "pass" } else if errors > 0 { "fail" } else { "unchecked" },
                "checked": checked,
                "errors": errors,
                "examples": outcome.verdict.examples,
                "iterations": outcome.seconds.len(),
                "mean_seconds": mean,
                "min_seconds": min,
                "max_seconds": max,
                "gflops": outcome.gflops(),
                "statistics": outcome.statistics,
                "warnings": outcome.warnings,
            }))?;
        } else {
            output::with(|out| self.text(out, outcome))?;
        }
        match errors {
            0 => Ok(()),
            _ => Err(Failure::run(format!("{errors} of {checked} checked values are wrong"))),
        }
    }

    fn text(&self, out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
        writeln!(out, "{} on {}", self.design.unwrap_or("your design"), self.device.selector())?;
        if self.verbose {
            for (seconds, number) in outcome.seconds.iter().zip(1..) {
                writeln!(out, "run {number}: {:.0} us", 1e6 * seconds)?;
            }
            outcome.statistics.iter().try_for_each(|statistics| writeln!(out, "{statistics}"))?;
        }
        let [mean, min, max] = outcome.mean_min_max().map(|seconds| 1e6 * seconds);
        let what = if outcome.statistics.is_some() { "time to emulate" } else { "NPU time" };
        write!(out, "{what}: mean {mean:.0} us, min {min:.0} us, max {max:.0} us")?;
        outcome.gflops().iter().try_for_each(|gflops| write!(out, ", {gflops:.3} GFLOP/s"))?;
        writeln!(out)?;
        if let (Some(statistics), Some(seconds)) = (&outcome.statistics, outcome.seconds.last()) {
            let (bundles, cores) = (statistics.bundles(), statistics.cores.len());
            let rate = bundles as f64 / seconds / 1e6;
            writeln!(out, "bundles: {bundles}, cores: {cores}, {rate:.1} million bundles/s")?;
        }
        let Verdict { checked, errors, examples } = &outcome.verdict;
        examples.iter().try_for_each(|example| writeln!(out, "  {example}"))?;
        match (checked, errors) {
            (0, _) => writeln!(out, "The run ended, and nothing was checked."),
            (_, 0) => writeln!(out, "PASS: {checked} values checked"),
            _ => writeln!(out, "FAIL: {errors} errors in {checked} values"),
        }
    }
}
