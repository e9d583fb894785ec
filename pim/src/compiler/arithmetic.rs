//! The language's operations, as the sums, products and ReLU that give the same bits.
//!
//! The IR computes with `f16` by widening, operating and rounding. So one operation between two
//! roundings is PIM's own, and two are not.

use xpu_core::kernel::ir::{Op, Type};
use xpu_core::{DType, f16};

use super::graph::{Graph, Node, NodeId};
use super::value::{Value, exactly};

/// A value, or why PIM cannot have it.
pub(super) type Outcome<T = Value> = Result<T, &'static str>;

const LACKS: &str = "PIM only adds, subtracts, multiplies, halves and takes the `max` with 0";
const WIDER: &str = "PIM rounds to f16 after every operation, so compute in f16";
pub(super) const BRANCHES: &str =
    "all items on PIM take the same path, so it cannot depend on them";
pub(super) const GATHERS: &str = "an item on PIM reads only at its own index plus a constant";

impl Graph {
    pub(super) fn operate(&mut self, op: Op, operands: &[Value]) -> Outcome {
        if let Some(known) = operands.iter().map(Value::literal).collect::<Option<Vec<_>>>() {
            let reason = "it is the same for all items, so compute it on the host and pass it in";
            return op.evaluate(&known).map(Value::Known).ok_or(reason);
        }
        if operands.iter().any(|it| matches!(it, Value::Index(_))) {
            return shifted(op, operands).map(Value::Index).ok_or(GATHERS);
        }
        let node = match (op, operands) {
            (Op::Neg, [value]) => return self.keeping_precision(value, Self::negated),
            (Op::Max, [value, zero] | [zero, value]) if zero.is_zero() => return self.relu(value),
            (Op::Gt, [Value::Exact(node), zero]) | (Op::Lt, [zero, Value::Exact(node)])
                if zero.is_zero() =>
            {
                return Ok(Value::IsPositive(*node));
            }
            (Op::Add, [left, right]) => Node::Add([self.node(left)?, self.node(right)?]),
            (Op::Mul, [left, right]) => Node::Mul([self.node(left)?, self.node(right)?]),
            (Op::Sub, [left, right]) => {
                let right = self.node(right)?;
                Node::Add([self.node(left)?, self.negated(right)])
            }
            (Op::Div, [left, Value::Known(divisor)]) => {
                let is_power_of_two = |it: &f64| it.is_normal() && it.to_bits() << 12 == 0;
                let divisor = divisor.float().filter(is_power_of_two).ok_or(LACKS)?;
                Node::Mul([self.node(left)?, self.scalar(exactly(divisor.recip()).ok_or(LACKS)?)])
            }
            (Op::Lt | Op::Le | Op::Gt | Op::Ge | Op::Eq | Op::Ne, _) => return Err(BRANCHES),
            _ => return Err(LACKS),
        };
        Ok(Value::Unrounded(self.add(node)))
    }

    pub(super) fn relu(&mut self, value: &Value) -> Outcome {
        self.keeping_precision(value, |graph, node| graph.add(Node::Relu(node)))
    }

    /// The node of a value that is an `f16`.
    pub(super) fn node(&mut self, value: &Value) -> Outcome<NodeId> {
        match value {
            Value::Exact(node) => Ok(*node),
            Value::Known(literal) => {
                Ok(self.scalar(literal.float().and_then(exactly).ok_or(WIDER)?))
            }
            _ => Err(WIDER),
        }
    }

    fn negated(&mut self, node: NodeId) -> NodeId {
        if let Node::Scalar(bits) = self.nodes[node] {
            return self.scalar(-f16::from_bits(bits));
        }
        let minus_one = self.scalar(f16::NEG_ONE);
        self.add(Node::Mul([node, minus_one]))
    }

    /// Applies an operation that gives the same before rounding as after it.
    fn keeping_precision(
        &mut self,
        value: &Value,
        operation: impl FnOnce(&mut Self, NodeId) -> NodeId,
    ) -> Outcome {
        match *value {
            Value::Exact(node) => Ok(Value::Exact(operation(self, node))),
            Value::Unrounded(node) => Ok(Value::Unrounded(operation(self, node))),
            _ => Err(LACKS),
        }
    }
}

pub(super) fn cast(value: Value, ty: &Type) -> Outcome {
    match (value, ty.dtype()) {
        (Value::Known(literal), _) => Ok(Value::Known(literal.cast(ty))),
        (Value::Exact(node) | Value::Unrounded(node), Some(DType::F16)) => Ok(Value::Exact(node)),
        (value @ (Value::Exact(_) | Value::Unrounded(_)), Some(DType::F32 | DType::F64)) => {
            Ok(value)
        }
        (Value::Index(_), _) => Err("PIM does not know an item's index, so pass it in a buffer"),
        _ => Err("PIM has only f16"),
    }
}

/// What an operation on the item's index adds to that index.
fn shifted(op: Op, operands: &[Value]) -> Option<u32> {
    let ([Value::Index(shift), other] | [other, Value::Index(shift)]) = operands else {
        return None;
    };
    match (op, other.integer()?) {
        (Op::Add, more) => shift.checked_add(more.try_into().ok()?),
        (Op::Mul, 1) => Some(*shift),
        _ => None,
    }
}
