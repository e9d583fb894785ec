//! Values that the host works out from a launch's arguments.

use crate::{Expr, Kind, Literal, Position, Type, VariableId};

/// What a launch gives for a parameter.
#[derive(Debug, Clone, Copy)]
pub enum Given<'a> {
    /// The bytes of a value.
    Value(&'a [u8]),
    /// The length of a buffer.
    Elements(u32),
}

/// A launch, as far as the host knows it.
pub struct Launch<'a> {
    /// Its items, rows or groups.
    pub count: u32,
    /// What it gives for each of the entry's parameters.
    pub arguments: &'a [(VariableId, Given<'a>)],
}

impl<'a> Launch<'a> {
    /// The value of `expr`, if the launch settles it and every index in it is in bounds.
    pub fn evaluate(&self, expr: &Expr) -> Option<Literal> {
        match (expr.kind, &*expr.operands) {
            (Kind::Literal(value), _) => Some(value),
            (Kind::Position(Position::Count), _) => Expr::count(self.count as usize).literal(),
            (Kind::Length, [slice]) => match self.given(slice)? {
                Given::Elements(length) => Expr::count(length as usize).literal(),
                Given::Value(_) => None,
            },
            (Kind::Cast, [value]) => Some(self.evaluate(value)?.cast(&expr.ty)),
            (Kind::Select, [condition, yes, no]) => {
                self.evaluate(if self.evaluate(condition)?.boolean()? { yes } else { no })
            }
            (Kind::Operation(op), operands) => {
                let values = operands.iter().map(|it| self.evaluate(it));
                op.evaluate(&values.collect::<Option<Vec<_>>>()?)
            }
            _ => {
                let (bytes, mut bits) = (self.bytes(expr)?, [0; 8]);
                bits.get_mut(..bytes.len())?.copy_from_slice(bytes);
                Some(Literal::from_bits(&expr.ty, u64::from_le_bytes(bits)))
            }
        }
    }

    fn given(&self, parameter: &Expr) -> Option<Given<'a>> {
        let is_it = |(id, _): &&(VariableId, Given<'a>)| parameter.kind == Kind::Variable(*id);
        self.arguments.iter().find(is_it).map(|(_, given)| *given)
    }

    /// The bytes of a parameter that is a value, or of a part of one.
    fn bytes(&self, place: &Expr) -> Option<&'a [u8]> {
        let (whole, offset) = match (place.kind, &*place.operands) {
            (Kind::Field(position), [whole @ Expr { ty: Type::Struct(it), .. }]) => {
                (whole, it.offsets().nth(position)?)
            }
            (Kind::Element(_), [array, index]) => {
                let index = usize::try_from(self.evaluate(index)?.integer()?).ok()?;
                (array, index.checked_mul(place.ty.bytes())?)
            }
            _ => match self.given(place)? {
                Given::Value(bytes) => return Some(bytes),
                Given::Elements(_) => return None,
            },
        };
        self.bytes(whole)?.get(offset..)?.get(..place.ty.bytes())
    }
}
