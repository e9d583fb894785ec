//! Control flow. What lies between `open` and `close` is kept apart, to go inside a branch or loop.

use std::marker::PhantomData;

use xpu_ir::{Branch, Expr, Reduction, Stepping};

use super::{Handle, Tracer, steps};

type Name = &'static str;

/// Stands for a branch that ends in a `T`.
pub struct Traced<T>(usize, PhantomData<fn() -> T>);

steps! { t, b:
    fn chosen[T](branches: [usize; 2];; condition: bool) -> T {
        b.choose(condition, t.branch(branches[0]), t.branch(branches[1]))
    }
    fn repeated[T](condition: Option<usize>, body: usize;;) -> T {
        b.repeat_while(condition.map(|it| t.branch(it)), t.branch(body))
    }
    fn break_loop[T](;;) -> T { b.break_loop() }
    fn continue_loop[T](;;) -> T { b.continue_loop() }
    fn leave[R, T](;; value: R) -> T { b.leave(value) }
    fn open_for[T](name: Name, unroll: bool, stepping: Stepping<Expr>;; start: T, end: T) -> T {
        b.open_for(name, [start, end], stepping, unroll)
    }
    fn open_for_by[T](name: Name, unroll: bool;; start: T, end: T, step: T) -> T {
        b.open_for(name, [start, end], Stepping::By(step), unroll)
    }
    fn close_loop[](;; _body: ()) -> () { b.close_loop() }

    fn open_line[T](name: Name;; start: T, end: T) -> T { b.open_line(name, [start, end]) }
    fn barrier[](;;) -> () { b.barrier() }
    fn reduce[T](reduction: Reduction;; value: T) -> T { b.reduce(reduction, value) }
    fn exclusive_sum[T](;; variable: T) -> T { b.exclusive_sum(variable) }
}

impl Tracer {
    fn branch(&self, position: usize) -> Branch {
        self.branches.borrow_mut()[position].take().unwrap_or_else(|| Expr::unit().into())
    }

    pub fn open(&self) {
        self.builder.borrow_mut().open();
    }

    #[inline(always)]
    pub fn close<T>(&self, value: Handle<T>) -> Traced<T> {
        Traced(self.keep_branch(value.0), PhantomData)
    }

    fn keep_branch(&self, value: usize) -> usize {
        let mut branches = self.branches.borrow_mut();
        branches.push(Some(self.builder.borrow_mut().close(self.expr(value))));
        branches.len() - 1
    }

    #[inline(always)]
    pub fn choose<T>(&self, condition: Handle<bool>, yes: Traced<T>, no: Traced<T>) -> Handle<T> {
        self.chosen([yes.0, no.0], condition)
    }

    pub fn and(&self, a: Handle<bool>, b: Traced<bool>) -> Handle<bool> {
        Handle::new(self.keep(self.builder.borrow_mut().and(self.expr(a.0), self.branch(b.0))))
    }

    pub fn or(&self, a: Handle<bool>, b: Traced<bool>) -> Handle<bool> {
        Handle::new(self.keep(self.builder.borrow_mut().or(self.expr(a.0), self.branch(b.0))))
    }

    pub fn while_loop(&self, condition: Traced<bool>, body: Traced<()>) -> Handle<()> {
        self.repeated(Some(condition.0), body.0)
    }

    pub fn endless_loop<T>(&self, body: Traced<()>) -> Handle<T> {
        self.repeated(None, body.0)
    }

    pub fn open_tile<T>(&self, names: [Name; 2], bounds: [Handle<T>; 4]) -> (Handle<T>, Handle<T>) {
        let [row, column] = self.tile(names, bounds.map(|it| it.0));
        (Handle::new(row), Handle::new(column))
    }

    fn tile(&self, names: [Name; 2], bounds: [usize; 4]) -> [usize; 2] {
        let [top, bottom, left, right] = bounds.map(|it| self.expr(it));
        let dealt = self.builder.borrow_mut().open_tile(names, [[top, bottom], [left, right]]);
        dealt.map(|it| self.keep(it))
    }
}
