//! A queue of packets from one rank to another.
//!
//! Each packet has a slot, whose first cache line holds its stamp, its header and the start of
//! small data, so that a small packet crosses between cores in one transfer. Larger data goes
//! through a circular buffer.

use std::sync::atomic::Ordering;

use super::heap::Loan;
use super::prefetch;
use super::sync::{AtomicU32, SLOTS, Shared};
use crate::call::{Header, Span};

const INLINE_BYTES: usize = 224;
const PREFETCHED_BYTES: usize = 4096;
/// In place of a length: the slot holds a [`Loan`].
const LENT: u32 = u32::MAX;

#[repr(C, packed(4))]
pub(super) struct Letter {
    pub(super) length: u32,
    pub(super) header: Header,
    /// The data itself, its offset in the buffer, or a loan.
    pub(super) body: [u8; INLINE_BYTES],
}

#[repr(C, align(128))]
pub(super) struct Slot {
    /// The number of packets sent, up to this one.
    pub(super) stamp: AtomicU32,
    pub(super) letter: Shared<Letter>,
}

/// All zeros is its initial state.
#[repr(C, align(4096))]
pub(super) struct Control {
    pub(super) slots: [Slot; SLOTS],
    pub(super) released: AtomicU32,
}

/// Where a ring lies in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Ring {
    pub(super) control: *const Control,
    /// Its length is a power of two.
    pub(super) buffer: Span,
}

// SAFETY: the stamps and the count of released packets pass its memory between the two ends.
unsafe impl Send for Ring {}

impl Ring {
    pub(super) const fn bytes(capacity: usize) -> usize {
        size_of::<Control>() + capacity
    }

    /// The ring in `memory`, which has the [`bytes`](Self::bytes) of some capacity.
    pub(super) fn within(memory: Span) -> Self {
        Self { control: memory.start.cast(), buffer: memory.part(size_of::<Control>()..usize::MAX) }
    }

    #[inline]
    fn control(&self) -> &Control {
        // SAFETY: the ends exist only while the ring is mapped, and it has interior mutability.
        unsafe { &*self.control }
    }

    #[inline]
    fn slot(&self, packet: u32) -> &Slot {
        &self.control().slots[packet as usize % SLOTS]
    }
}

pub(super) struct Sender {
    ring: Ring,
    sent: u64,
    /// The last seen count of released packets; reading the real one costs a cache miss.
    released: u64,
    /// Positions in the buffer, counted without wrapping: its end, and where each slot's data starts.
    end: u64,
    starts: [u64; SLOTS],
}

impl Sender {
    /// # Safety
    ///
    /// The ring is new, has no other sender, and stays mapped while this is used.
    pub(super) unsafe fn new(ring: Ring) -> Self {
        Self { ring, sent: 0, released: 0, end: 0, starts: [0; SLOTS] }
    }

    pub(super) fn capacity(&self) -> usize {
        self.ring.buffer.length
    }

    /// `data` is no longer than the ring's capacity.
    #[inline]
    pub(super) fn send(&mut self, header: &Header, data: &[u8]) -> bool {
        if data.len() <= INLINE_BYTES {
            if !self.find_room(self.end) {
                return false;
            }
            self.publish(header, data.len() as u32, data, self.end);
            return true;
        }
        let (capacity, length) =
            (self.ring.buffer.length as u64, data.len().next_multiple_of(128) as u64);
        let wraps = (self.end & (capacity - 1)) + length > capacity;
        let start = if wraps { self.end.next_multiple_of(capacity) } else { self.end };
        if !self.find_room(start + length) {
            return false;
        }
        let offset = start & (capacity - 1);
        let room = self.ring.buffer.part(offset as usize..offset as usize + data.len());
        // SAFETY: the room lies in the buffer, where no unreleased packet does.
        unsafe { room.start.copy_from_nonoverlapping(data.as_ptr(), room.length) };
        self.publish(header, data.len() as u32, &offset.to_ne_bytes(), start + length);
        // The next packet is likely as long. Taking its lines now, while this one is on its way,
        // makes it a third quicker.
        let next = (self.end & (capacity - 1)) as usize;
        let next = self.ring.buffer.part(next..next + data.len().min(PREFETCHED_BYTES));
        prefetch::for_writing(next);
        true
    }

    pub(super) fn lend(&mut self, header: &Header, loan: Loan) -> Option<u64> {
        self.find_room(self.end).then(|| {
            self.publish(header, LENT, bytemuck::bytes_of(&loan), self.end);
            self.sent
        })
    }

    pub(super) fn is_released(&mut self, ticket: u64) -> bool {
        self.refresh();
        self.released >= ticket
    }

    fn refresh(&mut self) {
        let released = self.ring.control().released.load(Ordering::Acquire);
        self.released = self.sent - u64::from((self.sent as u32).wrapping_sub(released));
    }

    /// Whether a slot is free, and the buffer up to `end`.
    #[inline]
    fn find_room(&mut self, end: u64) -> bool {
        let has_room = |this: &Self| match this.sent - this.released {
            0 => true,
            unreleased => {
                let oldest = this.starts[this.released as usize % SLOTS];
                unreleased < SLOTS as u64 && end - oldest <= this.ring.buffer.length as u64
            }
        };
        has_room(self) || {
            self.refresh();
            has_room(self)
        }
    }

    #[inline]
    fn publish(&mut self, header: &Header, length: u32, body: &[u8], end: u64) {
        self.starts[self.sent as usize % SLOTS] = std::mem::replace(&mut self.end, end);
        let slot = self.ring.slot(self.sent as u32);
        self.sent += 1;
        slot.letter.with_mut(|letter| {
            // SAFETY: the slot has been released.
            let letter = unsafe { &mut *letter };
            letter.body[..body.len()].copy_from_slice(body);
            letter.length = length;
            letter.header = *header;
        });
        slot.stamp.store(self.sent as u32, Ordering::Release);
        // Taking the next slot's line from the receiver now halves the next packet's latency.
        let next = std::ptr::from_ref(self.ring.slot(self.sent as u32));
        prefetch::for_writing(Span { start: next.cast_mut().cast(), length: 1 });
    }
}

pub(super) enum Content {
    Copied(Span),
    Lent(Loan),
}

pub(super) struct Receiver {
    ring: Ring,
    released: u32,
}

impl Receiver {
    /// # Safety
    ///
    /// The ring is new, has no other receiver, and stays mapped while this is used.
    pub(super) unsafe fn new(ring: Ring) -> Self {
        Self { ring, released: 0 }
    }

    #[inline]
    pub(super) fn peek(&self) -> Option<(Header, Content)> {
        let slot = self.ring.slot(self.released);
        if slot.stamp.load(Ordering::Acquire) != self.released.wrapping_add(1) {
            return None;
        }
        // SAFETY: the stamp says that the sender has finished with the slot.
        let letter = slot.letter.with(|letter| unsafe { &*letter });
        let body = &letter.body;
        let content = match letter.length as usize {
            _ if letter.length == LENT => {
                Content::Lent(bytemuck::pod_read_unaligned(&body[..size_of::<Loan>()]))
            }
            length @ ..=INLINE_BYTES => Content::Copied(Span::of(&body[..length])),
            length => {
                let offset = bytemuck::pod_read_unaligned::<u64>(&body[..8]) as usize;
                Content::Copied(self.ring.buffer.part(offset..offset + length))
            }
        };
        Some((letter.header, content))
    }

    #[inline]
    pub(super) fn release(&mut self) {
        self.released = self.released.wrapping_add(1);
        self.ring.control().released.store(self.released, Ordering::Release);
    }
}
