//! Reading and writing arrays, buffers and shared memory.
//!
//! Methods take `self` as generated code holds it, so that no trait in the user's scope comes first.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use xpu_ir::{Literal, wide_alignment};

use super::context::{Context, Mode, Problem};
use super::races::Touch;
use crate::Plain;
use crate::kernel::value::{Field, Structure};
use crate::kernel::{Integer, Value};

#[derive(Clone, Copy)]
pub struct ReadOnly;
/// Writable, and seen by this thread alone.
#[derive(Clone, Copy)]
pub struct Exclusive;
/// Writable, by other threads too.
#[derive(Clone, Copy)]
pub struct Contended;
/// Only for atomic accesses.
#[derive(Clone, Copy)]
pub struct Atomically {
    /// Whether no other thread has these elements.
    pub(super) is_alone: bool,
}

#[diagnostic::on_unimplemented(
    message = "an `Atomic` has only atomic accesses",
    note = "use `atomic_load()` or `atomic_add(value)`, and declare a helper's parameter as `&[Atomic<T>]` too"
)]
pub trait Readable: Copy {}
impl Readable for ReadOnly {}
impl Readable for Exclusive {}
impl Readable for Contended {}

#[diagnostic::on_unimplemented(message = "this is read-only")]
pub trait Writable: Readable {}
impl Writable for Exclusive {}
impl Writable for Contended {}

/// How a slice that is held with `Self` may be passed to a helper that takes it with `B`.
#[diagnostic::on_unimplemented(
    message = "the helper takes this buffer in another way than the kernel holds it",
    note = "`&[Atomic<T>]` goes only to `&[Atomic<T>]`, and `&[T]` only to `&[T]`"
)]
pub trait Lends<B>: Copy {
    fn lent(self) -> B;
}

macro_rules! loans {
    ($($from:ty => $to:ty: |$it:pat_param| $lent:expr;)*) => {$(
        impl Lends<$to> for $from {
            #[inline(always)]
            fn lent(self) -> $to {
                let $it = self;
                $lent
            }
        }
    )*};
}

loans! {
    Exclusive => ReadOnly: |_| ReadOnly;
    Exclusive => Contended: |_| Contended;
    Exclusive => Atomically: |_| Atomically { is_alone: true };
    Contended => ReadOnly: |_| ReadOnly;
    Contended => Contended: |it| it;
    Contended => Atomically: |_| Atomically { is_alone: false };
    Atomically => Atomically: |it| it;
}

/// A buffer or a shared array.
pub struct Slice<'a, T, A> {
    start: *mut T,
    length: u32,
    access: A,
    is_watched: bool,
    borrow: PhantomData<&'a T>,
}

/// One value. A refused index gives a place that is not valid: it reads as zero and ignores writes.
pub struct Place<'a, T, A> {
    pub(super) pointer: *mut T,
    pub(super) is_valid: bool,
    pub(super) access: A,
    /// Whether the checked mode looks for races on it.
    is_watched: bool,
    borrow: PhantomData<&'a T>,
}

macro_rules! copied {
    ($($name:ident)*) => {$(
        impl<T, A: Copy> Clone for $name<'_, T, A> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T, A: Copy> Copy for $name<'_, T, A> {}
    )*};
}

copied!(Slice Place);

/// What can be indexed.
#[diagnostic::on_unimplemented(message = "only arrays and buffers have elements")]
pub trait Elements<'a> {
    type Element: Value;
    type Access: Copy;

    /// The first element, and the length.
    fn first(self) -> (Place<'a, Self::Element, Self::Access>, u32);
}

impl<'a, T: Value, A: Copy> Elements<'a> for Slice<'a, T, A> {
    type Element = T;
    type Access = A;

    #[inline(always)]
    fn first(self) -> (Place<'a, T, A>, u32) {
        (
            Place { is_watched: self.is_watched, ..Place::new(self.start, true, self.access) },
            self.length,
        )
    }
}

impl<'a, T: Value, A: Copy, const N: usize> Elements<'a> for Place<'a, [T; N], A> {
    type Element = T;
    type Access = A;

    #[inline(always)]
    fn first(self) -> (Place<'a, T, A>, u32) {
        (self.moved(self.pointer.cast(), true), N as u32)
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
        first.moved(first.pointer.wrapping_add(I::to_offset(index)), is_inside)
    } else {
        // SAFETY: a context that does not guard vouches for every index.
        first.moved(unsafe { first.pointer.add(I::to_offset(index)) }, true)
    }
}

