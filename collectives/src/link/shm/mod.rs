//! Shared memory between the processes or threads of one host.
//!
//! All of it is one anonymous file, which has no name to leave behind or for another user to open,
//! and which does not count against `/dev/shm`.

mod heap;
mod join;
mod ring;
mod segment;

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use xpu_core::backend::Memory;

use self::heap::{Borrowed, Heap};
pub(crate) use self::join::{join, threads};
use self::ring::{Content, Receiver, Sender};
use self::segment::Segment;
use super::{Bell, Link, Packet, Patience};
use crate::call::{Header, Span};
use crate::{Fault, Result};

/// The most ranks, set by how many descriptors one message can pass.
pub(crate) const MAX_RANKS: usize = 250;

pub(crate) struct SharedMemory {
    rank: usize,
    has_own_core: bool,
    senders: Vec<Sender>,
    receivers: Vec<Receiver>,
    heap: Heap,
    borrowed: Vec<Borrowed>,
    /// For each rank in another process, a socket that hangs up when that process ends.
    lifelines: Vec<OwnedFd>,
    _own_lifeline: Option<OwnedFd>,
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
            // SAFETY: only this rank makes these ends, and the segment lives as long as they do.
            senders: peers
                .clone()
                .map(|peer| unsafe { Sender::new(segment.ring(rank, peer)) })
                .collect(),
            // SAFETY: as above.
            receivers: peers
                .clone()
                .map(|peer| unsafe { Receiver::new(segment.ring(peer, rank)) })
                .collect(),
            heap: Heap::new(segment.clone()),
            borrowed: peers.map(|_| Borrowed::default()).collect(),
            lifelines,
            _own_lifeline: own,
            segment,
        }
    }
}

impl Link for SharedMemory {
    fn piece(&self) -> usize {
        self.segment.piece()
    }

    fn send(&mut self, peer: usize, header: &Header, data: &[u8]) -> Result<bool> {
        let is_sent = self.senders[peer].send(header, data);
        if is_sent {
            self.segment.rank(peer).ring();
        }
        Ok(is_sent)
    }

    fn lend(&mut self, peer: usize, header: &Header, data: Span) -> Result<Option<u64>> {
        let ticket = self.heap.loan_of(data).and_then(|it| self.senders[peer].lend(header, it));
        Ok(ticket.inspect(|_| self.segment.rank(peer).ring()))
    }

    fn is_returned(&mut self, peer: usize, ticket: u64) -> bool {
        self.senders[peer].is_released(ticket)
    }

    fn peek(&mut self, peer: usize) -> Result<Option<Packet>> {
        Ok(match self.receivers[peer].peek() {
            Some((header, Content::Copied(data))) => Some(Packet { header, data }),
            Some((header, Content::Lent(loan))) => {
                Some(Packet { header, data: self.borrowed[peer].map(&self.segment, loan)? })
            }
            None => None,
        })
    }

    fn release(&mut self, peer: usize) -> Result<()> {
        // A lender whose call failed has gone back to using its buffer.
        if let Some((_, Content::Lent(_))) = self.receivers[peer].peek() {
            std::sync::atomic::fence(Ordering::SeqCst);
            if let Some(fault) = self.segment.fault() {
                return Err(fault.into());
            }
        }
        self.receivers[peer].release();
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
    }

    fn bell(&self) -> Arc<dyn Bell> {
        let patience = if self.has_own_core {
            Patience { spins: 1000, yielding: Duration::from_micros(500) }
        } else {
            Patience { spins: 0, yielding: Duration::from_micros(200) }
        };
        Arc::new(Futex { segment: self.segment.clone(), rank: self.rank, patience })
    }

    fn allocate(&mut self, bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        self.heap.allocate(bytes)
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
        self.segment.rank(self.rank).ring();
    }
}
