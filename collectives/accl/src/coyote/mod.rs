//! An engine in a Coyote shell. It has run against a register-level model, and not on an FPGA.

#[cfg(target_os = "linux")]
mod gpu;
mod memory;
mod shim;

use std::net::Ipv4Addr;
use std::sync::Arc;

#[cfg(target_os = "linux")]
pub use self::gpu::DmaBuf;
pub use self::shim::Shim;
use super::{Command, EngineDevice, EngineMemory, Placement, Rank, Registers, Stack, hostctrl};
use crate::error::require;
use crate::{Error, Result, World};

/// Where `hostctrl` lies among the control registers, after exchange memory.
const HOSTCTRL: u32 = 0x2000;

/// One end of an RDMA connection: its number, then the rest of Coyote's description of it.
pub type QueuePair = [i32; 32];

/// Virtual FPGA 0 of a Coyote shell. Addresses are this process's virtual ones.
pub trait Shell: Send + Sync + 'static {
    /// Reads the control register with this index.
    fn read(&self, register: u32) -> Result<u32>;

    /// Writes the control register with this index.
    fn write(&self, register: u32, value: u32) -> Result<()>;

    /// Maps 2 MiB pages of host memory for the card.
    fn allocate(&self, pages: u32) -> Result<u64>;

    /// Unmaps what [`allocate`](Self::allocate) gave.
    fn free(&self, address: u64) -> Result<()>;

    /// Writes bytes to the host's copy of an allocation.
    fn store(&self, address: u64, bytes: &[u8]) -> Result<()>;

    /// Reads bytes from the host's copy of an allocation.
    fn load(&self, address: u64, bytes: &mut [u8]) -> Result<()>;

    /// Moves an allocation to the card's memory (OFFLOAD) or back to the host (SYNC).
    fn migrate(&self, address: u64, bytes: u32, to_card: bool) -> Result<()>;

    /// Maps the DMA-BUF `descriptor`, from `offset`, at `address`.
    fn attach(&self, descriptor: i32, address: u64, offset: u64) -> Result<()>;

    /// Unmaps a DMA-BUF.
    fn detach(&self, descriptor: i32) -> Result<()>;

    /// Looks up a peer by ARP.
    fn resolve(&self, ip: Ipv4Addr) -> Result<()>;

    /// Opens a TCP port.
    fn listen(&self, port: u16) -> Result<()>;

    /// Opens a TCP connection, and gives its session.
    fn connect(&self, ip: Ipv4Addr, port: u16) -> Result<u32>;

    /// Makes the queue pair for one peer. They are numbered in order of making.
    fn create_queue_pair(&self, own: Ipv4Addr) -> Result<QueuePair>;

    /// Writes the context that joins queue pair `index` to `remote`, and looks up that peer.
    fn connect_queue_pair(&self, index: usize, remote: &QueuePair, port: u16) -> Result<()>;
}

/// The engine of one rank in a [`Shell`].
pub struct CoyoteDevice(Hostctrl);

struct Hostctrl(Arc<dyn Shell>);

impl Registers for Hostctrl {
    fn read(&mut self, offset: u32) -> Result<u32> {
        self.0.read((HOSTCTRL + offset) / 4)
    }

    fn write(&mut self, offset: u32, value: u32) -> Result<()> {
        self.0.write((HOSTCTRL + offset) / 4, value)
    }
}

impl CoyoteDevice {
    /// Connects the shell's network to the other `ranks`, and writes the sessions into them for
    /// [`Driver::new`](super::Driver::new). Every rank of `world` calls it.
    pub fn open(
        shell: Arc<dyn Shell>,
        stack: Stack,
        ranks: &mut [Rank],
        world: &dyn World,
    ) -> Result<Self> {
        require!(
            ranks.len() == world.size(),
            "{} ranks are listed, and the job has {}",
            ranks.len(),
            world.size()
        );
        match stack {
            Stack::Udp => return Err(Error::Invalid("Coyote has TCP and RDMA, not UDP".into())),
            Stack::Tcp => connect_tcp(shell.as_ref(), ranks, world)?,
            Stack::Rdma => connect_rdma(shell.as_ref(), ranks, world)?,
        }
        world.barrier()?;
        Ok(Self(Hostctrl(shell)))
    }
}

fn others<'a>(
    ranks: &'a mut [Rank],
    world: &dyn World,
) -> impl Iterator<Item = (usize, &'a mut Rank)> + use<'a> {
    let own = world.rank();
    ranks.iter_mut().enumerate().filter(move |(index, _)| *index != own)
}

fn connect_tcp(shell: &dyn Shell, ranks: &mut [Rank], world: &dyn World) -> Result<()> {
    others(ranks, world).try_for_each(|(_, rank)| shell.resolve(rank.ip))?;
    let mut ports: Vec<_> = ranks.iter().map(|rank| rank.port).collect();
    ports.dedup();
    ports.into_iter().try_for_each(|port| shell.listen(port))?;
    world.barrier()?;
    for (_, rank) in others(ranks, world) {
        rank.session = shell.connect(rank.ip, rank.port)?;
    }
    Ok(())
}

fn connect_rdma(shell: &dyn Shell, ranks: &mut [Rank], world: &dyn World) -> Result<()> {
    let own = ranks[world.rank()].ip;
    let local = ranks.iter().map(|_| shell.create_queue_pair(own)).collect::<Result<Vec<_>>>()?;
    let mut remote = local.clone();
    world.alltoall(local.as_flattened(), remote.as_flattened_mut())?;
    for (index, rank) in others(ranks, world) {
        shell.connect_queue_pair(index, &remote[index], rank.port)?;
        rank.session = local[index][0] as u32;
    }
    Ok(())
}

impl EngineDevice for CoyoteDevice {
    fn read(&mut self, offset: u32) -> Result<u32> {
        self.0.0.read(offset / 4)
    }

    fn write(&mut self, offset: u32, value: u32) -> Result<()> {
        self.0.0.write(offset / 4, value)
    }

    fn allocate(&mut self, bytes: usize, placement: Placement) -> Result<Box<dyn EngineMemory>> {
        require!(
            placement != Placement::PeerToPeer,
            "Coyote has no peer-to-peer buffers; attach a GPU's as a DmaBuf"
        );
        Ok(Box::new(memory::Pages::new(self.0.0.clone(), bytes, placement == Placement::Host)?))
    }

    fn start(&mut self, command: &Command) -> Result<()> {
        hostctrl::start(&mut self.0, command)
    }

    fn poll(&mut self) -> Result<bool> {
        hostctrl::is_done(&mut self.0)
    }
}
