//! How far a queue has come.
//!
//! Every command has a ticket. Commands share one until somebody waits for the queue, so a run of
//! launches only reads here, and waiting costs nothing until two queues share a buffer. No two
//! queues ever have the same ticket.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

pub(crate) struct Tickets {
    current: AtomicU64,
    last_issued: AtomicU64,
    finished: AtomicU64,
}

fn fresh() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, SeqCst)
}

impl Default for Tickets {
    fn default() -> Self {
        Self { current: fresh().into(), last_issued: 0.into(), finished: 0.into() }
    }
}

impl Tickets {
    #[inline]
    pub(crate) fn current(&self) -> u64 {
        self.current.load(SeqCst)
    }

    /// The ticket of a command that has just been enqueued.
    #[inline]
    pub(crate) fn issue(&self) -> u64 {
        let ticket = self.current();
        if self.last_issued() < ticket {
            self.last_issued.fetch_max(ticket, SeqCst);
        }
        ticket
    }

    #[inline]
    pub(crate) fn last_issued(&self) -> u64 {
        self.last_issued.load(SeqCst)
    }

    /// Gives a ticket such that every command up to it has been enqueued by now.
    pub(crate) fn close(&self) -> u64 {
        let next = fresh();
        self.current.fetch_max(next, SeqCst);
        next - 1
    }

    pub(crate) fn note_finished(&self, ticket: u64) {
        self.finished.fetch_max(ticket, SeqCst);
    }

    pub(crate) fn has_finished(&self, ticket: u64) -> bool {
        self.finished.load(SeqCst) >= ticket
    }
}
