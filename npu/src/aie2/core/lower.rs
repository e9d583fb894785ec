//! Turns decoded instructions into ops. It runs once for each bundle that a core reaches.

use super::multiply::{NEGATE_FIRST, NEGATE_PRODUCT, NEGATE_SECOND};
use super::op::*;
use super::rearrange::shuffle_modes;
use crate::Generation;
use crate::aie2::isa::{
    Action, Addressing, Effects, Field, File, Instruction, Jump, Mark, Operand, Register, Slot,
    forwarding, row, scalar,
};

/// The ops of a bundle's instructions, or why one has no semantics. A call returns to `link`.
pub(super) fn lower(instructions: &mut [Instruction], link: u32) -> Result<Vec<Op>, String> {
    // A load sees memory as it was before a store in the same bundle, and `done` keeps nothing from issuing.
    instructions.sort_by_key(|own| (own.encoding.action() == Action::Done, own.encoding.slot));
    let effects: Vec<_> = instructions.iter().map(Effects::of).collect();
    let mut ops = Vec::new();
    for (index, instruction) in instructions.iter().enumerate() {
        if let Some(gap) = gap(instruction) {
            return Err(format!("`{instruction}` is not emulated: no open source says {gap}"));
        }
        let at_once = effects[index].may_write_at_once(&effects[index + 1..]);
        let operands = Operands { instruction, soonest: if at_once { AT_ONCE } else { 0 } };
        operands.lower(link, &mut ops);
    }
    Ok(ops)
}

/// What would have to be known to run an instruction.
fn gap(instruction: &Instruction) -> Option<&'static str> {
    let encoding = instruction.encoding;
    let mut named = instruction.registers().filter(|(field, _)| field.mask != 0);
    let of_register = named.find_map(|(field, register)| match register.file {
        File::Scalar if field.written && register.index == scalar::DATA_POINTER => {
            Some("what a move to dp does; a reset sets it")
        }
        File::Scalar if !field.written && scalar::UNMODELLED_FLAGS.contains(&register.index) => {
            Some("when these flags are raised")
        }
        File::Dm if instruction.registers().any(|(_, other)| other.has_masks()) => {
            Some("how AIE2P's sparse factors are laid out")
        }
        _ => None,
    });
    of_register.or((encoding.action() == Action::Undefined).then_some("what it does"))
}

/// Whether no open source defines an instruction's result to the bit, so that it gets the nearest.
pub(super) fn is_approximate(instruction: &Instruction) -> bool {
    let meaning = instruction.encoding.meaning;
    match meaning.action {
        Action::Function(Function::Identity) => {
            instruction.registers().any(|it| it.0.letter == 't')
        }
        Action::Function(_) => true,
        _ => matches!(meaning.converter, Some(Converter::Exp2 | Converter::Tanh)),
    }
}

const fn constant(constant: u32) -> Value {
    Value { register: ZERO, constant }
}

/// An instruction's operands, found by their letters in the table.
struct Operands<'a> {
    instruction: &'a Instruction,
    /// The delay of what it writes in its first cycle.
    soonest: u8,
}

