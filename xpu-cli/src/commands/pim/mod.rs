//! `xpu pim`: operations, estimates and tools for HBM-PIM.

mod array;
mod assembly;
mod estimate;
mod profile;
mod replay;
mod run;
mod show;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use xpu::pim::{Config, Emulator};

use crate::failure::Failure;

/// Run and time operations on an emulator of Samsung's HBM-PIM
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  xpu pim estimate gemv --outputs 4096 --inputs 4096
  xpu pim run gemv --weight W.npy --input X.npy --output Y.npy

PIM_LOG_LEVEL=0 logs every call, 1 warnings, and 2 errors only.";

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Arguments>),
    Estimate(estimate::Arguments),
    Asm(assembly::Assemble),
    Disasm(assembly::Disassemble),
    Replay(replay::Arguments),
    Profile(profile::Arguments),
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        xpu::pim::log_level()?;
        match self.command {
            Command::Run(arguments) => arguments.run(),
            Command::Estimate(arguments) => arguments.run(),
            Command::Asm(arguments) => arguments.run(),
            Command::Disasm(arguments) => arguments.run(),
            Command::Replay(arguments) => arguments.run(),
            Command::Profile(arguments) => arguments.run(),
        }
    }
}

impl From<xpu::pim::Error> for Failure {
    fn from(error: xpu::pim::Error) -> Self {
        Self::new(&error, error.is_bad_input())
    }
}

// The memory system, and how results are printed.
#[derive(Args)]
#[command(next_help_heading = "Memory and output")]
struct Common {
    /// The PIM device
    #[arg(short, long, global = true, default_value = "pim-emu")]
    device: String,
    /// Channels, banks and timings, as TOML lines such as `channels = 32` or `tCCDL = 2`
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Apply the JEDEC rules that Samsung's simulator leaves out
    #[arg(long, global = true)]
    strict_jedec: bool,
    /// Print one JSON document
    #[arg(long, global = true)]
    json: bool,
}

impl Common {
    fn config(&self) -> Result<Config, Failure> {
        Emulator::of(&xpu::open(&self.device)?)?;
        let mut config = match &self.config {
            Some(path) => parse_file(path, SMALL_FILE, Config::from_toml)?,
            None => Config::default(),
        };
        config.strict_jedec |= self.strict_jedec;
        Ok(config)
    }
}

/// The most bytes in a configuration, a model's description or a program.
const SMALL_FILE: u64 = 16 << 20;

/// Blames a file, for `map_err`.
fn in_file<E: Display>(path: &Path) -> impl Fn(E) -> Failure {
    move |error| Failure::usage(format!("{}: {error}", path.display()))
}

fn read_file(path: &Path, limit: u64) -> Result<Vec<u8>, Failure> {
    xpu::files::read_at_most(path, limit).map_err(in_file(path))
}

fn parse_file<T>(
    path: &Path,
    limit: u64,
    parse: impl FnOnce(&str) -> xpu::pim::Result<T>,
) -> Result<T, Failure> {
    parse(&xpu::files::read_text(path, limit).map_err(in_file(path))?).map_err(in_file(path))
}
