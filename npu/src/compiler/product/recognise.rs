//! Finds the matrix product that a tile kernel computes.

use std::collections::HashMap;

use xpu_core::DType;
use xpu_core::kernel::ir::{
    Effect, Expr, Function, Kernel, Kind, Position, Statement, Stepping, TileOp, VariableId,
};

use super::SHAPE;
use crate::compiler::lower::{Lowered, refuse};

/// A `u32` that a launch's arguments hold: a parameter's position and a word of it, or a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Word(usize, usize),
    Constant(u32),
}

/// The position of a factor's buffer, which its shape and strides follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Factor {
    pub parameter: usize,
    pub is_transposed: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub factor: DType,
    pub factors: [Factor; 2],
    /// The loop's end, and the depth of one of its steps.
    pub end: Size,
    pub step: u32,
    pub output: usize,
    pub is_mapped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Index {
    Row,
    Column,
    Depth,
}

/// What a variable stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    Index(Index),
    /// For an array, its first word.
    Size(Size),
    Zeros,
    Tile(Factor, [Index; 2]),
}

struct Meanings<'a> {
    entry: &'a Function,
    known: HashMap<VariableId, Meaning>,
}

/// The product, the variable that has its sums, and the statements that make the output of those.
pub fn recognise(kernel: &Kernel) -> Lowered<(Form, VariableId, Vec<&Statement>)> {
    let mut meanings = Meanings { entry: &kernel.entry, known: HashMap::new() };
    meanings
        .product()
        .map_or_else(|| refuse("tiles that are used for more than one matrix product", SHAPE), Ok)
}

impl<'a> Meanings<'a> {
    fn product(&mut self) -> Option<(Form, VariableId, Vec<&'a Statement>)> {
        let (entry, mut statements) = (self.entry, self.entry.body.0.iter());
        let mut maps = Vec::new();
        let sweep = loop {
            match statements.next()? {
                Statement::For(sweep) => break sweep,
                statement if self.define(statement).is_some() => {}
                statement @ Statement::Let(id, _) if entry[*id].ty.tile().is_none() => {
                    maps.push(statement)
                }
                _ => return None,
            }
        };
        self.known.insert(sweep.variable, Meaning::Index(Index::Depth));
        let (last, rest) = sweep.body.0.split_last()?;
        rest.iter().try_for_each(|statement| self.define(statement))?;
        let Statement::Perform(_, Effect::Tile(TileOp::AddProduct), operands) = last else {
            return None;
        };
        let [sums, left, right] = &operands[..] else { return None };
        let (factor, [_, depth]) = left.ty.tile()?;
        let (
            Meaning::Zeros,
            Meaning::Tile(a, [Index::Row, Index::Depth]),
            Meaning::Tile(b, [Index::Depth, Index::Column]),
            Meaning::Size(end),
        ) = (self.of(sums)?, self.of(left)?, self.of(right)?, self.of(&sweep.end)?)
        else {
            return None;
        };
        let step = match &sweep.stepping {
            Stepping::By(step) => step.literal()?.bits(),
            Stepping::Up => 1,
            _ => return None,
        };
        (sweep.start.literal()?.bits() == 0 && step == depth as u64).then_some(())?;

        maps.extend(statements);
        let Statement::Perform(_, Effect::Tile(TileOp::Store), stored) = maps.last()? else {
            return None;
        };
        let outputs = entry.parameters.iter().filter(|id| entry[**id].ty.tile().is_some());
        (outputs.count() == 1 && sums.ty.tile()?.1 == stored[0].ty.tile()?.1).then_some(())?;
        let (output, is_mapped) =
            (self.position(&stored[0])?, stored[1] != *sums || maps.len() > 1);
        Some((
            Form { factor, factors: [a, b], end, step: depth as u32, output, is_mapped },
            sums.root()?,
            maps,
        ))
    }

    fn position(&self, expr: &Expr) -> Option<usize> {
        self.entry.parameters.iter().position(|id| expr.kind == Kind::Variable(*id))
    }

    fn of(&self, expr: &Expr) -> Option<Meaning> {
        match (expr.kind, &*expr.operands) {
            (Kind::Position(Position::Y), _) => Some(Meaning::Index(Index::Row)),
            (Kind::Position(Position::X), _) => Some(Meaning::Index(Index::Column)),
            (Kind::Literal(it), _) => {
                Some(Meaning::Size(Size::Constant(it.bits().try_into().ok()?)))
            }
            (Kind::Variable(id), _) => {
                let parameter = self.position(expr).filter(|_| self.entry[id].passing.is_value());
                parameter
                    .map(|it| Meaning::Size(Size::Word(it, 0)))
                    .or(self.known.get(&id).copied())
            }
            (Kind::Element(_), [array, index]) => {
                let Meaning::Size(Size::Word(parameter, first)) = self.of(array)? else {
                    return None;
                };
                let index = Some(index.literal()?.bits() as usize)
                    .filter(|it| *it < array.ty.parts().len())?;
                let bytes = Some(expr.ty.bytes()).filter(|it| it.is_multiple_of(4))?;
                Some(Meaning::Size(Size::Word(parameter, first + index * bytes / 4)))
            }
            _ => None,
        }
    }

    /// Fails on any statement that does more than name something.
    fn define(&mut self, statement: &Statement) -> Option<()> {
        let (id, meaning) = match statement {
            Statement::Let(id, Some(value)) => (id, self.of(value)?),
            Statement::Perform(Some(id), Effect::Tile(op), operands) => {
                let meaning = |at: usize| self.of(&operands[at]);
                match (op, operands.len()) {
                    (TileOp::Splat, _) if operands[0].literal()?.bits() == 0 => {
                        (id, Meaning::Zeros)
                    }
                    (TileOp::Load, 4) => {
                        let (Meaning::Index(row), Meaning::Index(column)) =
                            (meaning(2)?, meaning(3)?)
                        else {
                            return None;
                        };
                        let factor = Factor {
                            parameter: self.position(&operands[0])?,
                            is_transposed: false,
                        };
                        (id, Meaning::Tile(factor, [row, column]))
                    }
                    (TileOp::Transpose, _) => {
                        let Meaning::Tile(factor, [row, column]) = meaning(0)? else { return None };
                        (
                            id,
                            Meaning::Tile(
                                Factor { is_transposed: !factor.is_transposed, ..factor },
                                [column, row],
                            ),
                        )
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        self.known.insert(*id, meaning);
        Some(())
    }
}
