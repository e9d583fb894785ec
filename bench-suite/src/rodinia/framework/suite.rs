//! Runs the benchmarks through the harness.

use super::folder::Folder;
use super::{Entry, Outputs, Params, Problem, READING_KEYS, Run};
use crate::results::table;
use crate::rodinia::BENCHMARKS;
use crate::{Case, Error, Flag, Record, Request, Result, Session, Suite, Workload, timed};

/// `xpu bench rodinia`.
pub const SUITE: Suite = Suite {
    name: "rodinia",
    about: "Run the Rodinia benchmarks",
    help,
    has: |name| BENCHMARKS.iter().any(|it| crate::is_same_name(it.name, name)),
    flags: &[Flag::Size, Flag::Input, Flag::Output],
    peers: &[],
    default_device: xpu::default_device,
    run,
};

const EXAMPLES: &str = "\
An --input is the original's file or, where it is an array of numbers, a table or .npy file.
Keys for --set, where a table leaves a doubt:
  header=yes|no  columns=x,y|2-5|2-|all  skip=LINES  decimal=point|comma
  separator=comma|semicolon|tab|bar|blank  round=yes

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
    keys.extend(READING_KEYS.iter().filter(|_| !request.inputs.is_empty()));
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
        let path = request.output.as_ref().map(|it| it.join(entry.name.to_lowercase()));
        let mut folder = path.map(|path| Folder::new(path, &request.devices));
        for device in &request.devices {
            match &loaded {
                Err(error) => session.fail(case(entry, &params, device), error),
                Ok((problem, load_seconds)) => {
                    let mut case = case(entry, &problem.params, device);
                    case.record.phases.load_seconds = Some(*load_seconds);
                    session.measure(case, || {
                        let run = problem.prepare(device)?;
                        Ok(Attempt {
                            problem,
                            run,
                            device,
                            downloaded: None,
                            folder: folder.as_mut(),
                        })
                    });
                }
            }
        }
        // A mistyped input costs no earlier result.
        if loaded.is_ok() || request.inputs.is_empty() {
            let removed = folder.as_mut().map_or(Ok(()), Folder::remove_earlier);
            removed
                .unwrap_or_else(|error| tracing::warn!(%error, "an earlier run's arrays remain"));
        }
    }
    Ok(())
}

fn case<'a>(entry: &Entry, params: &Params, device: &xpu::Device) -> Case<'a> {
    let mut case = Case::new(entry.name, device);
    case.record.params = params.values.clone();
    case.record.notes.clone_from(&params.notes);
    case.record.precision = params.precision;
    match (entry.precisions.first(), params.precision) {
        (Some(&original), Some(used)) if used != original => {
            case.note(format!("computed in {}; the original uses {}", used.name(), original.name()))
        }
        _ => case,
    }
}

struct Attempt<'a, 'b> {
    problem: &'a Problem,
    run: Box<dyn Run + 'a>,
    downloaded: Option<(Outputs, f64)>,
    device: &'a xpu::Device,
    folder: Option<&'a mut Folder<'b>>,
}

impl Workload for Attempt<'_, '_> {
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
        let (work, pictures) = self.problem.inputs.describe(self.device, &outputs)?;
        work.add_to(record);
        record.pictures = pictures;
        outputs.counts.iter().for_each(|&(name, count)| record.metric(name, count));
        self.folder.as_mut().map_or(Ok(()), |folder| folder.write(self.device, &outputs))
    }
}
