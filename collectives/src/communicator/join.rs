//! Chooses a transport and connects the ranks.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::{Communicator, Node};
use crate::accl::{self, Driver};
use crate::endpoint::Endpoint;
use crate::error::require;
use crate::link::engine::EngineLink;
use crate::link::{self, Link};
use crate::offload::accl::AcclOffload;
use crate::{Error, Job, Launcher, Options, Result, Transport};

struct Connection {
    link: Box<dyn Link>,
    transport: Transport,
}

impl Connection {
    fn new(link: impl Link + 'static, transport: Transport) -> Self {
        Self { link: Box::new(link), transport }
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
        let Connection { link, transport } = connect(job, options)?;
        let endpoint = Endpoint::new(link, job.rank, job.size, options.timeout);
        #[cfg(target_os = "linux")]
        let endpoint = if transport == Transport::Mpi && options.transport != Some(transport) {
            link::tiered::join_neighbours(endpoint, job.size)?
        } else {
            endpoint
        };
        let world = Self::over(endpoint, transport, job.size, options);
        if options.transport != Some(Transport::Accl) {
            return Ok(world);
        }
        let driver =
            accl::connect_emulated(job.rank, job.size, options.first_port, options.timeout);
        let driver = driver.map_err(|error| world.endpoint().fail(error))?;
        world.with_engine(driver)
    }

    /// The communicators of a job of `size` ranks within this process, one for each thread.
    pub fn threads(size: usize) -> Result<Vec<Self>> {
        Self::threads_with(size, &Options::default())
    }

    /// As [`threads`](Self::threads), over shared memory or ZeroMQ as `options` say.
    pub fn threads_with(size: usize, options: &Options) -> Result<Vec<Self>> {
        Job::new("threads", 0, size).check()?;
        let connections: Vec<_> = match options.transport {
            #[cfg(target_os = "linux")]
            None | Some(Transport::SharedMemory) => {
                let links = link::shm::threads(size)?.into_iter();
                links.map(|link| Connection::new(link, Transport::SharedMemory)).collect()
            }
            Some(other) if other != Transport::ZeroMq => {
                return Err(Error::Invalid(format!("threads cannot be joined by {other}")));
            }
            _ => {
                let links = link::zeromq::threads(size, options.timeout)?.into_iter();
                links.map(|link| Connection::new(link, Transport::ZeroMq)).collect()
            }
        };
        let world = |(rank, Connection { link, transport })| {
            Self::over(Endpoint::new(link, rank, size, options.timeout), transport, size, options)
        };
        Ok(connections.into_iter().enumerate().map(world).collect())
    }

    /// Runs this job's collectives and messages on ACCL engines from now on. Every rank calls it, on
    /// the communicator that it joined with and before it makes others or starts requests.
    ///
    /// The present transport still checks that the ranks agree, and paces the engines.
    pub fn with_engine(self, driver: Driver) -> Result<Self> {
        let (rank, size) = (self.rank(), self.size());
        let engine_place = (driver.world().rank(), driver.world().size());
        require!(
            engine_place == (rank, size),
            "this is rank {rank} of {size}, but its engine is rank {} of {}",
            engine_place.0,
            engine_place.1
        );
        let (node, calls) = (self.group.node.clone(), self.group.calls.load(Ordering::Relaxed));
        let is_world = self.group.context == 0;
        drop(self);
        let node = Arc::into_inner(node).filter(|_| is_world).ok_or_else(|| {
            Error::Invalid(
                "give the engine before making sub-communicators, streams or requests".into(),
            )
        })?;
        let driver = Arc::new(Mutex::new(driver));
        let endpoint =
            node.endpoint.wrap_link(|link| Ok(Box::new(EngineLink::new(link, driver.clone())?)))?;
        let piece = endpoint.mailbox.lock().link.piece();
        let node = Node {
            offloads: Mutex::new(vec![Box::new(AcclOffload::new(driver))]),
            endpoint,
            transport: Transport::Accl,
            piece,
            shares_memory: false,
            offloads_host_calls: true,
        };
        let world = Self::new(Arc::new(node), 0, (0..size).collect(), rank);
        world.group.calls.store(calls, Ordering::Relaxed);
        world.barrier().map(|()| world)
    }

    fn over(endpoint: Endpoint, transport: Transport, size: usize, options: &Options) -> Self {
        let (rank, piece) = (endpoint.rank, endpoint.mailbox.lock().link.piece());
        let is_nccl = options.transport == Some(Transport::Nccl);
        #[cfg(feature = "gpu")]
        let gpus =
            Some(crate::offload::gpu::offload(transport == Transport::SharedMemory, is_nccl));
        #[cfg(not(feature = "gpu"))]
        let gpus = None;
        let node = Node {
            piece,
            shares_memory: transport == Transport::SharedMemory,
            offloads_host_calls: false,
            offloads: Mutex::new(gpus.into_iter().collect()),
            endpoint,
            transport: if is_nccl { Transport::Nccl } else { transport },
        };
        Self::new(Arc::new(node), 0, (0..size).collect(), rank)
    }
}

fn connect(job: &Job, options: &Options) -> Result<Connection> {
    let is_mpi_job =
        matches!(job.launcher, Some(Launcher::OpenMpi | Launcher::Mpich | Launcher::Slurm));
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
            require!(job.is_on_one_host, "shared memory cannot join ranks on several hosts");
            Ok(Connection::new(link::shm::join(job, options.timeout)?, transport))
        }
        #[cfg(feature = "mpi")]
        Transport::Mpi => {
            Ok(Connection::new(link::mpi::MpiLink::join(job, options.timeout)?, transport))
        }
        Transport::ZeroMq => Ok(Connection::new(link::zeromq::join(job, options)?, transport)),
        _ => Err(Error::unavailable(
            transport.name(),
            "this build lacks it (mpi is a cargo feature, and shm needs Linux)",
            "set XPU_MEETING=HOST:PORT or XPU_RANK_FILE to use zeromq",
        )),
    }
}
