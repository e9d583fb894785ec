//! The items of a row. One core runs them all, and keeps a copy of their variables for each.

use xpu_core::kernel::ir::{Expr, Items, Op, Reduction, Shape, VariableId};

use super::{Lowered, Lowering, Place, layout};
use crate::compiler::code::{Address, Prim, Region, Turns, Word, ZERO};
use crate::compiler::program::VECTOR;

impl<'a> Lowering<'a> {
    fn group_size(&self) -> u32 {
        self.kernel.group_size as u32
    }

    /// Whether the row as a whole is about to set a variable that differs among its items.
    pub(super) fn is_per_item(&self, id: VariableId) -> bool {
        let entry = &self.kernel.entry;
        self.kernel.shape == Shape::Row
            && self.lane.is_none()
            && std::ptr::eq(self.scope.function, entry)
            && entry[id].passing.is_value()
            && self.uniformity.varies(&entry.read(id))
    }

    pub(super) fn declare_per_item(
        &mut self,
        id: VariableId,
        value: Option<&'a Expr>,
    ) -> Lowered<()> {
        let variable = &self.scope.function[id];
        self.check_type(&variable.ty, || variable.name.into())?;
        let size = layout(&variable.ty).0;
        let first = self.program.reserve(size.saturating_mul(self.group_size()), VECTOR);
        self.scope.places.insert(id, Place::PerItem(first));
        let Some(value) = value else { return Ok(()) };
        self.for_each_item(|it| {
            let own = it.own_copy(first, size);
            it.assign(&own, value)
        })
    }

    /// The running item's copy of a variable of `size` bytes.
    pub(super) fn own_copy(&mut self, first: u32, size: u32) -> Place {
        let first = Address::fixed(first, Region::PerItem(first));
        Place::Memory(self.program.element(first, self.lane.unwrap_or(ZERO), size))
    }

    /// Lowers `each` in a loop over the items from `first` on.
    fn in_order(&mut self, first: u32, each: impl FnOnce(&mut Self) -> Lowered<()>) -> Lowered<()> {
        let (counter, outer) = (self.program.temporary(), self.program.open());
        self.lane = Some(self.program.op(Prim::Add, counter, first));
        each(self)?;
        self.lane = None;
        self.program.close_count(
            outer,
            counter,
            Word::Const(self.group_size() - first),
            Turns::InOrder,
        );
        Ok(())
    }

    pub(super) fn for_each_item(
        &mut self,
        each: impl FnOnce(&mut Self) -> Lowered<()>,
    ) -> Lowered<()> {
        self.in_order(0, each)
    }

    pub(super) fn items(&mut self, items: &'a Items) -> Lowered<()> {
        let (count, size) = (self.kept(&items.count)?, self.group_size());
        let (counter, outer) = (self.program.temporary(), self.program.open());
        self.lane = Some(self.program.op(Prim::Rem, counter, size));
        self.scope.places.insert(items.variable, Place::Word(counter.into()));
        self.turn(self.scope.end, &items.body)?;
        self.lane = None;
        self.program.close_count(outer, counter, count, Turns::Independent);
        Ok(())
    }

    pub(super) fn reduce(&mut self, reduction: Reduction, value: &'a Expr) -> Lowered<Place> {
        self.lane = Some(ZERO);
        let first = self.word(value)?;
        let total = self.program.variable_from(first);
        self.in_order(1, |it| {
            let term = it.word(value)?;
            let combined = it.operation(reduction.operation(), &value.ty, &[total.into(), term])?;
            it.program.set(total, combined);
            Ok(())
        })?;
        Ok(Place::Word(total.into()))
    }

    pub(super) fn exclusive_sum(&mut self, variable: &'a Expr) -> Lowered<Place> {
        let total = self.program.variable_from(0);
        self.for_each_item(|it| {
            let own = it.place(variable)?;
            let term = it.read(&own, &variable.ty);
            let sum = it.operation(Op::Add, &variable.ty, &[total.into(), term])?;
            it.write(&own, &variable.ty, total.into());
            it.program.set(total, sum);
            Ok(())
        })?;
        Ok(Place::Word(total.into()))
    }
}
