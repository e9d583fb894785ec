//! The typed interface.

mod collectives;
mod device;
mod dispatch;
#[cfg(feature = "accl")]
mod engine;
mod join;
mod messages;
mod request;
mod stream;

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use parking_lot::Mutex;
use xpu_core::{Buffer, Device};

#[cfg(any(test, target_os = "linux"))]
pub(crate) use self::join::Connection;
use self::request::{Lane, Lanes};
pub use self::request::{Request, RequestState};
pub use self::stream::Stream;
use crate::endpoint::Endpoint;
use crate::error::require;
use crate::layout::Layout;
use crate::link::Host;
use crate::offload::Offload;
use crate::{Element, Result, Transport};

/// A group of ranks that exchange data, as one of them sees it.
///
/// Every rank makes the same collective calls in the same order. Operands are slices, or buffers of
/// any device. A call has finished with host memory when it returns. On GPU buffers it is ordered
/// on their device's queue like a launch, and does not wait for the device. A rank that dies, stays silent
/// or calls something else gives every rank a [`Fault`](crate::Fault) that names it.
pub struct Communicator {
    group: Arc<Group>,
    compresses: bool,
    /// The lane whose request holds this handle, and which it therefore does not wait for.
    lane: Option<Lane>,
    /// Calls have an order, so threads cannot share a communicator. They can each have one.
    _not_sync: PhantomData<Cell<()>>,
}

struct Group {
    node: Arc<Node>,
    context: u32,
    members: Vec<usize>,
    layout: Layout,
    rank: usize,
    calls: AtomicU32,
    lanes: Lanes,
    put_turn: Mutex<()>,
}

/// What all the communicators of one rank share.
struct Node {
    // Declared first, as engines may need the link's library while they close.
    offloads: Mutex<Vec<Box<dyn Offload>>>,
    endpoint: Arc<Endpoint>,
    transport: Transport,
    /// The memory that this rank shares with others, if it does.
    host: Option<Host>,
    /// For each rank of the job, the lowest that shares memory with it.
    hosts: Vec<u16>,
    /// This rank's number among those of its host.
    local_rank: usize,
    /// Whether some offload takes host memory. If none does, calls on it skip them all.
    offloads_host_calls: bool,
}

impl Node {
    /// Gives the layout's local ranks the board at `offset`, or the job's first one.
    fn add_board(&self, layout: &mut Layout, offset: Option<u64>) -> Result<()> {
        if let (Some(host), Some(local)) = (&self.host, &layout.local) {
            let number_on_host = |rank: usize| {
                self.hosts[..rank].iter().filter(|&&it| it == self.hosts[rank]).count()
            };
            let seats = local.ranks.iter().map(|&rank| (rank, number_on_host(rank))).collect();
            layout.board = Some(Mutex::new(host.open_board(offset, seats, local.position)?));
        }
        Ok(())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // An engine that is busy with another communicator keeps this one's state until it closes.
        if let Some(mut offloads) = self.node.offloads.try_lock() {
            offloads.iter_mut().for_each(|offload| offload.forget(self.context));
        }
    }
}

impl Communicator {
    fn new(
        node: Arc<Node>,
        context: u32,
        members: Vec<usize>,
        layout: Layout,
        rank: usize,
    ) -> Self {
        let (calls, lanes, put_turn) = Default::default();
        let group =
            Arc::new(Group { node, context, members, layout, rank, calls, lanes, put_turn });
        Self { group, compresses: false, lane: None, _not_sync: PhantomData }
    }

    fn handle(&self, lane: Option<Lane>) -> Self {
        Self { group: self.group.clone(), lane, ..*self }
    }

    fn endpoint(&self) -> &Endpoint {
        &self.group.node.endpoint
    }

    /// This rank's number, from 0.
    pub fn rank(&self) -> usize {
        self.group.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.group.members.len()
    }

    /// This process's number among the job's ranks on its host.
    pub fn local_rank(&self) -> usize {
        self.group.node.local_rank
    }

    /// Each rank's number in the whole job.
    pub fn members(&self) -> &[usize] {
        &self.group.members
    }

    /// How the ranks reach each other.
    pub fn transport(&self) -> Transport {
        self.group.node.transport
    }

    /// Changes how long this rank, in all its communicators, waits for a silent one.
    pub fn set_timeout(&self, timeout: Duration) {
        *self.endpoint().timeout.lock() = timeout;
        self.endpoint().mailbox.lock().link.set_timeout(timeout);
    }

    /// This communicator, sending `f32` as `f16`: `world.compressed().allreduce(..)`.
    ///
    /// Results have `f16`'s range and precision on every rank, the root of a broadcast included.
    /// 16-bit types pass unchanged, and the others are refused.
    pub fn compressed(&self) -> Self {
        Self { compresses: true, ..self.handle(self.lane) }
    }

