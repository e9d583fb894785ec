//! Running an unmodified program against the model of the driver.
//!
//! A preloaded library shows the program, and those that it starts, one NPU in place of any real
//! one. The model and the emulator run in this process.

#[cfg(has_preload)]
#[path = "../../preload/protocol.rs"]
#[allow(dead_code, reason = "the library uses the rest")]
mod protocol;
#[cfg(has_preload)]
mod server;
#[cfg(has_preload)]
mod system;

use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use xpu_npu::emulator::DEFAULT_MAX_BUNDLES;
use xpu_npu::{Generation, Result};

/// The NPU that the program gets.
#[derive(Clone, Debug)]
pub struct Options {
    /// Without one it calls itself npu2, and runs each context as the generation of its code.
    pub generation: Option<Generation>,
    /// The emulator's [limit](xpu_npu::emulator::Settings::max_bundles) for a runaway.
    pub max_bundles: u64,
    /// Whether the program's timeouts count the time of emulation. Without this they never expire.
    pub deadlines: bool,
    /// Where to write a timeline of the first run that stopped, else of the last.
    pub timeline: Option<PathBuf>,
    /// The folder in which to dump the array's state after that run.
    pub dump: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            generation: None,
            max_bundles: DEFAULT_MAX_BUNDLES,
            deadlines: false,
            timeline: None,
            dump: None,
        }
    }
}

/// How a program ended.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Its exit status.
    pub status: ExitStatus,
    /// The runs that it gave the NPU.
    pub runs: u64,
    /// Those that stopped. Each has logged its diagnosis as an error.
    pub stops: u64,
}

/// Runs a dynamically linked program to its end. As with C's `system`, Ctrl-C reaches only the
/// program meanwhile.
///
/// # Errors
///
/// The program cannot be started, a timeline or a dump cannot be written, or this is not Linux with
/// glibc on x86-64 or AArch64.
pub fn run(program: Command, options: Options) -> Result<Report> {
    #[cfg(has_preload)]
    return server::run(program, options);
    #[cfg(not(has_preload))]
    {
        let _ = (program, options);
        let problem = "`exec` needs xpu built on and for Linux with glibc, on x86-64 or AArch64";
        Err(xpu_npu::Error::Invalid(problem.into()))
    }
}
