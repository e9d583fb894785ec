//! Expressions.

use std::sync::Arc;

use crate::{FunctionId, Literal, Op, SiteId, TableId, Type, VariableId};

/// A typed tree, evaluated where its statement stands. It writes nothing, though a check in it may
/// fail.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Expr {
    /// The type of its value.
    pub ty: Type,
    /// What it does.
    pub kind: Kind,
    /// What `kind` says.
    pub operands: Arc<[Expr]>,
}

/// What an expression does with its operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// No value.
    Unit,
    /// A constant.
    Literal(Literal),
    /// A variable, or what a reference points to.
    Variable(VariableId),
    /// A constant array or struct.
    Table(TableId),
    /// Where the item, row or group is in the launch.
    Position(Position),
    /// The length of a slice.
    Length,
    /// A struct's field, by its position.
    Field(usize),
    /// An array or a slice, at any integer. With a site the index is checked, and a bad one voids
    /// the launch's outputs.
    Element(Option<SiteId>),
    /// An operator or a method.
    Operation(Op),
    /// Rust's `as`.
    Cast,
    /// The same bits, as an integer or a float.
    Reinterpret,
    /// A condition and two values, of which only the chosen one is evaluated.
    Select,
    /// A call of a function that writes nothing.
    Call(FunctionId),
    /// An array or a struct of all its parts. It stands only as the value of a `Let` or a table, or
    /// inside another.
    Aggregate,
    /// An array of one value. It stands only as the value of a `Let`.
    Repeat,
}

/// A question to an item, a row or a group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the method of the same name")]
pub enum Position {
    Index,
    X,
    Y,
    Z,
    Count,
    Width,
    Height,
}

impl From<Literal> for Expr {
    fn from(literal: Literal) -> Self {
        Self::new(literal.ty(), Kind::Literal(literal), [])
    }
}

impl Expr {
    pub(crate) fn new(ty: Type, kind: Kind, operands: impl Into<Arc<[Self]>>) -> Self {
        Self { ty, kind, operands: operands.into() }
    }

    /// No value.
    pub fn unit() -> Self {
        Self::new(Type::Unit, Kind::Unit, [])
    }

    /// A `u32` constant.
    pub fn count(value: usize) -> Self {
        Literal::from_bits(&Type::U32, value as u64).into()
    }

    /// The constant of `ty` whose numbers and booleans, in order, are `scalars` and then zeros.
    pub(crate) fn constant(ty: &Type, scalars: &mut dyn Iterator<Item = Literal>) -> Self {
        match ty {
            Type::Unit | Type::Slice(_) | Type::Tile(..) => Self::unit(),
            Type::Bool | Type::Scalar(_) => {
                scalars.next().unwrap_or(Literal::from_bits(ty, 0)).into()
            }
            Type::Array(..) | Type::Struct(_) => {
                let parts = ty.parts().into_iter().map(|part| Self::constant(part, scalars));
                Self::new(ty.clone(), Kind::Aggregate, parts.collect::<Vec<_>>())
            }
        }
    }

    /// Its value, if it is a constant.
    pub fn literal(&self) -> Option<Literal> {
        match self.kind {
            Kind::Literal(literal) => Some(literal),
            _ => None,
        }
    }

    /// Its value, if it is a constant integer.
    pub fn integer(&self) -> Option<i128> {
        self.literal()?.integer()
    }

    /// Its value, if it is `true` or `false`.
    pub fn boolean(&self) -> Option<bool> {
        self.literal()?.boolean()
    }

    /// The variable that it is, or of which it is a field or an element.
    pub fn root(&self) -> Option<VariableId> {
        match self.kind {
            Kind::Variable(variable) => Some(variable),
            Kind::Field(_) | Kind::Element(_) => self.operands[0].root(),
            _ => None,
        }
    }

    /// Calls `visit` on it and on everything inside it.
    pub fn walk(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        self.operands.iter().for_each(|operand| operand.walk(visit));
    }

    /// Whether it, or anything inside it, passes `test`.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.operands.iter().any(|operand| operand.any(test))
    }

    /// Calls `change` on everything inside it, and then on itself.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Self)) {
        self.operands_mut().iter_mut().for_each(|operand| operand.rewrite(change));
        change(self);
    }

    pub(crate) fn operands_mut(&mut self) -> &mut [Self] {
        if self.operands.is_empty() { &mut [] } else { Arc::make_mut(&mut self.operands) }
    }
}
