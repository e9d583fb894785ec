//! The typed face of the emitter.
//!
//! These signatures mirror those of the CPU's operations, so rustc infers the same types for both
//! bodies. The trait bounds are the CPU body's to check.

#![allow(missing_docs, reason = "each function traces the construct of the same name")]

use std::cell::RefCell;

use super::Emitter;
use super::code::Code;
use super::control::Branch;
use super::handle::{Handle, Indexed, SliceOf, Stepping, Traced};
use crate::Capabilities;
use crate::kernel::constant::Constant;
use crate::kernel::cpu::cast::{CastFrom, cast};
use crate::kernel::definition::Passing;
use crate::kernel::value::{Literal, Type};
use crate::kernel::{Float, Value};

pub struct Tracer {
    emitter: RefCell<Emitter>,
    capabilities: Capabilities,
    /// What each handle stands for. Only those of branches have lines.
    values: RefCell<Vec<Branch>>,
    /// The heads of the open loops.
    heads: RefCell<Vec<String>>,
}

impl Tracer {
    pub(super) fn new(emitter: Emitter, capabilities: Capabilities) -> Self {
        let (values, heads) = Default::default();
        Self { emitter: emitter.into(), capabilities, values, heads }
    }

    pub(super) fn finish(self) -> Emitter {
        self.emitter.into_inner()
    }

    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn code<T>(&self, handle: Handle<T>) -> Code {
        self.look_up(handle.0).value
    }

    fn branch<T>(&self, traced: Traced<T>) -> Branch {
        self.look_up(traced.0.0)
    }

    fn look_up(&self, position: usize) -> Branch {
        self.values.borrow()[position].clone()
    }

    fn keep(&self, lines: Vec<String>, value: Code) -> usize {
        let mut values = self.values.borrow_mut();
        values.push(Branch { lines, value });
        values.len() - 1
    }

    /// Not inlined, so that a trace compiles to a plain series of calls.
    #[inline(never)]
    fn emit<T>(&self, step: impl FnOnce(&mut Emitter) -> Code) -> Handle<T> {
        Handle::new(self.keep(Vec::new(), step(&mut self.emitter.borrow_mut())))
    }

    fn statement<T>(&self, step: impl FnOnce(&mut Emitter)) -> Handle<T> {
        self.emit(|emitter| {
            step(emitter);
            Code::unit()
        })
    }

    fn open_loop<T>(&self, step: impl FnOnce(&mut Emitter) -> (String, Code)) -> Handle<T> {
        self.emit(|emitter| {
            let (head, variable) = step(emitter);
            self.heads.borrow_mut().push(head);
            variable
        })
    }
}

/// Parameters, variables and constants.
impl Tracer {
    /// The value of `()`, or of something that never ends.
    pub fn nothing<T>(&self) -> Handle<T> {
        self.statement(|_| ())
    }

    pub fn unit(&self) -> Handle<()> {
        self.nothing()
    }

    pub fn position(&self, question: &str) -> Handle<u32> {
        self.emit(|e| e.position(question))
    }

    pub fn parameter<T: Value>(&self, name: &str, passing: Passing) -> Handle<T> {
        self.emit(|e| e.kernel_parameter(name, passing, T::describe()))
    }

    pub fn slice_parameter<T: Value>(&self, name: &str, passing: Passing) -> Handle<SliceOf<T>> {
        Handle::new(self.parameter::<T>(name, passing).0)
    }

    pub fn open_helper<R: Value>(&self, name: &'static str) -> bool {
        self.emitter.borrow_mut().open_helper(name, R::describe())
    }

    pub fn helper_parameter<T>(&self, name: &str, passing: Passing, given: Handle<T>) -> Handle<T> {
        self.emit(|e| e.helper_parameter(name, passing, &self.code(given)))
    }

    pub fn close_helper<T>(&self, value: Handle<T>) -> Handle<T> {
        self.emit(|e| e.close_helper(&self.code(value)))
    }

    pub fn declare<T>(&self, name: &str, mutable: bool, value: Handle<T>) -> Handle<T> {
        self.emit(|e| e.declare(name, mutable, self.code(value)))
    }

    pub fn save<T>(&self, value: Handle<T>) -> Handle<T> {
        self.emit(|e| e.save(self.code(value)))
    }

    pub fn discard<T>(&self, value: Handle<T>) -> Handle<()> {
        self.statement(|e| e.discard(&self.code(value)))
    }

    pub fn assign<T>(&self, place: Handle<T>, value: Handle<T>) -> Handle<()> {
        self.statement(|e| e.assign(&self.code(place), &self.code(value)))
    }

