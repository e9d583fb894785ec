//! The `xpu` command. Each subcommand parses its arguments, calls a library and prints.

mod clashes;
mod commands;
mod failure;
mod guesses;
mod interrupt;
mod logging;
mod output;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use xpu::files::trace::Tracer;

use crate::failure::Failure;

/// One command for CPUs, GPUs, NPUs and processing in memory
#[derive(Parser)]
#[command(name = "xpu", version, after_help = EXAMPLES)]
struct Arguments {
    /// Log to standard error; repeat for more (XPU_LOG takes a filter, as in xpu_core=trace)
    #[arg(short, long, global = true, action = clap::ArgAction::Count, display_order = 900)]
    verbose: u8,

    /// Write a timeline of calls, copies and kernels, which ui.perfetto.dev opens (slows launches)
    #[arg(long, global = true, value_name = "FILE", display_order = 901)]
    trace: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  xpu list-devices
  xpu bench rodinia -d cpu

Exit status: 0 success, 1 a failed run or verification, 2 bad usage or input.";

#[derive(Subcommand)]
enum Command {
    ListDevices(commands::list_devices::Arguments),
    #[command(display_order = 800)]
    Completions(commands::manual::Completions),
    #[command(display_order = 801)]
    Man(commands::manual::Man),
    /// Run verified benchmarks
    #[command(subcommand, after_help = commands::bench::EXAMPLES)]
    Bench(commands::bench::Arguments),
    /// Launch ranks, and emulate ACCL's engine
    #[cfg(feature = "collectives")]
    #[command(subcommand, after_help = commands::collectives::EXAMPLES)]
    Collectives(commands::collectives::Arguments),
    #[cfg(feature = "pim")]
    Pim(commands::pim::Arguments),
    /// Run, build and examine designs for AMD's Ryzen AI NPU
    #[cfg(feature = "npu")]
    #[command(subcommand, after_help = commands::npu::EXAMPLES)]
    Npu(commands::npu::Arguments),
    /// Show and tune the BLAS's generated kernels
    #[cfg(feature = "blas")]
    #[command(subcommand, after_help = commands::blas::EXAMPLES)]
    Blas(commands::blas::Arguments),
}

fn run() -> Result<(), Failure> {
    let root = Arguments::command();
    let matches = root.clone().try_get_matches();
    let matches = matches.unwrap_or_else(|error| guesses::add_tips(error, &root).exit());
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    guesses::check(&matches)?;
    clashes::check(&root, &matches)?;
    let tracer = arguments.trace.is_some().then(Tracer::new);
    logging::start(arguments.verbose, tracer.clone())?;
    let Some((tracer, path)) = tracer.zip(arguments.trace) else {
        return dispatch(arguments.command);
    };
    // A file that cannot be written is better known before the run, but a pipe takes only one.
    let is_tried_first = !path.exists() || path.is_dir();
    let save = move || Ok(tracer.save(&path).map_err(xpu_bench::Error::writing(&path))?);
    if is_tried_first {
        save()?;
    }
    interrupt::saving_after(|| dispatch(arguments.command), save)
}

fn dispatch(command: Command) -> Result<(), Failure> {
    match command {
        Command::ListDevices(arguments) => arguments.run(),
        Command::Completions(arguments) => arguments.run(Arguments::command()),
        Command::Man(arguments) => arguments.run(Arguments::command()),
        Command::Bench(arguments) => arguments.run(),
        #[cfg(feature = "collectives")]
        Command::Collectives(arguments) => arguments.run(),
        #[cfg(feature = "pim")]
        Command::Pim(arguments) => arguments.run(),
        #[cfg(feature = "npu")]
        Command::Npu(arguments) => arguments.run(),
        #[cfg(feature = "blas")]
        Command::Blas(arguments) => arguments.run(),
    }
}

fn main() -> ExitCode {
    run().map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
