//! Shared memory between the processes or threads of one host.
//!
//! All of it is one anonymous file, which has no name to leave behind or for another user to open,
//! and which does not count against `/dev/shm`. Collectives run on boards. Messages go through rings,
//! each of which is made when its sender first needs it.

mod board;
mod heap;
mod host;
mod join;
#[cfg(test)]
mod model;
mod notice;
mod prefetch;
mod private;
mod ring;
mod segment;
mod sync;

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use memmap2::MmapRaw;
use rustix::event::{PollFd, PollFlags, Timespec};

pub(crate) use self::board::Board;
use self::heap::Borrowed;
pub(crate) use self::host::Host;
pub(crate) use self::join::{join, threads};
use self::ring::{Content, Receiver, Ring, Sender};
use self::segment::{PAGE_BYTES, Segment};
use super::{Bell, Link, Packet, Patience};
use crate::call::{Header, Span};
use crate::{Fault, Result};

/// The most ranks, set by how many descriptors one message can pass.
pub(crate) const MAX_RANKS: usize = 250;

/// The capacities of a sender's first two rings and of its last. Each later pair has half as much,
/// so that a rank with few partners rarely waits and one with many takes little memory.
const LARGEST_RING: usize = 512 << 10;
const SMALLEST_RING: usize = 32 << 10;
/// So much of a ring goes in one packet, so that the next is written while it is read.
const PIECES_IN_A_RING: usize = 4;
const LARGEST_PIECE: usize = 64 << 10;

pub(crate) struct SharedMemory {
    rank: usize,
    has_own_core: bool,
    senders: Vec<Option<Box<Sender>>>,
    receivers: Vec<Option<Receiver>>,
    /// The memory of both kinds of end.
    rings: Vec<MmapRaw>,
    next_capacity: usize,
    borrowed: Vec<Borrowed>,
    /// For each rank in another process, a socket that hangs up when that process ends.
    lifelines: Vec<OwnedFd>,
    _own_lifeline: Option<OwnedFd>,
    host: Host,
    segment: Arc<Segment>,
}

impl SharedMemory {
    fn new(
        segment: Arc<Segment>,
        rank: usize,
        lifelines: Vec<OwnedFd>,
        own: Option<OwnedFd>,
        cores: usize,
    ) -> Self {
        let peers = 0..segment.size;
        Self {
            rank,
            has_own_core: cores >= segment.size,
            senders: peers.clone().map(|_| None).collect(),
            receivers: peers.clone().map(|_| None).collect(),
            rings: Vec::new(),
            next_capacity: LARGEST_RING,
            borrowed: peers.map(|_| Borrowed::default()).collect(),
            lifelines,
            _own_lifeline: own,
            host: Host::new(segment.clone()),
            segment,
        }
    }

    pub(crate) fn host(&self) -> Host {
        self.host.clone()
    }

    /// A bell for this rank, with another patience than the link's own.
    pub(crate) fn bell_with(&self, patience: Patience) -> Arc<dyn Bell> {
        Arc::new(Futex { segment: self.segment.clone(), rank: self.rank, patience })
    }

    /// Maps the ring of a directory's `entry`: its offset, plus the logarithm of its capacity.
    #[cold]
    fn map_ring(&mut self, entry: u64) -> Result<Ring> {
        let power = entry % PAGE_BYTES;
        let map = self.segment.map(entry - power, Ring::bytes(1 << power))?;
        // Otherwise each of the first packets would wait for a page. Older kernels cannot do it.
        let _ = map.advise(memmap2::Advice::PopulateWrite);
        let ring = Ring::within(Span { start: map.as_mut_ptr(), length: map.len() });
        self.rings.push(map);
        Ok(ring)
    }

    #[inline]
    fn sender(&mut self, peer: usize) -> Result<&mut Sender> {
        let sender = match self.senders[peer].take() {
            Some(sender) => sender,
            None => self.open_ring(peer)?,
        };
        Ok(self.senders[peer].insert(sender))
    }

    #[cold]
    fn open_ring(&mut self, peer: usize) -> Result<Box<Sender>> {
        let capacity = self.next_capacity;
        let entry = self.segment.reserve_ring(Ring::bytes(capacity))? + u64::from(capacity.ilog2());
        let ring = self.map_ring(entry)?;
        self.segment.rank(peer).rings.0[self.rank].store(entry, Ordering::Release);
        if self.senders.iter().flatten().count() % 2 == 1 {
            self.next_capacity = SMALLEST_RING.max(capacity / 2);
        }
        // SAFETY: the ring is new, and this keeps its map.
        Ok(Box::new(unsafe { Sender::new(ring) }))
    }

    #[inline]
    fn entry_from(&self, peer: usize) -> u64 {
        self.segment.rank(self.rank).rings.0[peer].load(Ordering::Acquire)
    }
}

impl Link for SharedMemory {
    fn piece(&self) -> usize {
        SMALLEST_RING / PIECES_IN_A_RING
    }

    fn next_piece(&self, peer: usize, _left: usize) -> usize {
        let capacity = self.senders[peer].as_ref().map_or(self.next_capacity, |it| it.capacity());
        (capacity / PIECES_IN_A_RING).min(LARGEST_PIECE)
    }

    fn send(&mut self, peer: usize, header: &Header, data: &[u8]) -> Result<bool> {
        let is_sent = self.sender(peer)?.send(header, data);
        if is_sent {
            self.segment.rank(peer).ring();
        }
        Ok(is_sent)
    }

    fn lend(&mut self, peer: usize, header: &Header, data: Span) -> Result<Option<u64>> {
        let Some(loan) = self.host.loan_of(data) else { return Ok(None) };
        Ok(self.sender(peer)?.lend(header, loan).inspect(|_| self.segment.rank(peer).ring()))
    }

