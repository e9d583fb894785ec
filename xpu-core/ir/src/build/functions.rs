//! Parameters, helpers and their calls.

use super::{Builder, Frame};
use crate::{
    Effect, Expr, FunctionId, Kind, Op, Passing, Position, Shape, Space, Statement, Type, Variable,
};

/// Helpers that call each other this deeply are taken to be recursive.
const MAX_CALL_DEPTH: usize = 64;

impl Builder {
    /// Adds a parameter to the kernel. For a row kernel, a mutable slice gives the row's own part.
    pub fn parameter(&mut self, name: &'static str, passing: Passing, ty: Type) -> Expr {
        let is_output = passing == Passing::Slice { mutable: true };
        match (self.kernel.shape, passing) {
            (Shape::Item, _) if is_output => return self.refuse("an item owns no whole buffer"),
            (Shape::Group, Passing::Reference { .. }) => {
                return self.refuse("a group owns no element of a buffer");
            }
            (Shape::Tile, _) => self.check_tile_parameter(passing, &ty),
            _ => {}
        }
        let whole = self.whole_parameter(name, passing, ty);
        if self.kernel.shape != Shape::Row || !is_output {
            return whole;
        }
        let sizes = [self.length(whole.clone()), self.position(Position::Count)];
        let width = self.operation(Op::DivByPositive, &sizes);
        let width = self.save(width);
        let row = self.position(Position::Index);
        let start = self.operation(Op::Mul, &[row, width.clone()]);
        let start = self.save(start);
        let end = self.operation(Op::Add, &[start.clone(), width]);
        self.slice_with(name, whole, [start, end], None)
    }

    /// Adds a parameter as it is. If it is a mutable slice, the kernel itself must keep its items or
    /// rows to separate elements.
    pub fn whole_parameter(&mut self, name: &'static str, passing: Passing, ty: Type) -> Expr {
        let space = if passing.is_value() { Space::Private } else { Space::Global };
        let parameter = self.variable(name, ty, passing, space);
        self.frame.function.parameters.push(parameter);
        self.read(parameter)
    }

    pub(super) fn may_call(&mut self, name: &'static str) -> bool {
        if self.callers.len().max(self.frame.inlined.len()) == MAX_CALL_DEPTH {
            self.refuse(format!("`{name}` is recursive, and a GPU has no call stack; use a loop"));
        }
        self.refusal.is_none()
    }

    /// Starts a call of a helper, whose body is built next. `false` means that it is refused.
    pub fn open_helper(&mut self, name: &'static str) -> bool {
        if !self.may_call(name) {
            return false;
        }
        self.callers.push(std::mem::replace(&mut self.frame, Frame::new(name, Type::Unit)));
        true
    }

    /// Adds a parameter to the open helper, with its caller's `argument`.
    pub fn helper_parameter(
        &mut self,
        name: &'static str,
        passing: Passing,
        argument: Expr,
    ) -> Expr {
        if !self.frame.inlined.is_empty() {
            return self.inlined_parameter(name, passing, argument);
        }
        let Some(caller) = self.callers.last_mut() else { return self.refuse("no helper is open") };
        let mut argument = argument;
        if !passing.is_value() && argument.root().is_none() && argument.ty != Type::Unit {
            // Only a variable has an address.
            std::mem::swap(&mut self.frame, caller);
            argument = self.declare("", false, argument);
            self.callers.last_mut().into_iter().for_each(|it| std::mem::swap(&mut self.frame, it));
        }
        let caller = &self.callers[self.callers.len() - 1].function;
        let lent = argument.root().filter(|_| !passing.is_value());
        let space = lent.map_or(Space::Private, |it| caller[it].space);
        let ty = match &argument.ty {
            Type::Slice(element) => (**element).clone(),
            ty => ty.clone(),
        };
        if ty == Type::Unit {
            return argument;
        }
        let parameter = self.variable(name, ty, passing, space);
        self.frame.function.parameters.push(parameter);
        self.frame.arguments.push(argument);
        self.read(parameter)
    }

    /// `return value`.
    pub fn leave(&mut self, value: Expr) {
        if !self.frame.inlined.is_empty() {
            return self.push(Statement::Return(value));
        }
        let function = &mut self.frame.function;
        if function.result == Type::Unit && !self.callers.is_empty() {
            function.result = value.ty.clone();
        }
        if value.ty != function.result {
            self.mistyped("`return`", std::slice::from_ref(&value));
        }
        self.push(Statement::Return(value));
    }

    /// Ends a helper with its last `value`, and gives the call.
    pub fn close_helper(&mut self, value: Expr) -> Expr {
        if let Some(helper) = self.frame.inlined.pop() {
            return self.close_inlined(helper, value);
        }
        if value.ty != Type::Unit {
            self.leave(value);
        }
        let Some(caller) = self.callers.pop() else { return self.refuse("no helper is open") };
        let Frame { function, arguments, .. } = std::mem::replace(&mut self.frame, caller);
        let lends = |passing: Passing| !passing.is_value() && passing.is_mutable();
        let is_memory = |it: &Variable| it.passing.is_slice() && it.passing.is_mutable();
        if function.parameters.iter().any(|it| is_memory(&function[*it])) {
            self.require_one_item();
        }
        let has_effect = function.result == Type::Unit
            || function.parameters.iter().any(|it| lends(function[*it].passing))
            || function.body.any(|it| {
                matches!(it, Statement::Perform(_, Effect::Report(_), _))
                    || matches!(it, Statement::Perform(_, Effect::Call(it), _) if self.reports(*it))
            });
        let (result, functions) = (function.result.clone(), &mut self.kernel.functions);
        let id = FunctionId(functions.iter().position(|it| *it == function).unwrap_or_else(|| {
            functions.push(function);
            functions.len() - 1
        }));
        if has_effect {
            return self.perform(Effect::Call(id), arguments, result);
        }
        Expr::new(result, Kind::Call(id), arguments)
    }

    fn reports(&self, id: FunctionId) -> bool {
        let function = &self.kernel[id];
        !self.kernel.sites.is_empty()
            && (!function.reports().is_empty()
                || function.callees().into_iter().any(|it| self.reports(it)))
    }
}
