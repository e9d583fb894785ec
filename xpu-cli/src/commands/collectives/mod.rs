//! `xpu collectives`.

mod emulate;
mod launch;

use crate::failure::Failure;

pub const EXAMPLES: &str = "\
Examples:
  xpu collectives launch -n 4 -- ./my-program --its-option
  xpu collectives emulate -s 2 -r 0 -p 5500 -b";

#[derive(clap::Subcommand)]
pub enum Arguments {
    Launch(launch::Arguments),
    Emulate(emulate::Arguments),
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        match self {
            Self::Launch(arguments) => arguments.run(),
            Self::Emulate(arguments) => arguments.run(),
        }
    }
}

impl From<xpu::collectives::Error> for Failure {
    fn from(error: xpu::collectives::Error) -> Self {
        Self::new(&error, error.is_bad_input())
    }
}
