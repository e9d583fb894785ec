//! The collectives on host memory.
//!
//! Every call but an all-to-all begins in the same way: the ranks of a host meet on its board, and
//! the hosts' leaders pass up their tree and down again. Each notice and packet carries the call's
//! header, so no rank gets a result unless all have made the same call. Small operands ride along.
//! The order of a reduction depends only on the layout, the operation and the size.

mod circle;
mod levels;
mod ring;
mod vote;

use std::ops::Range;

use xpu_core::{bf16, f16};

pub(crate) use self::circle::Round;
use crate::arithmetic::{self, Arithmetic, Store};
use crate::call::{Header, Signature, Span};
use crate::endpoint::Endpoint;
use crate::exchange::{Exchange, Leg, Plan};
use crate::layout::Layout;
use crate::pattern::Pattern;
use crate::{DType, Error, Operation, Result};

/// The ranks of a communicator, as one of them sees them.
#[derive(Clone, Copy)]
pub(crate) struct Peers<'a> {
    pub(crate) endpoint: &'a Endpoint,
    /// Each rank's number in the job.
    pub(crate) members: &'a [usize],
    pub(crate) layout: &'a Layout,
    pub(crate) rank: usize,
    pub(crate) context: u32,
    /// The number of the collective that they are in.
    pub(crate) call: u32,
}

/// One collective on its way through the levels.
#[derive(Clone, Copy)]
pub(crate) struct Flow<'a> {
    pub(crate) peers: &'a Peers<'a>,
    pub(crate) header: Header,
    pub(crate) arithmetic: Arithmetic,
    /// Its root is a place.
    pattern: Pattern,
    /// The bytes in a block.
    bytes: usize,
    /// Whether every rank's result overwrites its input.
    overwrites: bool,
}

impl Peers<'_> {
    pub(crate) fn size(&self) -> usize {
        self.members.len()
    }

    fn flow(&self, signature: &Signature) -> Flow<'_> {
        let Pattern { operation, root } = signature.pattern;
        let root = self.layout.places.as_ref().map_or(root, |places| places[root]);
        Flow {
            peers: self,
            header: signature.header(self.context, self.call),
            arithmetic: signature.arithmetic,
            pattern: Pattern { operation, root },
            bytes: signature.block_bytes(),
            overwrites: signature.overwrites,
        }
    }

    /// Runs a collective on host memory.
    ///
    /// # Safety
    ///
    /// The spans are valid, with the blocks that the pattern gives this rank, and the output is
    /// writable. They overlap only as in an in-place call, and not at all in an all-to-all.
    #[inline]
    pub(crate) unsafe fn run(
        &self,
        signature: &Signature,
        input: Span,
        output: Span,
    ) -> Result<()> {
        // A rank that has given up must leave the board as the others may still be reading it.
        self.endpoint.check()?;
        let flow = self.flow(signature);
        let layout = self.layout;
        let has_partial_sums = signature.pattern.operation.reduces()
            && !signature.compressed
            && (layout.has_branches() || (2..self.size()).contains(&layout.hosts));
        // SAFETY: as the caller promises.
        unsafe {
            match signature.arithmetic.data_type {
                DType::F16 | DType::Bf16 if has_partial_sums => flow.run_wide(input, output),
                _ => flow.run(input, output),
            }
        }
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
        if other == self.rank
            && let Some(data) = outgoing
        {
            // SAFETY: as the caller promises.
            let data = unsafe { data.bytes() };
            self.endpoint.mailbox.lock().keep(self.endpoint.rank, header, data)?;
            self.endpoint.bell.ring();
            return Ok(());
        }
        let store = Store::for_message(incoming.map_or(0, |it| it.length));
        let plan = Plan { position: 0, arithmetic: None, overwrites: false, store };
        // SAFETY: as the caller promises.
        let mut exchange = unsafe { Exchange::new(header, plan, None) };
        exchange.legs.push(Leg::new(self.members[other], outgoing, incoming));
        self.endpoint.drive(&mut exchange, &[])
    }

    /// Gives every rank each one's `record`, within the current call.
    pub(crate) fn share<R: xpu_core::Pod>(&self, record: R) -> Result<Vec<R>> {
        let signature = Signature::new(Operation::Allgather, DType::U8, size_of::<R>());
        let mut records = vec![record; self.size()];
        let output = Span::of_mut(bytemuck::cast_slice_mut(&mut records));
        // SAFETY: the input is one block, and the output is one for each rank.
        unsafe { self.run(&signature, Span::of(bytemuck::bytes_of(&record)), output) }?;
        Ok(records)
    }

    /// Copies the first rank's `bytes` over the others', within the current call.
    #[cfg(feature = "gpu")]
    pub(crate) fn broadcast(&self, bytes: &mut [u8]) -> Result<()> {
        let signature = Signature::new(Operation::Broadcast, DType::U8, bytes.len());
        let data = Span::of_mut(bytes);
        // SAFETY: it is one block, in place.
        unsafe { self.run(&signature, if self.rank == 0 { data } else { Span::EMPTY }, data) }
    }

    /// Takes in all that the other ranks have sent so far, by a packet from each.
    #[cfg(feature = "accl")]
    pub(crate) fn flush(&self) -> Result<()> {
        let flow = self.flow(&Signature::new(Operation::Barrier, DType::U8, 0));
        let round = Round::new(Operation::Barrier, 0, circle::Reach::All, Span::EMPTY);
        // SAFETY: a barrier has no blocks.
        unsafe {
            flow.over_link(self.members, self.rank, round, Span::EMPTY, Span::EMPTY, |_| 0..0)
        }
    }

    /// Waits for every rank, within the current call.
    pub(crate) fn meet(&self) -> Result<()> {
        let signature = Signature::new(Operation::Barrier, DType::U8, 0);
        // SAFETY: a barrier has no blocks.
        unsafe { self.run(&signature, Span::EMPTY, Span::EMPTY) }
    }

    /// Whether `condition` holds on every rank.
    pub(crate) fn all(&self, condition: bool) -> Result<bool> {
        let mut signature = Signature::new(Operation::Allreduce, DType::U8, 1);
        signature.arithmetic.reduction = crate::Reduction::Min;
        let mut least = [0];
        // SAFETY: both operands are one element.
        unsafe { self.run(&signature, Span::of(&[condition.into()]), Span::of_mut(&mut least)) }?;
        Ok(least == [1])
    }
}

