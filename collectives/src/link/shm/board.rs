//! Where the ranks of a communicator on one host run its collectives.
//!
//! In each step every member posts one notice, and reads those of all. Its data is either in a
//! buffer that the others can read where it lies, or is copied once, a piece at a time, to the
//! member's area. There are two areas, so a piece is written while the last one is being read.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering, fence};

use memmap2::MmapRaw;
use smallvec::SmallVec;

use super::heap::{Borrowed, Loan};
use super::host::Host;
use super::notice::{BODY_BYTES, Kind, Notice, Notices};
use super::prefetch;
use super::private::Address;
use crate::algorithms::{Flow, Round};
use crate::call::{Header, Span};
use crate::endpoint::{Progress, Task};
use crate::mailbox::Mailbox;
use crate::{Operation, Result, arithmetic};

const AREA_BYTES: usize = 256 << 10;
/// Data starts up to this far into an area. A copy is fastest between addresses that agree within a
/// cache line, and slowest between those that nearly agree within a page of this size.
const SKEW_BYTES: usize = 4096;
/// Before the notices: the number of members that have left.
const PREFACE_BYTES: usize = size_of::<Notice>();
/// Less is copied, which is quicker than the step that ends a loan.
const LOAN_BYTES: usize = 4 << 10;
/// From this block size, a system call costs less than a copy through the area.
const FETCHED_BYTES: usize = 32 << 10;
/// Where one member gives or takes all, pieces are short, so that the other end starts early.
const FEWEST_PIPELINED: usize = 32 << 10;

pub(crate) struct Board {
    notices: Notices,
    /// Each member's number in the job, and among the ranks of this host.
    seats: Vec<(usize, usize)>,
    position: usize,
    borrowed: Vec<Borrowed>,
    /// Whether the members can read each other's own memory, once they have tried.
    can_fetch: Option<bool>,
    /// Whether the last step left somebody reading another's buffer.
    is_lent: bool,
    offset: u64,
    map: MmapRaw,
    host: Host,
}

/// A piece of a block that is ready to be read.
enum Source {
    Here(Span),
    There(Address),
}

impl Board {
    pub(super) fn bytes(members: usize) -> usize {
        Self::areas_offset(members) + 2 * members * (AREA_BYTES + SKEW_BYTES)
    }

    fn areas_offset(members: usize) -> usize {
        (PREFACE_BYTES + 2 * members * size_of::<Notice>()).next_multiple_of(4096)
    }

    /// # Safety
    ///
    /// The part of the file at `offset` is new, is long enough, and is opened once for each seat.
    pub(super) unsafe fn open(
        host: Host,
        offset: u64,
        seats: Vec<(usize, usize)>,
        position: usize,
    ) -> Result<Self> {
        let map = host.segment.map(offset, Self::bytes(seats.len()))?;
        Ok(Self {
            // SAFETY: the notices follow the preface, and the board keeps the map.
            notices: unsafe { Notices::new(map.as_ptr().add(PREFACE_BYTES).cast(), position) },
            borrowed: seats.iter().map(|_| Borrowed::default()).collect(),
            seats,
            position,
            can_fetch: None,
            is_lent: false,
            offset,
            map,
            host,
        })
    }

    #[inline]
    fn area(&self, member: usize, turn: usize) -> Span {
        let length = AREA_BYTES + SKEW_BYTES;
        let offset = Self::areas_offset(self.seats.len()) + (2 * member + turn) * length;
        Span { start: self.map.as_mut_ptr().wrapping_add(offset), length }
    }

    /// Posts what `write` puts in the body or the area, and waits for all to post. Says whether
    /// they made the same offer too.
    #[inline]
    fn step_once(&mut self, flow: &Flow<'_>, write: &impl Fn(Span, Span) -> Kind) -> Result<bool> {
        let areas = [0, 1].map(|turn| self.area(self.position, turn));
        // SAFETY: the last step ended, or the job is broken and makes no more calls.
        unsafe {
            self.notices.post(|turn, content| {
                content.kind = write(Span::of_mut(&mut content.body), areas[turn]);
                content.header = flow.header;
            });
        }
        let mut step = Step { board: self, header: &flow.header, is_same: true, disagrees: false };
        flow.peers.endpoint.drive(&mut step, flow.peers.members)?;
        let is_same = step.is_same;
        // Only a member that has seen every notice wakes the others, so that each wakes once.
        self.seats.iter().for_each(|&(_, seat)| self.host.segment.rank(seat).ring());
        if std::mem::take(&mut self.is_lent) {
            // A lender that has given up may have changed its own memory while it was fetched.
            fence(Ordering::SeqCst);
            self.host.segment.fault().map_or(Ok(()), Err)?;
        }
        Ok(is_same)
    }

    /// A step of a call that goes ahead. Members that offered an engine in it make it again.
    #[inline]
    fn step(&mut self, flow: &Flow<'_>, write: impl Fn(Span, Span) -> Kind) -> Result<()> {
        while !self.step_once(flow, &write)? {}
        Ok(())
    }

