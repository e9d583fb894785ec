//! `xpu collectives emulate`.

use xpu::collectives::RankFile;
use xpu::collectives::accl::Stack;
use xpu::collectives::accl::emulator::{Emulator, EmulatorOptions};

use crate::failure::Failure;

/// Emulate one rank's ACCL engine on loopback, with the protocol and flags of cclo_emu
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The number of ranks
    #[arg(short, long = "worldsize", value_name = "WORLD", default_value_t = 1)]
    size: usize,

    /// This rank
    #[arg(short, long = "localrank", default_value_t = 0)]
    rank: usize,

    /// The first of the job's 4 x WORLD ports
    #[arg(short, long, default_value_t = RankFile::FIRST_PORT)]
    port: u16,

    /// Feed the kernel's stream back to the engine
    #[arg(short = 'b', long)]
    loopback: bool,

    /// The network stack to report: udp, tcp or cyt_rdma
    #[arg(short, long, value_name = "STACK", default_value = "tcp")]
    comms: Stack,

    /// Accepted for scripts written for cclo_emu; -v sets the log's level
    #[arg(short = 'l', long = "loglevel", value_name = "LEVEL")]
    _log_level: Option<u32>,
}

const EXAMPLES: &str = "\
It serves until it is interrupted.

Examples:
  xpu collectives emulate -s 2 -r 0 -p 5500 -b &
  xpu collectives emulate -s 2 -r 1 -p 5500 -b &";

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        let Self { size, rank, port: first_port, loopback: loops_back, comms: stack, .. } = self;
        let emulator =
            Emulator::start(EmulatorOptions { size, rank, first_port, loops_back, stack })?;
        tracing::info!(
            "rank {rank} of {size} listens on 127.0.0.1:{}",
            usize::from(first_port) + rank
        );
        Ok(emulator.wait()?)
    }
}