/// These have the contract of [`Peers::run`].
impl Flow<'_> {
    /// Keeps partial results of 16-bit floats in `f32`, so that they are rounded only once.
    unsafe fn run_wide(mut self, input: Span, output: Span) -> Result<()> {
        type Conversion = fn(&[u8]) -> Vec<u8>;
        let [widen, narrow]: [Conversion; 2] = match self.arithmetic.data_type {
            DType::F16 => [arithmetic::widen_from::<f16>, arithmetic::narrow_to::<f16>],
            _ => [arithmetic::widen_from::<bf16>, arithmetic::narrow_to::<bf16>],
        };
        self.arithmetic.data_type = DType::F32;
        self.bytes *= 2;
        let mut result = vec![0; 2 * output.length];
        // SAFETY: the wide operands have the same elements as the caller's.
        unsafe {
            self.run(Span::of(&widen(input.bytes())), Span::of_mut(&mut result))?;
            Span::of(&narrow(&result)).copy_to(output);
        }
        Ok(())
    }

    #[inline]
    unsafe fn run(&self, input: Span, output: Span) -> Result<()> {
        let layout = self.peers.layout;
        // SAFETY: as the caller promises.
        unsafe {
            match (&layout.local, &layout.places) {
                (Some(local), _) if layout.hosts == 1 => self.at_top(local, input, output),
                (None, _) if layout.hosts == 1 => {
                    input.copy_to(output);
                    Ok(())
                }
                _ if self.pattern.operation == Operation::Alltoall => self.alltoall(input, output),
                (_, Some(places)) => self.in_order_of(places, input, output),
                (_, None) => self.through_hosts(input, output),
            }?;
        }
        layout.board.as_ref().map_or(Ok(()), |board| board.lock().close(self))
    }

    /// Sorts an operand that has a block for each rank by host.
    unsafe fn in_order_of(&self, places: &[usize], input: Span, output: Span) -> Result<()> {
        let operation = self.pattern.operation;
        let pairs =
            || places.iter().enumerate().map(|(rank, &at)| (self.block(rank), self.block(at)));
        // SAFETY: the scratch is as long as the operand that it stands in for.
        unsafe {
            if operation.splits_input() {
                self.with_scratch(input.length, |sorted| {
                    pairs().for_each(|(rank, at)| input.part(rank).copy_to(sorted.part(at)));
                    self.through_hosts(sorted, output)
                })
            } else if operation.splits_output() {
                self.with_scratch(output.length, |sorted| {
                    self.through_hosts(input, sorted)?;
                    // Others may be reading the input, which in place is part of the output.
                    self.peers.layout.board.as_ref().map_or(Ok(()), |it| it.lock().close(self))?;
                    pairs().for_each(|(rank, at)| sorted.part(at).copy_to(output.part(rank)));
                    Ok(())
                })
            } else {
                self.through_hosts(input, output)
            }
        }
    }

    #[inline]
    fn block(&self, index: usize) -> Range<usize> {
        index * self.bytes..(index + 1) * self.bytes
    }

    /// Runs `work` with `bytes` of memory that have no particular values.
    fn with_scratch(&self, bytes: usize, work: impl FnOnce(Span) -> Result<()>) -> Result<()> {
        if bytes == 0 {
            return work(Span::EMPTY);
        }
        let spare = &self.peers.layout.spare;
        let mut memory = spare.lock().pop().unwrap_or_default();
        if memory.len() < bytes {
            memory.try_reserve_exact(bytes - memory.len()).map_err(|cause| {
                Error::system(format_args!("allocate {bytes} bytes for partial results"), cause)
            })?;
            memory.resize(bytes, 0);
        }
        let outcome = work(Span::of_mut(&mut memory[..bytes]));
        spare.lock().push(memory);
        outcome
    }
}

/// Cuts `bytes` into `count` even shares of whole cache lines. None is longer than the first.
fn shares(bytes: usize, count: usize) -> impl Fn(usize) -> Range<usize> + Copy {
    let lines = bytes.div_ceil(64) as u64;
    let bound = move |index: usize| (lines * index as u64).div_ceil(count as u64) as usize * 64;
    move |index| bound(index).min(bytes)..bound(index + 1).min(bytes)
}