    /// Waits for every member.
    pub(crate) fn meet(&mut self, flow: &Flow<'_>) -> Result<()> {
        self.step(flow, |_, _| Kind::Copied)
    }

    /// Whether every member makes the offer in the flow's header.
    pub(crate) fn offer(&mut self, flow: &Flow<'_>) -> Result<bool> {
        self.step_once(flow, &|_, _| Kind::Copied)
    }

    /// Waits until nobody reads a member's buffer.
    #[inline]
    pub(crate) fn close(&mut self, flow: &Flow<'_>) -> Result<()> {
        if self.is_lent { self.meet(flow) } else { Ok(()) }
    }

    /// Containers and security modules often forbid it, so the members try it on each other.
    fn can_fetch(&mut self, flow: &Flow<'_>) -> Result<bool> {
        if let Some(known) = self.can_fetch {
            return Ok(known);
        }
        let secret = fastrand::u64(..).to_ne_bytes();
        let card = (Address::of(Span::of(&secret)), secret);
        // SAFETY: a body has room for it.
        self.step(flow, |body, _| unsafe { put(body, card, Kind::Copied) })?;
        let succeeds = (0..self.seats.len()).all(|member| {
            // SAFETY: all have posted a card.
            let (address, expected): (Address, [u8; 8]) = unsafe { self.get(member) };
            let mut found = [0; 8];
            // SAFETY: it writes `found`.
            unsafe { address.fetch(Span::of_mut(&mut found)) }.is_ok() && found == expected
        });
        // SAFETY: as above.
        self.step(flow, |body, _| unsafe { put(body, u8::from(succeeds), Kind::Copied) })?;
        // SAFETY: all have posted a byte.
        let can_fetch = (0..self.seats.len()).all(|member| unsafe { self.get::<u8>(member) } == 1);
        tracing::debug!(can_fetch, "tried to read the other ranks' memory");
        Ok(*self.can_fetch.insert(can_fetch))
    }

    /// # Safety
    ///
    /// The member has posted in this step, with a `T` in the body.
    #[inline]
    unsafe fn get<T>(&self, member: usize) -> T {
        // SAFETY: as the caller promises.
        unsafe { self.notices.read(member).body.as_ptr().cast::<T>().read_unaligned() }
    }

