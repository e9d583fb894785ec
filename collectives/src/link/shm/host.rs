//! A rank's share in its host's memory: buffers, and boards for its communicators.

use std::sync::Arc;

use parking_lot::Mutex;
use xpu_core::backend::Memory;

use super::board::Board;
use super::heap::{Heap, Loan};
use super::segment::Segment;
use crate::Result;
use crate::call::Span;

#[derive(Clone)]
pub(crate) struct Host {
    pub(super) segment: Arc<Segment>,
    pub(super) heap: Arc<Mutex<Heap>>,
}

impl Host {
    pub(super) fn new(segment: Arc<Segment>) -> Self {
        Self { heap: Arc::new(Mutex::new(Heap::new(segment.clone()))), segment }
    }

    /// Zeroed memory that other ranks can read where it lies, until the file is used up.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        self.heap.lock().allocate(bytes)
    }

    #[inline]
    pub(super) fn loan_of(&self, data: Span) -> Option<Loan> {
        self.heap.lock().loan_of(data)
    }

    /// The offset of a new board, which is never 0, until the file is used up.
    pub(crate) fn reserve_board(&self, members: usize) -> Option<u64> {
        self.segment.reserve(Board::bytes(members))
    }

    /// Takes the seat at `position` of the board that was reserved at `offset`, or of the one for
    /// all the host's ranks. A seat is a rank's number in the job, and on this host.
    pub(crate) fn open_board(
        &self,
        offset: Option<u64>,
        seats: Vec<(usize, usize)>,
        position: usize,
    ) -> Result<Board> {
        let offset = offset.unwrap_or(self.segment.first_board());
        // SAFETY: each board is reserved for one communicator, whose ranks each open it once.
        unsafe { Board::open(self.clone(), offset, seats, position) }
    }
}
