//! What the items of a subgroup do together.

use crate::{DType, Op, Reduction, Type};

/// An operation within each run of a group's items. Its result is each item's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SubgroupOp {
    /// Takes a value and a `u32`, and gives the value of the lane that the `u32` picks.
    Shuffle(Lane),
    /// Takes a `bool`, and gives a `u64` with a bit for each lane in which it holds.
    Ballot,
    /// Combines the lanes' numbers.
    Reduce(Reduction),
    /// The sum of the numbers in the lanes before this one.
    ExclusiveSum,
    /// The same with this lane's number.
    InclusiveSum,
    /// Waits for the subgroup, and makes its writes visible within it.
    Barrier,
}

/// How a shuffle's `u32` picks a lane.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    /// It is the lane, modulo the width.
    At,
    /// It has the bits in which the lane differs from this one, modulo the width.
    Xor,
    /// The lane is so many before this one. If there is none, it is this one.
    Up,
    /// The lane is so many after this one. If there is none, it is this one.
    Down,
}

impl SubgroupOp {
    /// The method that does it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Shuffle(Lane::At) => "shuffle",
            Self::Shuffle(Lane::Xor) => "shuffle_xor",
            Self::Shuffle(Lane::Up) => "shuffle_up",
            Self::Shuffle(Lane::Down) => "shuffle_down",
            Self::Ballot => "ballot",
            Self::Reduce(Reduction::Sum) => "sum",
            Self::Reduce(other) => other.operation().name(),
            Self::ExclusiveSum => "exclusive_sum",
            Self::InclusiveSum => "inclusive_sum",
            Self::Barrier => "barrier",
        }
    }

    /// The type of its result, if it takes such operands.
    pub fn result(self, operands: &[&Type]) -> Option<Type> {
        match (self, operands) {
            (Self::Shuffle(_), [Type::Unit | Type::Slice(_), _]) => None,
            (Self::Shuffle(_), &[value, &Type::U32]) => Some(value.clone()),
            (Self::Ballot, [Type::Bool]) => Some(DType::U64.into()),
            (Self::Reduce(_) | Self::ExclusiveSum | Self::InclusiveSum, [number]) => {
                Op::Add.result(&[number, number])
            }
            (Self::Barrier, []) => Some(Type::Unit),
            _ => None,
        }
    }
}
