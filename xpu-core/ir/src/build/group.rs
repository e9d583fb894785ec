//! What row and group kernels have: shared memory, blocks over items, and operations across items.

use super::Builder;
use crate::{
    Block, Effect, Expr, Items, Kind, Op, Passing, Reduction, Shape, Space, Statement, Type,
};

impl Builder {
    /// Sets [`Kernel::resident_groups`](crate::Kernel::resident_groups).
    pub fn keep_resident(&mut self, groups: usize) {
        self.kernel.resident_groups = groups;
    }

    pub(super) fn is_in_items(&self) -> bool {
        self.frame.outer.iter().any(|(_, head)| matches!(head, Some(Statement::Items(_))))
    }

    /// Whether a whole group runs the next statement as one.
    pub(super) fn is_uniform(&self) -> bool {
        matches!(self.kernel.shape, Shape::Row | Shape::Group)
            && self.callers.is_empty()
            && !self.is_in_items()
    }

    /// Whether `expr` is a row's own part of an output.
    pub(super) fn is_output(&self, expr: &Expr) -> bool {
        let Kind::Variable(id) = expr.kind else { return false };
        let variable = &self.frame.function[id];
        self.kernel.shape == Shape::Row
            && variable.passing == (Passing::Slice { mutable: true })
            && variable.space != Space::Shared
    }

    pub(super) fn require_uniform(&mut self, what: &str) {
        if !self.is_uniform() {
            self.refuse(format!(
                "{what} belongs in a group's own code, outside its blocks over items"
            ));
        }
    }

    /// Only a closure can break this rule, since its author cannot see where a helper calls it.
    pub(super) fn require_one_item(&mut self) {
        if self.is_uniform() && !self.frame.inlined.is_empty() {
            self.refuse("a closure that writes memory belongs inside a block over items");
        }
    }

    /// The items in a group.
    pub fn group_size(&self) -> Expr {
        Expr::count(self.kernel.group_size)
    }

    /// Declares an array for the group, with no initial values.
    pub fn shared(&mut self, name: &'static str, ty: Type, length: usize) -> Expr {
        self.require_uniform("a shared array");
        let variable = self.variable(name, ty, Passing::Slice { mutable: true }, Space::Shared);
        self.kernel.shared.push((variable, length));
        self.read(variable)
    }

    /// Makes the group's writes visible to all its items.
    pub fn barrier(&mut self) {
        self.require_uniform("a barrier");
        self.perform(Effect::Barrier, Vec::new(), Type::Unit);
    }

    /// Combines the items' values.
    pub fn reduce(&mut self, reduction: Reduction, value: Expr) -> Expr {
        self.across_items(Effect::Reduce(reduction), value)
    }

    /// Replaces each item's `variable` by the sum of those before it, and gives the total.
    pub fn exclusive_sum(&mut self, variable: Expr) -> Expr {
        if !self.is_writable(&variable) {
            return self.mistyped("`exclusive_sum`", &[variable]);
        }
        self.across_items(Effect::ExclusiveSum, variable)
    }

    fn across_items(&mut self, effect: Effect, value: Expr) -> Expr {
        self.require_uniform("an operation across items");
        match Op::Add.result(&[&value.ty, &value.ty]) {
            Some(ty) => self.perform(effect, vec![value], ty),
            None => self.mistyped("an operation across items", &[value]),
        }
    }

    /// Starts a block that deals `0..count` to the items, and gives the dealt value.
    fn open_items(&mut self, count: Expr) -> Expr {
        self.require_uniform("a block over items");
        let count = self.save(count);
        let variable = self.local("", Type::U32, false);
        let head = Items { variable, count, body: Block::default() };
        self.open_body_of(Some(Statement::Items(head.into())));
        self.read(variable)
    }

    /// The start of `start..end`, and how many values it has as a `u32`.
    fn span(&mut self, [start, end]: [Expr; 2]) -> (Expr, Expr) {
        let start = self.save(start);
        let end = self.operation(Op::Max, &[end, start.clone()]);
        let bounds = [end, start.clone()].map(|bound| self.cast(bound, &Type::U32));
        (start, self.operation(Op::Sub, &bounds))
    }

    fn declare_after(&mut self, name: &'static str, start: Expr, steps: Expr) -> Expr {
        let steps = self.cast(steps, &start.ty);
        let value = self.operation(Op::Add, &[start, steps]);
        self.declare(name, false, value)
    }

    /// Starts a block that runs for each value from a start to an end, and gives the value.
    pub fn open_line(&mut self, name: &'static str, bounds: [Expr; 2]) -> Expr {
        let (start, count) = self.span(bounds);
        let dealt = self.open_items(count);
        self.declare_after(name, start, dealt)
    }

    /// Starts a block that runs for each of some rows and columns, and gives the two.
    pub fn open_tile(&mut self, names: [&'static str; 2], sides: [[Expr; 2]; 2]) -> [Expr; 2] {
        let [(top, height), (left, width)] = sides.map(|bounds| self.span(bounds));
        let width = self.save(width);
        let count = self.operation(Op::Mul, &[height, width.clone()]);
        // The block runs only if the tile has a column.
        let operands = [self.open_items(count), width];
        let row = self.operation(Op::DivByPositive, &operands);
        let column = self.operation(Op::RemByPositive, &operands);
        [self.declare_after(names[0], top, row), self.declare_after(names[1], left, column)]
    }

    /// A write to memory by a whole group: one item makes it, when the others have read the old value.
    pub(super) fn assign_once(&mut self, place: Expr, value: Expr) {
        let value = self.save(value);
        self.barrier();
        self.open_items(Expr::count(1));
        self.push(Statement::Assign(place, value));
        self.close_loop();
        self.barrier();
    }

    /// Two blocks may deal one element of a row to different items, so a barrier parts them.
    pub(super) fn order_outputs(&mut self, body: &Block) {
        if body.any_expr(|it| self.is_output(it)) {
            let may_repeat = !self.frame.outer.is_empty();
            if std::mem::replace(&mut self.has_touched_output, true) || may_repeat {
                self.barrier();
            }
        }
    }
}
