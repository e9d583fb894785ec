//! Turns decoded instructions into stages. It runs once for each bundle that a core reaches.
//!
//! Memory is touched in an instruction's fifth cycle at the earliest. Every access here happens
//! four cycles sooner, which keeps their order and lets most of them run at issue.

mod conversions;
mod transfers;

use super::multiply::{NEGATE_FIRST, NEGATE_PRODUCT, NEGATE_SECOND};
use super::op::*;
use super::rearrange::shuffle_modes;
use super::stages::{Phase, Stage, Stages};
use crate::Generation;
use crate::aie2::isa::{
    Action, DELAY_SLOTS, Field, File, Forwarding, Instruction, Jump, Mark, Operand, Register, Slot,
    forwarding, row, scalar,
};

/// The stages of a bundle's instructions, or why one has no semantics. A call returns to `link`.
/// Mnemonics that are approximate get their numbers from their places in `approximate`.
pub(super) fn lower(
    instructions: &mut [Instruction],
    link: u32,
    approximate: &mut Vec<&'static str>,
) -> Result<Stages, String> {
    // A load sees memory as it was before a store in the same bundle. The move slot is the last
    // to read, so that what is forwarded to it may land just before.
    instructions.sort_by_key(|own| (own.encoding.slot == Slot::Mv, own.encoding.slot));
    let mut stages = Stages::default();
    for instruction in &*instructions {
        if let Some(gap) = gap(instruction) {
            return Err(format!("`{instruction}` is not emulated: no open source says {gap}"));
        }
        if is_approximate(instruction) {
            let mnemonic = &*instruction.encoding.mnemonic;
            let number = approximate.iter().take_while(|&&known| known != mnemonic).count();
            approximate.extend((number == approximate.len()).then_some(mnemonic));
            stages.add(0, Op::NoteApproximation(number as u8));
        }
        Operands { instruction }.lower(link, &mut stages);
    }
    Ok(stages)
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
fn is_approximate(instruction: &Instruction) -> bool {
    let meaning = instruction.encoding.meaning;
    match meaning.action {
        Action::Function(Function::Identity) => {
            instruction.registers().any(|it| it.0.letter == 't')
        }
        Action::Function(_) => true,
        _ => matches!(meaning.converter, Some(Converter::Exp2 | Converter::Tanh)),
    }
}

/// An instruction's operands, found by their letters in the table.
struct Operands<'a> {
    instruction: &'a Instruction,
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
            Operand::Register(register) => Value::of(register.low()),
            Operand::Number(number) => Value::constant(number as u32),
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
        self.targets('d')[0]
    }

    /// The scalar register that is written under a letter, and the upper half if it is a pair.
    fn targets(&self, letter: char) -> [Target; 2] {
        let written = self.find(letter).filter(|(field, _)| field.written);
        let Some((field, register)) = written else { return [NOWHERE; 2] };
        let low = Target { register: register.low(), delay: field.cycle - 1 };
        let is_pair = register.file == File::Pair;
        [low, if is_pair { Target { register: low.register + 4, ..low } } else { NOWHERE }]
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

    fn lower(&self, link: u32, out: &mut Stages) {
        let meaning = self.instruction.encoding.meaning;
        let (to, a, b) = (self.to(), self.source('a'), self.source('b'));
        let bytes = meaning.bytes();
        let modes = shuffle_modes(self.instruction.encoding.generation);
        let insert = |place| Op::Insert { to, into: a, from: self.scalar('b'), bytes, place };
        let lane = self.value('i').unwrap_or(Value::constant(0));
        let op = match meaning.action {
            Action::Nothing | Action::Undefined => return,
            Action::Done => return out.is_done = true,
            Action::Scalar(arithmetic) => self.arithmetic(arithmetic),
            Action::MultiplyAdd => return self.multiply_add(out),
            Action::Function(function) => return self.function(function, out),
            Action::MoveExponent => return self.move_exponent(out),
            Action::Jump(jump) => self.jump(jump, link, out),
            Action::MovePointer => {
                let Address { pointer, by, moved, .. } = self.address(out);
                if pointer == scalar::STACK_POINTER {
                    out.add(0, Op::NoteStack);
                }
                Op::Sum { to: moved, a: pointer, b: by }
            }
            Action::Load => return self.load(out),
            Action::Store => return self.store(out),
            Action::Gather => {
                let bank =
                    if self.instruction.encoding.generation == Generation::Npu1 { 16 } else { 32 };
                Op::Gather { to, addresses: a, high: meaning.part == 1, bytes, bank }
            }
            Action::Decompress(step) => self.decompress(step, out),
            Action::Pop | Action::Slide => return self.pop(out),
            Action::Push => return self.push(out),
            Action::Move => self.move_vector(out),
            Action::Convert => return self.convert(out),
            Action::Lanewise(operation) => Op::Lanewise(LanewiseOp {
                operation,
                bytes,
                sign: self.sign(),
                bfloat: self.has(Mark::Float),
                to,
                mask: self.scalar('c'),
                comparison: self.targets('c'),
                a,
                b: if b.count > 0 { b } else { a },
            }),
            Action::Shuffle if self.has_blocks() => {
                Op::ShuffleBlocks { to: out.blocks(to), a, b, mode: self.scalar('c') }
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
                Op::Extract { to: self.targets('d'), from: a, lane, bytes, sign: self.sign() }
            }
            Action::Insert => insert(Place::Lane(self.scalar('i'))),
            Action::InsertLow => insert(Place::Low),
            Action::InsertHigh => insert(Place::High),
            Action::Accumulate => return self.accumulate(out),
            Action::Clear => Op::Clear(to),
            Action::ReadCascade => return self.read_cascade(to, out),
            port => Op::Port { op: self.port(port, out), bundle: 0 },
        };
        out.add(0, op);
    }

    fn move_vector(&self, out: &mut Stages) -> Op {
        let (to, from) = (self.to(), self.source('a'));
        if self.instruction.registers().any(|(_, register)| register.has_masks()) {
            let mask =
                |vector: Rows| Rows { first: row::MASKS + vector.first / 2, count: 1, ..vector };
            out.add(0, Op::MoveHalfRow { to: mask(to), from: mask(from) });
        }
        if self.has_blocks() {
            Op::GetBlocks { to: out.blocks(to), from }
        } else if to.first.max(from.first) >= row::MASKS {
            Op::MoveHalfRow { to, from }
        } else {
            Op::move_rows(to, from)
        }
    }

    fn move_exponent(&self, out: &mut Stages) {
        let path = |register| {
            if register >= scalar::exponents(0) { Forwarding::Move } else { Forwarding::None }
        };
        let (to, a) = (self.target(), self.scalar('a'));
        let stage = Stage::new(0, Phase::Issue, Op::Sum { to, a, b: Value::constant(0) });
        out.stages.push(Stage { gives: path(to.register), takes: path(a), ..stage });
    }

    fn jump(&self, jump: Jump, link: u32, out: &mut Stages) -> Op {
        let condition = self.scalar('a');
        let decision = out.scalar_link(DELAY_SLOTS as u8);
        out.add_in(DELAY_SLOTS as u8, Phase::Jump, Op::Jump { decision: decision.register });
        let target = self.value('p').or(self.value('i')).unwrap_or(Value::constant(0));
        let if_zero = !matches!(jump, Jump::IfNotZero | Jump::CountDown);
        let decide = Op::Decide { to: decision, target, condition, if_zero };
        let also = match jump {
            Jump::Call => {
                let to = Target { register: scalar::LINK, delay: 3 };
                Op::Sum { to, a: ZERO, b: Value::constant(link) }
            }
            Jump::CountDown => Op::Scalar {
                arithmetic: Arithmetic::Add,
                to: Target::now(self.scalar('d')),
                also: Target::now(scalar::CARRY),
                a: condition,
                b: Value::constant(u32::MAX),
            },
            _ => return decide,
        };
        out.add(0, decide);
        also
    }

    fn arithmetic(&self, arithmetic: Arithmetic) -> Op {
        use Arithmetic::*;
        let (to, a) = (self.target(), self.scalar('a'));
        let bits = Value::constant(self.instruction.encoding.meaning.bits.into());
        let b = self.value('b').or(self.value('i')).unwrap_or(bits);
        let also = match arithmetic {
            Move | AddQuietly => return Op::Sum { to, a, b },
            Add | AddWithCarry | Subtract | SubtractWithCarry | Absolute => {
                Target::now(scalar::CARRY)
            }
            DivideStep => Target::now(scalar::r(31)),
            _ => NOWHERE,
        };
        Op::Scalar { arithmetic, to, also, a, b }
    }

    fn multiply_add(&self, out: &mut Stages) {
        let product = out.scalar_link(1);
        let sum = self.scalar('d');
        let quietly =
            |arithmetic, to, a, b| Op::Scalar { arithmetic, to, also: NOWHERE, a, b: Value::of(b) };
        let add =
            if self.has(Mark::NegateProduct) { Arithmetic::Subtract } else { Arithmetic::Add };
        out.add(0, quietly(Arithmetic::Multiply, product, self.scalar('a'), self.scalar('b')));
        out.add(1, quietly(add, Target::now(sum), sum, product.register));
    }

    fn function(&self, function: Function, out: &mut Stages) {
        let to = self.target();
        let evaluate =
            |to| Op::Function { function, to, a: self.scalar('a'), shift: self.optional('s') };
        let Some(cycle) = self.delay('t') else { return out.add(0, evaluate(to)) };
        let float = out.scalar_link(cycle);
        out.add(0, evaluate(float));
        let to = Target { delay: to.delay - cycle, ..to };
        out.add(cycle, Op::ToFixed { to, float: float.register, shift: self.scalar('t') });
    }

    fn accumulate(&self, out: &mut Stages) {
        debug_assert_eq!(self.instruction.encoding.slot, Slot::Vec);
        let to = self.to();
        // The adder reads its accumulators two cycles before an integer sum lands, on both cores.
        let cycle = if to.count == 8 { 3 } else { 2 };
        let first = self.source(if self.find('a').is_some() { 'a' } else { 'd' });
        let mut second = self.source('b');
        if self.find('e').is_some() {
            second = Rows { delay: cycle - 1, ..Rows::new(row::CASCADE, 8) };
            self.read_cascade(second, out);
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
        let float = self.has(Mark::Float);
        let multiply = Multiply {
            x: self.source('x'),
            y: self.source('y'),
            factors,
            rows: to.count,
            configuration: self.scalar('c'),
            float,
            accumulates: first.count > 0,
            negations: negations.sum(),
        };
        out.add(0, Op::Multiply(multiply));
        let flags = match float {
            true => out.flags(scalar::SUM_FLAGS, scalar::SUM_MASK, to.delay + 1),
            false => NOWHERE,
        };
        let to = Rows { delay: to.delay - cycle, ..to };
        out.add_in(cycle, Phase::Add, Op::Add(Add { to, first, second, flags }));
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
            if lower(&mut [instruction], 0, &mut Vec::new()).is_err() {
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
        assert_eq!(gaps(Generation::Npu2), ["sparse", "vldb.fillx.512"]);
    }
}