    pub fn literal<T: Value>(&self, value: T) -> Handle<T> {
        self.constant("", &value)
    }

    pub fn constant<C: Constant>(&self, name: &str, constant: &C) -> Handle<C::Value> {
        self.emit(|e| {
            let mut scalars = Vec::new();
            constant.on_device(&self.capabilities).flatten(&mut scalars);
            e.constant(name, C::Value::describe(), &scalars)
        })
    }
}

/// Operations.
impl Tracer {
    pub fn compute<T, const N: usize>(&self, name: &str, operands: [Handle<T>; N]) -> Handle<T> {
        self.emit(|e| e.operation(name, &operands.map(|it| self.code(it))))
    }

    pub fn test<T, const N: usize>(&self, name: &str, operands: [Handle<T>; N]) -> Handle<bool> {
        self.emit(|e| e.test(name, &operands.map(|it| self.code(it))))
    }

    pub fn by_integer<T, I>(&self, name: &str, value: Handle<T>, count: Handle<I>) -> Handle<T> {
        self.compute(name, [value, Handle::new(count.0)])
    }

    pub fn count<T>(&self, name: &str, value: Handle<T>) -> Handle<u32> {
        self.emit(|e| Code { ty: Type::U32, ..e.operation(name, &[self.code(value)]) })
    }

    pub fn bits<T: Float>(&self, value: Handle<T>) -> Handle<T::Bits> {
        self.emit(|e| e.reinterpret(&self.code(value), T::Bits::describe()))
    }

    pub fn reinterpret<T: Float>(&self, bits: Handle<T::Bits>) -> Handle<T> {
        self.emit(|e| e.reinterpret(&self.code(bits), T::describe()))
    }

    /// A constant is cast here, so that `0.5 as T` needs no `f64` on the device.
    #[inline(never)]
    pub fn cast<F, T: Value + CastFrom>(&self, value: Handle<F>) -> Handle<T> {
        let code = self.code(value);
        match code.known.filter(|_| !matches!(code.ty, Type::Half(_))) {
            Some(Literal::Float(known)) => self.literal(cast(known)),
            Some(Literal::Integer(known @ ..0)) => self.literal(cast(known as i64)),
            Some(Literal::Integer(known)) => self.literal(cast(known as u64)),
            None => self.emit(|e| e.cast(code, &T::describe())),
        }
    }
}

/// Arrays, structs and buffers.
impl Tracer {
    pub fn array<T, const N: usize>(&self, elements: [Handle<T>; N]) -> Handle<[T; N]> {
        self.emit(|e| {
            let elements = elements.map(|it| self.code(it));
            e.aggregate(Type::Array(elements[0].ty.clone().into(), N), &elements)
        })
    }

    pub fn repeat<T, const N: usize>(&self, value: Handle<T>, length: usize) -> Handle<[T; N]> {
        self.emit(|e| e.repeat(self.code(value), length))
    }

