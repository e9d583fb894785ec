//! What is known of a value while a launch is unfolded.

use xpu_core::f16;
use xpu_core::kernel::ir::{Literal, Type};

use super::graph::NodeId;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Value {
    /// The same for all items.
    Known(Literal),
    /// An `f16` of each item's own, which may have been widened.
    Exact(NodeId),
    /// The wider result of one operation on `f16`, which gives this node once it is rounded.
    Unrounded(NodeId),
    /// Whether a node is over 0.
    IsPositive(NodeId),
    /// The item's index, plus a number.
    Index(u32),
    /// An array or a struct. With no parts, it is also a variable that has no value yet.
    Parts(Vec<Value>),
    /// Some elements of an argument.
    Slice { argument: usize, start: usize, length: usize },
}

impl Value {
    pub(super) const NOTHING: Self = Self::Parts(Vec::new());

    /// Reads a value of `ty` as C lays it out.
    pub(super) fn decode(ty: &Type, bytes: &[u8]) -> Self {
        if let Type::Bool | Type::Scalar(_) = ty {
            let digits = bytes.iter().take(size(ty)).rev();
            let bits = digits.fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            return Self::Known(Literal::from_bits(ty, bits));
        }
        let mut end = 0usize;
        let part = |part| {
            let start = end.next_multiple_of(alignment(part));
            end = start + size(part);
            Self::decode(part, bytes.get(start..).unwrap_or_default())
        };
        Self::Parts(ty.parts().into_iter().map(part).collect())
    }

    pub(super) fn literal(&self) -> Option<Literal> {
        match self {
            Self::Known(literal) => Some(*literal),
            _ => None,
        }
    }

    pub(super) fn integer(&self) -> Option<i128> {
        self.literal()?.integer()
    }

    pub(super) fn is_zero(&self) -> bool {
        self.literal().and_then(Literal::float).is_some_and(|it| it.to_bits() == 0)
    }
}

/// `value`, if an `f16` holds it.
pub(super) fn exactly(value: f64) -> Option<f16> {
    Some(f16::from_f64(value)).filter(|half| half.to_f64() == value || value.is_nan())
}

fn alignment(ty: &Type) -> usize {
    ty.parts().into_iter().map(alignment).max().unwrap_or_else(|| ty.bytes().max(1))
}

/// Its bytes, with any padding.
pub(super) fn size(ty: &Type) -> usize {
    let after = |end: usize, part| end.next_multiple_of(alignment(part)) + size(part);
    match ty {
        Type::Array(..) | Type::Struct(_) => {
            ty.parts().into_iter().fold(0, after).next_multiple_of(alignment(ty))
        }
        _ => ty.bytes(),
    }
}
