//! Chooses a transport and connects the ranks.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Communicator, Node};
use crate::algorithms::Peers;
use crate::endpoint::Endpoint;
use crate::layout::Layout;
use crate::link::{self, Host, Link};
use crate::{Error, Fault, Job, Launcher, Options, Result, Transport};

/// A rank whose link is open.
pub(crate) struct Connection {
    pub(crate) endpoint: Endpoint,
    pub(crate) transport: Transport,
    pub(crate) host: Option<Host>,
    /// For each rank, the lowest that shares memory with it.
    pub(crate) hosts: Vec<u16>,
}

impl Connection {
    pub(crate) fn new(
        link: impl Link + 'static,
        transport: Transport,
        job: &Job,
        timeout: Duration,
    ) -> Self {
        let endpoint = Endpoint::new(Box::new(link), job.rank, timeout);
        Self { endpoint, transport, host: None, hosts: (0..job.size as u16).collect() }
    }

    #[cfg(target_os = "linux")]
    fn in_host(link: link::shm::SharedMemory, job: &Job, timeout: Duration) -> Self {
        let host = Some(link.host());
        let apart = Self::new(link, Transport::SharedMemory, job, timeout);
        Self { host, hosts: vec![0; job.size], ..apart }
    }

    /// Runs collectives over the bare link, before the first communicator exists.
    pub(crate) fn before_joining<R>(
        &self,
        work: impl FnOnce(&Peers<'_>) -> Result<R>,
    ) -> Result<R> {
        let endpoint = &self.endpoint;
        let members = &Vec::from_iter(0..self.hosts.len());
        let layout = &Layout::new(members, endpoint.rank, |rank| rank);
        work(&Peers { endpoint, members, layout, rank: endpoint.rank, context: 0, call: 0 })
    }
}

impl Communicator {
    /// Joins the job that started this process, with the options in its environment. A process
    /// that no launcher started is a job of one rank.
    pub fn from_env() -> Result<Self> {
        Self::join(&Job::from_env()?, &Options::from_env()?)
    }

    /// Joins `job`, and waits until all its ranks have.
    pub fn join(job: &Job, options: &Options) -> Result<Self> {
        job.check()?;
        if options.transport == Some(Transport::Nccl) && !cfg!(feature = "gpu") {
            return Err(Error::unavailable(
                "nccl",
                "this build has no GPUs",
                "build with the feature cuda or hip",
            ));
        }
        if options.transport == Some(Transport::Accl) && !cfg!(feature = "accl") {
            let remedy = "build with the feature accl";
            return Err(Error::unavailable("accl", "this build lacks it", remedy));
        }
        let connection = connect(job, options)?;
        #[cfg(target_os = "linux")]
        let connection =
            if connection.host.is_none() && options.transport != Some(connection.transport) {
                link::tiered::join_neighbours(connection)?
            } else {
                connection
            };
        let world = Self::over(connection, job, options)?;
        #[cfg(feature = "accl")]
        if options.transport == Some(Transport::Accl) {
            return world.with_emulated_engine(options);
        }
        Ok(world)
    }

    /// The communicators of a job of `size` ranks within this process, one for each thread.
    pub fn threads(size: usize) -> Result<Vec<Self>> {
        Self::threads_with(size, &Options::default())
    }

    /// As [`threads`](Self::threads), over shared memory or ZeroMQ as `options` say.
    pub fn threads_with(size: usize, options: &Options) -> Result<Vec<Self>> {
        Job::new("threads", 0, size).check()?;
        let jobs = || (0..size).map(|rank| Job::new("threads", rank, size));
        let timeout = options.timeout;
        let connections: Vec<_> = match options.transport {
            #[cfg(target_os = "linux")]
            None | Some(Transport::SharedMemory) => {
                let links = link::shm::threads(size)?.into_iter().zip(jobs());
                links.map(|(link, job)| Connection::in_host(link, &job, timeout)).collect()
            }
            Some(other) if other != Transport::ZeroMq => {
                return Err(Error::Invalid(format!("threads cannot be joined by {other}")));
            }
            _ => {
                let links = link::zeromq::threads(size, timeout)?.into_iter().zip(jobs());
                let transport = Transport::ZeroMq;
                links.map(|(link, job)| Connection::new(link, transport, &job, timeout)).collect()
            }
        };
        jobs().zip(connections).map(|(job, it)| Self::over(it, &job, options)).collect()
    }

