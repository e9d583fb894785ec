//! Shared memory to the ranks of this host, and another link to the rest.
//!
//! It is faster than MPI within a host and sees a death at once, where some MPIs abort the rank
//! that was reading from the dead one's memory.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use super::shm::{self, SharedMemory};
use super::{Bell, Link, Packet, Patience};
use crate::call::{Header, Span};
use crate::communicator::Connection;
use crate::{Fault, Job, Result};

/// How long neighbours get to meet. They have just heard from each other.
const MEETING: Duration = Duration::from_secs(5);

struct Tiered {
    near: SharedMemory,
    far: Box<dyn Link>,
    /// The ranks of this host, and each rank's number among them if it is one.
    neighbours: Vec<usize>,
    places: Vec<Option<u8>>,
    bell: Arc<dyn Bell>,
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

/// Moves the traffic within each host to shared memory, where the host can have any. All ranks call
/// it before any other call.
pub(crate) fn join_neighbours(connection: Connection) -> Result<Connection> {
    let (rank, size) = (connection.endpoint.rank, connection.hosts.len());
    let timeout = *connection.endpoint.timeout.lock();
    let cards = connection.before_joining(|peers| peers.share([host(), fastrand::u64(..)]))?;
    let neighbours = Vec::from_iter((0..size).filter(|&it| cards[it][0] == cards[rank][0]));
    let place_of = |rank: usize| neighbours.binary_search(&rank).ok();
    let name = format!("host-{:x}", cards[neighbours[0]][1]);
    let job = Job::new(name, place_of(rank).unwrap_or(0), neighbours.len());
    let near = (job.size > 1).then(|| shm::join(&job, MEETING.min(timeout / 2))).and_then(|near| {
        near.inspect_err(|error| tracing::warn!(%error, "this host's ranks cannot share memory"))
            .ok()
    });
    let has_joined = connection.before_joining(|peers| peers.share(u8::from(near.is_some())))?;

    // A host's first rank, unless one of its ranks has no shared memory.
    let mut firsts = HashMap::new();
    for (other, card) in cards.iter().enumerate() {
        let first = firsts.entry(card[0]).or_insert(Some(other));
        *first = first.filter(|_| has_joined[other] == 1);
    }
    let hosts = (0..size).map(|it| firsts[&cards[it][0]].unwrap_or(it) as u16).collect();
    let Some(near) = near.filter(|_| firsts[&cards[rank][0]].is_some()) else {
        return Ok(Connection { hosts, ..connection });
    };
    let places = (0..size).map(|it| place_of(it).map(|place| place as u8)).collect();
    let host = Some(near.host());
    let endpoint = connection.endpoint.wrap_link(|mut far| {
        // A thread that moves the other link's packets needs the core more than a rank that waits.
        let common = near.bell_with(Patience { spins: 0, yielding: Duration::from_micros(200) });
        let bell = if far.forward_news(common.clone()) { common } else { far.bell() };
        Ok(Box::new(Tiered { near, far, neighbours, places, bell }))
    })?;
    Ok(Connection { endpoint, host, hosts, ..connection })
}

impl Tiered {
    /// The link that reaches `peer`, and its number there.
    #[inline]
    fn route(&mut self, peer: usize) -> (&mut dyn Link, usize) {
        match self.places[peer] {
            Some(place) => (&mut self.near, place.into()),
            None => (&mut *self.far, peer),
        }
    }
}

impl Link for Tiered {
    fn piece(&self) -> usize {
        self.near.piece().min(self.far.piece())
    }

    fn next_piece(&self, peer: usize, left: usize) -> usize {
        match self.places[peer] {
            Some(place) => self.near.next_piece(place.into(), left),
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

    fn senders(&mut self) -> Vec<usize> {
        let near = self.near.senders().into_iter().map(|place| self.neighbours[place]);
        near.chain(self.far.senders()).collect()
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

    fn watch(&mut self, peer: usize) {
        let (link, peer) = self.route(peer);
        link.watch(peer);
    }

    fn absence(&mut self, peer: usize) -> Option<Fault> {
        let Some(place) = self.places[peer] else { return self.far.absence(peer) };
        Some(match self.near.absence(place.into())? {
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
        self.bell.clone()
    }
}
