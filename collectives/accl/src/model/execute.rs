//! What each call does.

use super::inbox::Label;
use super::{Emission, Engine, ROOM};
use crate::Operation;
use crate::arithmetic::{self, Arithmetic};
use crate::command::{LAST_STREAM_ID, Opcode, Slot};
use crate::pattern::Pattern;
use crate::{Command, Status, layout};

type Outcome<T> = Result<T, Status>;

/// How far a call has come: once it has sent, what it has received from each rank.
#[derive(Default)]
pub(super) struct Stage(Option<Vec<Vec<u8>>>);

/// A command, with the bytes per element of its arithmetic record.
struct Decoded<'a> {
    command: &'a Command,
    wide: usize,
    narrow: usize,
}

impl Decoded<'_> {
    fn width(&self, flag: u32) -> usize {
        if self.command.compression_flags & flag == 0 { self.wide } else { self.narrow }
    }

    fn wire(&self) -> usize {
        self.width(Slot::NARROW_WIRE)
    }

    fn bytes(&self, blocks: usize, width: usize) -> Outcome<usize> {
        let bytes = (self.command.count as usize).checked_mul(blocks * width);
        bytes.filter(|&bytes| bytes <= ROOM).ok_or(Status::BAD_SIZE)
    }

    fn has(&self, flag: u32) -> bool {
        self.command.stream_flags & flag != 0
    }
}

fn convert(data: Vec<u8>, from: usize, to: usize) -> Outcome<Vec<u8>> {
    match (from, to) {
        _ if from == to => Ok(data),
        (4, 2) => Ok(arithmetic::narrow(&data)),
        (2, 4) => Ok(arithmetic::widen(&data)),
        _ => Err(Status::BAD_COMPRESSION),
    }
}

impl Engine {
    /// Takes a call as far as it can go, and says whether it has finished.
    pub(super) fn execute(&mut self, command: &Command, stage: &mut Stage) -> Outcome<bool> {
        let opcode = Opcode::from_number(command.scenario).ok_or(Status::NOT_IMPLEMENTED)?;
        let call = match opcode {
            Opcode::Config => return self.configure(command).map(|()| true),
            // A barrier moves one byte between each two ranks.
            Opcode::Collective(Operation::Barrier) => {
                Decoded { command: &Command { count: 1, ..*command }, wide: 1, narrow: 1 }
            }
            _ if opcode == Opcode::Nop || command.count == 0 => return Ok(true),
            _ => {
                let width = |index| {
                    self.word(command.arithcfg, index).ok().filter(|it| (1..=8).contains(it))
                };
                let (wide, narrow) = width(0).zip(width(1)).ok_or(Status::BAD_ARITHMETIC)?;
                Decoded { command, wide: wide as usize, narrow: narrow as usize }
            }
        };
        match opcode {
            Opcode::Copy => {
                let width = call.width(Slot::First.narrow_flag());
                let Some(data) = self.load(&call, Slot::First, 1, width)? else { return Ok(false) };
                self.store(&call, Slot::Result, data, width)
            }
            Opcode::Combine => {
                let arithmetic = self.arithmetic(command)?;
                let width = arithmetic.data_type.size();
                let Some(left) = self.load(&call, Slot::First, 1, width)? else { return Ok(false) };
                let right = self.load(&call, Slot::Second, 1, width)?.unwrap_or_default();
                self.store(&call, Slot::Result, arithmetic.reduced(&[left, right]), width)
            }
            Opcode::Send => {
                let Some(data) = self.load(&call, Slot::First, 1, call.wire())? else {
                    return Ok(false);
                };
                let is_put = call.has(Slot::Result.stream_flag());
                // A put has no receive to widen it, so it arrives as the wire carried it.
                self.send(command, command.root_src_dst, Label::message(command.tag, is_put), &data)
                    .map(|()| true)
            }
            Opcode::Recv => {
                let data = &mut stage.0.get_or_insert_with(|| vec![Vec::new()])[0];
                let (label, bytes) =
                    (Label::message(command.tag, false), call.bytes(1, call.wire())?);
                Ok(self.receive(command, command.root_src_dst, label, data, bytes)?
                    && self.store(&call, Slot::Result, std::mem::take(data), call.wire())?)
            }
            Opcode::Collective(operation) => self.collective(&call, operation, stage),
            Opcode::Config | Opcode::Nop => Ok(true),
        }
    }

