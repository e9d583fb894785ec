//! Reading and writing arrays, buffers and shared memory.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32};

use super::context::{Context, Mode, Problem};
use crate::Pod;
use crate::kernel::value::zeroed;
use crate::kernel::{Integer, Value};

#[derive(Clone, Copy)]
pub struct ReadOnly;
/// Writable, and seen by this thread alone.
#[derive(Clone, Copy)]
pub struct Exclusive;
/// Writable, by other threads too.
#[derive(Clone, Copy)]
pub struct Contended;

#[diagnostic::on_unimplemented(message = "this is read-only")]
pub trait Writable {
    const IS_CONTENDED: bool;
}

impl Writable for Exclusive {
    const IS_CONTENDED: bool = false;
}

impl Writable for Contended {
    const IS_CONTENDED: bool = true;
}

/// A buffer or a shared array.
#[derive(Clone, Copy)]
pub struct Slice<'a, T, A> {
    start: *mut T,
    length: u32,
    borrow: PhantomData<(&'a T, A)>,
}

/// One value. A refused index gives a place that is not valid: it reads as zero and ignores writes.
#[derive(Clone, Copy)]
pub struct Place<'a, T, A> {
    pointer: *mut T,
    is_valid: bool,
    borrow: PhantomData<(&'a T, A)>,
}

/// What can be indexed.
#[diagnostic::on_unimplemented(message = "only arrays and buffers have elements")]
pub trait Elements<'a> {
    type Element: Value;
    type Access;

    /// The first element, and the length.
    fn first(self) -> (Place<'a, Self::Element, Self::Access>, u32);
}

impl<'a, T: Value, A> Elements<'a> for Slice<'a, T, A> {
    type Element = T;
    type Access = A;

    #[inline(always)]
    fn first(self) -> (Place<'a, T, A>, u32) {
        (Place::new(self.start, true), self.length)
    }
}

impl<'a, T: Value, A, const N: usize> Elements<'a> for Place<'a, [T; N], A> {
    type Element = T;
    type Access = A;

    #[inline(always)]
    fn first(self) -> (Place<'a, T, A>, u32) {
        (Place::new(self.pointer.cast(), self.is_valid), N as u32)
    }
}

#[inline(always)]
pub fn len<'a>(array: impl Elements<'a>) -> u32 {
    array.first().1
}

#[inline(always)]
pub fn element<'a, M: Mode, E: Elements<'a>, I: Integer>(
    cx: &Context<M>,
    array: E,
    index: I,
    name: &'static str,
) -> Place<'a, E::Element, E::Access> {
    let (first, length) = array.first();
    if M::GUARDS {
        let is_inside =
            cx.require(I::is_below(index, length), name, index, Problem::Outside { length });
        Place::new(first.pointer.wrapping_add(I::to_offset(index)), first.is_valid & is_inside)
    } else {
        // SAFETY: a context that does not guard vouches for every index.
        Place::new(unsafe { first.pointer.add(I::to_offset(index)) }, true)
    }
}

impl<'a, T> Slice<'a, T, ReadOnly> {
    #[inline(always)]
    pub fn of(elements: &'a [T]) -> Self {
        Self::new(elements.as_ptr().cast_mut(), elements.len())
    }
}

impl<'a, T, A> Slice<'a, T, A> {
    #[inline(always)]
    pub(super) fn new(start: *mut T, length: usize) -> Self {
        Self { start, length: length as u32, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn read_only(self) -> Slice<'a, T, ReadOnly> {
        Slice::new(self.start, self.length as usize)
    }

    /// As the argument of a helper, which may take it for reading or for writing.
    #[inline(always)]
    pub fn lend<B: Lent>(self) -> Slice<'a, T, B>
    where
        A: Writable,
    {
        Slice::new(self.start, self.length as usize)
    }

    /// The `N` elements from `index` on.
    #[inline(always)]
    pub fn wide<const N: usize, M: Mode, I: Integer>(
        self,
        cx: &Context<M>,
        index: I,
        name: &'static str,
    ) -> Place<'a, [T; N], A>
    where
        T: Value,
    {
        let first = element(cx, Slice::<T, A>::new(self.start, self.length as usize), index, name);
        let mut is_valid = first.is_valid;
        if M::GUARDS {
            let (last, length) = ((I::widen(index) as i64).wrapping_add(N as i64 - 1), self.length);
            is_valid &= cx.require(last < length.into(), name, last, Problem::Outside { length });
        }
        if cx.checks_alignment() {
            let is_aligned =
                first.pointer.addr().is_multiple_of(wide_alignment(size_of::<[T; N]>()));
            cx.require(is_aligned, name, index, Problem::Misaligned { width: N });
        }
        Place::new(first.pointer.cast(), is_valid)
    }
}

/// What a GPU assumes of the address of a wide access of `bytes`.
pub(in crate::kernel) fn wide_alignment(bytes: usize) -> usize {
    1 << bytes.trailing_zeros().min(4)
}

pub trait Lent {}
impl Lent for ReadOnly {}
impl Lent for Contended {}

impl<'a, T> Place<'a, T, ReadOnly> {
    #[inline(always)]
    pub fn of(value: &'a T) -> Self {
        Self::new(std::ptr::from_ref(value).cast_mut(), true)
    }
}

impl<'a, T> Place<'a, T, Exclusive> {
    #[inline(always)]
    pub fn of_mut(value: &'a mut T) -> Self {
        Self::new(value, true)
    }
}

impl<T, A> Place<'_, T, A> {
    #[inline(always)]
    fn new(pointer: *mut T, is_valid: bool) -> Self {
        Self { pointer, is_valid, borrow: PhantomData }
    }
}

