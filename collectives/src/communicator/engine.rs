//! Puts a communicator on ACCL's engine.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::{Communicator, Node};
use crate::accl::{self, Driver};
use crate::error::require;
use crate::layout::Layout;
use crate::link::engine::EngineLink;
use crate::offload::accl::AcclOffload;
use crate::{Error, Options, Result, Transport};

impl Communicator {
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
        let too_late = || {
            let message = "give the engine before making sub-communicators, streams or requests";
            Error::Invalid(message.into())
        };
        let Self { group, .. } = self;
        let group = Arc::into_inner(group).filter(|it| it.context == 0);
        let mut group = group.ok_or_else(too_late)?;
        let layout = std::mem::replace(&mut group.layout, Layout::new(&[0], 0, |_| 0));
        let (node, calls) = (group.node.clone(), *group.calls.get_mut());
        drop(group);
        let node = Arc::into_inner(node).ok_or_else(too_late)?;
        drop(node.offloads);
        let driver = Arc::new(Mutex::new(driver));
        let endpoint = Arc::into_inner(node.endpoint).ok_or_else(too_late)?;
        let endpoint =
            endpoint.wrap_link(|link| Ok(Box::new(EngineLink::new(link, driver.clone())?)))?;
        let node = Node {
            offloads: Mutex::new(vec![Box::new(AcclOffload::new(driver))]),
            endpoint: Arc::new(endpoint),
            transport: Transport::Accl,
            offloads_host_calls: true,
            ..node
        };
        let world = Self::new(Arc::new(node), 0, (0..size).collect(), layout, rank);
        world.group.calls.store(calls, Ordering::Relaxed);
        world.barrier().map(|()| world)
    }

    /// Takes this rank's emulator, on this host.
    pub(super) fn with_emulated_engine(self, options: &Options) -> Result<Self> {
        let driver =
            accl::connect_emulated(self.rank(), self.size(), options.first_port, options.timeout);
        let driver = driver.map_err(|error| self.endpoint().fail(error))?;
        self.with_engine(driver)
    }
}

impl accl::World for Communicator {
    fn rank(&self) -> usize {
        self.rank()
    }

    fn size(&self) -> usize {
        self.size()
    }

    fn barrier(&self) -> Result<()> {
        self.barrier()
    }

    fn alltoall(&self, input: &[i32], output: &mut [i32]) -> Result<()> {
        self.alltoall(input, output)
    }
}
