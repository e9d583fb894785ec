//! Collectives on ACCL's engine, cut into pieces that every build of it accepts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Offer, Offload};
use crate::accl::{self, Driver, EngineMemory, Group, Operand, Placement};
use crate::algorithms::Peers;
use crate::call::{Call, Signature};
use crate::pattern::{Operation, Pattern};
use crate::{DType, Error, Reduction, Result};

pub(crate) struct AcclOffload {
    /// The engine's input and result, each with a piece for every rank.
    staging: Option<[Arc<dyn EngineMemory>; 2]>,
    /// Shared with the link, which sends messages through it.
    driver: Arc<Mutex<Driver>>,
    /// By members, because an engine cannot free a communicator.
    groups: HashMap<Vec<usize>, Group>,
}

impl AcclOffload {
    pub(crate) fn new(driver: Arc<Mutex<Driver>>) -> Self {
        let world = driver.lock().world().clone();
        Self {
            staging: None,
            driver,
            groups: HashMap::from([((0..world.size()).collect(), world)]),
        }
    }

    fn prepare(&mut self, peers: &Peers<'_>) -> Result<(Group, [Arc<dyn EngineMemory>; 2])> {
        let mut driver = self.driver.lock();
        if !self.groups.contains_key(peers.members) {
            let ranks: Vec<_> =
                peers.members.iter().map(|&rank| driver.world().ranks()[rank]).collect();
            self.groups.insert(peers.members.to_vec(), driver.create_group(&ranks, peers.rank)?);
        }
        let bytes = driver.piece() * driver.world().size();
        let mut allocate = || driver.allocate(bytes, Placement::Device).map(Arc::from);
        let staging = match self.staging.clone() {
            Some(staging) => staging,
            None => [allocate()?, allocate()?],
        };
        Ok((self.groups[peers.members].clone(), self.staging.insert(staging).clone()))
    }

    /// Runs a collective that the engine has, on host memory.
    fn run_pieces(
        &mut self,
        peers: &Peers<'_>,
        signature: &Signature,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        let (group, [from, to]) = self.prepare(peers)?;
        let (Pattern { operation, root }, block) = (signature.pattern, signature.block_bytes());
        let reduction = signature.arithmetic.reduction;
        // What is only moved goes as whole words, whatever its type.
        let data_type =
            if operation.reduces() { signature.arithmetic.data_type } else { DType::I32 };
        let piece = self.driver.lock().piece();
        for start in (0..block).step_by(piece) {
            let part = start..block.min(start + piece);
            let stride = part.len().next_multiple_of(data_type.size());
            let mut pieces = vec![0; input.len() / block * stride];
            for (whole, piece) in input.chunks(block).zip(pieces.chunks_mut(stride)) {
                piece[..part.len()].copy_from_slice(&whole[part.clone()]);
            }
            if !pieces.is_empty() {
                from.upload(0, &pieces)?;
            }
            let operand = |memory, first: usize, is_split: bool| {
                let length = stride / data_type.size() * if is_split { peers.size() } else { 1 };
                Operand::in_memory(memory, first * stride, data_type, length)
            };
            let result = if operation == Operation::Broadcast { &from } else { &to };
            let source = operand(&from, 0, operation.splits_input());
            if operation == Operation::Alltoall {
                // The engine's own needs the RDMA stack.
                for root in 0..peers.size() {
                    self.execute(
                        peers,
                        accl::Call::scatter(source, operand(result, root, false), root).on(&group),
                    )?;
                }
            } else {
                let result = operand(result, 0, operation.splits_output());
                self.execute(
                    peers,
                    accl::Call::collective(operation, source, result, reduction, root).on(&group),
                )?;
            }
            let mut pieces = vec![0; output.len() / block * stride];
            if !pieces.is_empty() {
                result.download(0, &mut pieces)?;
            }
            for (whole, piece) in output.chunks_mut(block).zip(pieces.chunks(stride)) {
                whole[part.clone()].copy_from_slice(&piece[..part.len()]);
            }
        }
        Ok(())
    }

    fn execute(&self, peers: &Peers<'_>, call: accl::Call<'_>) -> Result<()> {
        let mut driver = self.driver.lock();
        let (mut pending, start) = (driver.start(call)?, Instant::now());
        while !pending.wait_for(Duration::from_millis(20))? {
            peers.endpoint.check_alive(peers.members)?;
            if start.elapsed() > *peers.endpoint.timeout.lock() {
                return Err(Error::system(
                    "finish a call on the ACCL engine",
                    "it timed out; check the engines' network",
                ));
            }
        }
        drop(driver);
        // Eager senders take no account of free receive buffers, so none may run ahead.
        peers.meet()
    }
}

impl Offload for AcclOffload {
    fn offer(&self, call: &Call<'_>) -> Option<Offer> {
        (call.signature.count > 0).then_some(Offer::Accl)
    }

    fn run(&mut self, peers: &Peers<'_>, call: &Call<'_>) -> Result<bool> {
        let (mut signature, arithmetic) = (call.signature, call.signature.arithmetic);
        let has_arithmetic = matches!(
            arithmetic.data_type,
            DType::F16 | DType::F32 | DType::F64 | DType::I32 | DType::I64
        ) && matches!(arithmetic.reduction, Reduction::Sum | Reduction::Max);
        // The engine cannot reorder, so no message may be left in it ahead of the collective's.
        peers.flush()?;
        call.staged(|input, output| {
            // The engine moves the operands of a reduction that it lacks, and the host combines them.
            signature.pattern.operation = match signature.pattern.operation {
                Operation::Reduce if !has_arithmetic => Operation::Gather,
                Operation::Allreduce if !has_arithmetic => Operation::Allgather,
                Operation::ReduceScatter if !has_arithmetic => Operation::Alltoall,
                _ => return self.run_pieces(peers, &signature, input, output),
            };
            signature.arithmetic.reduction = Reduction::Sum;
            let mut operands = vec![0; output.len() * peers.size()];
            self.run_pieces(peers, &signature, input, &mut operands)?;
            output.copy_from_slice(
                &arithmetic.reduced(&operands.chunks(signature.block_bytes()).collect::<Vec<_>>()),
            );
            Ok(())
        })?;
        Ok(true)
    }

    fn forget(&mut self, _context: u32) {}
}
