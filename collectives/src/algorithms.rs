//! The collectives as rounds of exchanges, chosen by size and rank count.
//!
//! Every reduction folds its operands in rank order, so the choice never changes a result.

use std::ops::Range;

use crate::arithmetic::Store;
use crate::call::{Header, Signature, Span};
use crate::endpoint::Endpoint;
use crate::exchange::{Exchange, Leg, Plan};
use crate::pattern::{Operation, Pattern};
use crate::{DataType, Result};

/// From this much work for one rank, sharing it out pays for a second round.
const SHARED_WORK_BYTES: usize = 64 << 10;

/// Over other links it pays from this block size, as each rank adds a packet to that round too.
const LINKED_BYTES: usize = 32 << 10;

/// There a root's work is shared out only from this much, as the others had none before.
const LINKED_ROOT_BYTES: usize = 2 << 20;

/// Two ranks gain from sharing only where their operands overflow their own caches, and the result
/// is not yet large enough to bypass the common one.
const SHARED_PAIR_BYTES: Range<usize> = 2 << 20..16 << 20;

/// Over other links they gain from this size, at which halving the arithmetic pays for the round.
const LINKED_PAIR_BYTES: usize = 512 << 10;

/// Within a host, shares are cut to this size, so that the second round finds them in the cache.
const CACHED_SHARE_BYTES: usize = 256 << 10;

/// The ranks of a communicator, as one of them sees them.
#[derive(Clone, Copy)]
pub(crate) struct Peers<'a> {
    pub(crate) endpoint: &'a Endpoint,
    /// Each rank's number in the job.
    pub(crate) members: &'a [usize],
    pub(crate) rank: usize,
    pub(crate) context: u32,
    /// The number of the collective that they are in.
    pub(crate) call: u32,
    pub(crate) piece: usize,
    /// Whether readers copy straight from a sender, so that it costs a sender nothing to have many.
    pub(crate) shares_memory: bool,
}

