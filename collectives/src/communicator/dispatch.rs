//! Checks a collective, and takes it through compression, an offload or host memory.

use std::sync::atomic::Ordering;

use xpu_core::{View, ViewMut};

use super::{Communicator, Lane};
use crate::algorithms::Peers;
use crate::arithmetic::{self, Arithmetic};
use crate::call::{Call, Signature, Span};
use crate::error::require;
use crate::pattern::{Operation, Pattern};
use crate::{DType, Error, Reduction, Result, offload};

pub(super) enum Operands<'a> {
    Apart(View<'a, u8>, ViewMut<'a, u8>),
    InPlace(ViewMut<'a, u8>),
}

/// A communicator takes no queue, so its calls would run once and never be replayed.
#[inline]
pub(super) fn refuse_while_recording() -> Result<()> {
    Ok(xpu_core::refuse_while_recording("a call of a communicator")?)
}

/// Runs `work` on the bytes of `view`, which are copied to the host if they are elsewhere.
pub(crate) fn reading<R>(view: View<'_, u8>, work: impl FnOnce(&[u8]) -> Result<R>) -> Result<R> {
    refuse_while_recording()?;
    match view.as_host() {
        Some(bytes) => work(bytes),
        None => work(&view.to_vec()?),
    }
}

impl Communicator {
    pub(super) fn peers(&self, call: u32) -> Peers<'_> {
        let (group, node) = (&self.group, &self.group.node);
        Peers {
            endpoint: &node.endpoint,
            members: &group.members,
            rank: group.rank,
            context: group.context,
            call,
            layout: &group.layout,
        }
    }

    /// Numbers a collective. One that is then refused keeps its number, so that the rank's next
    /// call is not mistaken for it.
    #[inline]
    pub(crate) fn next_call(&self) -> Peers<'_> {
        self.wait_for(Lane::Collectives);
        self.peers(self.group.calls.fetch_add(1, Ordering::Relaxed).wrapping_add(1))
    }

    /// Whether elements of `data_type` travel as `f16`.
    pub(super) fn narrows(&self, data_type: DType) -> Result<bool> {
        let narrows = self.compresses && data_type.size() > 2;
        require!(
            !narrows || data_type == DType::F32,
            "only f32 can be compressed, not {data_type}"
        );
        Ok(narrows)
    }

    pub(super) fn collective(
        &self,
        operation: Operation,
        data_type: DType,
        reduction: Reduction,
        root: usize,
        operands: Operands<'_>,
    ) -> Result<()> {
        refuse_while_recording()?;
        let peers = self.next_call();
        self.check_rank(root)?;
        let is_in_place = matches!(operands, Operands::InPlace(_));
        let call = self.check(
            Pattern { operation, root },
            Arithmetic::new(data_type, reduction)?,
            operands,
        )?;
        let outcome = if self.narrows(data_type)? {
            self.run_compressed(&peers, &call)
        } else if is_in_place && operation == Operation::Alltoall {
            self.run_from_copy(&peers, &call)
        } else {
            self.run(&peers, &call)
        };
        outcome.map_err(|error| self.endpoint().fail(error))
    }

    #[inline]
    fn check<'a>(
        &self,
        pattern: Pattern,
        arithmetic: Arithmetic,
        operands: Operands<'a>,
    ) -> Result<Call<'a>> {
        let (rank, size, operation) = (self.rank(), self.size(), pattern.operation);
        let (inputs, outputs) =
            (pattern.input_blocks(rank, size), pattern.output_blocks(rank, size));
        let element_shift = arithmetic.data_type.size().trailing_zeros();
        let overwrites =
            operation == Operation::Allreduce && matches!(operands, Operands::InPlace(_));
        let block_of = |bytes: usize, blocks: usize| {
            let length = bytes >> element_shift;
            let count = if blocks > 1 { length / blocks } else { length };
            require!(
                blocks <= 1 || count * blocks == length,
                "{operation} cannot divide {length} elements among {size} ranks"
            );
            Ok::<_, Error>(count << element_shift)
        };
        let (block, input, output) = match operands {
            Operands::Apart(input, output) => {
                let output = View::from(output);
                let block =
                    if outputs == 1 { output.len() } else { block_of(input.len(), inputs)? };
                for (name, operand, blocks) in
                    [("input", input, inputs), ("output", output, outputs)]
                {
                    require!(
                        blocks == 0 || Some(operand.len()) == block.checked_mul(blocks),
                        "the {name} of {operation} has {} elements, not {blocks} x {}",
                        operand.len() >> element_shift,
                        block >> element_shift
                    );
                }
                (block, input, output)
            }
            Operands::InPlace(data) => {
                let (data, most) = (View::from(data), inputs.max(outputs));
                let block = block_of(data.len(), most)?;
                let operand = |blocks| match blocks {
                    1 if most > 1 => data.slice(rank * block..(rank + 1) * block),
                    _ => Ok(data),
                };
                (block, operand(inputs)?, operand(outputs)?)
            }
        };
        let used = |operand, blocks| if blocks > 0 { operand } else { View::from(&[] as &[u8]) };
        let count = block >> element_shift;
        let signature = Signature { pattern, arithmetic, count, overwrites, compressed: false };
        Ok(Call { signature, input: used(input, inputs), output: used(output, outputs) })
    }

    #[inline]
    fn run(&self, peers: &Peers<'_>, call: &Call<'_>) -> Result<()> {
        let (node, on_host) = (&self.group.node, call.on_host());
        // Engines block, so two at once could each wait for the other's ranks. The second call
        // takes the link instead.
        if (on_host.is_none() || node.offloads_host_calls)
            && let Some(mut engines) = node.offloads.try_lock()
            && offload::attempt(&mut engines, peers, call)?
        {
            return Ok(());
        }
        match on_host {
            // SAFETY: the call has been checked, and borrows its operands until it returns.
            Some((input, output)) => unsafe { peers.run(&call.signature, input, output) },
            None => call.staged(|input, output| {
                // SAFETY: these are copies of checked operands.
                unsafe { peers.run(&call.signature, Span::of(input), Span::of_mut(output)) }
            }),
        }
    }

    fn run_from_copy(&self, peers: &Peers<'_>, call: &Call<'_>) -> Result<()> {
        let Some(device) = call.input.device() else {
            return self.run(peers, &Call { input: View::from(&call.input.to_vec()?), ..*call });
        };
        let mut copy = device.zeros(call.input.len())?;
        call.input.copy_to(&mut copy)?;
        self.run(peers, &Call { input: copy.view(), ..*call })
    }

    fn run_compressed(&self, peers: &Peers<'_>, call: &Call<'_>) -> Result<()> {
        let input = reading(call.input, |wide| Ok(arithmetic::narrow(wide)))?;
        let mut output = vec![0_u8; call.output.len() / 2];
        let mut signature = Signature { compressed: true, overwrites: false, ..call.signature };
        signature.arithmetic.data_type = DType::F16;
        let narrow = Call {
            signature,
            input: View::from(&input),
            output: ViewMut::from(&mut output).into(),
        };
        self.run(peers, &narrow)?;
        Ok(View::from(&arithmetic::widen(&output)).copy_to(call.output_mut())?)
    }
}
