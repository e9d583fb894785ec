use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::error::require;
use crate::{Error, RankFile, Result};

/// How ranks reach each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// Memory shared within a Linux host, and IPC between its GPUs.
    SharedMemory,
    /// ZeroMQ over TCP, which needs nothing installed.
    ZeroMq,
    /// The cluster's Open MPI or MPICH.
    Mpi,
    /// NCCL or RCCL for GPU buffers, and the best other transport for the rest.
    Nccl,
    /// ACCL's engine. By name, it is the emulator of this rank on this host.
    Accl,
}

impl Transport {
    const ALL: [Self; 5] = [Self::SharedMemory, Self::ZeroMq, Self::Mpi, Self::Nccl, Self::Accl];

    /// The word that selects it.
    pub fn name(self) -> &'static str {
        ["shm", "zeromq", "mpi", "nccl", "accl"][self as usize]
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Transport {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(text.trim())).ok_or_else(
            || {
                let known = Self::ALL.map(Self::name).join(", ");
                Error::Invalid(format!(
                    "there is no transport `{text}`; the transports are {known}"
                ))
            },
        )
    }
}

/// How to join a job. All ranks give the same.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// The transport to use or fail. `None` takes the best that suits the job.
    pub transport: Option<Transport>,
    /// How long to wait for a rank that is alive and silent, or has not joined.
    pub timeout: Duration,
    /// Where ZeroMQ ranks listen. Without it they meet at [`Job::meeting`](crate::Job::meeting).
    pub rank_file: Option<RankFile>,
    /// The port of rank 0, with a rank file or the ACCL emulator.
    pub first_port: u16,
}

impl Default for Options {
    fn default() -> Self {
        let timeout = Duration::from_secs(120);
        Self { transport: None, timeout, rank_file: None, first_port: RankFile::FIRST_PORT }
    }
}

impl Options {
    /// The defaults, changed by `XPU_TRANSPORT`, `XPU_COLLECTIVES_TIMEOUT` (seconds),
    /// `XPU_RANK_FILE` and `XPU_PORT`.
    pub fn from_env() -> Result<Self> {
        let mut options = Self { transport: setting("XPU_TRANSPORT")?, ..Self::default() };
        if let Some(seconds) = setting::<f64>("XPU_COLLECTIVES_TIMEOUT")? {
            require!(
                (0.001..=1e9).contains(&seconds),
                "XPU_COLLECTIVES_TIMEOUT={seconds} is not between 0.001 and 1e9 seconds"
            );
            options.timeout = Duration::from_secs_f64(seconds);
        }
        options.rank_file = setting::<String>("XPU_RANK_FILE")?.map(RankFile::read).transpose()?;
        options.first_port = setting("XPU_PORT")?.unwrap_or(options.first_port);
        Ok(options)
    }
}

fn setting<T: FromStr<Err: fmt::Display>>(name: &str) -> Result<Option<T>> {
    let value = std::env::var(name).unwrap_or_default();
    let invalid = |cause| Error::Invalid(format!("{name}={value} is not valid: {cause}"));
    (!value.trim().is_empty()).then(|| value.trim().parse().map_err(invalid)).transpose()
}
