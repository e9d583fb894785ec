//! `xpu bench SUITE`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use clap::{Args, Command};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use xpu_bench::{Flag, Plan, Record, Request, Results, Session, Settings, Size, Suite};

use super::devices::Devices;
use super::power::Power;
use crate::failure::Failure;
use crate::{interrupt, output};

#[derive(Args)]
pub struct Arguments {
    /// The benchmarks to run [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    #[command(flatten)]
    devices: Devices,

    /// The preset size [default: standard]
    #[arg(long, ignore_case = true, value_parser = size_parser())]
    size: Option<Size>,

    /// Change one parameter; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<String>,

    /// Read a file in place of generated inputs; repeat for a benchmark that reads several
    #[arg(long = "input", value_name = "FILE")]
    inputs: Vec<PathBuf>,

    /// Write each computed array as DIR/BENCHMARK/ARRAY.npy, and each of several devices' in a folder there
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,

    /// Time this peer too, on the same work
    #[arg(long, value_name = "PEER", ignore_case = true)]
    against: Option<String>,

    /// How many ranks take part
    #[arg(long, value_name = "N", value_parser = count(1))]
    ranks: Option<usize>,

    /// Timed runs [default: as many as fit in --time]
    #[arg(long, value_name = "N", value_parser = count(1), conflicts_with = "time")]
    iters: Option<usize>,

    /// Untimed runs before them [default: 1]
    #[arg(long, value_name = "N", value_parser = count(0))]
    warmup: Option<usize>,

    /// The time to spend on each benchmark's runs [default: 0.4]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time: Option<Duration>,

    /// Print one JSON document
    #[arg(long, conflicts_with = "csv")]
    json: bool,

    /// Print CSV
    #[arg(long)]
    csv: bool,

    /// Also write one HTML page with charts and pictures
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,

    #[arg(from_global)]
    verbose: u8,

    #[command(flatten)]
    power: Power,
}

/// The suite's subcommand, whose help shows only the options that it takes.
pub fn command(suite: &Suite) -> Command {
    let command = Arguments::augment_args(Command::new(suite.name));
    let command = command.about(suite.about).after_help((suite.help)());
    let foreign = foreign_options(suite);
    command.mut_args(|option| match option.get_long() {
        Some(name) if foreign.contains(&name) => option.hide(true),
        Some("against") => option.value_parser(PossibleValuesParser::new(suite.peers)),
        _ => option,
    })
}

fn foreign_options(suite: &Suite) -> Vec<&'static str> {
    let flags = [
        (Flag::Size, "size"),
        (Flag::Input, "input"),
        (Flag::Output, "output"),
        (Flag::Ranks, "ranks"),
    ];
    let foreign = flags.into_iter().filter(|(flag, _)| !suite.flags.contains(flag));
    foreign.map(|(_, name)| name).chain(suite.peers.is_empty().then_some("against")).collect()
}

impl Arguments {
    pub fn run(self, suite: &Suite) -> Result<(), Failure> {
        let request = self.request(suite)?;
        let budget = self.time.unwrap_or(Plan::default().budget);
        let plan = Plan { iterations: self.iters, warmup: self.warmup, budget };
        let mut session = Session::new(suite.name, plan);
        // What a signal would find to keep.
        let kept = Arc::new(Mutex::new(Results::new(Vec::new())));
        show_progress(&mut session, kept.clone());
        if let Some(source) = self.power.source() {
            session.measure_power(source);
        }
        let (has_report, shared) = (self.report.is_some(), kept.clone());
        let measure = || {
            // What was finished before a refusal or a fault is kept too.
            let outcome = (suite.run)(&request, &mut session);
            *lock(&shared) = session.finish();
            outcome?;
            // A copy, since a signal must find the results unlocked.
            let mut results = lock(&shared).clone();
            let has_needs = results.results.iter().any(|record| record.needs.is_some());
            if (has_report || has_needs && request.size != Size::Small) && !is_refused(&results) {
                results.measure_limits(&request.devices);
                *lock(&shared) = results;
            }
            Ok(())
        };
        interrupt::saving_after(measure, move || self.save(&lock(&kept)))
    }

    fn save(&self, results: &Results) -> Result<(), Failure> {
        if is_refused(results) {
            return verdict(results);
        }
        self.print(results)?;
        // A file that cannot be written must not cost the other, nor hide a failed benchmark.
        let report = self.report.iter().map(|path| Ok(results.report().write(path)?));
        let samples = (self.power.power_samples.iter())
            .map(|path| output::file(path, |out| results.write_power_samples(out)));
        let failures = report.chain(samples).chain([verdict(results)]).filter_map(Result::err);
        failures.reduce(Failure::and).map_or(Ok(()), Err)
    }

    fn request(&self, suite: &Suite) -> Result<Request, Failure> {
        let given = [
            ("size", self.size.is_some()),
            ("input", !self.inputs.is_empty()),
            ("output", self.output.is_some()),
            ("ranks", self.ranks.is_some()),
            ("against", self.against.is_some()),
        ];
        if let Some(name) = foreign_options(suite).iter().find(|it| given.contains(&(it, true))) {
            return Err(Failure::usage(format!("`xpu bench {}` takes no --{name}", suite.name)));
        }
        Ok(Request {
            names: self.names.clone(),
            settings: Settings::parse(&self.settings)?,
            devices: self.devices.open(suite)?,
            size: self.size.unwrap_or_default(),
            inputs: self.inputs.clone(),
            output: self.output.clone(),
            against: self.against.as_deref().map(str::to_lowercase),
            ranks: self.ranks,
        })
    }

    fn print(&self, results: &Results) -> Result<(), Failure> {
        if self.json {
            output::json(results)
        } else if self.csv {
            output::with(|out| results.write_csv(out))
        } else if self.verbose > 0 {
            output::text(format_args!("{results:#}"))
        } else {
            output::text(results)
        }
    }
}

/// Draws only on a terminal, and has no thread of its own that could disturb a measurement.
fn show_progress(session: &mut Session, kept: Arc<Mutex<Results>>) {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    session.observe(move |progress| {
        let finished = &mut lock(&kept).results;
        finished.extend_from_slice(&progress.records[finished.len()..]);
        let template =
            if progress.total.is_some() { "{bar:24} {pos}/{len} {msg}" } else { "{msg}" };
        bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        bar.set_length(progress.total.unwrap_or(0) as u64);
        bar.set_position(progress.done as u64);
        bar.set_message(progress.activity.to_owned());
        bar.force_draw();
    });
}

fn lock(results: &Mutex<Results>) -> MutexGuard<'_, Results> {
    results.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether nothing ran.
fn is_refused(results: &Results) -> bool {
    results.results.iter().all(|record| record.bad_input)
}

fn verdict(results: &Results) -> Result<(), Failure> {
    let failure = |record: &Record| Some(Failure::new(record.failure()?, record.bad_input));
    results.results.iter().filter_map(failure).reduce(Failure::and).map_or(Ok(()), Err)
}

fn size_parser() -> impl TypedValueParser<Value = Size> {
    PossibleValuesParser::new(Size::ALL.map(|size| size.to_string())).map(|name| {
        let is_named = |size: &Size| name.eq_ignore_ascii_case(&size.to_string());
        Size::ALL.into_iter().find(is_named).unwrap_or_default()
    })
}

fn count(least: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=10_000_000)
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, from 0 to 86400")
}