    /// A buffer of `length` zeros on `device`. On the CPU and over shared memory, other ranks read
    /// it where it lies, with no copy. Ranks allocate independently.
    pub fn allocate<T: Element>(&self, device: &Device, length: usize) -> Result<Buffer<T>> {
        let bytes = length.saturating_mul(size_of::<T>());
        let is_shareable =
            device.is_host() && (1..=device.info().max_allocation).contains(&(bytes as u64));
        if let Some(host) = self.group.node.host.as_ref().filter(|_| is_shareable)
            && let Some(memory) = host.allocate(bytes)?
        {
            // SAFETY: it is host memory, zeroed and page-aligned, and other ranks only read it.
            return Ok(unsafe { Buffer::from_memory(device, memory, length) });
        }
        Ok(device.zeros(length)?)
    }

    /// Makes a communicator of the ranks that give the same `color`, ordered by `key` and then by
    /// rank. Every rank calls it; one that gives no color gets none.
    pub fn split(&self, color: Option<u32>, key: u32) -> Result<Option<Self>> {
        let peers = self.next_call();
        // Another thread's split may take the agreed context first; then all try again.
        let (records, context) = loop {
            let next = self.endpoint().mailbox.lock().next_context;
            let records =
                peers.share([u32::from(color.is_some()), color.unwrap_or(0), key, next])?;
            let context = records.iter().map(|record| record[3]).max().unwrap_or(next);
            let mut mailbox = self.endpoint().mailbox.lock();
            let is_free = mailbox.next_context <= context;
            mailbox.next_context = mailbox.next_context.max(context + 1);
            drop(mailbox);
            if peers.all(is_free)? {
                break (records, context);
            }
        };
        let has_color = |rank: &usize| color.is_some_and(|it| records[*rank][..2] == [1, it]);
        let mut ranks = Vec::from_iter((0..self.size()).filter(has_color));
        ranks.sort_by_key(|&rank| records[rank][2]);
        let members = Vec::from_iter(ranks.iter().map(|&rank| self.members()[rank]));

        // The lowest rank of each host finds room for a board. Without any, its ranks stand alone.
        let node = &self.group.node;
        let host_of = |rank: usize| node.hosts[self.members()[rank]];
        let neighbours = ranks.iter().filter(|&&rank| host_of(rank) == host_of(self.rank()));
        let reserves = neighbours.clone().min() == Some(&self.rank());
        let count = neighbours.count();
        let host = node.host.as_ref().filter(|_| reserves && count > 1);
        let offsets = peers.share(host.and_then(|it| it.reserve_board(count)).unwrap_or(0))?;
        let reserved = ranks.iter().filter(|&&rank| offsets[rank] != 0);
        let boards: HashMap<_, _> = reserved.map(|&rank| (host_of(rank), offsets[rank])).collect();

        let Some(own) = ranks.iter().position(|&rank| rank == self.rank()) else { return Ok(None) };
        let mut layout = Layout::new(&members, own, |rank| match host_of(ranks[rank]) {
            host if boards.contains_key(&host) => host.into(),
            _ => node.hosts.len() + rank,
        });
        if let Some(&offset) = boards.get(&host_of(self.rank())) {
            node.add_board(&mut layout, Some(offset)).map_err(|it| node.endpoint.fail(it))?;
        }
        Ok(Some(Self::new(node.clone(), context, members, layout, own)))
    }

    /// Makes a communicator of `ranks`, in that order. Every rank calls it, and those not listed
    /// get none.
    pub fn subgroup(&self, ranks: &[usize]) -> Result<Option<Self>> {
        for (index, &rank) in ranks.iter().enumerate() {
            self.check_rank(rank)?;
            require!(!ranks[..index].contains(&rank), "the subgroup lists rank {rank} twice");
        }
        let place = ranks.iter().position(|&rank| rank == self.rank());
        // Ranks that list different groups must not end up in one.
        let color = ranks
            .iter()
            .fold(0_u32, |hash, &rank| (hash ^ (rank as u32 + 1)).wrapping_mul(16_777_619));
        let group = self.split(place.map(|_| color), place.unwrap_or(0) as u32)?;
        let size = group.as_ref().map_or(ranks.len(), Self::size);
        require!(size == ranks.len(), "only {size} of the ranks {ranks:?} listed that subgroup");
        Ok(group)
    }

    fn check_rank(&self, rank: usize) -> Result<()> {
        require!(rank < self.size(), "a communicator of {} has no rank {rank}", self.size());
        Ok(())
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Communicator(rank {} of {} over {})", self.rank(), self.size(), self.transport())
    }
}
