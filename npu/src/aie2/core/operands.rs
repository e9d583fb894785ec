//! The registers that each op touches, for the translation to compare and to rename.

use super::op::*;
use crate::aie2::isa::{row, scalar};

/// One of them. Where an op touches a register that it does not name, a change has no effect.
pub(super) enum Operand<'a> {
    Scalar(&'a mut u8),
    Target(&'a mut Target),
    Source(&'a mut Rows),
    Result(&'a mut Rows),
}

/// A set of scalar registers and rows.
#[derive(Clone, Copy, Default)]
pub(super) struct Places([u64; 8]);

impl Places {
    pub fn of_scalar(register: u8) -> Self {
        let mut places = Self::default();
        places.insert(register.into());
        places
    }

    pub fn of_rows(rows: Rows) -> Self {
        let mut places = Self::default();
        places.insert_rows(rows);
        places
    }

    /// All that an op reads or writes.
    pub fn of(mut op: Op) -> Self {
        let mut places = Self::default();
        op.visit(&mut |operand| match operand {
            Operand::Scalar(register) | Operand::Target(Target { register, .. }) => {
                places.insert((*register).into());
            }
            Operand::Source(rows) | Operand::Result(rows) => places.insert_rows(*rows),
        });
        places
    }

    fn insert(&mut self, bit: usize) {
        self.0[bit / 64] |= 1 << (bit % 64);
    }

    fn insert_rows(&mut self, rows: Rows) {
        (0..rows.count).for_each(|row| self.insert(256 + usize::from(rows.first + row)));
    }

    pub fn with(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] | other.0[at]))
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).any(|(own, theirs)| own & theirs != 0)
    }
}

type Visitor<'a> = dyn FnMut(Operand<'_>) + 'a;

trait Visit {
    fn visit(&mut self, visitor: &mut Visitor<'_>);
}

/// Visits each of a list. Rows are read, unless they are wrapped in [`Written`].
macro_rules! visit {
    ($visitor:ident: $($operand:expr),*) => {{ $($operand.visit($visitor);)* }};
}

struct Written<'a>(&'a mut Rows);

/// A register that an op does not name.
struct Implied(u8);

/// The exponents of one vector of block floats, or of two.
struct Exponents(Rows);

impl Visit for u8 {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor(Operand::Scalar(self));
    }
}

impl Visit for Implied {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        self.0.visit(visitor);
    }
}

impl Visit for Exponents {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        for vector in (0..self.0.count / 2).map(|offset| self.0.first / 2 + offset) {
            let low = scalar::exponents(vector);
            visit!(visitor: Implied(low), Implied(low + 4));
        }
    }
}

impl Visit for Option<u8> {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        self.iter_mut().for_each(|register| register.visit(visitor));
    }
}

impl Visit for Target {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor(Operand::Target(self));
    }
}

impl Visit for Rows {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        if self.count > 0 {
            visitor(Operand::Source(self));
        }
    }
}

impl Visit for Written<'_> {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        if self.0.count > 0 {
            visitor(Operand::Result(self.0));
        }
    }
}

impl Visit for Address {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visit!(visitor: self.pointer, self.by.register, self.moved);
    }
}

impl Visit for Conversion {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visit!(visitor: self.sign, self.mode, self.shift);
        for control in [scalar::SATURATION, scalar::ROUNDING, scalar::TO_BFLOAT_MASK] {
            Implied(control).visit(visitor);
        }
    }
}

impl Visit for Fifo {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visit!(visitor: self.address, self.count, self.counted, self.note);
    }
}

impl Visit for Transfer {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visit!(visitor: self.note, self.data, self.content, Written(&mut self.kept));
    }
}

impl Visit for PortOp {
    fn visit(&mut self, v: &mut Visitor<'_>) {
        match self {
            Self::Lock { lock, value, condition, .. } => visit!(v: lock.register, value, condition),
            Self::ReadStream { to, status, .. } => visit!(v: to, status),
            Self::WriteStream { payload, last, status, .. } => {
                visit!(v: last, status);
                match payload {
                    Payload::Register(register) => visit!(v: register),
                    Payload::PacketHeader { id, .. } => visit!(v: id, Implied(scalar::CORE_ID)),
                    Payload::ControlHeader { address, id, .. } => visit!(v: address, id),
                }
            }
            Self::ReadCascade { to, part, next_part } => {
                visit!(v: Written(to), part.register, next_part, Implied(scalar::CASCADE_IN_ENABLE));
            }
            Self::WriteCascade { from } => visit!(v: from, Implied(scalar::CASCADE_OUT_ENABLE)),
            Self::ReadRegister { to, address } => visit!(v: to, address),
            Self::WriteRegister { from, address } => visit!(v: from, address),
            Self::ReadCounter { to } => visit!(v: to[0], to[1]),
            Self::Event(_) => {}
        }
    }
}

