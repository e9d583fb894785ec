//! `xpu collectives launch`.

use std::ffi::OsString;
use std::process::Command;

use xpu::collectives::Transport;
use xpu::collectives::launch::Ranks;

use crate::failure::Failure;

/// Start the ranks of a job on this host
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The number of ranks
    #[arg(short = 'n', long, value_name = "N")]
    ranks: usize,

    /// How they reach each other: shm, zeromq, nccl or accl [default: XPU_TRANSPORT, or the best]
    #[arg(short, long, value_name = "NAME")]
    transport: Option<Transport>,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

const EXAMPLES: &str = "\
Each rank gets XPU_RANK and XPU_SIZE. When one fails, the others have 3 s before they are stopped.

Examples:
  xpu collectives launch -n 4 -- ./my-program --its-option
  xpu collectives launch -n 2 --transport zeromq -- xpu bench collectives allreduce";

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        let ranks = Ranks::start(self.ranks, |_| {
            let mut command = Command::new(&self.program[0]);
            command
                .args(&self.program[1..])
                .envs(self.transport.map(|it| ("XPU_TRANSPORT", it.name())));
            command
        })?;
        ranks.wait()?.map_or(Ok(()), |failure| Err(Failure::run(failure)))
    }
}