    /// Runs `round`, after which others may be reading `input` until the next step.
    ///
    /// # Safety
    ///
    /// The spans are valid, the output is writable, and both have the blocks that the round gives
    /// this member. `block` gives each one's part of an operand that is split, of which the first
    /// is the longest, and the whole of any other. The spans overlap only as in an in-place call.
    #[inline]
    pub(crate) unsafe fn round(
        &mut self,
        flow: &Flow<'_>,
        round: Round,
        input: Span,
        output: Span,
        block: impl Fn(usize) -> Range<usize>,
    ) -> Result<()> {
        let (own, size) = (self.position, self.seats.len());
        let operation = round.pattern.operation;
        let longest = block(0).len();
        let blocks = if operation.splits_input() { size } else { 1 };
        let room = match operation.has_root() {
            true => (longest * blocks / 4).clamp(FEWEST_PIPELINED, AREA_BYTES),
            false => AREA_BYTES,
        };
        let piece = (room / blocks / 64 * 64).min(longest);
        let is_inline = blocks * piece <= BODY_BYTES;
        // A member whose block is for itself alone keeps it to itself.
        let posts = |member: usize| round.pattern.gives(member) && round.taker != Some(member);
        let takes = round.pattern.takes(own) && round.taker.is_none_or(|taker| taker == own);
        let read = |index| if operation.splits_input() { input.part(block(index)) } else { input };
        let write =
            |index| if operation.splits_output() { output.part(block(index)) } else { output };

        let overwrites = operation == Operation::Allreduce && input.start == output.start;
        let may_lend = posts(own) && longest * blocks >= LOAN_BYTES && !overwrites;
        let loan = may_lend.then(|| self.host.loan_of(input)).flatten();
        // With one reader for each byte, a copy to the area is as much work again, and only
        // between two members does it keep pace with the reading.
        let is_fetched = matches!(operation, Operation::Scatter | Operation::Alltoall)
            && size > 2
            && longest >= FETCHED_BYTES
            && self.can_fetch(flow)?;

        // Ranks' operands tend to lie alike. A reduction's loads gain more from being aligned.
        let skew = (input.start.addr() + SKEW_BYTES / 2) % SKEW_BYTES;
        let skew = if operation.reduces() || piece < SKEW_BYTES { skew / 64 * 64 } else { skew };

        let mut start = 0;
        loop {
            let mut end = longest.min(start + piece);
            // SAFETY: a body has room for a description, and it or the area for the pieces.
            self.step(flow, |body, area| unsafe {
                match loan {
                    Some(loan) => return put(body, loan, Kind::Lent),
                    None if !posts(own) => return Kind::Copied,
                    None if is_fetched => return put(body, Address::of(input), Kind::Private),
                    None => {}
                }
                if !is_inline {
                    put(body, skew, Kind::Copied);
                }
                let room = if is_inline { body } else { area.part(skew..usize::MAX) };
                for index in (0..blocks).filter(|&index| blocks == 1 || index != own) {
                    let from = read(index).part(start..end);
                    let to = room.part(index * piece..index * piece + from.length);
                    prefetch::for_writing(to);
                    from.copy_to(to);
                }
                Kind::Copied
            })?;
            // SAFETY: all have posted.
            let kind_of = |member| unsafe { self.notices.read(member).kind };
            let mut kinds = (0..size).filter(|&member| posts(member)).map(kind_of);
            self.is_lent = kinds.clone().any(|kind| kind != Kind::Copied);
            if kinds.all(|kind| kind != Kind::Copied) {
                end = longest;
            }

            let index = if operation.splits_input() { own } else { 0 };
            let wanted = if operation.splits_input() { block(own).start } else { 0 } + start;
            let mut source = |member: usize| -> Result<Source> {
                if member == own {
                    return Ok(Source::Here(read(own).part(start..end)));
                }
                // SAFETY: all have posted, with a body of the kind that they say.
                unsafe {
                    let notice = self.notices.read(member);
                    Ok(match notice.kind {
                        Kind::Copied if is_inline => {
                            Source::Here(Span::of(&notice.body).part(index * piece..usize::MAX))
                        }
                        Kind::Copied => {
                            let area = self.area(member, self.notices.turn());
                            Source::Here(
                                area.part(self.get::<usize>(member) + index * piece..usize::MAX),
                            )
                        }
                        Kind::Lent => {
                            let loan = self.get::<Loan>(member);
                            let lent = self.borrowed[member].map(&self.host.segment, loan)?;
                            Source::Here(lent.part(wanted..usize::MAX))
                        }
                        Kind::Private => Source::There(self.get::<Address>(member).after(wanted)),
                    })
                }
            };
            if takes && operation.reduces() {
                let to = output.part(start..end);
                let mut sources = SmallVec::<[*const u8; 32]>::new();
                for member in 0..size {
                    if let Source::Here(from) = source(member)? {
                        sources.push(from.start);
                    }
                }
                // SAFETY: every source holds the piece, and only this member's may be the output.
                unsafe { prefetch::reduce(flow.arithmetic, &mut sources, own, to, round.store) };
            } else if takes {
                // Each member starts with another giver, so that they do not all wait for one cache.
                for member in (own..size).chain(0..own).filter(|&it| round.pattern.gives(it)) {
                    let to = write(member).part(start..end);
                    // SAFETY: the source holds the piece, and is the output itself or apart from it.
                    unsafe {
                        match source(member)? {
                            Source::Here(from) => {
                                arithmetic::copy(from.start, to.start, to.length, round.store);
                            }
                            Source::There(from) => from.fetch(to).map_err(|cause| {
                                super::private::failure(cause, flow.peers.layout, member)
                            })?,
                        }
                    }
                }
            }
            start = end;
            if start == longest {
                return Ok(());
            }
        }
    }
}

/// # Safety
///
/// `body` is writable, and has room for the value.
#[inline]
unsafe fn put<T>(body: Span, value: T, kind: Kind) -> Kind {
    // SAFETY: as the caller promises.
    unsafe { body.start.cast::<T>().write_unaligned(value) };
    kind
}

impl Drop for Board {
    fn drop(&mut self) {
        // SAFETY: the map starts with the count.
        let departures = unsafe { &*self.map.as_ptr().cast::<AtomicU32>() };
        if departures.fetch_add(1, Ordering::AcqRel) as usize + 1 == self.seats.len() {
            self.host.segment.free(self.offset, self.map.len());
        }
    }
}

/// The wait for all the notices of a step.
struct Step<'a> {
    board: &'a Board,
    header: &'a Header,
    is_same: bool,
    disagrees: bool,
}

impl Task for Step<'_> {
    #[inline]
    fn poll(&mut self, _mailbox: &mut Mailbox) -> Result<Progress> {
        let (notices, members) = (&self.board.notices, 0..self.board.seats.len());
        // It looks at all, and not only up to the first that is missing, so that the misses overlap.
        if !members.clone().fold(true, |all, member| all & notices.has_posted(member)) {
            return Ok(Progress::Stuck);
        }
        for member in members {
            // SAFETY: all have posted.
            let other = unsafe { notices.read(member) }.header;
            if other != *self.header {
                self.is_same = false;
                self.disagrees |= other.with_offer(0) != self.header.with_offer(0);
            }
        }
        Ok(if self.disagrees { Progress::Stuck } else { Progress::Done })
    }

    fn header(&self) -> Option<&Header> {
        Some(self.header)
    }

    fn awaited(&self) -> Vec<usize> {
        let seats = self.board.seats.iter().enumerate();
        seats.filter(|it| !self.board.notices.has_posted(it.0)).map(|(_, seat)| seat.0).collect()
    }

    fn disagrees(&self) -> bool {
        self.disagrees
    }
}
