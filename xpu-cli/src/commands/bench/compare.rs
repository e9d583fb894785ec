//! `xpu bench compare`.

use std::path::PathBuf;

use xpu_bench::Results;
use xpu_bench::results::Comparison;

use crate::failure::Failure;
use crate::output;

/// Show what changed, beyond the noise, between two files from --json
#[derive(clap::Parser)]
#[command(name = "compare", after_help = "Example:\n  xpu bench compare before.json after.json")]
pub struct Arguments {
    /// The earlier results
    before: PathBuf,

    /// The later results
    after: PathBuf,

    /// The least change that counts
    #[arg(long, value_name = "PERCENT", default_value_t = 5)]
    threshold: u16,

    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        let (before, after) = (Results::read(&self.before)?, Results::read(&self.after)?);
        let comparison = Comparison::new(&before, &after, f64::from(self.threshold) / 100.0);
        if self.json { output::json(&comparison) } else { output::text(&comparison) }?;
        Ok(comparison.check()?)
    }
}