    pub fn aggregate<T: Value>(
        &self,
        _build: impl FnOnce() -> T,
        parts: &[(&'static str, Handle<()>)],
    ) -> Handle<T> {
        self.emit(|e| {
            let Type::Struct(name, declared) = T::describe() else { return Code::unit() };
            let given =
                declared.iter().filter_map(|(field, _)| parts.iter().find(|it| it.0 == *field));
            let (fields, values): (Vec<_>, Vec<_>) =
                given.map(|&(field, it)| ((field, self.code(it).ty), self.code(it))).unzip();
            e.aggregate(Type::structure(name, &fields), &values)
        })
    }

    pub fn field<T, F>(&self, whole: Handle<T>, name: &str, _select: fn(T) -> F) -> Handle<F> {
        self.emit(|e| e.field(&self.code(whole), name))
    }

    pub fn element<A: Indexed, I>(
        &self,
        array: Handle<A>,
        index: Handle<I>,
        name: &'static str,
    ) -> Handle<A::Element> {
        self.emit(|e| e.element(&self.code(array), &self.code(index), name))
    }

    pub fn len<A: Indexed>(&self, array: Handle<A>) -> Handle<u32> {
        self.emit(|e| e.length_of(&self.code(array)).unwrap_or_else(Code::unit))
    }

    pub fn wide_load<T, I, const N: usize>(
        &self,
        buffer: Handle<SliceOf<T>>,
        index: Handle<I>,
        name: &'static str,
    ) -> Handle<[T; N]> {
        self.emit(|e| e.wide_load(&self.code(buffer), self.code(index), N, name))
    }

    pub fn wide_store<T, I, const N: usize>(
        &self,
        buffer: Handle<SliceOf<T>>,
        index: Handle<I>,
        value: Handle<[T; N]>,
    ) -> Handle<()> {
        self.statement(|e| e.wide_store(&self.code(buffer), &self.code(index), &self.code(value)))
    }

    pub fn atomic<T, const N: usize>(
        &self,
        name: &str,
        place: Handle<T>,
        operands: [Handle<T>; N],
    ) -> Handle<T> {
        self.emit(|e| e.atomic(name, &self.code(place), &operands.map(|it| self.code(it))))
    }
}

/// Control flow. What lies between `open` and `close` is kept apart, to go inside a branch or loop.
impl Tracer {
    pub fn open(&self) {
        self.emitter.borrow_mut().open_block();
    }

    #[inline(never)]
    pub fn close<T>(&self, value: Handle<T>) -> Traced<T> {
        let lines = self.emitter.borrow_mut().close_block();
        Traced(Handle::new(self.keep(lines, self.code(value))))
    }

    pub fn choose<T>(&self, condition: Handle<bool>, yes: Traced<T>, no: Traced<T>) -> Handle<T> {
        self.emit(|e| e.choose(&self.code(condition), self.branch(yes), self.branch(no)))
    }

    pub fn short_circuit(&self, is_and: bool, a: Handle<bool>, b: Traced<bool>) -> Handle<bool> {
        self.emit(|e| e.short_circuit(is_and, &self.code(a), self.branch(b)))
    }

    pub fn while_loop(&self, condition: Traced<bool>, body: Traced<()>) -> Handle<()> {
        self.statement(|e| e.repeat_while(Some(self.branch(condition)), self.branch(body).lines))
    }

    pub fn endless_loop<T>(&self, body: Traced<()>) -> Handle<T> {
        self.statement(|e| e.repeat_while(None, self.branch(body).lines))
    }

    pub fn jump<T>(&self, word: &str) -> Handle<T> {
        self.statement(|e| e.line(format!("{word};")))
    }

    pub fn leave<R, T>(&self, value: Handle<R>) -> Handle<T> {
        self.jump(format!("return {}", self.code(value).text).trim_end())
    }

    pub fn open_for<T>(
        &self,
        name: &str,
        bounds: [Handle<T>; 2],
        stepping: Stepping<Handle<T>>,
        unroll: bool,
    ) -> Handle<T> {
        self.open_loop(|e| {
            let [start, end] = bounds.map(|it| self.code(it));
            let (head, variable) = e.open_for(name, start, end, stepping.map(|it| self.code(it)));
            (if unroll { format!("XPU_UNROLL {head}") } else { head }, variable)
        })
    }

    pub fn close_loop(&self, _body: Handle<()>) -> Handle<()> {
        self.statement(|e| {
            let lines = e.close_block();
            e.nest(&self.heads.borrow_mut().pop().unwrap_or_default(), lines);
        })
    }
}

/// Groups.
impl Tracer {
    pub fn shared<T: Value>(&self, name: &str, length: usize) -> Handle<SliceOf<T>> {
        self.emit(|e| e.shared(name, T::describe(), length))
    }

    pub fn barrier(&self) -> Handle<()> {
        self.statement(|e| e.line("xpu_barrier();"))
    }

    pub fn open_group(&self, name: &str, has_continue: bool) -> Handle<u32> {
        self.open_loop(|e| e.open_group(name, has_continue))
    }

    pub fn open_line<T>(&self, name: &str, [start, end]: [Handle<T>; 2]) -> Handle<T> {
        self.open_loop(|e| e.open_line(name, self.code(start), self.code(end)))
    }

    pub fn open_tile<T>(&self, names: [&str; 2], bounds: [Handle<T>; 4]) -> (Handle<T>, Handle<T>) {
        let mut second = Code::unit();
        let first = self.open_loop(|e| {
            let (head, [row, column]) = e.open_tile(names, bounds.map(|it| self.code(it)));
            second = column;
            (head, row)
        });
        (first, self.emit(|_| second))
    }

    pub fn reduce<T>(&self, operation: &str, value: Handle<T>) -> Handle<T> {
        self.emit(|e| e.across_items("reduce", operation, self.code(value)))
    }

    pub fn exclusive_sum<T>(&self, value: Handle<T>) -> Handle<T> {
        self.emit(|e| e.across_items("scan", "add", self.code(value)))
    }
}
