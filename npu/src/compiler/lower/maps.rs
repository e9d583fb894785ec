//! What a tile kernel does to its sums, one element at a time: each tile is just that element.

use xpu_core::kernel::ir::{Effect, Expr, Statement, TileOp, VariableId};

use super::{Lowered, Lowering, Place, refuse};
use crate::compiler::code::{Word, ZERO};
use crate::compiler::product::SHAPE;

impl<'a> Lowering<'a> {
    /// The element that the statements store, given the places of the scalars and of the sum.
    pub fn maps(
        &mut self,
        given: Vec<(VariableId, Place)>,
        statements: &[&'a Statement],
    ) -> Lowered<Word> {
        for (id, place) in given {
            match place {
                Place::Word(_) if self.scope.function[id].ty.tile().is_some() => {
                    _ = self.scope.places.insert(id, place)
                }
                _ => self.bind(id, place)?,
            }
        }
        let mut stored = ZERO;
        for &statement in statements {
            match statement {
                Statement::Let(id, value) if self.scope.function[*id].ty.tile().is_some() => {
                    let value = value.as_ref().map_or(Ok(ZERO), |it| self.element_of(it))?;
                    let element = self.program.variable_from(value);
                    self.scope.places.insert(*id, Place::Word(element.into()));
                }
                Statement::Items(map) => self.turn(self.scope.end, &map.body)?,
                Statement::Perform(_, Effect::Tile(TileOp::Store), operands) => {
                    stored = self.element_of(&operands[1])?
                }
                Statement::Let(..) => self.statement(statement)?,
                _ => return refuse("more than `map`s after a product", SHAPE),
            }
        }
        if self.may_fail { refuse("a check in a `map`", SHAPE) } else { Ok(stored) }
    }

    fn element_of(&mut self, tile: &'a Expr) -> Lowered<Word> {
        let place = self.place(tile)?;
        Ok(self.read(&place, &tile.ty))
    }

    pub(super) fn in_map(&mut self, op: TileOp, operands: &'a [Expr]) -> Lowered<Option<Place>> {
        match (op, operands) {
            (TileOp::Element, [tile, _]) => Ok(Some(self.place(tile)?)),
            (TileOp::SetElement, [tile, _, value]) => {
                let to = self.place(tile)?;
                self.assign(&to, value).map(|()| None)
            }
            // It is always asked for, and refused only where it is used.
            (TileOp::Coordinate(_), _) => Ok(None),
            _ => self.unknown(op),
        }
    }
}
