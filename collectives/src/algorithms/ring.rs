//! Large operands among many hosts, whose leaders stand in a ring with one share each.
//!
//! A leader deals with those 1, 2, 4 and so on positions away, and passes on twice as many shares
//! at each doubling. So it moves no more bytes than it would from neighbour to neighbour, in a
//! number of rounds that is the logarithm of the ring's size, whatever that size is.

use std::ops::Range;

use super::{Flow, shares};
use crate::arithmetic::Store;
use crate::call::Span;
use crate::exchange::{Exchange, Leg, Plan};
use crate::layout::Circle;
use crate::{Operation, Result};

struct Ring<'a> {
    flow: &'a Flow<'a>,
    leaders: &'a Circle,
    /// All the shares, which are read and written in place.
    whole: Span,
    share: &'a dyn Fn(usize) -> Range<usize>,
}

/// Shares on their way: the other leader, the first share, and their number. Positions wrap.
type Load = (usize, usize, usize);

impl Flow<'_> {
    /// Runs any collective but a scatter, a gather or an all-to-all, with the contract of
    /// [`Peers::run`](super::Peers::run) for all the places that a leader stands for.
    pub(super) unsafe fn around_ring(
        &self,
        leaders: &Circle,
        input: Span,
        output: Span,
    ) -> Result<()> {
        let operation = self.pattern.operation;
        let even = shares(self.bytes, leaders.size());
        let blocks = |member| leaders.blocks(member, self.bytes);
        let is_split = operation.splits_input() || operation.splits_output();
        let share: &dyn Fn(usize) -> Range<usize> = if is_split { &blocks } else { &even };
        let root = leaders.member_for(self.pattern.root).unwrap_or(0);
        let has_room = output.length == self.whole_bytes();
        self.with_scratch(if has_room { 0 } else { self.whole_bytes() }, |scratch| {
            let whole = if has_room { output } else { scratch };
            let own = whole.part(share(leaders.position));
            let ring = Ring { flow: self, leaders, whole, share };
            // SAFETY: each copy is between equal lengths, and the ring stays within `whole`.
            unsafe {
                input.copy_to(if operation == Operation::Allgather { own } else { whole });
                match operation {
                    Operation::Allgather => ring.allgather(),
                    Operation::Broadcast => ring.scatter(root).and_then(|()| ring.allgather()),
                    Operation::Allreduce => ring.reduce_scatter().and_then(|()| ring.allgather()),
                    Operation::Reduce => ring.reduce_scatter().and_then(|()| ring.gather(root)),
                    _ => ring.reduce_scatter().map(|()| own.copy_to(output)),
                }
            }
        })
    }
}

/// These need `whole` to be valid and writable.
impl Ring<'_> {
    fn distances(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (0..self.leaders.size().next_power_of_two().ilog2()).map(|power| 1 << power)
    }

    /// What goes between this leader and the one `distance` before it, and the one as far after it.
    fn loads(&self, distance: usize) -> [Load; 2] {
        let (own, size) = (self.leaders.position, self.leaders.size());
        let count = distance.min(size - distance);
        [(own + size - distance, own, count), (own + distance, own + distance, count)]
    }

    /// The same within the binomial tree under `root`, where either may be missing.
    fn branches(&self, distance: usize, root: usize) -> [Option<Load>; 2] {
        let (own, size) = (self.leaders.position, self.leaders.size());
        let offset = (own + size - root) % size;
        let has_parent = offset % (2 * distance) == distance;
        let has_child = offset.is_multiple_of(2 * distance) && offset + distance < size;
        let count_from = |offset: usize| distance.min(size - offset);
        [
            has_parent.then(|| (own + size - distance, own, count_from(offset))),
            has_child.then(|| (own + distance, own + distance, count_from(offset + distance))),
        ]
    }

    unsafe fn allgather(&self) -> Result<()> {
        self.distances().map(|it| self.loads(it)).try_for_each(|[before, after]| {
            // SAFETY: as the caller promises.
            unsafe { self.pass(Some(before), Some(after), false) }
        })
    }

    unsafe fn reduce_scatter(&self) -> Result<()> {
        self.distances().rev().map(|it| self.loads(it)).try_for_each(|[before, after]| {
            // SAFETY: as the caller promises.
            unsafe { self.pass(Some(after), Some(before), true) }
        })
    }

    unsafe fn scatter(&self, root: usize) -> Result<()> {
        self.distances().rev().map(|it| self.branches(it, root)).try_for_each(|[parent, child]| {
            // SAFETY: as the caller promises.
            unsafe { self.pass(child, parent, false) }
        })
    }

    unsafe fn gather(&self, root: usize) -> Result<()> {
        self.distances().map(|it| self.branches(it, root)).try_for_each(|[parent, child]| {
            // SAFETY: as the caller promises.
            unsafe { self.pass(parent, child, false) }
        })
    }

    /// The load's bytes before the ring closes, or after it if `is_wrapped`, unless there are none.
    fn span(&self, (other, first, count): Load, is_wrapped: bool) -> Option<(usize, Span)> {
        let size = self.leaders.size();
        let end = first % size + count;
        let run =
            if is_wrapped { 0..end.saturating_sub(size) } else { first % size..end.min(size) };
        let bytes = (self.share)(run.start).start..(self.share)(run.end.checked_sub(1)?).end;
        (!bytes.is_empty()).then(|| (self.leaders.ranks[other % size], self.whole.part(bytes)))
    }

    /// The two loads have no share in common.
    unsafe fn pass(&self, out: Option<Load>, into: Option<Load>, reduces: bool) -> Result<()> {
        let Flow { peers, header, arithmetic, .. } = *self.flow;
        for is_wrapped in [false, true] {
            let outgoing = out.and_then(|load| self.span(load, is_wrapped));
            let incoming = into.and_then(|load| self.span(load, is_wrapped));
            let own = incoming.filter(|_| reduces).map(|(_, span)| (span, span));
            let arithmetic = own.map(|_| arithmetic);
            let plan = Plan { position: 0, arithmetic, overwrites: false, store: Store::Cached };
            // SAFETY: the spans are parts of `whole` that do not overlap.
            let mut exchange = unsafe { Exchange::new(header, plan, own) };
            exchange.legs.extend(outgoing.map(|(peer, span)| Leg::new(peer, Some(span), None)));
            exchange.legs.extend(incoming.map(|(peer, span)| Leg::new(peer, None, Some(span))));
            peers.endpoint.drive(&mut exchange, peers.members)?;
        }
        Ok(())
    }
}
