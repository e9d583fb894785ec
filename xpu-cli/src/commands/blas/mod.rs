//! `xpu blas`.

mod source;
mod tune;

use crate::failure::Failure;

pub const EXAMPLES: &str = "\
Examples:
  xpu blas source ssymm --set side=right
  xpu blas tune sgemm -d opencl:0";

#[derive(clap::Subcommand)]
pub enum Arguments {
    Source(source::Arguments),
    Tune(tune::Arguments),
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        match self {
            Self::Source(arguments) => arguments.run(),
            Self::Tune(arguments) => arguments.run(),
        }
    }
}

impl From<xpu::blas::Error> for Failure {
    fn from(error: xpu::blas::Error) -> Self {
        Self::new(&error, error.is_bad_input())
    }
}