impl Op {
    pub fn visit(&mut self, v: &mut Visitor<'_>) {
        let high_half = |low: &u8| Implied(low.wrapping_add(4));
        match self {
            Self::Sum { to, a, b } => visit!(v: to, a, b.register),
            Self::Scalar { arithmetic, to, also, a, b } => {
                visit!(v: to, also, a, b.register);
                match arithmetic {
                    Arithmetic::AddWithCarry | Arithmetic::SubtractWithCarry => {
                        visit!(v: Implied(scalar::CARRY));
                    }
                    Arithmetic::SelectIfZero | Arithmetic::SelectIfNotZero => {
                        visit!(v: Implied(scalar::r(27)));
                    }
                    Arithmetic::DivideStep => visit!(v: Implied(scalar::r(31))),
                    _ => {}
                }
            }
            Self::Function { to, a, shift, .. } => visit!(v: to, a, shift),
            Self::ToFixed { to, float, shift } => visit!(v: to, float, shift),
            Self::Walk { to, counters, walk } => {
                let levels = if counters[1] == NOWHERE { 1 } else { 2 };
                visit!(v: to, counters[0], counters[1], Implied(scalar::m(*walk)));
                for level in (0..levels).map(|level| *walk + 4 * level) {
                    for register in [scalar::dn(level), scalar::dj(level), scalar::dc(level)] {
                        visit!(v: Implied(register));
                    }
                }
            }
            Self::Decide { to, target, condition, .. } => visit!(v: to, target.register, condition),
            Self::Jump { decision } => visit!(v: decision),
            Self::EndLoop => visit!(v: Implied(scalar::LOOP_START), Implied(scalar::LOOP_COUNT)),
            Self::Locate { to, address }
            | Self::LoadWord { to, address }
            | Self::LoadPart { to, address, .. } => visit!(v: to, address),
            Self::StoreWord { from, address } | Self::StorePart { from, address, .. } => {
                visit!(v: from, address);
            }
            Self::LoadHalfRow { to, address }
            | Self::LoadRow { to, address }
            | Self::LoadTwoRows { to, address } => visit!(v: Written(to), address),
            Self::StoreHalfRow { from, address }
            | Self::StoreRow { from, address }
            | Self::StoreTwoRows { from, address } => visit!(v: from, address),
            Self::Decompress(op) => {
                visit!(v: op.address, Written(&mut op.to), Written(&mut op.mask));
                visit!(v: op.position, op.crowded, op.low);
            }
            Self::StartPop { fifo, line } => visit!(v: fifo, Written(line)),
            Self::FinishPop { transfer, to } => visit!(v: transfer, Written(to)),
            Self::StartSlide { fifo, line } => {
                visit!(v: fifo, Written(line), Implied(scalar::SLIDE_CONTROL));
            }
            Self::FinishSlide { transfer, to, window } => {
                visit!(v: transfer, Written(to), Written(window));
                visit!(v: Rows::new(row::WINDOW, 2), Implied(scalar::SLIDE_CONTROL));
            }
            Self::StartPush(fifo) => visit!(v: fifo),
            Self::FinishPush(transfer) => visit!(v: transfer),
            Self::Gather { to, addresses: from, .. }
            | Self::SetMaskHalf { to, from, .. }
            | Self::MoveHalfRow { to, from }
            | Self::MoveRow { to, from }
            | Self::MoveTwoRows { to, from }
            | Self::MoveFourRows { to, from }
            | Self::MoveEightRows { to, from } => visit!(v: Written(to), from),
            Self::GetBlocks { to, from } => visit!(v: Written(to), from, Exponents(*from)),
            Self::SetBlocks { to, from } => visit!(v: Written(to), from, Exponents(*to)),
            Self::Sample { to, conversion } => visit!(v: to, conversion),
            Self::Convert { to, from, conversion, sampled, flags } => {
                visit!(v: Written(to), from, conversion, sampled, flags);
            }
            Self::Raise { register, flags, mask } => visit!(v: register, flags, mask),
            Self::Lanewise(op) => {
                visit!(v: Written(&mut op.to), op.comparison[0], op.comparison[1]);
                visit!(v: op.a, op.b, op.sign, op.mask, high_half(&op.mask));
            }
            Self::Shuffle { to, a, b, mode, .. } => visit!(v: Written(to), a, b, mode),
            Self::ShuffleBlocks { to, a, b, mode } => {
                visit!(v: Written(to), a, b, mode, Exponents(*a), Exponents(*b));
            }
            Self::Shift { to, a, b, by, step } => visit!(v: Written(to), a, b, by, step),
            Self::Broadcast { to, from, shuffle, .. } => {
                visit!(v: Written(to), from, high_half(from), shuffle);
            }
            Self::BroadcastLane { to, from, lane, shuffle, .. } => {
                visit!(v: Written(to), from, lane.register, shuffle);
            }
            Self::Extract { to, from, lane, sign, .. } => {
                visit!(v: to[0], to[1], from, lane.register, sign);
            }
            Self::Insert { to, into, from, place, .. } => {
                visit!(v: Written(to), into, from, high_half(from));
                if let Place::Lane(lane) = place {
                    visit!(v: lane);
                }
            }
            Self::Multiply(op) => {
                visit!(v: op.x, op.y, op.configuration);
                match op.factors {
                    Factors::Sparse => visit!(v: Rows::new(row::MASKS + op.y.first / 2, 1)),
                    Factors::Blocks => visit!(v: Exponents(op.x), Exponents(op.y)),
                    Factors::None | Factors::Dense => {}
                }
            }
            Self::Add(op) => visit!(v: Written(&mut op.to), op.first, op.second, op.flags),
            Self::Accumulate(multiply, add) => {
                Self::Multiply(*multiply).visit(v);
                Self::Add(*add).visit(v);
            }
            Self::Clear(to) => visit!(v: Written(to)),
            Self::NoteStack => visit!(v: Implied(scalar::STACK_POINTER)),
            Self::NoteApproximation(_) => {}
            Self::Port { op, .. } => visit!(v: op),
        }
    }
}