/// One item's value of a per-item variable.
///
/// # Safety
///
/// `lane` is less than `N`.
#[inline(always)]
pub unsafe fn of_lane<T, A, const N: usize>(
    lanes: Place<'_, [T; N], A>,
    lane: u32,
) -> Place<'_, T, A> {
    // A place that is not valid may lie anywhere.
    let first = lanes.pointer.cast::<T>();
    // SAFETY: a valid place has `N` elements.
    let pointer = if lanes.is_valid { unsafe { first.add(lane as usize) } } else { first };
    lanes.moved(pointer, true)
}

/// Like [`element`], for an index that may be the value dealt to the item.
#[inline(always)]
pub fn dealt_element<'a, M: Mode, E: Elements<'a> + Copy, I: Integer>(
    cx: &Context<M>,
    array: E,
    index: I,
    name: &'static str,
) -> Place<'a, E::Element, E::Access> {
    let (first, length) = array.first();
    if cx.has_dealt_below(index, length) {
        // SAFETY: the index is below the length.
        return first.moved(unsafe { first.pointer.add(I::to_offset(index)) }, true);
    }
    element(cx, array, index, name)
}

impl<'a, T> Slice<'a, T, ReadOnly> {
    /// Where an element would be.
    #[inline(always)]
    pub(in crate::kernel) fn address_of(self, index: u32) -> *const T {
        self.start.wrapping_add(index as usize)
    }

    #[inline(always)]
    pub fn of(elements: &'a [T]) -> Self {
        Self::new(elements.as_ptr().cast_mut(), elements.len(), ReadOnly)
    }

    /// Only a tile kernel may ask, since nothing writes what it reads.
    #[inline(always)]
    pub(super) fn elements(self) -> &'a [T] {
        // SAFETY: it was made from these elements.
        unsafe { std::slice::from_raw_parts(self.start, self.length as usize) }
    }
}

impl<'a, T> Slice<'a, T, Contended> {
    #[inline(always)]
    pub fn of_mut(elements: &'a mut [T]) -> Self {
        Self::new(elements.as_mut_ptr(), elements.len(), Contended)
    }

    #[inline(always)]
    pub(super) fn start(self) -> *mut T {
        self.start
    }
}

impl<'a, T, A: Copy> Slice<'a, T, A> {
    #[inline(always)]
    pub(super) fn new(start: *mut T, length: usize, access: A) -> Self {
        Self { start, length: length as u32, access, is_watched: false, borrow: PhantomData }
    }

    #[inline(always)]
    pub(super) fn watched(self) -> Self {
        Self { is_watched: true, ..self }
    }

    #[inline(always)]
    fn held_as<B>(self, access: B) -> Slice<'a, T, B> {
        let Self { start, length, is_watched, borrow, .. } = self;
        Slice { start, length, access, is_watched, borrow }
    }

    #[inline(always)]
    pub fn read_only(self) -> Slice<'a, T, ReadOnly>
    where
        A: Readable,
    {
        self.held_as(ReadOnly)
    }

    /// As the argument of a helper, which may take it for reading or for writing.
    #[inline(always)]
    pub fn lend<B: Copy>(self) -> Slice<'a, T, B>
    where
        A: Lends<B>,
    {
        self.held_as(self.access.lent())
    }

    /// The elements from `start` to `end`, or none if those are refused.
    #[inline(always)]
    pub fn part<M: Mode, I: Integer>(
        self,
        cx: &Context<M>,
        start: I,
        end: I,
        name: &'static str,
    ) -> Self {
        let (length, outside) = (self.length, Problem::Outside { length: self.length });
        let is_inside = !M::GUARDS
            || cx.require(I::widen(end) <= length.into(), name, end, outside)
                && cx.require(start >= I::default(), name, start, outside)
                && cx.require(start <= end, name, start, Problem::Reversed { end: I::widen(end) });
        let [start, end] =
            if is_inside { [I::to_offset(start), I::to_offset(end)] } else { [0, 0] };
        Self {
            start: self.start.wrapping_add(start),
            length: end.wrapping_sub(start) as u32,
            ..self
        }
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
        let first = element(cx, self, index, name);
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
        first.moved(first.pointer.cast(), is_valid)
    }
}

impl<'a, T> Place<'a, T, ReadOnly> {
    #[inline(always)]
    pub fn of(value: &'a T) -> Self {
        Self::new(std::ptr::from_ref(value).cast_mut(), true, ReadOnly)
    }
}

impl<'a, T> Place<'a, T, Exclusive> {
    #[inline(always)]
    pub fn of_mut(value: &'a mut T) -> Self {
        Self::new(value, true, Exclusive)
    }
}

impl<'a, T, A> Place<'a, T, A> {
    #[inline(always)]
    fn new(pointer: *mut T, is_valid: bool, access: A) -> Self {
        Self { pointer, is_valid, access, is_watched: false, borrow: PhantomData }
    }

