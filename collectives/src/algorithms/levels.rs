//! Collectives across circles: up to each one's first member, on from there, and down again.

use super::circle::Reach;
use super::{Flow, Round};
use crate::Operation::{self, *};
use crate::Result;
use crate::call::Span;
use crate::layout::Circle;
use crate::pattern::Pattern;

/// From this size of the larger operand, the tree would overload the links of its inner ranks. It
/// then only compares the calls, and the data follows by a way that loads all hosts alike.
const BULK_BYTES: usize = 64 << 10;
/// A scatter or a gather loads no link of the tree more than its root's, so it stays there longer.
const ROOTED_BULK_BYTES: usize = 512 << 10;
/// Up to this size, an all-to-all's blocks cost less than their packets.
const BUNDLED_BYTES: usize = 1 << 10;

/// In all of these, a rank's operands are those of all the places that it stands for, with the
/// contract of [`Peers::run`](super::Peers::run).
impl Flow<'_> {
    pub(super) unsafe fn through_hosts(&self, input: Span, output: Span) -> Result<()> {
        // SAFETY: as the caller promises.
        let across = |input, output| unsafe { self.across_hosts(input, output) };
        match &self.peers.layout.local {
            // SAFETY: as the caller promises.
            Some(local) => unsafe { self.by_way_of(local, input, output, &across) },
            None => across(input, output),
        }
    }

    /// Every block has its own two ranks, so only small ones gain by passing through the leaders.
    pub(super) unsafe fn alltoall(&self, input: Span, output: Span) -> Result<()> {
        if self.bytes <= BUNDLED_BYTES && self.peers.layout.hosts < self.peers.size() {
            // SAFETY: as the caller promises.
            return unsafe { self.alltoall_in_bundles(input, output) };
        }
        if let Some(board) = &self.peers.layout.board {
            board.lock().meet(self)?;
        }
        let round = Round::new(Alltoall, 0, Reach::All, output);
        let block = |rank| self.block(rank);
        // SAFETY: as the caller promises.
        unsafe { self.over_link(self.peers.members, self.peers.rank, round, input, output, block) }
    }

    /// Sends one bundle from each host to each other, with the blocks of all their pairs of ranks.
    unsafe fn alltoall_in_bundles(&self, input: Span, output: Span) -> Result<()> {
        let layout = self.peers.layout;
        let size = self.peers.size();
        let neighbours = layout.local.as_ref().map_or(1, Circle::size);
        let place_of = |rank: usize| layout.places.as_ref().map_or(rank, |places| places[rank]);
        let in_host = |operation, from: Span, to: Span| {
            let round = Round::new(operation, 0, Reach::All, to);
            // SAFETY: the leader's operand has every neighbour's, and the other is this rank's own.
            unsafe {
                let Some(local) = &layout.local else {
                    from.copy_to(to);
                    return Ok(());
                };
                self.in_circle(local, round, self.whole_bytes(), from, to)
            }
        };
        let bytes = layout.leaders.as_ref().map_or(0, |_| neighbours * self.whole_bytes());
        self.with_scratch(2 * bytes, |scratch| {
            let [first, second] = [0, bytes].map(|start| scratch.part(start..start + bytes));
            // SAFETY: the two halves of the scratch are apart.
            let carry = |from, to| unsafe {
                first.part(self.block(from)).copy_to(second.part(self.block(to)))
            };
            let pairs = || (0..neighbours).flat_map(|near| (0..size).map(move |far| (near, far)));
            in_host(Gather, input, first)?;
            if let Some(leaders) = &layout.leaders {
                for (near, far) in pairs() {
                    let place = place_of(far);
                    let host = leaders.blocks(leaders.member_for(place).unwrap_or(0), 1);
                    let within = near * host.len() + place - host.start;
                    carry(near * size + far, host.start * neighbours + within);
                }
                let round = Round::new(Alltoall, 0, Reach::All, first);
                // SAFETY: both halves have a bundle for each host.
                unsafe { self.in_circle(leaders, round, neighbours * self.bytes, second, first) }?;
                pairs().for_each(|(near, far)| {
                    carry(place_of(far) * neighbours + near, near * size + far)
                });
            }
            in_host(Scatter, second, output)
        })
    }

    /// The bytes of the larger operand.
    pub(super) fn whole_bytes(&self) -> usize {
        let operation = self.pattern.operation;
        let is_split = operation.splits_input() || operation.splits_output();
        self.bytes * if is_split { self.peers.size() } else { 1 }
    }

    unsafe fn across_hosts(&self, input: Span, output: Span) -> Result<()> {
        let layout = self.peers.layout;
        let suits_tree = matches!(self.pattern.operation, Scatter | Gather);
        let bulk_bytes = if suits_tree { ROOTED_BULK_BYTES } else { BULK_BYTES };
        let is_bulk = layout.has_branches() && self.whole_bytes() >= bulk_bytes;
        let leaders = layout.leaders.as_ref().filter(|_| is_bulk);
        let compare_calls = || {
            let barrier =
                Self { pattern: Pattern { operation: Barrier, root: 0 }, bytes: 0, ..*self };
            // SAFETY: a barrier has no blocks.
            unsafe { barrier.through_tree(&layout.tree, Span::EMPTY, Span::EMPTY) }
        };
        #[cfg(feature = "mpi")]
        if let (Some(leaders), Some(fabric)) = (leaders, &layout.fabric)
            && let Some(call) =
                crate::mpi::FabricCall::new(leaders, self.pattern, self.arithmetic, self.bytes)
        {
            // MPI's collectives must not meet another call.
            compare_calls()?;
            // SAFETY: as the caller promises.
            return unsafe { fabric.lock().run(self, call, input, output) };
        }
        // SAFETY: as the caller promises.
        unsafe {
            match leaders {
                Some(leaders) if !suits_tree => {
                    compare_calls()?;
                    self.around_ring(leaders, input, output)
                }
                _ => self.through_tree(&layout.tree, input, output),
            }
        }
    }

    unsafe fn through_tree(&self, circles: &[Circle], input: Span, output: Span) -> Result<()> {
        let Some((circle, above)) = circles.split_first() else { return Ok(()) };
        // SAFETY: as the caller promises.
        unsafe {
            if circle.places().len() == self.peers.size() {
                return self.at_top(circle, input, output);
            }
            self.by_way_of(circle, input, output, &|from, to| self.through_tree(above, from, to))
        }
    }

    /// Brings the circle's inputs to its first member, which runs `above`, and takes the results back.
    unsafe fn by_way_of(
        &self,
        circle: &Circle,
        input: Span,
        output: Span,
        above: &dyn Fn(Span, Span) -> Result<()>,
    ) -> Result<()> {
        let operation = self.pattern.operation;
        let holder = circle.member_for(self.pattern.root);
        let is_first = circle.position == 0;
        let whole_bytes = self.whole_bytes();
        let places = circle.places();
        let ours = places.start * self.bytes..places.end * self.bytes;
        let needs_whole = holder.is_some() || !matches!(operation, Scatter | Gather);
        let (given, scratch_bytes) = match operation {
            _ if !is_first => (Span::EMPTY, 0),
            // In a tree the first member may be sent its own part, which it must not put there.
            Scatter if holder == Some(0) && !self.peers.layout.has_branches() => (input, 0),
            Reduce | Gather if holder == Some(0) => (output, 0),
            Allreduce | Allgather | Broadcast => (output, 0),
            _ => (Span::EMPTY, if needs_whole { whole_bytes } else { ours.len() }),
        };
        self.with_scratch(scratch_bytes, |scratch| {
            let room = if scratch_bytes > 0 { scratch } else { given };
            let whole = if needs_whole { room } else { Span::EMPTY };
            let part = if needs_whole { room.part(ours) } else { room };
            let rooted = if holder.is_some() { whole } else { Span::EMPTY };
            let (above_input, above_output) = match operation {
                Broadcast => (rooted, whole),
                Reduce => (whole, rooted),
                Scatter | ReduceScatter => (whole, part),
                Gather | Allgather => (part, whole),
                _ => (whole, whole),
            };
            let pass = |from, to, reach, output| {
                (
                    Round { taker: Some(to), ..Round::new(Broadcast, from, reach, output) },
                    whole_bytes,
                )
            };
            let up = |operation: Operation| Round::new(operation, 0, Reach::Up, above_input);
            let down = |operation: Operation| Round::new(operation, 0, Reach::Down, output);
            let (first, first_bytes) = match (operation, holder) {
                (Reduce | Allreduce | ReduceScatter, _) => (up(Reduce), whole_bytes),
                (Gather | Allgather, _) => (up(Gather), self.bytes),
                (Broadcast | Scatter, Some(holder @ 1..)) => {
                    pass(holder, 0, Reach::Up, above_input)
                }
                _ => (up(Barrier), 0),
            };
            let (last, last_bytes) = match (operation, holder) {
                (Broadcast | Allreduce | Allgather, _) => (down(Broadcast), whole_bytes),
                (Scatter | ReduceScatter, _) => (down(Scatter), self.bytes),
                (Reduce | Gather, Some(holder @ 1..)) => pass(0, holder, Reach::Down, output),
                _ => (down(Barrier), 0),
            };
            // SAFETY: the first member's spans are the caller's or the scratch, with the blocks of
            // the whole circle.
            unsafe {
                if operation == Scatter && holder == Some(0) {
                    input.copy_to(whole);
                }
                self.in_circle(circle, first, first_bytes, input, above_input)?;
                if is_first {
                    above(above_input, above_output)?;
                }
                self.in_circle(circle, last, last_bytes, above_output, output)
            }
        })
    }
}
