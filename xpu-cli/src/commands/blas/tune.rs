//! `xpu blas tune`.

use std::ops::ControlFlow;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use xpu::blas::DType;
use xpu::blas::tune::{self, Family, Outcome, Report};
use xpu_bench::blas::Name;
use xpu_bench::results::{table, units};

use crate::failure::Failure;
use crate::output;

const HELP: &str = "\
The level-3 routines of one type share their kernels, so tuning sgemm also tunes ssymm, ssyrk,
ssyr2k and strmm; strsm adds the solve. Levels 1 and 2 have nothing to tune.

Each gain is stored as it is found, so Ctrl-C loses nothing and a later run goes on from there.
Results are kept in XPU_BLAS_TUNING, or else in ~/.local/share/xpu/blas.

Examples:
  xpu blas tune
  xpu blas tune sgemm dtrsm -d opencl:0 --budget 30";

/// Search for the tiles with which a device runs level 3 fastest, and store them
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Arguments {
    /// The routines [default: all of level 3, in every type]
    routines: Vec<String>,

    /// The device, as `list-devices` prints it
    #[arg(short, long)]
    device: Option<String>,

    /// Seconds to spend in all
    #[arg(long, default_value_t = 120, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    budget: u32,

    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        let targets = self.targets()?;
        let device = self.device.as_deref().map_or_else(xpu::default_device, xpu::open)?;
        let style = ProgressStyle::with_template("{bar:24} {percent:>3}% {msg}")
            .expect("the template is valid");
        let bar = ProgressBar::new(1000).with_style(style).with_finish(ProgressFinish::AndClear);
        let budget = Duration::from_secs(self.budget.into());
        let report = tune::tune(&device.queue(), &targets, budget, |progress| {
            bar.set_position((progress.fraction * 1000.0) as u64);
            bar.set_message(format!("{} {}", progress.kind, progress.tile));
            ControlFlow::Continue(())
        })?;
        drop(bar);
        if report.outcomes.is_empty() {
            return Err(Failure::usage(format!(
                "{device} cannot run these routines; choose another type"
            )));
        }
        if self.json { output::json(&report) } else { output::text(text(&report)) }
    }

    fn targets(&self) -> Result<Vec<(DType, Family)>, Failure> {
        let mut wanted = Vec::new();
        for text in &self.routines {
            let name = Name::parse(text)?;
            if name.level() < 3 {
                return Err(Failure::usage(format!(
                    "{name} has nothing to tune; name a level-3 routine, such as sgemm"
                )));
            }
            wanted.push(name);
        }
        let kinds = [DType::F32, DType::F64, DType::C32, DType::C64, DType::F16, DType::Bf16];
        let all = kinds.into_iter().flat_map(|kind| Family::ALL.map(|family| (kind, family)));
        let is_wanted = |&(kind, family): &(DType, Family)| {
            wanted.is_empty()
                || wanted
                    .iter()
                    .any(|name| name.kind() == kind && (family != Family::Solve || name.solves()))
        };
        Ok(all.filter(is_wanted).collect())
    }
}

fn text(report: &Report) -> String {
    let row = |outcome: &Outcome| {
        vec![
            outcome.r#type.to_owned(),
            format!("{:?}", Family::of(outcome.tile)).to_lowercase(),
            outcome.shape.map(|size| size.to_string()).join("x"),
            outcome.tile.to_string(),
            units::seconds(outcome.seconds),
            format!("{:.2}x", outcome.previous_seconds / outcome.seconds),
            outcome.tried.to_string(),
            outcome.rejected.to_string(),
        ]
    };
    let header = ["type", "kernel", "problem", "tile", "time", "gain", "tried", "rejected"];
    let rows: Vec<_> = report.outcomes.iter().map(row).collect();
    let rest =
        if report.cut_short { "The budget ended before every size had its turn.\n" } else { "" };
    format!("{}\n{rest}Stored in {}", table(&header, &rows), report.path.display())
}