impl Operands<'_> {
    fn has(&self, mark: Mark) -> bool {
        self.instruction.encoding.meaning.has(mark)
    }

    fn find(&self, letter: char) -> Option<(&'static Field, Register)> {
        self.instruction.registers().find(|(field, _)| field.letter == letter)
    }

    fn value_of(operand: Operand) -> Value {
        match operand {
            Operand::Register(register) => Value { register: register.low(), constant: 0 },
            Operand::Number(number) => constant(number as u32),
        }
    }

    fn value(&self, letter: char) -> Option<Value> {
        let fields = &self.instruction.encoding.operands;
        let index = fields.iter().position(|field| field.letter == letter)?;
        Some(Self::value_of(self.instruction.operands[index]))
    }

    fn number(&self, letter: char) -> u8 {
        self.value(letter).map_or(0, |value| value.constant as u8)
    }

    fn optional(&self, letter: char) -> Option<u8> {
        self.find(letter).map(|(_, register)| register.low())
    }

    fn scalar(&self, letter: char) -> u8 {
        self.optional(letter).unwrap_or(ZERO)
    }

    /// The cycles after issue in which a register is read.
    fn delay(&self, letter: char) -> Option<u8> {
        self.find(letter).map(|(field, _)| field.cycle - 1)
    }

    fn sign(&self) -> u8 {
        if self.has(Mark::Signed) { ONE } else { self.scalar('g') }
    }

    fn target(&self) -> Target {
        let delay = self.delay('d').filter(|&delay| delay > 0).unwrap_or(self.soonest);
        Target { register: self.scalar('d'), delay }
    }

    fn rows(&self, letter: char, written: bool) -> Rows {
        let mut registers = self.instruction.registers();
        let found = registers.find(|(field, register)| {
            field.letter == letter && field.written == written && register.rows().1 > 0
        });
        found.map_or(Rows::default(), |(field, register)| {
            let (first, count) = register.rows();
            let forwarding = forwarding(self.instruction, field, register);
            Rows { first, count, delay: field.cycle - 1, forwarding }
        })
    }

    fn source(&self, letter: char) -> Rows {
        self.rows(letter, false)
    }

    fn to(&self) -> Rows {
        self.rows('d', true)
    }

    fn has_blocks(&self) -> bool {
        self.instruction.registers().any(|(_, register)| register.has_exponents())
    }

    fn address(&self) -> Address {
        let (pointer, by, moves) = match self.instruction.encoding.addressing {
            Some(Addressing::Offset { pointer }) => (pointer, pointer + 1, false),
            Some(Addressing::PostModify { pointer }) => (pointer, pointer + 1, true),
            Some(Addressing::Fifo { pointer }) => (pointer, pointer + 3, true),
            None => unreachable!("the table gives `{}` an address", self.instruction),
        };
        let by = self.instruction.operands.get(by).copied();
        let mode = match by.filter(|_| moves) {
            None => Mode::Offset,
            Some(Operand::Register(Register { file: File::Walk2, .. })) => Mode::Walk2,
            Some(Operand::Register(Register { file: File::Walk3, .. })) => Mode::Walk3,
            Some(_) => Mode::PostModify,
        };
        let register = Self::value_of(self.instruction.operands[pointer]).register;
        let pointer = Target { register, delay: self.soonest };
        Address { pointer, by: by.map_or(constant(0), Self::value_of), mode }
    }

    fn conversion(&self) -> Option<Conversion> {
        let meaning = self.instruction.encoding.meaning;
        // Loaded data arrives in the seventh cycle, and is converted no sooner.
        let arrival = if meaning.action == Action::Load { 6 } else { 0 };
        let controls_delay = self.delay('g').or(self.delay('k')).unwrap_or(arrival);
        let mode_delay = self.delay('k').unwrap_or(controls_delay);
        let flags = self.instruction.encoding.implied.iter().rfind(|field| field.written);
        Some(Conversion {
            converter: meaning.converter?,
            times: meaning.times,
            rows: self.to().count.max(self.source('a').count),
            sign: self.sign(),
            mode: self.optional('k').unwrap_or([ZERO, ONE][usize::from(meaning.mode)]),
            shift: self.scalar('s'),
            controls_delay,
            mode_delay,
            flags_delay: flags.map_or(0, |field| field.cycle - 1 - mode_delay),
        })
    }

    fn lower(&self, link: u32, ops: &mut Vec<Op>) {
        let meaning = self.instruction.encoding.meaning;
        let (to, a, b) = (self.to(), self.source('a'), self.source('b'));
        let bytes = meaning.bytes();
        let modes = shuffle_modes(self.instruction.encoding.generation);
        let insert = |place| Op::Insert { to, into: a, from: self.scalar('b'), bytes, place };
        let lane = self.value('i').unwrap_or(constant(0));
        let op = match meaning.action {
            Action::Nothing | Action::Undefined => return,
            Action::Scalar(arithmetic) => self.arithmetic(arithmetic),
            Action::MultiplyAdd => Op::MultiplyAdd {
                to: self.scalar('d'),
                a: self.scalar('a'),
                b: self.scalar('b'),
                negate: self.has(Mark::NegateProduct),
            },
            Action::Function(function) => Op::Function {
                function,
                to: self.target(),
                a: self.scalar('a'),
                argument_shift: self.optional('s'),
                result_shift: self
                    .delay('t')
                    .map(|delay| Target { register: self.scalar('t'), delay }),
            },
            Action::MoveExponent => Op::MoveExponent { to: self.target(), from: self.scalar('a') },
            Action::Jump(jump) => self.jump(jump, link, ops),
            Action::MovePointer => {
                let address = self.address();
                let is_stack = address.pointer.register == scalar::STACK_POINTER;
                ops.extend(is_stack.then_some(Op::NoteStack));
                Op::MovePointer(address)
            }
            Action::Load => self.load(),
            Action::Store => self.store(),
            Action::Gather => {
                let bank =
                    if self.instruction.encoding.generation == Generation::Npu1 { 16 } else { 32 };
                Op::Gather { to, addresses: a.first, high: meaning.part == 1, bytes, bank }
            }
            Action::Decompress(step) => {
                let sparse = Packing::Sparse { unit: bytes.max(1) };
                let packing = if self.has(Mark::Sparse) { sparse } else { Packing::Compressed };
                Op::Decompress(Decompress { step, packing, pointer: self.scalar('p'), to })
            }
            Action::Pop => Op::Pop(self.fifo(to)),
            Action::Push => Op::Push(self.fifo(a), self.conversion()),
            Action::Move => self.move_vector(ops),
            Action::Convert => {
                let from = Rows { first: a.first + meaning.part, ..a };
                let conversion = self.conversion().expect("the table names a converter");
                Op::Convert { to, from, conversion }
            }
            Action::Lanewise(operation) => Op::Lanewise(LanewiseOp {
                operation,
                bytes,
                sign: self.sign(),
                bfloat: self.has(Mark::Float),
                to,
                mask: self.scalar('c'),
                a,
                b: if b.count > 0 { b } else { a },
            }),
            Action::Shuffle if self.has_blocks() => {
                Op::ShuffleBlocks { to, a, b, mode: self.scalar('c') }
            }
            Action::Shuffle => Op::Shuffle { to, a, b, mode: self.scalar('c'), modes },
            Action::Shift => Op::Shift { to, a, b, by: self.scalar('c'), step: self.scalar('s') },
            Action::Broadcast => Op::Broadcast {
                to,
                from: self.scalar('b'),
                bytes,
                shuffle: self.optional('c'),
                modes,
            },
            Action::BroadcastLane => {
                Op::BroadcastLane { to, from: a, lane, bytes, shuffle: self.optional('c') }
            }
            Action::Extract => {
                Op::Extract { to: self.target(), from: a, lane, bytes, sign: self.sign() }
            }
            Action::Insert => insert(Place::Lane(self.scalar('i'))),
            Action::InsertLow => insert(Place::Low),
            Action::InsertHigh => insert(Place::High),
            Action::Accumulate => Op::Accumulate(self.accumulate(ops)),
            Action::Clear => Op::Clear(to),
            Action::ReadCascade => self.read_cascade(to),
            port => Op::Port(self.port(port)),
        };
        ops.push(op);
    }

    fn port(&self, action: Action) -> PortOp {
        let blocking = !self.has(Mark::Nonblocking);
        let last = if self.has(Mark::Last) { ONE } else { self.scalar('l') };
        let write = |payload| PortOp::WriteStream { payload, last, blocking };
        let a = self.scalar('a');
        match action {
            Action::Acquire | Action::Release => PortOp::Lock {
                acquire: action == Action::Acquire,
                lock: self.value('a').unwrap_or(constant(0)),
                value: self.scalar('b'),
                condition: self.optional('c').unwrap_or(ONE),
            },
            Action::Event => {
                PortOp::Event(self.number('i') + self.instruction.encoding.meaning.part)
            }
            Action::ReadRegister => {
                PortOp::ReadRegister { to: self.target(), address: self.address() }
            }
            Action::WriteRegister => PortOp::WriteRegister { from: a, address: self.address() },
            Action::ReadCounter => PortOp::ReadCounter { to: self.target() },
            Action::ReadStream => PortOp::ReadStream { to: self.target(), blocking },
            Action::WriteCascade => PortOp::WriteCascade { from: self.source('a').first },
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
            Action::Done => PortOp::Done,
            other => unreachable!("{other:?} stays within the core"),
        }
    }

    fn read_cascade(&self, to: Rows) -> Op {
        let delay = self.delay('e').unwrap_or(0);
        let part =
            self.value('q').unwrap_or(constant(self.instruction.encoding.meaning.part.into()));
        let to = Rows { delay: to.delay - delay, ..to };
        Op::ReadCascade {
            read: CascadeRead { to, part, increment: self.has(Mark::Increment) },
            delay,
        }
    }

    fn load(&self) -> Op {
        let (to, address) = (self.to(), self.address());
        match (self.conversion(), to.count, self.instruction.encoding.meaning.bytes()) {
            (Some(conversion), ..) => Op::LoadConverted { to, address, conversion },
            (_, 0, 4) => Op::LoadWord { to: self.target(), address },
            (_, 0, bytes) => {
                Op::LoadPart { to: self.target(), address, bytes, signed: self.has(Mark::Signed) }
            }
            (.., 16) => Op::LoadHalfRow { to, address },
            (_, 1, _) => Op::LoadRow { to, address },
            _ => Op::LoadTwoRows { to, address },
        }
    }

    fn store(&self) -> Op {
        let encoding = self.instruction.encoding;
        let (from, address) = (self.source('a'), self.address());
        match (self.conversion(), from.count, encoding.meaning.bytes()) {
            (Some(conversion), ..) => {
                let delay = encoding.stores.map_or(0, |cycle| cycle - 5);
                Op::StoreConverted { from, address, conversion, delay }
            }
            (_, 0, 4) => Op::StoreWord { from: self.scalar('a'), address },
            (_, 0, bytes) => Op::StorePart { from: self.scalar('a'), address, bytes },
            (.., 16) => Op::StoreHalfRow { from: from.first, address },
            (_, 1, _) => Op::StoreRow { from: from.first, address },
            _ => Op::StoreTwoRows { from: from.first, address },
        }
    }

    fn fifo(&self, vector: Rows) -> Fifo {
        let mut registers =
            self.instruction.registers().skip_while(|(_, own)| own.file != File::Fifo);
        let [Some((field, _)), Some((_, count))] = [(); 2].map(|()| registers.next()) else {
            unreachable!("the table gives `{}` a FIFO", self.instruction)
        };
        Fifo {
            address: self.address(),
            content: self.rows(field.letter, true),
            count: count.index,
            vector,
            bytes: self.instruction.encoding.meaning.bytes(),
        }
    }

    fn move_vector(&self, ops: &mut Vec<Op>) -> Op {
        let (to, from) = (self.to(), self.source('a'));
        if self.instruction.registers().any(|(_, register)| register.has_masks()) {
            let mask =
                |vector: Rows| Rows { first: row::MASKS + vector.first / 2, count: 1, ..vector };
            ops.push(Op::MoveHalfRow { to: mask(to), from: mask(from) });
        }
        if self.has_blocks() {
            Op::MoveBlocks { to, from }
        } else if to.first.max(from.first) >= row::MASKS {
            Op::MoveHalfRow { to, from }
        } else {
            Op::MoveVector { to, from }
        }
    }

    fn jump(&self, jump: Jump, link: u32, ops: &mut Vec<Op>) -> Op {
        let condition = self.scalar('a');
        if jump == Jump::Call {
            let to = Target { register: scalar::LINK, delay: 3 };
            ops.push(Op::Sum { to, a: ZERO, b: constant(link) });
        } else if jump == Jump::CountDown {
            // The jump reads the count as it was.
            let to = Target { delay: 0, ..self.target() };
            ops.push(Op::Scalar {
                arithmetic: Arithmetic::Add,
                to,
                a: condition,
                b: constant(u32::MAX),
            });
        }
        let target = self.value('p').or(self.value('i')).unwrap_or(constant(0));
        Op::Jump { target, condition, if_zero: !matches!(jump, Jump::IfNotZero | Jump::CountDown) }
    }

    fn arithmetic(&self, arithmetic: Arithmetic) -> Op {
        let (to, a) = (self.target(), self.scalar('a'));
        let bits = constant(self.instruction.encoding.meaning.bits.into());
        let b = self.value('b').or(self.value('i')).unwrap_or(bits);
        match arithmetic {
            Arithmetic::Move | Arithmetic::AddQuietly => Op::Sum { to, a, b },
            _ => Op::Scalar { arithmetic, to, a, b },
        }
    }

    fn accumulate(&self, ops: &mut Vec<Op>) -> Accumulate {
        debug_assert_eq!(self.instruction.encoding.slot, Slot::Vec);
        let to = self.to();
        // The adder reads its accumulators two cycles before an integer sum lands, on both cores.
        let delay = if to.count == 8 { 3 } else { 2 };
        let mut second = self.source('b');
        if self.find('e').is_some() {
            second = Rows { first: row::CASCADE, count: 8, delay: delay - 1, ..Rows::default() };
            ops.push(self.read_cascade(second));
        }
        let factors = match self.find('y') {
            None => Factors::None,
            Some((_, y)) if y.has_masks() => Factors::Sparse,
            Some((_, y)) if y.has_exponents() => Factors::Blocks,
            Some(_) => Factors::Dense,
        };
        let negations = [
            (Mark::NegateProduct, NEGATE_PRODUCT),
            (Mark::NegateFirst, NEGATE_FIRST),
            (Mark::NegateSecond, NEGATE_SECOND),
        ];
        let negations = negations.into_iter().filter(|it| self.has(it.0)).map(|it| it.1 as u16);
        Accumulate {
            to: Rows { delay: to.delay - delay, ..to },
            first: self.source(if self.find('a').is_some() { 'a' } else { 'd' }),
            second,
            x: self.source('x'),
            y: self.source('y'),
            factors,
            delay,
            configuration: self.scalar('c'),
            float: self.has(Mark::Float),
            negations: negations.sum(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::aie2::isa::encodings;

    /// The mnemonics of a generation that have an encoding without semantics.
    fn gaps(generation: Generation) -> Vec<&'static str> {
        let mut gaps = Vec::new();
        for encoding in encodings(generation) {
            let first = |field: &Field| {
                field.decode(0).or(field.decode(field.mask & field.mask.wrapping_neg()))
            };
            let operands = encoding.operands.iter().map(|field| first(field).unwrap()).collect();
            let instruction = Instruction { encoding, operands };
            let is_sparse = instruction.registers().any(|(_, register)| register.has_masks());
            if lower(&mut [instruction], 0).is_err() {
                gaps.push(if is_sparse { "sparse" } else { &encoding.mnemonic });
            }
        }
        gaps.sort_unstable();
        gaps.dedup();
        gaps
    }

    #[test]
    fn every_encoding_has_semantics_or_a_named_gap() {
        assert_eq!(gaps(Generation::Npu1), [""; 0]);
        assert_eq!(gaps(Generation::Npu2), ["sparse", "vldb.fillx.512", "vldb.popx.512"]);
    }
}
