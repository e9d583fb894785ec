//! `xpu npu`: designs for AMD's Ryzen AI NPU.

mod buffers;
mod built_in;
mod examine;
mod exec;
mod report;
mod run;
mod source;

pub use buffers::Buffer;
use clap::Subcommand;
use xpu::npu::Binary;
use xpu::npu::builder::Design;

use crate::failure::Failure;

pub const EXAMPLES: &str = "\
Examples:
  xpu npu run
  xpu npu inspect final.xclbin insts.bin
  xpu npu run -x final.xclbin -i insts.bin --buffer in:x.npy --buffer out:4096:y.npy
  xpu npu exec -- ./test";

#[derive(Subcommand)]
pub enum Arguments {
    Run(Box<run::Run>),
    Exec(exec::Exec),
    List(built_in::List),
    Build(built_in::Build),
    Inspect(examine::Inspect),
    Disasm(examine::Disassemble),
    Trace(examine::DecodeTrace),
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        match self {
            Self::Run(arguments) => arguments.run(),
            Self::Exec(arguments) => arguments.run(),
            Self::List(arguments) => arguments.run(),
            Self::Build(arguments) => arguments.run(),
            Self::Inspect(arguments) => arguments.run(),
            Self::Disasm(arguments) => arguments.run(),
            Self::Trace(arguments) => arguments.run(),
        }
    }
}

/// Builds a design, with a trace of all its cores unless `trace_bytes` is 0.
fn build(mut design: Design, trace_bytes: usize) -> xpu::npu::Result<Binary> {
    if trace_bytes > 0 {
        design.trace(design.cores(), trace_bytes);
    }
    design.build()
}

impl From<xpu::npu::Error> for Failure {
    fn from(error: xpu::npu::Error) -> Self {
        Self::new(&error, error.is_bad_input())
    }
}
