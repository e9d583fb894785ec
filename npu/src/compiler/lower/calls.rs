//! Calls of helpers and of the library.

use xpu_core::kernel::ir::{Effect, Expr, Function, Kernel, Kind, Statement};

use super::places::words;
use super::{Lowered, Lowering, Place, Scope};
use crate::compiler::code::{Routine, Word};
use crate::compiler::library;

/// The registers in which a routine takes its arguments and gives its results.
const MOST_PASSED: usize = 4;
/// A helper with fewer expressions is smaller than a call of it.
const LEAST_EXPRESSIONS: usize = 12;

/// Whether it, or anything that it calls, checks or reports.
fn may_fail(kernel: &Kernel, function: &Function) -> bool {
    function.body.any_expr(|it| matches!(it.kind, Kind::Element(Some(_))))
        || function.body.any(|it| matches!(it, Statement::Perform(_, Effect::Report(_), _)))
        || function.callees().into_iter().any(|id| may_fail(kernel, &kernel[id]))
}

impl<'a> Lowering<'a> {
    /// Gives where the result is.
    pub(super) fn call(&mut self, function: &'a Function, arguments: &'a [Expr]) -> Lowered<Place> {
        let (kernel, mut places) = (self.scope.kernel, Vec::new());
        for (&id, argument) in function.parameters.iter().zip(arguments) {
            let mut place = self.place(argument)?;
            // The helper may change the original through a reference.
            if function[id].passing.is_value()
                && argument.root().is_some_and(|it| self.scope.function[it].passing.is_mutable())
            {
                let copy = self.fresh(&argument.ty);
                self.copy(&copy, &place, &argument.ty);
                place = copy;
            }
            places.push(place);
        }
        if !self.is_routine(function) {
            return self.inline(kernel, function, places);
        }
        let words =
            places.iter().zip(arguments).flat_map(|(place, it)| self.read_all(place, &it.ty));
        let words = words.collect();
        let routine = self.routine(kernel, function)?;
        let mut results = self.program.call(routine, words).into_iter();
        Ok(Place::of_words(&function.result, &mut || results.next().unwrap_or(0.into())))
    }

    /// Calls the library's function of this name.
    pub(super) fn library(&mut self, name: &str, arguments: &[Word]) -> Lowered<Word> {
        let Some((kernel, function)) = library::find(name) else { return self.unknown(name) };
        let routine = self.routine(kernel, function)?;
        Ok(self.program.call(routine, arguments.to_vec())[0])
    }

    fn is_routine(&self, function: &Function) -> bool {
        let parameters = || function.parameters.iter().map(|id| &function[*id]);
        let mut expressions = 0;
        function.body.walk(&mut |statement| {
            statement.exprs().into_iter().for_each(|expr| expr.walk(&mut |_| expressions += 1));
        });
        let is_own = std::ptr::eq(self.scope.kernel, self.kernel);
        (expressions >= LEAST_EXPRESSIONS
            || !is_own && library::Native::named(function.name).is_some())
            && parameters().all(|it| it.passing.is_value())
            && parameters().map(|it| words(&it.ty)).sum::<usize>() <= MOST_PASSED
            && words(&function.result) <= MOST_PASSED
            && !(is_own && may_fail(self.kernel, function))
    }

    fn inline(
        &mut self,
        kernel: &'a Kernel,
        function: &'a Function,
        arguments: Vec<Place>,
    ) -> Lowered<Place> {
        let result = self.fresh(&function.result);
        let inner = Scope {
            result: Some(result.clone()),
            ..Scope::new(kernel, function, self.program.label())
        };
        let outer = std::mem::replace(&mut self.scope, inner);
        for (&id, place) in function.parameters.iter().zip(arguments) {
            self.bind(id, place)?;
        }
        self.body()?;
        self.scope = outer;
        Ok(result)
    }

    fn routine(&mut self, kernel: &'a Kernel, function: &'a Function) -> Lowered<usize> {
        if let Some(&number) = self.routines.get(&std::ptr::from_ref(function)) {
            return Ok(number);
        }
        let mut parameters = Vec::new();
        let mut next = || {
            parameters.push(self.program.temporary());
            Word::Var(parameters[parameters.len() - 1])
        };
        let arguments =
            function.parameters.iter().map(|id| Place::of_words(&function[*id].ty, &mut next));
        let arguments = arguments.collect();
        let outer = self.program.open();
        let result = self.inline(kernel, function, arguments)?;
        let results = self.read_all(&result, &function.result);
        let mut routine = Routine { parameters, results, body: self.program.close(outer) };
        routine.prune();
        let name = (!std::ptr::eq(kernel, self.kernel)).then_some(function.name);
        self.program.routines.push((routine, name));
        self.routines.insert(function, self.program.routines.len() - 1);
        Ok(self.program.routines.len() - 1)
    }
}
