//! Making a kernel step by step. Every rule of the IR is checked here, and nowhere else.

mod bytes;
mod control;
mod functions;
mod group;
mod inlined;
mod launch_shared;
mod memory;
mod subgroup;
mod tile;
mod values;

use std::fmt;

pub use control::Branch;

use crate::passes::Uniformity;
use crate::{
    Block, Effect, Expr, Function, Kernel, Kind, Passing, Shape, Space, Statement, Type, Variable,
    VariableId,
};

/// Why no device can run a kernel, and what to change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal(pub String);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

/// Appends statements to the open block of the open function, and checks their types.
///
/// An expression is evaluated where it is used, so [`save`](Self::save) one that a later statement
/// might change. A step that breaks a rule gives [`Expr::unit`], and [`finish`](Self::finish)
/// returns the first such refusal.
pub struct Builder {
    /// Its entry is filled in last.
    kernel: Kernel,
    frame: Frame,
    /// The functions that wait for a call to end.
    callers: Vec<Frame>,
    /// Whether an earlier block over items has touched a row's output.
    has_touched_output: bool,
    /// The dealt variable of the open map over a tile, and the sides of its result.
    map: Option<(VariableId, [usize; 2])>,
    refusal: Option<Refusal>,
}

/// A function that is being built. Its body is the innermost open block.
struct Frame {
    function: Function,
    /// The blocks around that, outermost first, each with the loop that waits for a body.
    outer: Vec<(Block, Option<Statement>)>,
    /// What a helper's call passes.
    arguments: Vec<Expr>,
    /// The helpers that are being written out in it, outermost first.
    inlined: Vec<inlined::Inlined>,
}

impl Frame {
    fn new(name: &'static str, result: Type) -> Self {
        let (outer, arguments, inlined) = Default::default();
        Self { function: Function::new(name, result), outer, arguments, inlined }
    }
}

impl Builder {
    /// Starts a kernel.
    pub fn new(name: &'static str, shape: Shape, group_size: usize) -> Self {
        let (functions, shared, tables, sites) = Default::default();
        let entry = Function::new(name, Type::Unit);
        Self {
            kernel: Kernel {
                shape,
                group_size,
                resident_groups: 0,
                entry,
                functions,
                shared,
                launch_shared: Vec::new(),
                tables,
                sites,
            },
            frame: Frame::new(name, Type::Unit),
            callers: Vec::new(),
            has_touched_output: false,
            map: None,
            refusal: None,
        }
    }

    /// Ends the kernel.
    pub fn finish(mut self) -> Result<Kernel, Refusal> {
        if !self.callers.is_empty() || !self.frame.outer.is_empty() {
            self.refuse("a block or a helper was left open");
        }
        let function = &self.frame.function;
        let owns_tile = function.parameters.iter().any(|id| function[*id].ty.tile().is_some());
        if self.kernel.shape == Shape::Tile && !owns_tile {
            self.refuse("a tile kernel needs an output, as in `c: &mut Tile<f32, 64, 64>`");
        }
        if let Some(refusal) = self.refusal {
            return Err(refusal);
        }
        self.kernel.entry = self.frame.function;
        if Uniformity::of(&self.kernel).has_divergent_barrier() {
            let reason = "only some items of a group would reach a barrier; branch on values that \
                          they all share";
            return Err(Refusal(reason.to_owned()));
        }
        Ok(self.kernel)
    }

    fn refuse(&mut self, reason: impl Into<String>) -> Expr {
        self.refusal.get_or_insert(Refusal(reason.into()));
        Expr::unit()
    }

    /// Code that is never reached may use the value of a `return`, so it is not refused.
    fn mistyped(&mut self, what: &str, operands: &[Expr]) -> Expr {
        let Frame { function, outer, .. } = &self.frame;
        if function.body.leaves() || outer.iter().any(|(block, _)| block.leaves()) {
            return Expr::unit();
        }
        let types: Vec<_> = operands.iter().map(|it| format!("`{}`", it.ty)).collect();
        let is_about_length = operands.iter().any(|it| matches!(it.ty, Type::Array(..)));
        let remedy = if is_about_length { "; size both arrays by the same constant" } else { "" };
        self.refuse(format!("{what} cannot take {}{remedy}", types.join(" and ")))
    }

    fn check_type(&mut self, ty: &Type) {
        match ty {
            Type::Array(_, 0) => _ = self.refuse("an array has no elements"),
            Type::Array(element, _) if element.tile().is_some() => {
                self.refuse("an array cannot hold tiles; give each its own variable");
            }
            Type::Array(element, _) => self.check_type(element),
            Type::Tile(_, sides) => self.check_tile(*sides),
            _ => ty.parts().into_iter().for_each(|part| self.check_type(part)),
        }
    }

    fn push(&mut self, statement: Statement) {
        let body = &mut self.frame.function.body;
        if !body.0.last().is_some_and(Statement::leaves) {
            body.0.push(statement);
        }
    }

    fn variable(
        &mut self,
        name: &'static str,
        ty: Type,
        passing: Passing,
        space: Space,
    ) -> VariableId {
        self.check_type(&ty);
        self.frame.function.add(Variable { name, ty, passing, space })
    }

    fn local(&mut self, name: &'static str, ty: Type, mutable: bool) -> VariableId {
        self.variable(name, ty, Passing::Value { mutable }, Space::Private)
    }

    fn read(&self, variable: VariableId) -> Expr {
        self.frame.function.read(variable)
    }

    /// The variable of which `place` is a part.
    fn root(&self, place: &Expr) -> Option<&Variable> {
        self.frame.function.variables.get(place.root()?.0)
    }

    fn is_writable(&self, place: &Expr) -> bool {
        self.root(place).is_some_and(|it| it.passing.is_mutable())
    }

    /// Does `effect` now, and gives its result.
    fn perform(&mut self, effect: Effect, operands: Vec<Expr>, result: Type) -> Expr {
        let variable = (result != Type::Unit).then(|| self.local("", result, false));
        self.push(Statement::Perform(variable, effect, operands));
        variable.map_or_else(Expr::unit, |it| self.read(it))
    }

    /// Declares a variable.
    pub fn declare(&mut self, name: &'static str, mutable: bool, value: Expr) -> Expr {
        if matches!(value.ty, Type::Unit | Type::Slice(_)) {
            return value;
        }
        // A temporary that was just made can take the name itself.
        let function = &mut self.frame.function;
        if let Some(Statement::Let(last, Some(_)) | Statement::Perform(Some(last), ..)) =
            function.body.0.last()
            && value.kind == Kind::Variable(*last)
            && !mutable
            && function.is_stable(&value)
            && function[*last].name.is_empty()
        {
            function.variables[last.0].name = name;
            return value;
        }
        let variable = self.local(name, value.ty.clone(), mutable);
        self.push(Statement::Let(variable, Some(value)));
        self.read(variable)
    }

    /// Evaluates `value` now, where later statements might change it or would repeat its work.
    pub fn save(&mut self, value: Expr) -> Expr {
        if self.frame.function.is_plain(&value) { value } else { self.declare("", false, value) }
    }

    /// Sets a variable, or a part of one or of a slice.
    pub fn assign(&mut self, place: Expr, value: Expr) {
        if place.ty != value.ty || !self.is_writable(&place) || matches!(place.ty, Type::Slice(_)) {
            self.mistyped("an assignment", &[place, value]);
        } else if self.is_uniform() && self.root(&place).is_some_and(|it| !it.passing.is_value()) {
            self.assign_once(place, value);
        } else {
            self.push(Statement::Assign(place, value));
        }
    }
}