impl<'a, T: Value, A> Place<'a, T, A> {
    /// The field that `select` borrows. Its offset is measured on a blank, and folds to a constant.
    #[inline(always)]
    pub fn field<F>(self, select: impl Fn(&T) -> &F) -> Place<'a, F, A> {
        let blank = zeroed::<T>();
        let offset = std::ptr::from_ref(select(&blank)).addr() - (&raw const blank).addr();
        Place::new(self.pointer.wrapping_byte_add(offset).cast(), self.is_valid)
    }

    #[inline(always)]
    pub fn read(&self) -> T {
        // SAFETY: a valid place is in bounds, and the context vouches that nothing races with it.
        if self.is_valid { unsafe { self.pointer.read() } } else { zeroed() }
    }

    #[inline(always)]
    pub fn write(&self, value: T)
    where
        A: Writable,
    {
        if self.is_valid {
            // SAFETY: as for `read`, and the place is writable.
            unsafe { self.pointer.write(value) };
        }
    }
}

/// The integers that have atomic operations.
#[diagnostic::on_unimplemented(message = "atomics are `i32` and `u32`, not `{Self}`")]
pub trait Atomic: Integer {
    /// # Safety
    ///
    /// `pointer` is valid, and every concurrent access through it is atomic.
    unsafe fn apply(pointer: *mut Self, operation: Update<Self>) -> Self;
}

#[derive(Clone, Copy)]
pub enum Update<T> {
    Load,
    Store(T),
    Swap(T),
    CompareSwap(T, T),
    Add(T),
    Sub(T),
    Min(T),
    Max(T),
    And(T),
    Or(T),
    Xor(T),
}

macro_rules! atomics {
    ($($ty:ty: $atomic:ty;)*) => {$(
        impl Atomic for $ty {
            #[inline(always)]
            unsafe fn apply(pointer: *mut Self, operation: Update<Self>) -> Self {
                // SAFETY: the caller's promise is the same.
                let atomic = unsafe { <$atomic>::from_ptr(pointer) };
                match operation {
                    Update::Load => atomic.load(Relaxed),
                    Update::Store(value) => {
                        atomic.store(value, Relaxed);
                        value
                    }
                    Update::Swap(value) => atomic.swap(value, Relaxed),
                    Update::CompareSwap(old, new) => {
                        atomic.compare_exchange(old, new, Relaxed, Relaxed).unwrap_or_else(|it| it)
                    }
                    Update::Add(value) => atomic.fetch_add(value, Relaxed),
                    Update::Sub(value) => atomic.fetch_sub(value, Relaxed),
                    Update::Min(value) => atomic.fetch_min(value, Relaxed),
                    Update::Max(value) => atomic.fetch_max(value, Relaxed),
                    Update::And(value) => atomic.fetch_and(value, Relaxed),
                    Update::Or(value) => atomic.fetch_or(value, Relaxed),
                    Update::Xor(value) => atomic.fetch_xor(value, Relaxed),
                }
            }
        }
    )*};
}

atomics! {
    i32: AtomicI32;
    u32: AtomicU32;
}

macro_rules! atomic_methods {
    ($($name:ident($($operand:ident),*): $update:expr, |$old:ident| $new:expr;)*) => {$(
        #[inline(always)]
        pub fn $name(self $(, $operand: T)*) -> T {
            if A::IS_CONTENDED && self.is_valid {
                // SAFETY: the place is valid, and the context vouches that whatever races is atomic.
                return unsafe { T::apply(self.pointer, $update) };
            }
            let $old = self.read();
            self.write($new);
            $old
        }
    )*};
}

/// One thread runs a whole group, so its shared memory needs no atomic instructions.
impl<T: Atomic, A: Writable> Place<'_, T, A> {
    atomic_methods! {
        atomic_load(): Update::Load, |old| old;
        atomic_swap(value): Update::Swap(value), |old| value;
        atomic_compare_swap(expected, value): Update::CompareSwap(expected, value),
            |old| if old == expected { value } else { old };
        atomic_add(value): Update::Add(value), |old| T::sum(old, value);
        atomic_sub(value): Update::Sub(value), |old| T::difference(old, value);
        atomic_min(value): Update::Min(value), |old| old.min(value);
        atomic_max(value): Update::Max(value), |old| old.max(value);
        atomic_and(value): Update::And(value), |old| old & value;
        atomic_or(value): Update::Or(value), |old| old | value;
        atomic_xor(value): Update::Xor(value), |old| old ^ value;
    }

    #[inline(always)]
    pub fn atomic_store(self, value: T) {
        if A::IS_CONTENDED && self.is_valid {
            // SAFETY: as for the other atomics.
            unsafe { T::apply(self.pointer, Update::Store(value)) };
        } else {
            self.write(value);
        }
    }
}

/// A group's shared array, on the stack of the thread that runs the group.
#[repr(C, align(64))]
pub struct SharedArray<T, const N: usize>(MaybeUninit<[T; N]>);

impl<T: Value + Pod, const N: usize> SharedArray<T, N> {
    pub const UNINITIALIZED: Self = Self(MaybeUninit::uninit());

    #[inline(always)]
    pub fn slice<M: Mode>(&mut self, _: &Context<M>) -> Slice<'_, T, Exclusive> {
        if M::EXPLAINS {
            // A NaN or a wild index makes a read of unwritten memory show.
            // SAFETY: any bytes are a valid `Pod`.
            unsafe { self.0.as_mut_ptr().write_bytes(0xff, 1) };
        }
        Slice::new(self.0.as_mut_ptr().cast(), N)
    }
}