impl Peers<'_> {
    pub(crate) fn size(&self) -> usize {
        self.members.len()
    }

    /// Runs a collective on host memory.
    ///
    /// # Safety
    ///
    /// The spans are valid, with the blocks that the pattern gives this rank, and the output is
    /// writable. They overlap only as in an in-place call, and not at all in an all-to-all.
    pub(crate) unsafe fn run(
        &self,
        signature: &Signature,
        input: Span,
        output: Span,
    ) -> Result<()> {
        let (size, bytes, root) = (self.size(), signature.block_bytes(), signature.pattern.root);
        let work = bytes.saturating_mul(size);
        let is_large =
            if self.shares_memory { work >= SHARED_WORK_BYTES } else { bytes >= LINKED_BYTES };
        let burdens_root =
            is_large && size > 3 && (self.shares_memory || work >= LINKED_ROOT_BYTES);
        let pair_gains = if self.shares_memory {
            SHARED_PAIR_BYTES.contains(&bytes)
        } else {
            bytes >= LINKED_PAIR_BYTES
        };
        let rounds = match signature.pattern.operation {
            Operation::Allreduce
                if is_large && (size > 2 || signature.overwrites || pair_gains) =>
            {
                [Operation::ReduceScatter, Operation::Allgather]
            }
            Operation::Reduce if burdens_root => [Operation::ReduceScatter, Operation::Gather],
            Operation::Broadcast if burdens_root && !self.shares_memory => {
                [Operation::Scatter, Operation::Allgather]
            }
            _ => {
                let block = |index| index * bytes..(index + 1) * bytes;
                // SAFETY: as the caller promises.
                return unsafe { self.round(signature, signature.pattern, input, output, block) };
            }
        };

        let rounds = rounds.map(|operation| Pattern { operation, root });
        let stride = if self.shares_memory { size * CACHED_SHARE_BYTES } else { bytes };
        for start in (0..bytes).step_by(stride) {
            let part = start..start + stride.min(bytes - start);
            // SAFETY: these are matching parts of the caller's spans.
            unsafe {
                self.share_out(
                    signature,
                    rounds,
                    input.part(part.clone()),
                    output.part(part.clone()),
                    part.len(),
                )
            }?;
        }
        Ok(())
    }

    /// Gives each rank charge of one share of `bytes` in the first round, to pass on in the second.
    unsafe fn share_out(
        &self,
        signature: &Signature,
        [first, second]: [Pattern; 2],
        input: Span,
        output: Span,
        bytes: usize,
    ) -> Result<()> {
        // Shares are whole cache lines, so the last may be empty.
        let share = bytes.div_ceil(self.size()).next_multiple_of(64);
        let block = |index: usize| (index * share).min(bytes)..((index + 1) * share).min(bytes);
        let mut scratch = Vec::new();
        let own = if output.length > 0 {
            output.part(block(self.rank))
        } else {
            scratch.resize(block(self.rank).len(), 0);
            Span::of_mut(&mut scratch)
        };
        // SAFETY: the shares lie within the caller's spans or the scratch, which outlives both.
        unsafe {
            self.round(signature, first, input, own, block)?;
            self.round(signature, second, own, output, block)
        }
    }

    /// Moves each block straight to the rank that needs it.
    #[inline]
    unsafe fn round(
        &self,
        signature: &Signature,
        pattern: Pattern,
        input: Span,
        output: Span,
        block: impl Fn(usize) -> Range<usize>,
    ) -> Result<()> {
        let operation = pattern.operation;
        let read = |index| if operation.splits_input() { input.part(block(index)) } else { input };
        let write =
            |index| if operation.splits_output() { output.part(block(index)) } else { output };
        let own = pattern.route(self.rank, self.rank);
        let plan = Plan {
            rank: self.endpoint.rank,
            position: self.rank,
            piece: self.piece,
            arithmetic: (operation.reduces() && own.is_some()).then_some(signature.arithmetic),
            overwrites: operation == Operation::Allreduce && signature.overwrites,
            store: Store::for_result(output.length),
        };
        let own = own.map(|route| (read(route.input_block), write(route.output_block)));
        // SAFETY: every span is a block of the caller's.
        let mut exchange = unsafe { Exchange::new(self.header(signature), plan, own) };
        for (other, &peer) in self.members.iter().enumerate().filter(|it| it.0 != self.rank) {
            let outgoing =
                pattern.route(self.rank, other).map_or(Span::EMPTY, |it| read(it.input_block));
            let incoming =
                pattern.route(other, self.rank).map_or(Span::EMPTY, |it| write(it.output_block));
            exchange.legs.push(Leg::new(peer, Some(outgoing), Some(incoming)));
        }
        self.endpoint.drive(&mut exchange)
    }

    pub(crate) fn header(&self, signature: &Signature) -> Header {
        signature.header(self.context, self.call)
    }

    /// Sends `outgoing` to the rank `other`, or fills `incoming` from it.
    ///
    /// # Safety
    ///
    /// The span is valid, and writable if incoming.
    pub(crate) unsafe fn transfer(
        &self,
        header: Header,
        other: usize,
        outgoing: Option<Span>,
        incoming: Option<Span>,
    ) -> Result<()> {
        let (rank, piece) = (self.endpoint.rank, self.piece);
        if other == self.rank
            && let Some(data) = outgoing
        {
            // SAFETY: as the caller promises.
            self.endpoint.mailbox.lock().keep(rank, header, unsafe { data.bytes() })?;
            self.endpoint.bell.ring();
            return Ok(());
        }
        let store = Store::for_result(incoming.map_or(0, |it| it.length));
        let plan = Plan { rank, position: 0, piece, arithmetic: None, overwrites: false, store };
        // SAFETY: as the caller promises.
        let mut exchange = unsafe { Exchange::new(header, plan, None) };
        exchange.legs.push(Leg::new(self.members[other], outgoing, incoming));
        self.endpoint.drive(&mut exchange)
    }

    /// Gives every rank each one's `record`, within the current call.
    pub(crate) fn share<R: xpu_core::Pod>(&self, record: R) -> Result<Vec<R>> {
        const { assert!(size_of::<R>().is_multiple_of(4)) };
        let signature = Signature::new(Operation::Allgather, DataType::I32, size_of::<R>() / 4);
        let mut records = vec![record; self.size()];
        let output = Span::of_mut(bytemuck::cast_slice_mut(&mut records));
        // SAFETY: the input is one block, and the output is one for each rank.
        unsafe { self.run(&signature, Span::of(bytemuck::bytes_of(&record)), output) }?;
        Ok(records)
    }

    /// Waits for every rank, within the current call.
    pub(crate) fn meet(&self) -> Result<()> {
        let signature = Signature::new(Operation::Barrier, DataType::I32, 0);
        // SAFETY: a barrier has no blocks.
        unsafe { self.run(&signature, Span::EMPTY, Span::EMPTY) }
    }

    /// Whether `condition` holds on every rank.
    pub(crate) fn all(&self, condition: bool) -> Result<bool> {
        Ok(!self.share(u32::from(condition))?.contains(&0))
    }
}
