//! Device memory, and the record of its use that orders work between queues.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::backend::Memory;
use crate::queue::QueueState;
use crate::{Device, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// The tickets of one queue's last commands on an allocation. A queue finishes its work before it
/// is dropped, so a dead one needs no waiting for.
#[derive(Clone)]
struct Use {
    queue: Weak<QueueState>,
    last_access: u64,
    last_write: u64,
}

pub(crate) struct Allocation {
    pub(crate) memory: Box<dyn Memory>,
    uses: Mutex<SmallVec<[Use; 2]>>,
    pub(crate) device: Device,
}

impl Allocation {
    pub(crate) fn new(device: Device, memory: Box<dyn Memory>) -> Arc<Self> {
        Arc::new(Self { memory, uses: Mutex::default(), device })
    }

    /// Makes `queue` wait for the commands of other queues that conflict with `access`.
    pub(crate) fn order(&self, queue: &Arc<QueueState>, access: Access) -> Result<()> {
        for earlier in self.uses.lock().iter() {
            if earlier.queue.as_ptr() != Arc::as_ptr(queue)
                && let Some(other) = earlier.queue.upgrade()
            {
                let ticket = match access {
                    Access::Read => earlier.last_write,
                    Access::Write => earlier.last_access,
                };
                queue.follow(&other, ticket)?;
            }
        }
        Ok(())
    }

    /// Notes that `queue`'s command `ticket` used this memory.
    pub(crate) fn note_use(&self, queue: &Arc<QueueState>, ticket: u64, access: Access) {
        let write_ticket = if access == Access::Write { ticket } else { 0 };
        let mut uses = self.uses.lock();
        if let Some(known) = uses.iter_mut().find(|it| it.queue.as_ptr() == Arc::as_ptr(queue)) {
            known.last_access = known.last_access.max(ticket);
            known.last_write = known.last_write.max(write_ticket);
        } else {
            uses.retain(|it| it.queue.strong_count() > 0);
            let queue = Arc::downgrade(queue);
            uses.push(Use { queue, last_access: ticket, last_write: write_ticket });
        }
    }

    /// The live queues that have written this memory.
    pub(crate) fn writers(&self) -> SmallVec<[Arc<QueueState>; 2]> {
        let uses = self.uses.lock();
        uses.iter().filter(|it| it.last_write > 0).filter_map(|it| it.queue.upgrade()).collect()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.memory.outlives_work() {
            return;
        }
        for last in self.uses.get_mut().iter() {
            if let Some(queue) = last.queue.upgrade()
                && let Err(error) = queue.finish_through(last.last_access)
            {
                tracing::warn!(%error, "work on a dropped buffer failed");
            }
        }
    }
}
