//! A process's place in its job, as its launcher describes it.

use crate::error::require;
use crate::{Error, Result};

/// What started the ranks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Launcher {
    /// `xpu collectives launch`, or anything that sets `XPU_RANK` and `XPU_SIZE`.
    Xpu,
    /// Open MPI's `mpirun`.
    OpenMpi,
    /// `torchrun`.
    Torchrun,
    /// MPICH's `mpiexec`, or another launcher that speaks PMI.
    Mpich,
    /// Slurm's `srun`.
    Slurm,
    /// One that gives the rank but not the size, such as HPE's PALS. `XPU_SIZE` gives that.
    Other,
}

/// A process's place in its job.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Job {
    /// Its number, from 0.
    pub rank: usize,
    /// The number of ranks.
    pub size: usize,
    /// Its number among the ranks of its host, by which to choose a GPU.
    pub local_rank: usize,
    /// Whether all ranks are on one host.
    pub is_on_one_host: bool,
    /// Tells the job from its user's others on a host.
    pub name: String,
    /// `HOST:PORT` where rank 0 meets the ranks of other hosts.
    pub meeting: Option<String>,
    /// `None` for a process that runs alone or was given its place by the program.
    pub launcher: Option<Launcher>,
}

/// The variables for rank, size, local rank and local size. `srun` also sets the PMI ones, and a
/// batch script has Slurm's around any other launcher, so the order matters.
const VARIABLES: [(Launcher, [&str; 4]); 5] = [
    (Launcher::Xpu, ["XPU_RANK", "XPU_SIZE", "XPU_LOCAL_RANK", "XPU_LOCAL_SIZE"]),
    (Launcher::Torchrun, ["RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"]),
    (
        Launcher::OpenMpi,
        [
            "OMPI_COMM_WORLD_RANK",
            "OMPI_COMM_WORLD_SIZE",
            "OMPI_COMM_WORLD_LOCAL_RANK",
            "OMPI_COMM_WORLD_LOCAL_SIZE",
        ],
    ),
    (Launcher::Mpich, ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"]),
    (
        Launcher::Slurm,
        ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"],
    ),
];

/// What other launchers call the rank. A process that has one of these is not alone.
const OTHER_RANKS: [&str; 10] = [
    "PALS_RANKID",
    "PMIX_RANK",
    "PMI_RANK",
    "PMI_ID",
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "FLUX_TASK_RANK",
    "JSM_NAMESPACE_RANK",
    "ALPS_APP_PE",
    "MP_CHILD",
];

impl Job {
    /// Rank `rank` of `size` on one host. Ranks find each other by `name`.
    pub fn new(name: impl Into<String>, rank: usize, size: usize) -> Self {
        let name = name.into();
        Self {
            rank,
            size,
            local_rank: rank,
            is_on_one_host: true,
            name,
            meeting: None,
            launcher: None,
        }
    }

    /// Reads the launcher's variables. Without any, the process is a job of one rank. A rank
    /// without a size is refused.
    pub fn from_env() -> Result<Self> {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    /// As [`from_env`](Self::from_env), with the variables that `lookup` gives.
    pub fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let text =
            |name: &str| lookup(name).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        let number = |name: &str| {
            let invalid = |value| Error::Invalid(format!("{name}={value} is not a whole number"));
            text(name).map(|value| value.parse::<usize>().map_err(|_| invalid(value))).transpose()
        };
        let other_rank = OTHER_RANKS.into_iter().find(|name| text(name).is_some());
        require!(
            text("XPU_RANK").is_some() == text("XPU_SIZE").is_some()
                || (text("XPU_RANK").is_none() && other_rank.is_some()),
            "set both XPU_RANK and XPU_SIZE, or neither"
        );
        let is_set = |names: &[&str; 4]| {
            let is_sruns = names[0] == "PMI_RANK"
                && text(names[2]).is_none()
                && text("SLURM_STEP_NUM_TASKS").is_some();
            text(names[0]).is_some() && text(names[1]).is_some() && !is_sruns
        };
        let (launcher, names) = match (
            VARIABLES.iter().find(|(_, names)| is_set(names)),
            other_rank,
        ) {
            (Some(&known), _) => known,
            (None, Some(rank)) => {
                require!(
                    text("XPU_SIZE").is_some(),
                    "{rank} shows that a launcher started this process, but not how many ranks it \
                     started; set XPU_SIZE to their number, or set XPU_RANK=0 XPU_SIZE=1 to run alone"
                );
                (Launcher::Other, [rank, "XPU_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"])
            }
            (None, None) => return Ok(Self::new("alone", 0, 1)),
        };
        let (rank, size) = (number(names[0])?.unwrap_or(0), number(names[1])?.unwrap_or(1));
        let joined = |names: &[&str]| {
            let values: Vec<_> = names.iter().filter_map(|name| text(name)).collect();
            (!values.is_empty()).then(|| values.join("."))
        };
        let name = text("XPU_JOB").or_else(|| match launcher {
            Launcher::OpenMpi => text("PMIX_NAMESPACE"),
            Launcher::Torchrun => joined(&["MASTER_PORT", "TORCHELASTIC_RESTART_COUNT"]),
            Launcher::Slurm => joined(&["SLURM_JOB_ID", "SLURM_STEP_ID"]),
            Launcher::Other => text("PALS_APID").or_else(|| text("PMIX_NAMESPACE")),
            Launcher::Xpu | Launcher::Mpich => None,
        });
        let meeting = match (text("XPU_MEETING"), text("MASTER_ADDR")) {
            // torchrun's own store listens on MASTER_PORT.
            (None, Some(host)) => {
                number("MASTER_PORT")?.map(|port| format!("{host}:{}", port.saturating_add(1)))
            }
            (meeting, _) => meeting,
        };
        let job = Self {
            rank,
            size,
            local_rank: number(names[2])?.unwrap_or(rank),
            is_on_one_host: text(names[3])
                .map_or(size == 1 || (meeting.is_none() && launcher != Launcher::Other), |count| {
                    count.parse() == Ok(size)
                }),
            name: name.unwrap_or_else(name_from_parent),
            meeting,
            launcher: Some(launcher),
        };
        job.check().map(|()| job)
    }

    pub(crate) fn check(&self) -> Result<()> {
        xpu_collectives_base::check_place(self.rank, self.size)?;
        require!(self.name.len() <= 80, "the job name `{}` is longer than 80 bytes", self.name);
        Ok(())
    }
}

/// Ranks of one host share a parent, unless a wrapper stands between; then they need `XPU_JOB`.
fn name_from_parent() -> String {
    #[cfg(unix)]
    return format!("children-of-{}", std::os::unix::process::parent_id());
    #[cfg(not(unix))]
    return "unnamed".to_owned();
}
