//! The stages of instructions that reach memory, or the tile around the core.

use super::Operands;
use crate::aie2::core::op::*;
use crate::aie2::core::registers::ROW;
use crate::aie2::core::stages::{Phase, Stages};
use crate::aie2::isa::{Action, Addressing, File, Mark, Operand, Register, row, scalar};

/// The cycle after issue in which a store of less than a word reads its register.
const PART_STORE_CYCLE: u8 = 6;

fn load_rows(to: Rows, address: Address) -> Op {
    if to.count == 1 { Op::LoadRow { to, address } } else { Op::LoadTwoRows { to, address } }
}

fn store_rows(from: Rows, address: Address) -> Op {
    if from.count == 1 {
        Op::StoreRow { from, address }
    } else {
        Op::StoreTwoRows { from, address }
    }
}

/// Works out an address at issue, for an access in `cycle`.
fn later(address: Address, cycle: u8, out: &mut Stages) -> Address {
    let to = out.scalar_link(cycle);
    out.add(0, Op::Locate { to, address });
    Address { pointer: to.register, by: Value::constant(0), moved: NOWHERE, is_sum: false }
}

impl Operands<'_> {
    pub(super) fn address(&self, out: &mut Stages) -> Address {
        let (pointer, by, moves) = match self.instruction.encoding.addressing {
            Some(Addressing::Offset { pointer }) => (pointer, pointer + 1, false),
            Some(Addressing::PostModify { pointer }) => (pointer, pointer + 1, true),
            Some(Addressing::Fifo { pointer }) => (pointer, pointer + 3, true),
            None => unreachable!("the table gives `{}` an address", self.instruction),
        };
        let by = match self.instruction.operands.get(by) {
            Some(&Operand::Register(Register {
                file: file @ (File::Walk2 | File::Walk3),
                index,
            })) => {
                let counter = |level| Target::now(scalar::dc(level));
                let outer = if file == File::Walk3 { counter(index + 4) } else { NOWHERE };
                let to = out.scalar_link(0);
                out.add(0, Op::Walk { to, counters: [counter(index), outer], walk: index });
                Value::of(to.register)
            }
            by => by.copied().map_or(Value::constant(0), Self::value_of),
        };
        let pointer = Self::value_of(self.instruction.operands[pointer]).register;
        let moved = if moves { Target::now(pointer) } else { NOWHERE };
        Address { pointer, by, moved, is_sum: !moves }
    }

    pub(super) fn load(&self, out: &mut Stages) {
        let (to, address) = (self.to(), self.address(out));
        let op = match (self.conversion(), to.count, self.instruction.encoding.meaning.bytes()) {
            (Some(conversion), ..) => {
                let narrow = out.rows_link(conversion.narrow_rows(), self.mode_cycle());
                out.add(0, load_rows(narrow, address));
                return self.convert_late(conversion, narrow, out);
            }
            (_, 0, 4) => Op::LoadWord { to: self.target(), address },
            (_, 0, bytes) => {
                Op::LoadPart { to: self.target(), address, bytes, signed: self.has(Mark::Signed) }
            }
            (.., 16) => Op::LoadHalfRow { to, address },
            _ => load_rows(to, address),
        };
        out.add(0, op);
    }

    pub(super) fn store(&self, out: &mut Stages) {
        let encoding = self.instruction.encoding;
        let (from, address) = (self.source('a'), self.address(out));
        let (cycle, op) = match (self.conversion(), from.count, encoding.meaning.bytes()) {
            (Some(conversion), ..) => {
                // A load in the cycle of a late store still sees what was there before.
                let cycle = encoding.stores.filter(|&cycle| cycle > 5).map_or(0, |cycle| cycle - 4);
                let narrow = out.rows_link(conversion.narrow_rows(), cycle);
                self.convert_in(0, narrow, from, out);
                let address = if cycle > 0 { later(address, cycle, out) } else { address };
                (cycle, store_rows(narrow, address))
            }
            (_, 0, 4) => (0, Op::StoreWord { from: self.scalar('a'), address }),
            (_, 0, bytes) => {
                let address = later(address, PART_STORE_CYCLE, out);
                (PART_STORE_CYCLE, Op::StorePart { from: self.scalar('a'), address, bytes })
            }
            (.., 16) => (0, Op::StoreHalfRow { from, address }),
            _ => (0, store_rows(from, address)),
        };
        out.add(cycle, op);
    }

    pub(super) fn decompress(&self, step: Step, out: &mut Stages) -> Op {
        let (to, pointer) = (self.to(), self.scalar('p'));
        let by = Value::constant(ROW as u32);
        let mut op = Decompress {
            step,
            packing: Packing::Compressed,
            address: Address { pointer, by, moved: Target::now(pointer), is_sum: false },
            to,
            mask: Rows::default(),
            position: NOWHERE,
            crowded: NOWHERE,
            low: NOWHERE,
        };
        if matches!(step, Step::Reset | Step::Pop) {
            op.position = Target { register: scalar::DATA_POINTER, delay: 5 };
        }
        if to.count > 0 {
            op.low = out.flags(scalar::BUFFER_UNDERFLOW, ONE, 4);
        }
        if to.count > 0 && self.has(Mark::Sparse) {
            op.packing = Packing::Sparse { unit: self.instruction.encoding.meaning.bytes().max(1) };
            op.crowded = out.flags(scalar::SPARSE_OVERFLOW, ONE, 5);
            op.mask = out.rows_link(1, to.delay);
            let mask = Rows::new(row::MASKS + to.first / 2, 1);
            let set = Op::SetMaskHalf { to: mask, from: op.mask, high: to.first % 2 == 1 };
            out.add_in(to.delay, Phase::Land, set);
        }
        Op::Decompress(op)
    }

    /// An access's start, and its end with `rows` of data and the cycle of that.
    fn fifo(&self, rows: u8, out: &mut Stages) -> (Fifo, Transfer, u8) {
        let encoding = self.instruction.encoding;
        let mut registers =
            self.instruction.registers().skip_while(|(_, own)| own.file != File::Fifo);
        let [Some((field, _)), Some((_, count))] = [(); 2].map(|()| registers.next()) else {
            unreachable!("the table gives `{}` a FIFO", self.instruction)
        };
        let Rows { first, delay: cycle, .. } = self.rows(field.letter, true);
        let restarts = matches!(encoding.addressing,
            Some(Addressing::Fifo { pointer }) if self.instruction.operands.len() > pointer + 3);
        let bytes = encoding.meaning.bytes();
        let note = out.scalar_link(cycle);
        let fifo = Fifo {
            address: self.address(out),
            restarts,
            count: count.index,
            counted: Target::now(count.index),
            bytes,
            note,
        };
        let data = if rows > 0 { out.rows_link(rows, cycle) } else { Rows::default() };
        let content = Rows::new(first, 4);
        (fifo, Transfer { note: note.register, bytes, data, content, kept: content }, cycle)
    }

    pub(super) fn pop(&self, out: &mut Stages) {
        let (fifo, transfer, cycle) = self.fifo(2, out);
        let to = match self.has_blocks() {
            true => out.blocks(self.to()),
            false => Rows { delay: self.to().delay.saturating_sub(cycle), ..self.to() },
        };
        if self.instruction.encoding.action() == Action::Slide {
            out.add(0, Op::StartSlide { fifo, line: transfer.data });
            out.add(cycle, Op::FinishSlide { transfer, to, window: Rows::new(row::WINDOW, 2) });
        } else {
            out.add(0, Op::StartPop { fifo, line: transfer.data });
            out.add(cycle, Op::FinishPop { transfer, to });
        }
    }

    pub(super) fn push(&self, out: &mut Stages) {
        let from = self.source('a');
        let rows = self.instruction.encoding.meaning.bytes().div_ceil(64) * 2;
        let (fifo, transfer, cycle) = self.fifo(rows, out);
        if self.conversion().is_some() {
            let source = self.keep_source(out);
            self.convert_in(self.mode_cycle(), transfer.data, source, out);
        } else if self.has_blocks() {
            out.add(0, Op::GetBlocks { to: transfer.data, from });
        } else if rows > 0 {
            out.add(0, Op::move_rows(transfer.data, from));
        }
        out.add(0, Op::StartPush(fifo));
        out.add(cycle, Op::FinishPush(transfer));
    }

    pub(super) fn read_cascade(&self, to: Rows, out: &mut Stages) {
        let cycle = self.delay('e').unwrap_or(0);
        let fixed = Value::constant(self.instruction.encoding.meaning.part.into());
        let part = self.value('q').unwrap_or(fixed);
        let next_part =
            if self.has(Mark::Increment) { Target::now(part.register) } else { NOWHERE };
        let to = Rows { delay: to.delay - cycle, ..to };
        out.add(cycle, Op::Port { op: PortOp::ReadCascade { to, part, next_part }, bundle: 0 });
    }

    pub(super) fn port(&self, action: Action, out: &mut Stages) -> PortOp {
        let blocking = !self.has(Mark::Nonblocking);
        let last = if self.has(Mark::Last) { ONE } else { self.scalar('l') };
        let status = if blocking {
            NOWHERE
        } else {
            Target { register: scalar::STREAM_OUT_STATUS, delay: 2 }
        };
        let write = |payload| PortOp::WriteStream { payload, last, status, blocking };
        let a = self.scalar('a');
        match action {
            Action::Acquire | Action::Release => PortOp::Lock {
                acquire: action == Action::Acquire,
                lock: self.value('a').unwrap_or(Value::constant(0)),
                value: self.scalar('b'),
                condition: self.optional('c').unwrap_or(ONE),
            },
            Action::Event => {
                PortOp::Event(self.number('i') + self.instruction.encoding.meaning.part)
            }
            Action::ReadRegister => {
                PortOp::ReadRegister { to: self.target(), address: self.address(out) }
            }
            Action::WriteRegister => PortOp::WriteRegister { from: a, address: self.address(out) },
            Action::ReadCounter => PortOp::ReadCounter { to: self.targets('d') },
            Action::ReadStream => {
                let status = Target { register: scalar::STREAM_IN_STATUS, delay: 7 };
                PortOp::ReadStream { to: self.target(), status, blocking }
            }
            Action::WriteCascade => PortOp::WriteCascade { from: self.source('a') },
            Action::WriteStream => write(Payload::Register(a)),
            Action::WritePacketHeader => {
                write(Payload::PacketHeader { id: a, kind: self.number('t') })
            }
            Action::WriteControlHeader => write(Payload::ControlHeader {
                address: self.scalar('m'),
                words: self.number('n'),
                operation: self.number('o'),
                id: a,
            }),
            other => unreachable!("{other:?} stays within the core"),
        }
    }
}
