//! Runs the benchmarks through the harness.

use std::path::PathBuf;

use super::{Entry, Outputs, Params, Problem, Run};
use crate::results::table;
use crate::rodinia::BENCHMARKS;
use crate::{Case, Error, Flag, Record, Request, Result, Session, Suite, Workload, timed};

/// `xpu bench rodinia`.
pub const SUITE: Suite = Suite {
    name: "rodinia",
    about: "Run the Rodinia benchmarks",
    help,
    flags: &[Flag::Size, Flag::Input, Flag::Output],
    peers: &[],
    default_device: xpu::default_device,
    run,
};

const EXAMPLES: &str = "\
Examples:
  xpu bench rodinia
  xpu bench rodinia hotspot nw -d cpu -d cuda:0 --size large
  xpu bench rodinia hotspot --input temp_512 --input power_512 --set steps=100 --output out";

fn help() -> String {
    let row = |entry: &Entry| {
        let keys = entry.params.iter().map(|param| param.usage());
        let precisions: Vec<_> = entry.precisions.iter().map(|it| it.name()).collect();
        let precision =
            (precisions.len() > 1).then(|| format!("precision={}", precisions.join("|")));
        let keys = keys.chain(precision).collect::<Vec<_>>().join(" ");
        vec![entry.name.to_owned(), entry.about.to_owned(), entry.input.to_owned(), keys]
    };
    let header = ["Benchmark", "Computes", "--input", "--set, at the standard size"];
    format!("{}\n{EXAMPLES}", table(&header, &BENCHMARKS.iter().map(row).collect::<Vec<_>>()))
}

fn run(request: &Request, session: &mut Session) -> Result<()> {
    let entries = request.select(BENCHMARKS, |entry| entry.name)?;
    if !request.inputs.is_empty() && entries.len() > 1 {
        return Err(Error::Invalid("name the one benchmark that --input is for".to_owned()));
    }
    let mut keys: Vec<_> = entries.iter().flat_map(|it| it.params).map(|it| it.key).collect();
    keys.push("precision");
    keys.sort_unstable();
    keys.dedup();
    request.settings.allow(&keys)?;
    let named = |entry: &Entry, error| Error::Invalid(format!("{}: {error}", entry.name));
    let params = entries.iter().map(|it| it.params(request).map_err(|error| named(it, error)));
    let params = params.collect::<Result<Vec<_>>>()?;

    session.expect(entries.len() * request.devices.len());
    for (entry, params) in entries.into_iter().zip(params) {
        session.announce(&format!("{}: making the inputs", entry.name));
        let loaded = timed(|| entry.load(request));
        // Every device gives the same results, within the tolerance, so the first one's are written.
        let mut folder = request.output.as_ref().map(|it| it.join(entry.name.to_lowercase()));
        for device in &request.devices {
            match &loaded {
                Err(error) => session.fail(case(entry, &params, device), error),
                Ok((problem, load_seconds)) => {
                    let mut case = case(entry, &problem.params, device);
                    case.record.phases.load_seconds = Some(*load_seconds);
                    session.measure(case, || {
                        let run = problem.prepare(device)?;
                        Ok(Attempt { problem, run, downloaded: None, folder: &mut folder })
                    });
                }
            }
        }
    }
    Ok(())
}

fn case<'a>(entry: &Entry, params: &Params, device: &xpu::Device) -> Case<'a> {
    let mut case = Case::new(entry.name, device);
    case.record.params = params.values.clone();
    case.record.precision = params.precision;
    match (entry.precisions.first(), params.precision) {
        (Some(&original), Some(used)) if used != original => {
            case.note(format!("computed in {}; the original uses {}", used.name(), original.name()))
        }
        _ => case,
    }
}

struct Attempt<'a> {
    problem: &'a Problem,
    run: Box<dyn Run + 'a>,
    downloaded: Option<(Outputs, f64)>,
    folder: &'a mut Option<PathBuf>,
}

impl Workload for Attempt<'_> {
    fn reset(&mut self) -> Result<()> {
        self.run.reset()
    }

    fn run(&mut self) -> Result<()> {
        self.run.run()
    }

    fn verify(&mut self) -> Result<()> {
        let downloaded = timed(|| self.problem.outputs(self.run.as_mut()))?;
        self.problem.verify(&self.downloaded.insert(downloaded).0)
    }

    fn annotate(&mut self, record: &mut Record) -> Result<()> {
        let Some((outputs, seconds)) = self.downloaded.take() else { return Ok(()) };
        record.phases.download_seconds = Some(seconds);
        record.phases.verify_seconds = record.phases.verify_seconds.map(|both| both - seconds);
        let (work, pictures) = self.problem.inputs.describe(&outputs)?;
        (record.bytes, record.flops, record.pictures) = (work.bytes, work.flops, pictures);
        outputs.counts.iter().for_each(|&(name, count)| record.metric(name, count));
        self.folder.take().map_or(Ok(()), |folder| outputs.write(&folder))
    }
}
