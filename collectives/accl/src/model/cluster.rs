//! Modelled engines within one process, wired to each other.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::{Addresses, Emission, Engine};
use crate::error::require;
use crate::{Command, EngineDevice, EngineMemory, Placement, Stack};
use crate::{Error, Result};

struct Shared {
    engines: Mutex<Vec<Engine>>,
    changed: Condvar,
    addresses: Mutex<Addresses>,
}

/// Engines whose sessions are ranks, as in the emulator, and whose kernel streams loop back.
#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

impl Cluster {
    /// `size` engines with the RDMA stack.
    pub fn new(size: usize) -> Self {
        let engines = Mutex::new((0..size).map(|_| Engine::new(Stack::Rdma, true)).collect());
        Self(Arc::new(Shared { engines, changed: Condvar::new(), addresses: Mutex::default() }))
    }

    /// The engine of `rank`, for a [`Driver`](crate::Driver).
    pub fn device(&self, rank: usize) -> Result<ModelDevice> {
        let size = self.0.engines.lock().len();
        require!(rank < size, "a cluster of {size} has no rank {rank}");
        Ok(ModelDevice { shared: self.0.clone(), rank })
    }
}

/// One engine of a [`Cluster`].
pub struct ModelDevice {
    shared: Arc<Shared>,
    rank: usize,
}

fn refused(what: &str, at: impl std::fmt::LowerHex) -> Error {
    Error::Invalid(format!("the modelled engine has no {what} at {at:#x}"))
}

impl EngineDevice for ModelDevice {
    fn read(&mut self, offset: u32) -> Result<u32> {
        self.shared.engines.lock()[self.rank]
            .read(offset)
            .ok_or_else(|| refused("register", offset))
    }

    fn write(&mut self, offset: u32, value: u32) -> Result<()> {
        self.shared.engines.lock()[self.rank]
            .write(offset, value)
            .then_some(())
            .ok_or_else(|| refused("register", offset))
    }

    fn allocate(&mut self, bytes: usize, placement: Placement) -> Result<Box<dyn EngineMemory>> {
        let (address, is_host) =
            (self.shared.addresses.lock().take(bytes)?, placement == Placement::Host);
        self.shared.engines.lock()[self.rank].memory(is_host).allocate(address, bytes as u64);
        Ok(Box::new(ModelMemory { shared: self.shared.clone(), rank: self.rank, address, is_host }))
    }

    fn start(&mut self, command: &Command) -> Result<()> {
        let mut engines = self.shared.engines.lock();
        require!(
            engines[self.rank].start(0, *command),
            "the modelled engine has too many calls queued"
        );
        let mut busy = vec![self.rank];
        while let Some(from) = busy.pop() {
            for emission in engines[from].take_emissions() {
                if let Emission::Message { session, bytes } = emission
                    && let Some(engine) = engines.get_mut(session as usize)
                {
                    engine.deliver(from as u32, &bytes);
                    busy.push(session as usize);
                }
            }
        }
        self.shared.changed.notify_all();
        Ok(())
    }

    fn poll(&mut self) -> Result<bool> {
        let (mut engines, mut is_done) = (self.shared.engines.lock(), false);
        let is_running = |engines: &mut Vec<Engine>| {
            is_done = engines[self.rank].poll(0) == Some(true);
            !is_done
        };
        self.shared.changed.wait_while_for(&mut engines, is_running, Duration::from_millis(5));
        Ok(is_done)
    }
}

struct ModelMemory {
    shared: Arc<Shared>,
    rank: usize,
    address: u64,
    is_host: bool,
}

impl EngineMemory for ModelMemory {
    fn address(&self) -> u64 {
        self.address
    }

    fn is_host(&self) -> bool {
        self.is_host
    }

    fn upload(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let at = self.address + offset as u64;
        let is_written =
            self.shared.engines.lock()[self.rank].memory(self.is_host).write(at, bytes);
        is_written.then_some(()).ok_or_else(|| refused("memory", at))
    }

    fn download(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let at = self.address + offset as u64;
        let data = self.shared.engines.lock()[self.rank].memory(self.is_host).read(at, bytes.len());
        bytes.copy_from_slice(&data.ok_or_else(|| refused("memory", at))?);
        Ok(())
    }
}

impl Drop for ModelMemory {
    fn drop(&mut self) {
        self.shared.addresses.lock().free(self.address);
    }
}