    fn collective(
        &mut self,
        call: &Decoded<'_>,
        operation: Operation,
        stage: &mut Stage,
    ) -> Outcome<bool> {
        let command = call.command;
        let (size, rank) = (self.word(command.comm, 0)?, self.word(command.comm, 1)?);
        let root = if operation.has_root() { command.root_src_dst } else { 0 };
        for member in [size.wrapping_sub(1), rank, root] {
            self.session(command, member)?;
        }
        let (size, rank, is_barrier) =
            (size as usize, rank as usize, operation == Operation::Barrier);
        let pattern = Pattern {
            operation: if is_barrier { Operation::Allgather } else { operation },
            root: root as usize,
        };
        let arithmetic = operation.reduces().then(|| self.arithmetic(command)).transpose()?;
        let block = call.bytes(1, call.wire())?;
        let kind = arithmetic.map_or(0, |it| (it.data_type as u32) << 8 | it.reduction as u32);
        let label = Label { kind: command.scenario, tag: root, details: [block as u32, kind] };
        call.bytes(size, call.wire())?;

        if stage.0.is_none() {
            let input = match pattern.input_blocks(rank, size) {
                0 => Some(Vec::new()),
                _ if is_barrier => Some(vec![0]),
                blocks => self.load(call, Slot::First, blocks, call.wire())?,
            };
            let Some(input) = input else { return Ok(false) };
            let mut received = vec![Vec::new(); size];
            for (to, route) in (0..size).filter_map(|to| Some((to, pattern.route(rank, to)?))) {
                let data = &input[route.input_block * block..][..block];
                if to == rank {
                    received[rank] = data.to_vec();
                } else {
                    self.send(command, to as u32, label, data)?;
                }
            }
            stage.0 = Some(received);
        }
        let received = stage.0.get_or_insert_default();
        for (from, data) in
            received.iter_mut().enumerate().filter(|(from, _)| pattern.route(*from, rank).is_some())
        {
            if !self.receive(command, from as u32, label, data, block)? {
                return Ok(false);
            }
        }
        let received = std::mem::take(received);
        match (operation, arithmetic) {
            _ if is_barrier || pattern.output_blocks(rank, size) == 0 => Ok(true),
            (Operation::Broadcast, _) => Ok(rank == pattern.root
                || self.store(call, Slot::First, received.concat(), call.wire())?),
            (_, Some(arithmetic)) => {
                let width = arithmetic.data_type.size();
                let operands = received.into_iter().map(|data| convert(data, call.wire(), width));
                self.store(
                    call,
                    Slot::Result,
                    arithmetic.reduced(&operands.collect::<Outcome<Vec<_>>>()?),
                    width,
                )
            }
            (_, None) => self.store(call, Slot::Result, received.concat(), call.wire()),
        }
    }

    fn word(&self, record: u32, index: u32) -> Outcome<u32> {
        self.read(record.saturating_add(index.saturating_mul(4))).ok_or(Status::BAD_CONFIGURATION)
    }

    fn arithmetic(&self, command: &Command) -> Outcome<Arithmetic> {
        if command.function >= self.word(command.arithcfg, layout::ARITHMETIC_FUNCTION_COUNT)? {
            return Err(Status::BAD_ARITHMETIC);
        }
        let route = self
            .word(command.arithcfg, layout::ARITHMETIC_ROUTES.saturating_add(command.function))?
            as usize;
        let reduction =
            *layout::FUNCTIONS.get(route / layout::ROUTES.len()).ok_or(Status::BAD_ARITHMETIC)?;
        Ok(Arithmetic { data_type: layout::ROUTES[route % layout::ROUTES.len()], reduction })
    }

    fn session(&self, command: &Command, rank: u32) -> Outcome<u32> {
        if rank >= self.word(command.comm, 0)? {
            return Err(Status::BAD_CONFIGURATION);
        }
        self.word(layout::rank_field(command.comm, rank, layout::RANK_SESSION), 0)
    }

    fn count_message(&mut self, command: &Command, rank: u32, field: u32) {
        let offset = layout::rank_field(command.comm, rank, field);
        self.write(offset, self.read(offset).unwrap_or(0).wrapping_add(1));
    }

    fn send(&mut self, command: &Command, to: u32, label: Label, data: &[u8]) -> Outcome<()> {
        let session = self.session(command, to)?;
        self.emissions
            .extend(label.segments(data).map(|bytes| Emission::Message { session, bytes }));
        self.count_message(command, to, layout::RANK_OUTBOUND);
        Ok(())
    }

    fn receive(
        &mut self,
        command: &Command,
        from: u32,
        label: Label,
        data: &mut Vec<u8>,
        bytes: usize,
    ) -> Outcome<bool> {
        if data.len() < bytes {
            let session = self.session(command, from)?;
            if !self.inboxes.entry(session).or_default().fill(label, data, bytes)? {
                return Ok(false);
            }
            self.count_message(command, from, layout::RANK_INBOUND);
        }
        Ok(true)
    }

    /// An operand in elements of `width` bytes, or `None` while its stream is short.
    fn load(
        &mut self,
        call: &Decoded<'_>,
        slot: Slot,
        blocks: usize,
        width: usize,
    ) -> Outcome<Option<Vec<u8>>> {
        let stored = call.width(slot.narrow_flag());
        let bytes = call.bytes(blocks, stored)?;
        let data = if !call.has(slot.stream_flag()) {
            self.memory(call.has(slot.host_flag()))
                .read(call.command.address(slot), bytes)
                .ok_or(Status::BAD_ADDRESS)?
        } else if self.from_kernel.len() >= bytes {
            self.from_kernel.drain(..bytes).collect()
        } else {
            return Ok(None);
        };
        convert(data, stored, width).map(Some)
    }

    /// Writes a result that has elements of `width` bytes, which finishes the call.
    fn store(
        &mut self,
        call: &Decoded<'_>,
        slot: Slot,
        data: Vec<u8>,
        width: usize,
    ) -> Outcome<bool> {
        let data = convert(data, width, call.width(slot.narrow_flag()))?;
        if slot == Slot::Result && call.has(slot.stream_flag()) {
            self.emit_stream(
                if call.command.tag <= LAST_STREAM_ID { call.command.tag } else { 0 },
                data,
            );
        } else if !self.memory(call.has(slot.host_flag())).write(call.command.address(slot), &data)
        {
            return Err(Status::BAD_ADDRESS);
        }
        Ok(true)
    }
}
