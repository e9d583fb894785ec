//! Collectives within one circle, where each block goes straight to the rank that needs it.

use std::ops::Range;

use super::{Flow, shares};
use crate::arithmetic::Store;
use crate::call::Span;
use crate::exchange::{Exchange, Leg, Plan};
use crate::layout::Circle;
use crate::pattern::{Pattern, Route};
use crate::{Operation, Result};

/// On a board, from this much work for one rank, sharing it out pays for a second round.
const SHARED_WORK_BYTES: usize = 32 << 10;

/// Over a link it pays from this block size, as each rank adds a packet to that round too.
const LINKED_BYTES: usize = 32 << 10;

/// There a root's work is shared out only from this much, as the others had none before.
const LINKED_ROOT_BYTES: usize = 2 << 20;

/// Two ranks gain from sharing only where their operands overflow their own caches, and the result
/// is not yet large enough to bypass the common one.
const SHARED_PAIR_BYTES: Range<usize> = 2 << 20..16 << 20;

/// Over a link they gain from this size, at which halving the arithmetic pays for the round.
const LINKED_PAIR_BYTES: usize = 512 << 10;

/// Within a host, shares are cut to this size, so that the second round finds them in the cache.
const CACHED_SHARE_BYTES: usize = 256 << 10;

/// Which members of a circle exchange packets, even empty ones. On a board all do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    All,
    /// To the first member.
    Up,
    /// From the first member.
    Down,
}

/// One movement of blocks within a circle. The pattern's root is a position in it.
#[derive(Clone, Copy)]
pub(crate) struct Round {
    pub(crate) pattern: Pattern,
    /// The one member that takes anything, if there is only one.
    pub(crate) taker: Option<usize>,
    pub(crate) reach: Reach,
    pub(crate) store: Store,
}

impl Round {
    #[inline]
    pub(super) fn new(operation: Operation, root: usize, reach: Reach, output: Span) -> Self {
        let taker = matches!(operation, Operation::Gather | Operation::Reduce).then_some(root);
        let store = Store::for_result(output.length);
        Self { pattern: Pattern { operation, root }, taker, reach, store }
    }

    #[inline]
    pub(crate) fn route(&self, from: usize, to: usize) -> Option<Route> {
        self.pattern.route(from, to).filter(|_| self.taker.is_none_or(|taker| taker == to))
    }
}