    /// Another place in the same memory, which is valid if this one is and it `is_inside`.
    #[inline(always)]
    fn moved<U>(self, pointer: *mut U, is_inside: bool) -> Place<'a, U, A> {
        let Self { is_valid, access, is_watched, .. } = self;
        Place { pointer, is_valid: is_valid & is_inside, access, is_watched, borrow: PhantomData }
    }

    /// Tells the checked mode of an access. A race is let pass if it `is_harmless`.
    #[inline(always)]
    pub(super) fn touch<M: Mode>(
        &self,
        cx: &Context<M>,
        touch: Touch,
        is_harmless: &dyn Fn() -> bool,
    ) {
        if M::EXPLAINS && self.is_watched && self.is_valid {
            let start = self.pointer.addr();
            cx.touch(start..start + size_of::<T>(), touch, is_harmless);
        }
    }

    #[inline(always)]
    pub fn fields(self) -> T::Fields
    where
        T: Structure,
    {
        T::FIELDS
    }

    #[inline(always)]
    pub fn field<F>(self, field: Field<T, F>) -> Place<'a, F, A> {
        let pointer = self.pointer.wrapping_byte_add(field.offset).cast();
        self.moved(pointer, true)
    }
}

#[inline(always)]
pub fn read<M: Mode, T: Value>(cx: &Context<M>, place: Place<'_, T, impl Readable>) -> T {
    if const { M::EXPLAINS } {
        place.touch(cx, Touch::Read, &|| false);
    }
    // SAFETY: a valid place is in bounds, and the context vouches that nothing races with it.
    if place.is_valid { unsafe { place.pointer.read() } } else { T::BLANK }
}

#[inline(always)]
pub fn write<M: Mode, T: Value>(cx: &Context<M>, place: Place<'_, T, impl Writable>, value: T) {
    if const { M::EXPLAINS } {
        // SAFETY: it is asked only of a valid place. Items may all write the value that is there.
        place.touch(cx, Touch::Write, &|| scalars(unsafe { &*place.pointer }) == scalars(&value));
    }
    if place.is_valid {
        // SAFETY: as for `read`, and the place is writable.
        unsafe { place.pointer.write(value) };
    }
}

#[cold]
fn scalars(value: &impl Value) -> Vec<Literal> {
    let mut scalars = Vec::new();
    value.flatten(&mut scalars);
    scalars
}

/// A group's shared array, on the stack of the thread that runs the group.
#[repr(C, align(64))]
pub struct SharedArray<T, const N: usize>(MaybeUninit<[T; N]>);

impl<T: Value + Plain, const N: usize> SharedArray<T, N> {
    pub const UNINITIALIZED: Self = Self(MaybeUninit::uninit());

    #[inline(always)]
    pub fn slice<M: Mode>(
        &mut self,
        cx: &Context<M>,
        name: &'static str,
    ) -> Slice<'_, T, Exclusive> {
        // SAFETY: it has room for them.
        unsafe { shared_slice(cx, (self.0.as_mut_ptr().cast(), N), name) }
    }
}

/// One whose length is no constant of Rust's, and which is on the heap.
pub struct SharedVec<T>(Box<[SharedArray<T, 16>]>, usize);

impl<T: Value + Plain> SharedVec<T> {
    #[inline(always)]
    pub fn new(length: u32) -> Self {
        let room = Box::new_uninit_slice(length.div_ceil(16) as usize);
        // SAFETY: a `SharedArray` needs no initial value.
        Self(unsafe { room.assume_init() }, length as usize)
    }

    #[inline(always)]
    pub fn slice<M: Mode>(
        &mut self,
        cx: &Context<M>,
        name: &'static str,
    ) -> Slice<'_, T, Exclusive> {
        // SAFETY: it has room for them.
        unsafe { shared_slice(cx, (self.0.as_mut_ptr().cast(), self.1), name) }
    }
}

/// # Safety
///
/// `start` has room for `length` elements, which nothing else uses for `'a`.
#[inline(always)]
unsafe fn shared_slice<'a, M: Mode, T: Plain>(
    cx: &Context<M>,
    (start, length): (*mut T, usize),
    name: &'static str,
) -> Slice<'a, T, Exclusive> {
    if M::EXPLAINS {
        // A NaN or a wild index makes a read of unwritten memory show.
        // SAFETY: any bytes are valid elements.
        unsafe { start.write_bytes(0xff, length) };
    }
    let bytes = size_of::<T>();
    cx.watch(|it| it.declare(name, start.addr()..start.addr() + length * bytes, bytes));
    Slice::new(start, length, Exclusive).watched()
}
