//! Device memory, and the record of its use that orders work between queues.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::backend::Memory;
use crate::queue::{QueueState, WeakQueue};
use crate::{Device, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Read,
    Write,
}

/// The tickets of one queue's last commands on an allocation. A queue finishes its work before it
/// is dropped, so a dead one needs no waiting for.
struct Use {
    queue: WeakQueue,
    last_access: u64,
    last_write: u64,
}

type Uses = SmallVec<[Use; 2]>;

/// Memory that no buffer owns, and the work that may still be using it. Its next owner inherits
/// that work, so reusing it never makes the host wait.
pub(crate) struct Block {
    memory: Box<dyn Memory>,
    uses: Uses,
    /// Its size, if the device's allocator made it.
    pub(crate) bytes: Option<usize>,
}

impl Block {
    pub(crate) fn new(memory: Box<dyn Memory>, bytes: Option<usize>) -> Self {
        Self { memory, uses: Uses::new(), bytes }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        for last in self.uses.iter().filter(|_| !self.memory.outlives_work()) {
            if let Some(queue) = last.queue.upgrade()
                && let Err(error) = queue.finish_through(last.last_access)
            {
                tracing::warn!(%error, "work on a dropped buffer failed");
            }
        }
    }
}

/// What stays behind when memory moves between a block and an allocation.
struct Moved;

impl Memory for Moved {}

pub(crate) struct Allocation {
    pub(crate) memory: Box<dyn Memory>,
    uses: Mutex<Uses>,
    /// While only one queue uses it, that queue's last ticket, twice, plus 1 if it wrote. A
    /// command that would add nothing to this takes no lock.
    sole_use: AtomicU64,
    /// Its size, if the device's allocator made it.
    pub(crate) bytes: Option<usize>,
    pub(crate) device: Device,
}

impl Allocation {
    pub(crate) fn new(device: Device, mut block: Block) -> Arc<Self> {
        let memory = std::mem::replace(&mut block.memory, Box::new(Moved));
        let mut uses = std::mem::take(&mut block.uses);
        uses.retain(|earlier| !earlier.queue.has_ended());
        // The new owner writes before it reads, and a write waits for every access.
        uses.iter_mut().for_each(|earlier| earlier.last_write = 0);
        Arc::new(Self {
            memory,
            uses: Mutex::new(uses),
            sole_use: 0.into(),
            bytes: block.bytes,
            device,
        })
    }

    #[inline]
    fn is_noted(&self, ticket: u64, access: Access) -> bool {
        let sole_use = self.sole_use.load(Ordering::Acquire);
        sole_use / 2 == ticket && (access == Access::Read || sole_use % 2 == 1)
    }

    /// Makes `queue` wait for the commands of other queues that conflict with `access`.
    #[inline]
    pub(crate) fn order(&self, queue: &Arc<QueueState>, access: Access) -> Result<()> {
        if self.is_noted(queue.tickets.current(), access) {
            Ok(())
        } else {
            self.follow_others(queue, access)
        }
    }

    fn follow_others(&self, queue: &Arc<QueueState>, access: Access) -> Result<()> {
        for earlier in self.uses.lock().iter().filter(|earlier| !earlier.queue.is(queue)) {
            let ticket = match access {
                Access::Read => earlier.last_write,
                Access::Write => earlier.last_access,
            };
            if let Some(other) = earlier.queue.upgrade() {
                queue.follow(&other, ticket)?;
            }
        }
        Ok(())
    }

    /// Notes that `queue`'s command `ticket` used this memory.
    #[inline]
    pub(crate) fn note_use(&self, queue: &Arc<QueueState>, ticket: u64, access: Access) {
        if !self.is_noted(ticket, access) {
            self.note_new_use(queue, ticket, access);
        }
    }

    fn note_new_use(&self, queue: &Arc<QueueState>, ticket: u64, access: Access) {
        let write_ticket = if access == Access::Write { ticket } else { 0 };
        let mut uses = self.uses.lock();
        if let Some(known) = uses.iter_mut().find(|it| it.queue.is(queue)) {
            known.last_access = known.last_access.max(ticket);
            known.last_write = known.last_write.max(write_ticket);
        } else {
            // A failed queue is remembered for as long as its output may be here.
            uses.retain(|it| !it.queue.has_ended_well());
            let queue = WeakQueue::new(queue);
            uses.push(Use { queue, last_access: ticket, last_write: write_ticket });
        }
        let sole_use = match &uses[..] {
            [sole] => sole.last_access * 2 + u64::from(sole.last_write == sole.last_access),
            _ => 0,
        };
        self.sole_use.store(sole_use, Ordering::Release);
    }

    /// Reports a kernel that failed on a queue that has written this memory.
    pub(crate) fn check_faults(&self) -> Result<()> {
        let writers: SmallVec<[WeakQueue; 2]> = (self.uses.lock().iter())
            .filter(|it| it.last_write > 0)
            .map(|it| it.queue.clone())
            .collect();
        writers.iter().try_for_each(|queue| queue.check_faults(&self.device))
    }

    /// Moves its memory out, just before it is dropped.
    pub(crate) fn take_block(&mut self) -> Block {
        let memory = std::mem::replace(&mut self.memory, Box::new(Moved));
        let uses = std::mem::take(self.uses.get_mut());
        Block { memory, uses, bytes: self.bytes.take() }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let block = self.take_block();
        self.device.0.allocator.give_back(block);
    }
}