    pub(crate) fn over(connection: Connection, job: &Job, options: &Options) -> Result<Self> {
        let Connection { endpoint, transport, host, hosts } = connection;
        let is_nccl = options.transport == Some(Transport::Nccl);
        let endpoint = Arc::new(endpoint);
        #[cfg(feature = "gpu")]
        let gpus = Some(crate::offload::gpu::offload(endpoint.clone(), is_nccl));
        #[cfg(not(feature = "gpu"))]
        let gpus = None;
        let members = Vec::from_iter(0..job.size);
        let mut layout = Layout::new(&members, job.rank, |rank| hosts[rank].into());
        #[cfg(feature = "mpi")]
        if transport == Transport::Mpi && layout.has_branches() {
            let fabric = crate::mpi::Fabric::open(job, layout.leaders.is_some());
            layout.fabric = fabric.map_err(|error| endpoint.fail(error))?.map(Mutex::new);
        }
        let node = Node {
            offloads_host_calls: false,
            offloads: Mutex::new(gpus.into_iter().collect()),
            endpoint,
            transport: if is_nccl { Transport::Nccl } else { transport },
            host,
            hosts,
            local_rank: job.local_rank,
        };
        node.add_board(&mut layout, None).map_err(|error| node.endpoint.fail(error))?;
        Ok(Self::new(Arc::new(node), 0, members, layout, job.rank))
    }
}

/// ZeroMQ connects ranks only when they need each other, so they check that all are there.
fn join_by_zeromq(job: &Job, options: &Options) -> Result<Connection> {
    let link = link::zeromq::join(job, options)?;
    let attendance = link.attendance();
    let connection = Connection::new(link, Transport::ZeroMq, job, options.timeout);
    match connection.before_joining(|peers| peers.meet()) {
        Err(Error::Fault(Fault::Timeout { ranks, seconds, .. })) => {
            Err(Fault::NeverJoined { ranks, seconds }.into())
        }
        outcome => outcome.map(|()| attendance.complete()).map(|()| connection),
    }
}

fn connect(job: &Job, options: &Options) -> Result<Connection> {
    let is_mpi_job = !matches!(job.launcher, None | Some(Launcher::Xpu | Launcher::Torchrun));
    let transport = match options.transport {
        Some(Transport::Nccl | Transport::Accl) | None => {
            if options.rank_file.is_some() {
                Transport::ZeroMq
            } else if job.is_on_one_host && cfg!(target_os = "linux") {
                Transport::SharedMemory
            } else if is_mpi_job && job.meeting.is_none() {
                Transport::Mpi
            } else {
                Transport::ZeroMq
            }
        }
        Some(named) => named,
    };
    tracing::debug!(job.rank, job.size, %transport, "joining");
    match transport {
        #[cfg(target_os = "linux")]
        Transport::SharedMemory => {
            crate::error::require!(
                job.is_on_one_host,
                "shared memory cannot join ranks on several hosts"
            );
            Ok(Connection::in_host(link::shm::join(job, options.timeout)?, job, options.timeout))
        }
        #[cfg(feature = "mpi")]
        Transport::Mpi => {
            let link = link::mpi::MpiLink::join(job, options.timeout)?;
            Ok(Connection::new(link, transport, job, options.timeout))
        }
        Transport::ZeroMq => join_by_zeromq(job, options),
        _ => Err(Error::unavailable(
            transport.name(),
            "this build lacks it (mpi is a cargo feature, and shm needs Linux)",
            "set XPU_MEETING=HOST:PORT or XPU_RANK_FILE to use zeromq",
        )),
    }
}
