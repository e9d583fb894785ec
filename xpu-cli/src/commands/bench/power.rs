//! The options that measure energy.

use std::path::PathBuf;

use xpu_bench::power::Source;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Energy")]
pub struct Power {
    /// Measure joules and watts with NVML, RAPL or hwmon; the options below imply it
    #[arg(long)]
    power: bool,

    /// Take watts from a shell command that prints them, one reading to a line
    #[arg(long, value_name = "COMMAND")]
    meter: Option<String>,

    /// Take watts from the CSV file to which a meter appends
    #[arg(long, value_name = "FILE")]
    meter_csv: Option<PathBuf>,

    /// Take watts from this hwmon file; repeat to add up several rails
    #[arg(long, value_name = "FILE", conflicts_with_all = ["meter", "meter_csv"])]
    hwmon: Vec<PathBuf>,

    /// Write every reading as CSV
    #[arg(long, value_name = "FILE")]
    pub power_samples: Option<PathBuf>,
}

impl Power {
    pub fn source(&self) -> Option<Source> {
        if self.meter.is_some() || self.meter_csv.is_some() {
            Some(Source::Meter { command: self.meter.clone(), file: self.meter_csv.clone() })
        } else if !self.hwmon.is_empty() {
            Some(Source::Hwmon(self.hwmon.clone()))
        } else {
            (self.power || self.power_samples.is_some()).then(Source::default)
        }
    }
}
