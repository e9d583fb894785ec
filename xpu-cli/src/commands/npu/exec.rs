//! `exec`: an unmodified XRT program, on the emulator.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use clap::Args;
use xpu::Registry;
use xpu::npu::Generation;
use xpu::npu::emulator::DEFAULT_MAX_BUNDLES;
use xpu::xdna::exec::{self, Options, Report};

use crate::failure::Failure;

const EXAMPLES: &str = "\
Examples:
  xpu npu exec -- ./test -x build/final.xclbin -i build/insts.bin -k MLIR_AIE
  xpu npu exec -d npu2-emu --timeline timeline.json -- python3 test.py";

/// Run an unmodified XRT program, with the emulator as its NPU
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Exec {
    /// A dynamically linked program, and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    program: Vec<OsString>,

    /// npu-emu or npu2-emu [default: an npu2 that also runs npu1's designs]
    #[arg(short, long, value_parser = emulated)]
    device: Option<Generation>,

    /// Let the program's timeouts expire, though emulation is far slower than an NPU
    #[arg(long)]
    deadlines: bool,

    /// Write a timeline of the first run that stops, else of the last, for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    timeline: Option<PathBuf>,

    /// Write registers, locks and tile memory after that run
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,

    /// Call a core a runaway after this many bundles without a lock or stream operation
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_BUNDLES)]
    max_bundles: u64,
}

fn emulated(selector: &str) -> Result<Generation, &'static str> {
    let is_named = |it: &Generation| selector.trim().eq_ignore_ascii_case(it.emulator().name());
    Generation::ALL.into_iter().find(is_named).ok_or("expected npu-emu or npu2-emu")
}

impl Exec {
    pub fn run(self) -> Result<(), Failure> {
        let Self { program: words, device, deadlines, timeline, dump, max_bundles } = self;
        let generation = device.or_else(|| emulated(&Registry::selector_from_environment()?).ok());
        let mut program = Command::new(&words[0]);
        program.args(&words[1..]);
        let options = Options { generation, max_bundles, deadlines, timeline, dump };
        let Report { status, runs, stops, .. } = exec::run(program, options)?;
        let stopped = (stops > 0).then(|| format!("{stops} of {runs} runs on the NPU stopped"));
        if status.success() {
            return stopped.map_or(Ok(()), |stopped| Err(Failure::run(stopped)));
        }
        let ended = format!("{} ended with {status}", words[0].display());
        let message = stopped.map_or(ended.clone(), |stopped| format!("{stopped}, and {ended}"));
        Err(Failure::with_status(message, as_a_shell_gives(status)))
    }
}

fn as_a_shell_gives(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().map_or(1, |code| code as u8)
}
