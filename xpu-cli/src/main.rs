//! The `xpu` command. Each subcommand parses its arguments, calls a library and prints.

mod commands;
mod failure;
mod logging;
mod output;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::failure::Failure;

/// One command for CPUs, GPUs, NPUs and processing in memory
#[derive(Parser)]
#[command(name = "xpu", version, after_help = EXAMPLES)]
struct Arguments {
    /// Log to standard error; repeat for more (XPU_LOG takes a filter, as in xpu_core=trace)
    #[arg(short, long, global = true, action = clap::ArgAction::Count, display_order = 900)]
    verbose: u8,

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
}

fn run(arguments: Arguments) -> Result<(), Failure> {
    logging::start(arguments.verbose)?;
    match arguments.command {
        Command::ListDevices(arguments) => arguments.run(),
        Command::Completions(arguments) => arguments.run(Arguments::command()),
        Command::Man(arguments) => arguments.run(Arguments::command()),
        Command::Bench(arguments) => arguments.run(),
    }
}

fn main() -> ExitCode {
    run(Arguments::parse()).map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
