//! Calls as a program describes them, and their checked translation into commands.

use super::command::{Command, LAST_STREAM_ID, Opcode, Slot, TAG_ANY};
use super::{Driver, Group, Operand, Stack, layout};
use crate::error::require;
use crate::pattern::Pattern;
use crate::{DType, Error, Operation, Reduction, Result};

/// One call of the engine, for [`Driver::run`] or [`Driver::start`].
///
/// The count comes from the operands. An operand that only the root uses is ignored elsewhere.
/// Operands of `f32` and `f16` may be mixed, and the engine converts.
#[derive(Clone, Copy)]
#[must_use]
pub struct Call<'a> {
    pub(super) opcode: Opcode,
    pub(super) operands: [Option<Operand<'a>>; 3],
    peer: usize,
    tag: u32,
    reduction: Reduction,
    group: Option<&'a Group>,
    is_compressed: bool,
    is_put: bool,
}

impl<'a> Call<'a> {
    fn new(opcode: Opcode, input: Option<Operand<'a>>, result: Option<Operand<'a>>) -> Self {
        let (operands, reduction) = ([input, None, result], Reduction::Sum);
        Self {
            opcode,
            operands,
            peer: 0,
            tag: TAG_ANY,
            reduction,
            group: None,
            is_compressed: false,
            is_put: false,
        }
    }

    /// Any collective. What it does not use of the arguments is ignored.
    pub fn collective(
        operation: Operation,
        input: Operand<'a>,
        result: Operand<'a>,
        reduction: Reduction,
        root: usize,
    ) -> Self {
        Self {
            reduction,
            peer: root,
            ..Self::new(Opcode::Collective(operation), Some(input), Some(result))
        }
    }

    /// Does nothing, to measure the cost of a call.
    pub fn nop() -> Self {
        Self::new(Opcode::Nop, None, None)
    }

    /// Waits for every rank. With several, it needs the RDMA stack.
    pub fn barrier() -> Self {
        Self::new(Opcode::Collective(Operation::Barrier), None, None)
    }

    /// Copies within this rank.
    pub fn copy(input: impl Into<Operand<'a>>, result: impl Into<Operand<'a>>) -> Self {
        Self::new(Opcode::Copy, Some(input.into()), Some(result.into()))
    }

    /// Combines two operands within this rank.
    pub fn combine(
        left: impl Into<Operand<'a>>,
        right: impl Into<Operand<'a>>,
        result: impl Into<Operand<'a>>,
        reduction: Reduction,
    ) -> Self {
        let operands = [left.into(), right.into(), result.into()].map(Some);
        Self { operands, reduction, ..Self::new(Opcode::Combine, None, None) }
    }

    /// Sends a message. Tags check messages, and cannot reorder them.
    pub fn send(input: impl Into<Operand<'a>>, to: usize, tag: u32) -> Self {
        Self { peer: to, tag, ..Self::new(Opcode::Send, Some(input.into()), None) }
    }

    /// Receives the next message from a rank.
    pub fn recv(result: impl Into<Operand<'a>>, from: usize, tag: u32) -> Self {
        Self { peer: from, tag, ..Self::new(Opcode::Recv, None, Some(result.into())) }
    }

    /// Makes data leave another rank's kernel port with the stream id `id`, from 0 to 246.
    pub fn stream_put(input: impl Into<Operand<'a>>, to: usize, id: u32) -> Self {
        Self { is_put: true, ..Self::send(input, to, id) }
    }

    /// Copies the root's `data` over every other rank's.
    pub fn broadcast(data: impl Into<Operand<'a>>, root: usize) -> Self {
        let data = data.into();
        Self::collective(Operation::Broadcast, data, data, Reduction::Sum, root)
    }

    /// Gives each rank its block of the root's `input`.
    pub fn scatter(
        input: impl Into<Operand<'a>>,
        result: impl Into<Operand<'a>>,
        root: usize,
    ) -> Self {
        Self::collective(Operation::Scatter, input.into(), result.into(), Reduction::Sum, root)
    }

