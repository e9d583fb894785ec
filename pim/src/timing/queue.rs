//! The requests that wait in a controller.

use std::collections::VecDeque;

use super::Request;

/// Up to 64 requests, oldest first. Sets of them are bit masks over their positions, so that the
/// controller finds its next command without walking the queue.
#[derive(Clone)]
pub(super) struct Queue {
    /// Each request with its position in the stream.
    entries: VecDeque<(Request, u64)>,
    admitted: u64,
    by_bank: Vec<u64>,
    barriers: u64,
    pub(super) writes: u64,
    /// Requests whose row is open.
    pub(super) hits: u64,
    /// Requests whose bank has no open row.
    pub(super) closed: u64,
}

/// The positions of the bits that are set, lowest first.
pub(super) fn members(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

/// The positions before the lowest member of `set`, or all if it is empty.
fn before_first(set: u64) -> u64 {
    !set & set.wrapping_sub(1)
}

impl Queue {
    pub(super) fn new(banks: usize) -> Self {
        let (entries, by_bank) = (VecDeque::with_capacity(64), vec![0; banks]);
        Self { entries, admitted: 0, by_bank, barriers: 0, writes: 0, hits: 0, closed: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn oldest(&self) -> Option<(Request, u64)> {
        self.entries.front().copied()
    }

    pub(super) fn get(&self, position: usize) -> Request {
        self.entries[position].0
    }

    pub(super) fn of_bank(&self, bank: u8) -> u64 {
        self.by_bank[usize::from(bank)]
    }

    /// Those that may issue: the ones ahead of the first barrier, or a barrier at the head.
    pub(super) fn issuable(&self) -> u64 {
        before_first(self.barriers) | 1
    }

    /// Those whose row may be opened. This looks past a barrier at the head.
    pub(super) fn openable(&self) -> u64 {
        before_first(self.barriers & !1)
    }

    /// Those that keep their row open: up to the first barrier, and that too.
    pub(super) fn current_group(&self) -> u64 {
        before_first(self.barriers) << 1 | 1
    }

    /// Whether an older request waits for the burst that the hit at `position` wants.
    pub(super) fn is_overtaking(&self, position: usize) -> bool {
        let request = self.get(position);
        let older = self.of_bank(request.bank) & self.hits & ((1 << position) - 1);
        members(older).any(|other| self.get(other).column == request.column)
    }

    pub(super) fn push(&mut self, request: Request, open_row: Option<u16>) {
        let position = self.len();
        self.by_bank[usize::from(request.bank)] |= 1 << position;
        self.barriers |= u64::from(request.barrier) << position;
        self.writes |= u64::from(request.write) << position;
        self.hits |= u64::from(open_row == Some(request.row)) << position;
        self.closed |= u64::from(open_row.is_none()) << position;
        self.entries.push_back((request, self.admitted));
        self.admitted += 1;
    }

    /// Takes a request out, and gives its position in the stream.
    pub(super) fn remove(&mut self, position: usize) -> u64 {
        let older = (1 << position) - 1;
        let close_gap = |set: &mut u64| *set = *set & older | *set >> 1 & !older;
        self.by_bank.iter_mut().for_each(close_gap);
        for set in [&mut self.barriers, &mut self.writes, &mut self.hits, &mut self.closed] {
            close_gap(set);
        }
        let entry = match position {
            0 => self.entries.pop_front(),
            _ => self.entries.remove(position),
        };
        entry.map_or(0, |(_, number)| number)
    }

    pub(super) fn open(&mut self, bank: u8, row: u16) {
        self.closed &= !self.of_bank(bank);
        for position in members(self.of_bank(bank)) {
            self.hits |= u64::from(self.get(position).row == row) << position;
        }
    }

    pub(super) fn close(&mut self, bank: u8) {
        self.closed |= self.of_bank(bank);
        self.hits &= !self.of_bank(bank);
    }
}
