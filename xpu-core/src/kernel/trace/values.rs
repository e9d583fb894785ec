//! Parameters, variables, operations and memory.

use xpu_ir::{AtomicOp, Expr, Literal, Op, Passing, Position, Site, Type};

use super::handle::Indexed;
use super::{Handle, SliceOf, Tracer, steps};
use crate::kernel::Value;
use crate::kernel::constant::Constant;
use crate::kernel::cpu::cast::Bits;

type Name = &'static str;
type Described = fn() -> Type;

steps! { t, b:
    fn nothing[T](;;) -> T {}
    fn unit[](;;) -> () {}
    fn position[](position: Position;;) -> u32 { b.position(position) }
    fn group_size[](;;) -> u32 { b.group_size() }

    fn parameter[T: Value](name: Name, passing: Passing; ty: Described = T::describe;) -> T {
        b.parameter(name, passing, ty())
    }
    fn slice_parameter[T: Value](name: Name, passing: Passing; ty: Described = T::describe;) -> SliceOf<T> {
        b.parameter(name, passing, ty())
    }
    fn shared[T: Value](name: Name, length: usize; ty: Described = T::describe;) -> SliceOf<T> {
        b.shared(name, ty(), length)
    }
    fn whole_parameter[T: Value](name: Name, passing: Passing; ty: Described = T::describe;) -> SliceOf<T> {
        b.whole_parameter(name, passing, ty())
    }
    fn shared_of_length[T: Value](name: Name; ty: Described = T::describe; length: u32) -> SliceOf<T> {
        b.shared_of_length(name, ty(), length)
    }
    fn declare[T](name: Name, mutable: bool;; value: T) -> T { b.declare(name, mutable, value) }
    fn save[T](;; value: T) -> T { b.save(value) }
    fn assign[T](;; place: T, value: T) -> () { b.assign(place, value) }
    fn flattened[T](name: Name, scalars: &dyn Fn(&mut Vec<Literal>), ty: Described;;) -> T {
        let mut flattened = Vec::new();
        scalars(&mut flattened);
        b.constant(name, &ty(), &flattened)
    }

    fn unary[T](op: Op;; a: T) -> T { b.operation(op, &[a]) }
    fn binary[T](op: Op;; first: T, second: T) -> T { b.operation(op, &[first, second]) }
    fn ternary[T](op: Op;; first: T, second: T, third: T) -> T { b.operation(op, &[first, second, third]) }
    fn by_integer[T, I](op: Op;; a: T, count: I) -> T { b.operation(op, &[a, count]) }
    fn count[T](op: Op;; a: T) -> u32 { b.operation(op, &[a]) }
    fn signed_dot[](op: Op;; first: u32, second: u32) -> i32 { b.operation(op, &[first, second]) }
    fn test[T](op: Op;; a: T) -> bool { b.operation(op, &[a]) }
    fn compare[T](op: Op;; first: T, second: T) -> bool {
        // An enum without data is its tag.
        let plain = |it: Expr| if matches!(it.ty, Type::Struct(_)) { b.field(it, 0) } else { it };
        let operands = [first, second].map(plain);
        b.operation(op, &operands)
    }
    fn cast[F, T: Value](; ty: Described = T::describe; value: F) -> T { b.cast(value, &ty()) }
    fn to_bits[T: Bits](; ty: Described = T::Bits::describe; value: T) -> T::Bits {
        b.reinterpret(value, &ty())
    }
    fn from_bits[T: Bits + Value](; ty: Described = T::describe; bits: T::Bits) -> T {
        b.reinterpret(bits, &ty())
    }

    fn len[A: Indexed](;; array: A) -> u32 { b.length(array) }
    fn element[A: Indexed, I](name: Name;; array: A, index: I) -> A::Element {
        b.element(array, index, name)
    }
    fn part[T, I](name: Name, whole_name: Name;; whole: SliceOf<T>, start: I, end: I) -> SliceOf<T> {
        b.slice(name, whole, [start, end], whole_name)
    }
    fn wide_load[T, I, const N: usize](name: Name; width: usize = N; slice: SliceOf<T>, index: I) -> [T; N] {
        b.wide_load(slice, index, width, name)
    }
    fn prefetch[T](;; slice: SliceOf<T>, first: u32, count: u32) -> () { b.prefetch(slice, first, count) }
    fn wide_store[T, I, const N: usize](;; slice: SliceOf<T>, index: I, array: [T; N]) -> () {
        b.wide_store(slice, index, array)
    }
    fn atomic_load[T](;; place: T) -> T { b.atomic(AtomicOp::Load, place, &[]) }
    fn atomic_store[T](;; place: T, value: T) -> () { b.atomic(AtomicOp::Store, place, &[value]) }
    fn atomic_update[T](op: AtomicOp;; place: T, value: T) -> T { b.atomic(op, place, &[value]) }
    fn atomic_compare_swap[T](;; place: T, old: T, new: T) -> T {
        b.atomic(AtomicOp::CompareSwap, place, &[old, new])
    }
    fn report[](site: Site, values: &[Handle<()>];;) -> () {
        b.report(site, &values.iter().map(|it| t.expr(it.0)).collect::<Vec<_>>())
    }

    fn close_helper[T](;; value: T) -> T { b.close_helper(value) }
}

impl Tracer {
    pub fn literal<T: Value>(&self, value: T) -> Handle<T> {
        self.flattened("", &|scalars| value.flatten(scalars), T::describe)
    }

    pub fn constant<C: Constant>(&self, name: Name, constant: &C) -> Handle<C::Value> {
        let value = constant.on_device(&self.capabilities);
        self.flattened(name, &|scalars| value.flatten(scalars), C::Value::describe)
    }

    /// Evaluates a value that nothing reads, since a check in it may fail.
    #[inline(always)]
    pub fn discard<T>(&self, value: Handle<T>) {
        self.save(value);
    }

    pub fn open_helper(&self, name: Name) -> bool {
        self.builder.borrow_mut().open_helper(name)
    }

    pub fn open_inlined(&self, name: Name) -> bool {
        self.builder.borrow_mut().open_inlined(name)
    }

    /// A method may borrow its receiver or copy it, and a copy comes before the arguments.
    pub fn receiver<T>(&self, place: Handle<T>) -> Handle<T> {
        let (copy, handle) = (self.save(place), self.keep(self.expr(place.0)));
        self.earlier.borrow_mut().insert(handle, self.expr(copy.0));
        Handle::new(handle)
    }

    #[inline(always)]
    pub fn helper_parameter<T>(&self, name: Name, passing: Passing, given: Handle<T>) -> Handle<T> {
        Handle::new(self.bind(name, passing, given.0))
    }

    fn bind(&self, name: Name, passing: Passing, given: usize) -> usize {
        let earlier = self.earlier.borrow_mut().remove(&given).filter(|_| passing.is_value());
        let argument = earlier.unwrap_or_else(|| self.expr(given));
        self.keep(self.builder.borrow_mut().helper_parameter(name, passing, argument))
    }
}