    /// Collects each rank's `input` on the root.
    pub fn gather(
        input: impl Into<Operand<'a>>,
        result: impl Into<Operand<'a>>,
        root: usize,
    ) -> Self {
        Self::collective(Operation::Gather, input.into(), result.into(), Reduction::Sum, root)
    }

    /// Collects each rank's `input` on every rank.
    pub fn allgather(input: impl Into<Operand<'a>>, result: impl Into<Operand<'a>>) -> Self {
        Self::collective(Operation::Allgather, input.into(), result.into(), Reduction::Sum, 0)
    }

    /// Gives each rank its block of every rank's `input`. With several, it needs the RDMA stack.
    pub fn alltoall(input: impl Into<Operand<'a>>, result: impl Into<Operand<'a>>) -> Self {
        Self::collective(Operation::Alltoall, input.into(), result.into(), Reduction::Sum, 0)
    }

    /// Combines each rank's `input` on the root.
    pub fn reduce(
        input: impl Into<Operand<'a>>,
        result: impl Into<Operand<'a>>,
        reduction: Reduction,
        root: usize,
    ) -> Self {
        Self::collective(Operation::Reduce, input.into(), result.into(), reduction, root)
    }

    /// Combines each rank's `input` on every rank.
    pub fn allreduce(
        input: impl Into<Operand<'a>>,
        result: impl Into<Operand<'a>>,
        reduction: Reduction,
    ) -> Self {
        Self::collective(Operation::Allreduce, input.into(), result.into(), reduction, 0)
    }

    /// Gives each rank the combination of its block of every `input`. Past the eager limit, ACCL's
    /// firmware overwrites rank 0's `input`.
    pub fn reduce_scatter(
        input: impl Into<Operand<'a>>,
        result: impl Into<Operand<'a>>,
        reduction: Reduction,
    ) -> Self {
        Self::collective(Operation::ReduceScatter, input.into(), result.into(), reduction, 0)
    }

    /// The same call among the ranks of `group`.
    pub fn on(self, group: &'a Group) -> Self {
        Self { group: Some(group), ..self }
    }

    /// The same call, sending and adding `f32` as `f16`.
    pub fn compressed(self) -> Self {
        Self { is_compressed: true, ..self }
    }

    /// The command, or `None` if there are no elements and so nothing to do.
    pub(super) fn command(&self, driver: &Driver) -> Result<Option<Command>> {
        let (group, name) = (self.group.unwrap_or(driver.world()), self.opcode.name());
        require!(
            self.peer < group.size(),
            "a communicator of {} has no rank {}",
            group.size(),
            self.peer
        );
        require!(
            !self.is_put || self.tag <= LAST_STREAM_ID,
            "stream ids end at {LAST_STREAM_ID}, not {}",
            self.tag
        );
        let function = layout::FUNCTIONS.iter().position(|&it| it == self.reduction);
        let function = function.ok_or_else(|| {
            Error::Invalid(format!("the engine has sum and max, not {}", self.reduction))
        })?;
        let is_local = matches!(self.opcode, Opcode::Copy | Opcode::Combine | Opcode::Nop);
        let mut command = Command {
            scenario: self.opcode.number(),
            count: 1,
            comm: if is_local { 0 } else { group.address() },
            root_src_dst: self.peer as u32,
            function: function as u32,
            tag: self.tag,
            stream_flags: if self.is_put { Slot::Result.stream_flag() } else { 0 },
            ..Command::default()
        };
        let mut bytes = 0;
        if let Some(count) = self.count(group)? {
            if count == 0 {
                return Ok(None);
            }
            command.count = count;
            bytes = u64::from(count) * self.describe_operands(&mut command, driver)?.size() as u64;
        }
        let is_eager = command.compression_flags != 0
            || command.stream_flags & 3 != 0
            || bytes <= driver.settings().eager_limit.into();
        let needs_rdma =
            matches!(self.opcode, Opcode::Collective(Operation::Barrier | Operation::Alltoall));
        if !is_local && group.size() > 1 && driver.stack() != Stack::Rdma {
            require!(!needs_rdma, "{name} needs an engine with the RDMA stack");
            require!(
                is_eager,
                "without RDMA, a {name} of {bytes} bytes passes the eager limit of {}; raise it or split the call",
                driver.settings().eager_limit
            );
        }
        Ok(Some(command))
    }

