//! The primitives over vectors.

use super::{Memory, Operand, Step};
use crate::{DType, c64};

/// A vector operand.
#[derive(Clone, Copy, Debug)]
pub struct Strided<'a> {
    pub memory: Memory<'a>,
    /// The position of the element with the lowest address.
    pub offset: usize,
    pub length: usize,
    /// The distance from one element to the next. A negative one runs down to `offset`.
    pub increment: isize,
    pub step: Step<'a>,
}

impl<'a> Strided<'a> {
    /// Adjacent elements at the start of `memory`.
    #[inline]
    pub fn contiguous(memory: Memory<'a>, length: usize) -> Self {
        Self { memory, offset: 0, length, increment: 1, step: Step::Stride(0) }
    }

    /// The first column of a dense operand, without its conjugation.
    pub fn of_column(operand: &Operand<'a>) -> Self {
        let &Operand { memory, offset, rows, step, .. } = operand;
        let increment = if rows > 1 { operand.strides().0 as isize } else { 1 };
        Self { memory, offset, length: rows, increment, step }
    }

    /// The same elements as a matrix of one column, if the increment is positive.
    pub fn as_column(&self) -> Option<Operand<'a>> {
        let &Self { memory, offset, length, increment, step } = self;
        let column = match increment {
            1 => Operand::dense(memory, length, 1, length.next_multiple_of(16).max(1)),
            2.. => Operand::dense(memory, 1, length, increment as usize).transpose(),
            _ => return None,
        };
        Some(Operand { offset, step, ..column })
    }

    /// The position of element 0.
    #[inline]
    pub fn first(&self) -> usize {
        self.offset + self.length.saturating_sub(1) * self.increment.min(0).unsigned_abs()
    }
}

/// What a [`Map`] does with each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mapping {
    /// `y = 0`
    Zero,
    /// `y = x`
    Copy,
    /// `(x, y) = (y, x)`
    Swap,
    /// `y = beta * y`
    Scale,
    /// `y = beta.re * y`, each part by itself.
    ScaleParts,
    /// `y = alpha * x`
    Assign,
    /// `y = alpha * x + y`
    Axpy,
    /// `y = alpha * x + beta * y`
    Axpby,
    /// `y = alpha * x * w`
    Hadamard,
    /// `y = alpha * x * w + beta * y`
    HadamardAdd,
    /// `(x, y) = (alpha.re * x + alpha.im * y, beta.re * x + beta.im * y)`
    Rotate,
    /// The same, with the four factors in the five parameters `w` of a modified rotation.
    RotateModified,
}

impl Mapping {
    #[inline]
    pub const fn reads_x(self) -> bool {
        !matches!(self, Self::Zero | Self::Scale | Self::ScaleParts)
    }

    #[inline]
    pub const fn writes_x(self) -> bool {
        matches!(self, Self::Swap | Self::Rotate | Self::RotateModified)
    }

    #[inline]
    pub const fn reads_y(self) -> bool {
        !matches!(self, Self::Zero | Self::Copy | Self::Assign | Self::Hadamard)
    }

    /// Whether it takes an element of `w` with each of `y`.
    #[inline]
    pub const fn reads_w(self) -> bool {
        matches!(self, Self::Hadamard | Self::HadamardAdd)
    }
}

/// An element-wise operation on vectors that are not empty. An operand that it does not use is any
/// of the others.
#[derive(Clone, Copy, Debug)]
pub struct Map<'a> {
    pub kind: DType,
    pub mapping: Mapping,
    pub alpha: c64,
    pub beta: c64,
    pub x: &'a Strided<'a>,
    pub y: &'a Strided<'a>,
    pub w: &'a Strided<'a>,
    pub batch: usize,
}

impl Map<'_> {
    /// Whether a result has increment 0, so that elements must be taken one by one, in order.
    #[inline]
    pub fn is_sequential(&self) -> bool {
        self.y.increment == 0 || self.mapping.writes_x() && self.x.increment == 0
    }
}

/// What a [`Reduce`] computes, and the type of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The sum of `x * y`, in the accumulator's type.
    Dot,
    /// The sum of `conjugate(x) * y`, in the accumulator's type.
    DotConjugated,
    /// `addend` and the sum of `x * y` over `f32`, computed in `f64` and stored as that or as `f32`.
    DotInDouble { narrowed: bool },
    /// The sum of `x`, in the accumulator's type.
    Sum,
    /// The sum of the parts' absolute values, as a real.
    AbsoluteSum,
    /// The Euclidean norm, as a real.
    Norm,
    /// The first element with the largest or the smallest `|re| + |im|`: its index as a `u64`, or
    /// its position from 1 as a `u32`. A NaN wins only as the first element.
    Extreme { smallest: bool, from_one: bool },
}

impl Reduction {
    #[inline]
    pub const fn reads_y(self) -> bool {
        matches!(self, Self::Dot | Self::DotConjugated | Self::DotInDouble { .. })
    }
}

/// A reduction of one or two vectors, which may be empty.
#[derive(Clone, Copy, Debug)]
pub struct Reduce<'a> {
    pub kind: DType,
    pub reduction: Reduction,
    pub x: &'a Strided<'a>,
    pub y: &'a Strided<'a>,
    pub addend: f64,
    /// Where the result goes: on the device, or a host slice of just its size that the call fills.
    pub result: Memory<'a>,
}

/// Powers of two that bring a sum of squares into range when the plain one is not.
pub struct NormScales {
    /// A plain sum under this may have lost terms to underflow.
    pub least_safe_sum: f64,
    /// The factor for elements whose plain sum is too small.
    pub up: f64,
    /// The factor for elements whose plain sum overflows.
    pub down: f64,
}

impl NormScales {
    #[inline]
    pub fn of(kind: DType) -> Self {
        let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
        let [least_safe_sum, up, down] =
            if kind.is_double() { [-900, 600, -600] } else { [-70, 86, -90] }.map(power);
        Self { least_safe_sum, up, down }
    }
}

/// Constructs a plane rotation from single elements.
#[derive(Clone, Copy, Debug)]
pub struct Rotation<'a> {
    pub kind: DType,
    /// rotmg if set, otherwise rotg.
    pub modified: bool,
    /// rotmg's `d1`, `d2`, `x1`, parameters and `y1`, or rotg's `a`, `b`, `c`, `s` and `b` again.
    /// The last is only read.
    pub operands: [Memory<'a>; 5],
}
