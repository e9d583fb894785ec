//! Starts the ranks of a job on this host.

use std::marker::PhantomData;
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::error::Attempt;
use crate::{Error, Job, Result};

/// How long the other ranks have to report a failure before they are stopped.
const GRACE: Duration = Duration::from_secs(3);

/// The processes of a job. Dropping this stops those that still run.
#[derive(Debug)]
pub struct Ranks {
    /// Each rank's process, in order.
    pub children: Vec<Child>,
}

/// The first rank that did not succeed.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("rank {rank} ended with {status}")]
pub struct Failure {
    /// Its number.
    pub rank: usize,
    /// How it ended.
    pub status: ExitStatus,
}

impl Ranks {
    /// Runs `command(rank)` for each of `size` ranks, with the variables that
    /// [`Job::from_env`] reads. Only rank 0 gets standard input.
    ///
    /// On Linux the ranks are killed if the calling thread ends first, so that none outlives a
    /// launcher that was killed.
    pub fn start(size: usize, mut command: impl FnMut(usize) -> Command) -> Result<Self> {
        let name = format!("{}-{:016x}", std::process::id(), fastrand::u64(..));
        Job::new(&name, 0, size).check()?;
        // Shared memory needs no port, so a host without a network can do without.
        let meeting =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|it| it.local_addr()).ok();
        let mut ranks = Self { children: Vec::new() };
        for rank in 0..size {
            let mut command = command(rank);
            command.env("XPU_JOB", &name).envs(meeting.map(|it| ("XPU_MEETING", it.to_string())));
            command.envs(["XPU_RANK", "XPU_LOCAL_RANK"].map(|name| (name, rank.to_string())));
            command.envs(["XPU_SIZE", "XPU_LOCAL_SIZE"].map(|name| (name, size.to_string())));
            if rank > 0 {
                command.stdin(Stdio::null());
            }
            #[cfg(target_os = "linux")]
            end_with_parent(&mut command);
            let child = command.spawn().map_err(|cause| {
                Error::Invalid(format!("cannot start {}: {cause}", command.get_program().display()))
            })?;
            ranks.children.push(child);
        }
        Ok(ranks)
    }

    /// Waits for all ranks, or stops them soon after one fails.
    pub fn wait(mut self) -> Result<Option<Failure>> {
        let mut first: Option<(Failure, Instant)> = None;
        loop {
            let (mut is_over, mut failures) = (true, Vec::new());
            for (rank, child) in self.children.iter_mut().enumerate() {
                match child.try_wait().trying_to(format_args!("wait for rank {rank}"))? {
                    Some(status) if !status.success() => failures.push(Failure { rank, status }),
                    status => is_over &= status.is_some(),
                }
            }
            // Among ranks that ended together, one that a signal ended is the likelier cause.
            let cause = failures.into_iter().min_by_key(|failure| failure.status.code().is_some());
            first = first.or(cause.map(|failure| (failure, Instant::now())));
            if is_over || first.is_some_and(|(_, since)| since.elapsed() > GRACE) {
                return Ok(first.map(|(failure, _)| failure));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Ranks {
    fn drop(&mut self) {
        for child in &mut self.children {
            if let Err(error) = child.kill().and_then(|()| child.wait()) {
                tracing::warn!(%error, "cannot stop a rank");
            }
        }
    }
}

#[cfg(target_os = "linux")]
fn end_with_parent(command: &mut Command) {
    use rustix::process::{Signal, set_parent_process_death_signal};
    use std::os::unix::process::CommandExt;

    // SAFETY: the closure makes one system call and does not allocate.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

/// Keeps the calling thread on a core of its own until it is dropped, for steady timings.
///
/// It does nothing unless this is Linux and the job's ranks fit on the cores that the thread may use.
pub struct CoreBinding {
    #[cfg(target_os = "linux")]
    before: Option<rustix::thread::CpuSet>,
    _same_thread: PhantomData<*const ()>,
}

impl CoreBinding {
    /// Takes the core that goes with the job's local rank.
    #[cfg(target_os = "linux")]
    pub fn new(job: &Job) -> Self {
        use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

        let before = sched_getaffinity(None).ok().filter(|allowed| {
            let core = (0..CpuSet::MAX_CPU).filter(|&it| allowed.is_set(it)).nth(job.local_rank);
            core.filter(|_| job.size <= allowed.count() as usize).is_some_and(|core| {
                let mut only = CpuSet::new();
                only.set(core);
                sched_setaffinity(None, &only).is_ok()
            })
        });
        Self { before, _same_thread: PhantomData }
    }

    /// Takes the core that goes with the job's local rank.
    #[cfg(not(target_os = "linux"))]
    pub fn new(_job: &Job) -> Self {
        Self { _same_thread: PhantomData }
    }
}

#[cfg(target_os = "linux")]
impl Drop for CoreBinding {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.before.map(|it| rustix::thread::sched_setaffinity(None, &it))
        {
            tracing::warn!(%error, "the thread stays bound to one core");
        }
    }
}