    /// The elements in a block, if the call has operands.
    fn count(&self, group: &Group) -> Result<Option<u32>> {
        let blocks = match self.opcode {
            Opcode::Collective(operation) => {
                let (pattern, rank) = (Pattern { operation, root: self.peer }, group.rank());
                [
                    pattern.input_blocks(rank, group.size()),
                    0,
                    pattern.output_blocks(rank, group.size()),
                ]
            }
            _ => [1; 3],
        };
        let used = self.operands.iter().zip(blocks).filter(|(_, blocks)| *blocks > 0);
        let sizes: Vec<_> =
            used.filter_map(|(operand, blocks)| Some((operand.as_ref()?.length, blocks))).collect();
        let Some(count) = sizes.iter().map(|(length, blocks)| length / blocks).min() else {
            return Ok(None);
        };
        for (length, blocks) in sizes {
            require!(
                length == count * blocks,
                "an operand of {} has {length} elements, not {blocks} x {count}",
                self.opcode.name()
            );
        }
        let count = u32::try_from(count)
            .map_err(|_| Error::Invalid(format!("the engine cannot count to {count}")))?;
        Ok(Some(count))
    }

    /// Fills in addresses, flags and the arithmetic record, and returns the wide type.
    fn describe_operands(&self, command: &mut Command, driver: &Driver) -> Result<DType> {
        let mut types: Vec<_> = self.operands.iter().flatten().map(|it| it.data_type).collect();
        types.extend(self.is_compressed.then_some(DType::F16));
        let wide = types.iter().copied().max_by_key(|it| it.size()).unwrap_or(DType::F32);
        let narrow = types.iter().copied().find(|&it| it != wide).unwrap_or(wide);
        require!(
            types.iter().all(|it| [wide, narrow].contains(it)),
            "the engine cannot mix {types:?}"
        );
        command.arithcfg = driver.arithmetic_address(wide, narrow)?;
        if self.is_compressed && wide != narrow {
            command.compression_flags |= Slot::NARROW_WIRE;
        }
        let mut operands = self.operands;
        if let Opcode::Collective(
            Operation::Allgather | Operation::Allreduce | Operation::Alltoall,
        ) = self.opcode
        {
            // These read their result back as a second operand.
            operands[Slot::Second as usize] = operands[Slot::Result as usize];
        }
        let takes_streams = matches!(
            self.opcode,
            Opcode::Copy | Opcode::Send | Opcode::Recv | Opcode::Collective(Operation::Reduce)
        );
        let mut addresses = [0; 3];
        for (slot, operand) in [Slot::First, Slot::Second, Slot::Result].into_iter().zip(operands) {
            let Some(operand) = operand else { continue };
            if operand.data_type != wide {
                command.compression_flags |= slot.narrow_flag();
            }
            match operand.place {
                Some((memory, offset)) => {
                    addresses[slot as usize] = memory.address() + offset as u64;
                    command.stream_flags |= if memory.is_host() { slot.host_flag() } else { 0 };
                }
                None => {
                    require!(takes_streams, "{} takes no streams", self.opcode.name());
                    command.stream_flags |= slot.stream_flag();
                }
            }
        }
        [command.addr_0, command.addr_1, command.addr_2] = addresses;
        Ok(wide)
    }
}
