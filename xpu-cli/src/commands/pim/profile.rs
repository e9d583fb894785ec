//! `xpu pim profile`, and the options that save a profile.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use xpu::pim::profile::Profile;
use xpu_bench::pim::profile::{page, tables};

use super::parse_file;
use crate::failure::Failure;
use crate::output;

/// The most bytes in a profile: a million calls or more.
const LARGEST: u64 = 1 << 30;

/// Sum a saved profile by module and by operation, or make a page of it
#[derive(Args)]
#[command(after_help = "\
Example:
  xpu pim estimate model config.json --profile step.json
  xpu pim profile step.json --report step.html")]
pub struct Arguments {
    /// What --profile, or the library's Profile::to_json, wrote
    file: PathBuf,
    /// Write an HTML page with a timeline and the first 5000 calls
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        let profile = parse_file(&self.file, LARGEST, Profile::from_json)?;
        Outputs { profile: None, report: self.report }.write(|| Ok(profile.clone()))?;
        if !self.json {
            return output::text(tables(&profile));
        }
        let (modules, operations) = (profile.by_module(), profile.by_operation());
        output::json(
            &json!({ "cycles": profile.cycles(), "modules": modules, "operations": operations }),
        )
    }
}

#[derive(Args)]
pub struct Outputs {
    /// Save a profile of the calls as JSON, for `xpu pim profile`
    #[arg(long, global = true, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Write the profile as an HTML page with a timeline
    #[arg(long, global = true, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl Outputs {
    pub fn write(&self, profile: impl FnOnce() -> Result<Profile, Failure>) -> Result<(), Failure> {
        if self.profile.is_none() && self.report.is_none() {
            return Ok(());
        }
        let profile = profile()?;
        if let Some(path) = &self.profile {
            output::file(path, |out| out.write_all(profile.to_json().as_bytes()))?;
        }
        if let Some(path) = &self.report {
            output::file(path, |out| out.write_all(page(&profile).as_bytes()))?;
        }
        Ok(())
    }
}
