//! Shared memory to the ranks of this host, and another link to the rest.
//!
//! It is faster than MPI within a host and sees a death at once, where some MPIs abort the rank
//! that was reading from the dead one's memory.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use xpu_core::backend::Memory;

use super::shm::{self, SharedMemory};
use super::{Bell, Link, Packet};
use crate::algorithms::Peers;
use crate::call::{Header, Span};
use crate::endpoint::Endpoint;
use crate::{Fault, Job, Result};

/// How long neighbours get to meet. They have just heard from each other.
const MEETING: Duration = Duration::from_secs(5);

struct Tiered {
    near: SharedMemory,
    far: Box<dyn Link>,
    /// Each rank's number among those of this host, if it is one of them.
    places: Vec<Option<usize>>,
    /// The same on every host.
    piece: usize,
}

/// Equal for processes that can reach each other's shared memory.
fn host() -> u64 {
    let kernel = ["random/boot_id", "hostname"].map(|it| format!("/proc/sys/kernel/{it}"));
    let network = std::fs::read_link("/proc/self/ns/net").ok();
    let mut hasher = DefaultHasher::new();
    (kernel.map(|it| std::fs::read(it).ok()), network, rustix::process::geteuid())
        .hash(&mut hasher);
    hasher.finish()
}

/// Moves the traffic within each host to shared memory, unless some host cannot have any. All
/// `size` ranks call it before any other call. The endpoint's link must be one that is polled.
pub(crate) fn join_neighbours(endpoint: Endpoint, size: usize) -> Result<Endpoint> {
    let (rank, members) = (endpoint.rank, &Vec::from_iter(0..size));
    let (piece, timeout) = (endpoint.mailbox.lock().link.piece(), *endpoint.timeout.lock());
    let peers = Peers {
        endpoint: &endpoint,
        members,
        rank,
        context: 0,
        call: 0,
        piece,
        shares_memory: false,
    };
    let cards = peers.share([host(), fastrand::u64(..)])?;
    let neighbours = Vec::from_iter((0..size).filter(|&it| cards[it][0] == cards[rank][0]));
    let places = Vec::from_iter((0..size).map(|it| neighbours.binary_search(&it).ok()));
    let name = format!("host-{:x}", cards[neighbours[0]][1]);
    let job = Job::new(name, places[rank].unwrap_or(0), neighbours.len());
    let near = shm::join(&job, MEETING.min(timeout / 2))
        .inspect_err(|error| tracing::warn!(%error, "this host's ranks cannot share memory"));
    let pieces = peers.share(near.as_ref().map_or(0, |it| it.piece().min(piece) as u32))?;
    match (near, pieces.into_iter().min().unwrap_or(0) as usize) {
        (Ok(near), piece @ 1..) if neighbours.len() > 1 || piece < peers.piece => {
            endpoint.wrap_link(|far| Ok(Box::new(Tiered { near, far, places, piece })))
        }
        _ => Ok(endpoint),
    }
}

impl Tiered {
    /// The link that reaches `peer`, and its number there.
    #[inline]
    fn route(&mut self, peer: usize) -> (&mut dyn Link, usize) {
        match self.places[peer] {
            Some(place) => (&mut self.near, place),
            None => (&mut *self.far, peer),
        }
    }
}

impl Link for Tiered {
    fn piece(&self) -> usize {
        self.piece
    }

    fn next_piece(&self, peer: usize, left: usize) -> usize {
        match self.places[peer] {
            Some(place) => self.near.next_piece(place, left),
            None => self.far.next_piece(peer, left),
        }
    }

    fn send(&mut self, peer: usize, header: &Header, data: &[u8]) -> Result<bool> {
        let (link, peer) = self.route(peer);
        link.send(peer, header, data)
    }

    fn lend(&mut self, peer: usize, header: &Header, data: Span) -> Result<Option<u64>> {
        let (link, peer) = self.route(peer);
        link.lend(peer, header, data)
    }

    fn unfinished(&mut self, peer: usize) -> Option<u64> {
        let (link, peer) = self.route(peer);
        link.unfinished(peer)
    }

    fn is_returned(&mut self, peer: usize, ticket: u64) -> bool {
        let (link, peer) = self.route(peer);
        link.is_returned(peer, ticket)
    }

    fn peek(&mut self, peer: usize) -> Result<Option<Packet>> {
        let (link, peer) = self.route(peer);
        link.peek(peer)
    }

    fn release(&mut self, peer: usize) -> Result<()> {
        let (link, peer) = self.route(peer);
        link.release(peer)
    }

    fn set_timeout(&mut self, timeout: Duration) {
        self.far.set_timeout(timeout);
    }

    fn absence(&mut self, peer: usize) -> Option<Fault> {
        let Some(place) = self.places[peer] else { return self.far.absence(peer) };
        Some(match self.near.absence(place)? {
            Fault::Left { .. } => Fault::Left { rank: peer },
            _ => Fault::Died { rank: peer },
        })
    }

    fn fault(&mut self) -> Option<Fault> {
        self.near.fault().or_else(|| self.far.fault())
    }

    fn announce(&mut self, fault: &Fault) {
        // What a rank has heard from afar comes before what it makes of a neighbour's silence.
        let first = self.fault().unwrap_or_else(|| fault.clone());
        self.near.announce(&first);
        self.far.announce(&first);
    }

    fn bell(&self) -> Arc<dyn Bell> {
        self.far.bell()
    }

    fn allocate(&mut self, bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        self.near.allocate(bytes)
    }
}