    fn is_returned(&mut self, peer: usize, ticket: u64) -> bool {
        self.senders[peer].as_mut().is_none_or(|sender| sender.is_released(ticket))
    }

    fn senders(&mut self) -> Vec<usize> {
        (0..self.segment.size).filter(|&peer| self.entry_from(peer) != 0).collect()
    }

    fn peek(&mut self, peer: usize) -> Result<Option<Packet>> {
        if self.receivers[peer].is_none()
            && let entry @ 1.. = self.entry_from(peer)
        {
            // SAFETY: the ring is from `peer` to this rank, which keeps its map.
            self.receivers[peer] = Some(unsafe { Receiver::new(self.map_ring(entry)?) });
        }
        Ok(match self.receivers[peer].as_ref().and_then(Receiver::peek) {
            Some((header, Content::Copied(data))) => Some(Packet { header, data }),
            Some((header, Content::Lent(loan))) => {
                Some(Packet { header, data: self.borrowed[peer].map(&self.segment, loan)? })
            }
            None => None,
        })
    }

    fn release(&mut self, peer: usize) -> Result<()> {
        let Some(receiver) = &mut self.receivers[peer] else { return Ok(()) };
        // Its lender may have given up, and then the message was never sent.
        if let Some((_, Content::Lent(_))) = receiver.peek() {
            std::sync::atomic::fence(Ordering::SeqCst);
            if let Some(fault) = self.segment.fault() {
                return Err(fault.into());
            }
        }
        receiver.release();
        self.segment.rank(peer).ring();
        Ok(())
    }

    fn absence(&mut self, peer: usize) -> Option<Fault> {
        let has_ended = self.lifelines.get(peer).is_some_and(|lifeline| {
            let mut watched = [PollFd::new(lifeline, PollFlags::empty())];
            rustix::event::poll(&mut watched, Some(&Timespec::default()))
                .is_ok_and(|ready| ready > 0)
        });
        if self.segment.rank(peer).has_left.load(Ordering::Acquire) {
            return Some(Fault::Left { rank: peer });
        }
        has_ended.then_some(Fault::Died { rank: peer })
    }

    fn fault(&mut self) -> Option<Fault> {
        self.segment.fault()
    }

    fn announce(&mut self, fault: &Fault) {
        self.segment.announce(self.rank, fault);
        // The caller is about to have its operands back, whoever may still be reading them.
        self.host.heap.lock().detach();
    }

    fn bell(&self) -> Arc<dyn Bell> {
        // A sleeper takes longer to wake than most calls last, and holds up all the others.
        self.bell_with(if self.has_own_core {
            Patience { spins: 2000, yielding: Duration::from_millis(20) }
        } else {
            Patience { spins: 0, yielding: Duration::from_micros(200) }
        })
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        self.segment.rank(self.rank).has_left.store(true, Ordering::Release);
        self.segment.ring_all();
    }
}

struct Futex {
    segment: Arc<Segment>,
    rank: usize,
    patience: Patience,
}

impl Bell for Futex {
    fn patience(&self) -> Patience {
        self.patience
    }

    fn arm(&self) -> u32 {
        self.segment.rank(self.rank).arm()
    }

    fn sleep(&self, armed: u32, limit: Duration) {
        self.segment.rank(self.rank).sleep(armed, limit);
    }

    fn ring(&self) {
        // What the ringer has written must show before it looks whether anybody sleeps.
        std::sync::atomic::fence(Ordering::SeqCst);
        self.segment.rank(self.rank).ring();
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;
    use crate::call::Signature;
    use crate::{DType, Operation};

    fn header() -> Header {
        Signature::new(Operation::Send, DType::U8, 0).header(0, 0)
    }

    #[test]
    fn a_lender_that_has_given_up_changes_nothing_under_its_reader() {
        let mut links = threads(2).unwrap();
        let memory = links[0].host().allocate(10_000).unwrap().unwrap();
        let lent = Span { start: memory.host_address().unwrap().as_ptr(), length: 10_000 };
        // SAFETY: the spans are of the buffer, and of a packet that is not released.
        unsafe {
            lent.start.write_bytes(1, 10_000);
            links[0].lend(1, &header(), lent).unwrap().unwrap();
            let seen = links[1].peek(0).unwrap().unwrap().data;
            links[0].announce(&Fault::Timeout {
                ranks: vec![1],
                call: String::new(),
                seconds: 1.0,
            });
            lent.start.write_bytes(2, 5000);
            assert_eq!(lent.bytes(), [[2; 5000], [1; 5000]].concat());
            assert_eq!(seen.bytes(), [1; 10_000]);
            drop(memory);
            assert_eq!(seen.bytes(), [1; 10_000]);
        }
        assert!(links[1].release(0).is_err());
    }

    /// The memory for each of `size` ranks, once each has sent to the next and listened to all.
    fn bytes_for_each(size: usize) -> u64 {
        let mut links = threads(size).unwrap();
        for (rank, link) in links.iter_mut().enumerate() {
            assert!(link.send((rank + 1) % size, &header(), &[7; 1000]).unwrap());
        }
        for (rank, link) in links.iter_mut().enumerate() {
            let senders = (0..size).filter(|&peer| link.peek(peer).unwrap().is_some());
            assert_eq!(Vec::from_iter(senders), [(rank + size - 1) % size]);
        }
        links[0].segment.file.metadata().unwrap().blocks() * 512 / size as u64
    }

    #[test]
    fn a_rank_takes_no_more_memory_among_more_ranks() {
        assert!(bytes_for_each(128) <= bytes_for_each(8) + 4096);
    }
}
