//! Ordered packets between the ranks of a job: all that a transport must provide.

#[cfg(not(target_os = "linux"))]
mod absent;
#[cfg(feature = "accl")]
pub(crate) mod engine;
#[cfg(feature = "mpi")]
pub(crate) mod mpi;
#[cfg(target_os = "linux")]
pub(crate) mod shm;
#[cfg(target_os = "linux")]
pub(crate) mod tiered;
pub(crate) mod wire;
pub(crate) mod zeromq;

use std::sync::Arc;
use std::time::Duration;

#[cfg(not(target_os = "linux"))]
pub(crate) use self::absent::{Board, Host};
#[cfg(target_os = "linux")]
pub(crate) use self::shm::{Board, Host};
use crate::call::{Header, Span};
use crate::{Fault, Result};

/// A received packet, whose data stays put until the packet is released.
#[derive(Clone, Copy)]
pub(crate) struct Packet {
    pub(crate) header: Header,
    pub(crate) data: Span,
}

/// One rank's connections. No call waits for another rank, and `peer` is never the rank itself.
pub(crate) trait Link: Send {
    /// What one [`send`](Self::send) to any rank can take, a multiple of every element's size.
    fn piece(&self) -> usize;

    /// How much to send to `peer` at once when `left` bytes are left.
    fn next_piece(&self, _peer: usize, _left: usize) -> usize {
        self.piece()
    }

    /// Copies a packet towards `peer`, unless there is no room yet.
    fn send(&mut self, peer: usize, header: &Header, data: &[u8]) -> Result<bool>;

    /// Lets `peer` read `data` where it lies, if it can. Returns a ticket for
    /// [`is_returned`](Self::is_returned).
    fn lend(&mut self, _peer: usize, _header: &Header, _data: Span) -> Result<Option<u64>> {
        Ok(None)
    }

    /// A ticket for what has been sent to `peer`, if it will move only while this rank asks.
    fn unfinished(&mut self, _peer: usize) -> Option<u64> {
        None
    }

    /// Whether `peer` has finished with a loan.
    fn is_returned(&mut self, _peer: usize, _ticket: u64) -> bool {
        true
    }

    /// The peers that may have sent something. A peer that has is among them before long.
    fn senders(&mut self) -> Vec<usize>;

    /// The oldest packet from `peer`.
    fn peek(&mut self, peer: usize) -> Result<Option<Packet>>;

    /// Discards the packet that [`peek`](Self::peek) showed. Fails if it was a loan that its lender
    /// has given up on.
    fn release(&mut self, peer: usize) -> Result<()>;

    /// Keeps new packets off an engine that is wanted for a collective, or lets them back on.
    fn reserve(&mut self, _is_reserved: bool) {}

    /// Changes how long leaving waits for the other ranks.
    fn set_timeout(&mut self, _timeout: Duration) {}

    /// Says that this rank waits for `peer`, and so wants to learn of its absence.
    fn watch(&mut self, _peer: usize) {}

    /// Why `peer` will send nothing beyond what has already arrived.
    fn absence(&mut self, peer: usize) -> Option<Fault>;

    /// The fault that any rank has announced.
    fn fault(&mut self) -> Option<Fault>;

    /// Tells every rank of a fault, unless one is already known.
    fn announce(&mut self, fault: &Fault);

    fn bell(&self) -> Arc<dyn Bell>;

    /// Rings `bell` too whenever there is news, if the link learns of any without being polled.
    #[cfg(target_os = "linux")]
    fn forward_news(&mut self, _bell: Arc<dyn Bell>) -> bool {
        false
    }
}

/// Wakes a rank when its link has news. Arm it, look at the link, and only then sleep.
pub(crate) trait Bell: Send + Sync {
    fn patience(&self) -> Patience;

    fn arm(&self) -> u32;

    /// Sleeps until the bell rings, if it has not since it was armed.
    fn sleep(&self, armed: u32, limit: Duration);

    /// Wakes the rank's own threads.
    fn ring(&self);
}

/// How long a rank keeps looking before it sleeps.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Patience {
    pub(crate) spins: u32,
    /// The time after the spins in which it yields its core between looks.
    pub(crate) yielding: Duration,
}