/// In all of these, the spans are valid, the output is writable, and both have the blocks that the
/// round gives this rank. They overlap only as in an in-place call.
impl Flow<'_> {
    /// Runs the whole collective in a circle that stands for every rank.
    #[inline]
    pub(super) unsafe fn at_top(&self, circle: &Circle, input: Span, output: Span) -> Result<()> {
        let root = circle.member_for(self.pattern.root).unwrap_or(0);
        let round = Round::new(self.pattern.operation, root, Reach::All, output);
        // SAFETY: as the caller promises.
        unsafe { self.in_circle(circle, round, self.bytes, input, output) }
    }

    /// Runs `round` on blocks of `bytes`, or two rounds that spread its work over the members.
    #[inline]
    pub(super) unsafe fn in_circle(
        &self,
        circle: &Circle,
        round: Round,
        bytes: usize,
        input: Span,
        output: Span,
    ) -> Result<()> {
        let operation = round.pattern.operation;
        let Some(halves) = self.halves(circle, round, bytes) else {
            let is_split = operation.splits_input() || operation.splits_output();
            let block = |member| if is_split { circle.blocks(member, bytes) } else { 0..bytes };
            // SAFETY: as the caller promises.
            return unsafe { self.round(circle, round, input, output, block) };
        };
        let [first, second] =
            halves.map(|it| Round::new(it, round.pattern.root, Reach::All, output));
        // The second round reads what the first writes.
        let first = Round { store: Store::Cached, ..first };
        let stride = if circle.is_local { circle.size() * CACHED_SHARE_BYTES } else { bytes };
        for start in (0..bytes).step_by(stride) {
            let part = start..start + stride.min(bytes - start);
            let share = shares(part.len(), circle.size());
            let input = input.part(part.clone());
            let output = output.part(part);
            let own = share(circle.position);
            self.with_scratch(if output.length > 0 { 0 } else { own.len() }, |scratch| {
                let own = if output.length > 0 { output.part(own) } else { scratch };
                // SAFETY: the shares lie within the caller's spans or the scratch.
                unsafe {
                    self.round(circle, first, input, own, share)?;
                    self.round(circle, second, own, output, share)
                }
            })?;
        }
        Ok(())
    }

    /// The rounds that give each member charge of a share and then pass it on, if that is faster.
    #[inline]
    fn halves(&self, circle: &Circle, round: Round, bytes: usize) -> Option<[Operation; 2]> {
        let size = circle.size();
        let work = bytes.saturating_mul(size);
        let (is_large, pair_gains) = match round.reach {
            _ if circle.is_local => (work >= SHARED_WORK_BYTES, SHARED_PAIR_BYTES.contains(&bytes)),
            Reach::All => (bytes >= LINKED_BYTES, bytes >= LINKED_PAIR_BYTES),
            Reach::Up | Reach::Down => return None,
        };
        let burdens_root = is_large && size > 3 && (circle.is_local || work >= LINKED_ROOT_BYTES);
        match round.pattern.operation {
            Operation::Allreduce if is_large && (size > 2 || self.overwrites || pair_gains) => {
                Some([Operation::ReduceScatter, Operation::Allgather])
            }
            Operation::Reduce if burdens_root => {
                Some([Operation::ReduceScatter, Operation::Gather])
            }
            Operation::Broadcast if burdens_root && !circle.is_local => {
                Some([Operation::Scatter, Operation::Allgather])
            }
            _ => None,
        }
    }

    /// `block` gives each member's part of an operand that is split, and the whole of any other.
    #[inline]
    unsafe fn round(
        &self,
        circle: &Circle,
        round: Round,
        input: Span,
        output: Span,
        block: impl Fn(usize) -> Range<usize>,
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            match &self.peers.layout.board {
                Some(board) if circle.is_local => {
                    board.lock().round(self, round, input, output, block)
                }
                _ => self.over_link(&circle.ranks, circle.position, round, input, output, block),
            }
        }
    }

    /// Runs a round among `ranks`, of which this one is at `position`.
    #[inline]
    pub(super) unsafe fn over_link(
        &self,
        ranks: &[usize],
        position: usize,
        round: Round,
        input: Span,
        output: Span,
        block: impl Fn(usize) -> Range<usize>,
    ) -> Result<()> {
        let operation = round.pattern.operation;
        let read = |index| if operation.splits_input() { input.part(block(index)) } else { input };
        let write =
            |index| if operation.splits_output() { output.part(block(index)) } else { output };
        let own = round.route(position, position);
        let plan = Plan {
            position,
            arithmetic: (operation.reduces() && own.is_some()).then_some(self.arithmetic),
            overwrites: operation == Operation::Allreduce && input.start == output.start,
            store: round.store,
        };
        let own = own.map(|route| (read(route.input_block), write(route.output_block)));
        // SAFETY: every span is a block of the caller's.
        let mut exchange = unsafe { Exchange::new(self.header, plan, own) };
        let talks = |from: usize, to: usize| match round.reach {
            Reach::All => true,
            Reach::Up => to == 0,
            Reach::Down => from == 0,
        };
        for (other, &peer) in ranks.iter().enumerate().filter(|it| it.0 != position) {
            let outgoing = talks(position, other).then(|| {
                round.route(position, other).map_or(Span::EMPTY, |it| read(it.input_block))
            });
            let incoming = talks(other, position).then(|| {
                round.route(other, position).map_or(Span::EMPTY, |it| write(it.output_block))
            });
            if outgoing.is_some() || incoming.is_some() {
                exchange.legs.push(Leg::new(peer, outgoing, incoming));
            }
        }
        self.peers.endpoint.drive(&mut exchange, self.peers.members)
    }
}
