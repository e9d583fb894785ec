//! Atomic accesses.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use xpu_ir::AtomicOp;

use super::context::{Context, Mode};
use super::place::{Atomically, Contended, Exclusive, Place};
use super::races::Touch;
use crate::kernel::{Integer, Number};

/// An element of a buffer that a kernel may update from anywhere, as in `&[Atomic<f32>]`.
///
/// `s[i].atomic_add(v)` and the other atomic methods are its only accesses, so such a kernel is
/// safe. Its `launch` takes `&mut` a `Buffer<T>`. `T` is an integer or a float of 32 or 64 bits.
pub struct Atomic<T>(PhantomData<T>);

/// The numbers that have atomic operations.
#[diagnostic::on_unimplemented(
    message = "atomics are integers and floats of 32 or 64 bits, not `{Self}`"
)]
pub trait AtomicNumber: Number {
    /// Gives the old value.
    ///
    /// # Safety
    ///
    /// `pointer` is valid, and every concurrent access through it is atomic.
    #[doc(hidden)]
    unsafe fn update(pointer: *mut Self, op: AtomicOp, expected: Self, value: Self) -> Self;
}

#[inline(always)]
fn has_bits_of<T: Number>(a: T, b: T) -> bool {
    bytemuck::bytes_of(&a) == bytemuck::bytes_of(&b)
}

macro_rules! integers {
    ($($ty:ty: $atomic:ty;)*) => {$(
        impl AtomicNumber for $ty {
            #[inline(always)]
            unsafe fn update(pointer: *mut Self, op: AtomicOp, expected: Self, value: Self) -> Self {
                // SAFETY: the caller's promise is the same.
                let atomic = unsafe { <$atomic>::from_ptr(pointer) };
                match op {
                    AtomicOp::Load => atomic.load(Relaxed),
                    AtomicOp::Store => {
                        atomic.store(value, Relaxed);
                        value
                    }
                    AtomicOp::Swap => atomic.swap(value, Relaxed),
                    AtomicOp::CompareSwap => {
                        atomic.compare_exchange(expected, value, Relaxed, Relaxed).unwrap_or_else(|it| it)
                    }
                    AtomicOp::Add => atomic.fetch_add(value, Relaxed),
                    AtomicOp::Sub => atomic.fetch_sub(value, Relaxed),
                    AtomicOp::Min => atomic.fetch_min(value, Relaxed),
                    AtomicOp::Max => atomic.fetch_max(value, Relaxed),
                    AtomicOp::And => atomic.fetch_and(value, Relaxed),
                    AtomicOp::Or => atomic.fetch_or(value, Relaxed),
                    AtomicOp::Xor => atomic.fetch_xor(value, Relaxed),
                }
            }
        }
    )*};
}

macro_rules! floats {
    ($($ty:ty: $bits:ty, $atomic:ty;)*) => {$(
        impl AtomicNumber for $ty {
            #[inline(always)]
            unsafe fn update(pointer: *mut Self, op: AtomicOp, expected: Self, value: Self) -> Self {
                let combine = |old: Self| match op {
                    AtomicOp::Add => old + value,
                    AtomicOp::Sub => old - value,
                    AtomicOp::Min => old.min(value),
                    _ => old.max(value),
                };
                let changed = |old| Some(combine(Self::from_bits(old)).to_bits()).filter(|it| *it != old);
                // SAFETY: the caller's promise is the same, and a float is laid out as its bits are.
                Self::from_bits(unsafe {
                    match op {
                        AtomicOp::Add | AtomicOp::Sub | AtomicOp::Min | AtomicOp::Max => {
                            let atomic = <$atomic>::from_ptr(pointer.cast());
                            atomic.fetch_update(Relaxed, Relaxed, changed).unwrap_or_else(|it| it)
                        }
                        _ => <$bits>::update(pointer.cast(), op, expected.to_bits(), value.to_bits()),
                    }
                })
            }
        }
    )*};
}

integers! {
    i32: AtomicI32;
    u32: AtomicU32;
    i64: AtomicI64;
    u64: AtomicU64;
}

floats! {
    f32: u32, AtomicU32;
    f64: u64, AtomicU64;
}

#[diagnostic::on_unimplemented(
    message = "this is read-only",
    note = "declare the parameter as `&[Atomic<T>]`"
)]
pub trait Updatable: Copy {
    /// Whether no other thread has the place, so that plain instructions will do.
    fn is_alone(self) -> bool;
}

macro_rules! updatable {
    ($($access:ty: |$it:pat_param| $is_alone:expr;)*) => {$(
        impl Updatable for $access {
            #[inline(always)]
            fn is_alone(self) -> bool {
                let $it = self;
                $is_alone
            }
        }
    )*};
}

updatable! {
    Exclusive: |_| true;
    Contended: |_| false;
    Atomically: |it| it.is_alone;
}

#[inline(always)]
fn access<M: Mode, T: AtomicNumber>(
    cx: &Context<M>,
    place: Place<'_, T, impl Updatable>,
    op: AtomicOp,
    [expected, value]: [T; 2],
    new: impl FnOnce(T) -> T,
) -> T {
    if !place.is_valid {
        // Said again here, so that LLVM keeps the record of failure out of the usual path.
        cx.fail();
        return T::BLANK;
    }
    if const { M::EXPLAINS } {
        let touch = if op == AtomicOp::Load { Touch::AtomicRead } else { Touch::AtomicWrite };
        place.touch(cx, touch, &|| false);
    }
    // SAFETY: the place is valid, and the context vouches that whatever races with it is atomic.
    unsafe {
        if place.access.is_alone() {
            let old = place.pointer.read();
            place.pointer.write(new(old));
            old
        } else {
            T::update(place.pointer, op, expected, value)
        }
    }
}

macro_rules! updates {
    ($($name:ident: $op:ident for $bound:ident, |$old:pat_param, $value:ident| $new:expr;)*) => {$(
        #[inline(always)]
        pub fn $name<T: AtomicNumber + $bound>(
            cx: &Context<impl Mode>,
            place: Place<'_, T, impl Updatable>,
            $value: T,
        ) -> T {
            access(cx, place, AtomicOp::$op, [$value; 2], |$old| $new)
        }
    )*};
}

updates! {
    atomic_swap: Swap for Copy, |_, value| value;
    atomic_add: Add for Copy, |old, value| T::sum(old, value);
    atomic_sub: Sub for Copy, |old, value| T::difference(old, value);
    atomic_min: Min for Copy, |old, value| T::least(old, value);
    atomic_max: Max for Copy, |old, value| T::greatest(old, value);
    atomic_and: And for Integer, |old, value| old & value;
    atomic_or: Or for Integer, |old, value| old | value;
    atomic_xor: Xor for Integer, |old, value| old ^ value;
}

#[inline(always)]
pub fn atomic_load<T: AtomicNumber>(
    cx: &Context<impl Mode>,
    place: Place<'_, T, impl Updatable>,
) -> T {
    access(cx, place, AtomicOp::Load, [T::BLANK; 2], |old| old)
}

#[inline(always)]
pub fn atomic_store<T: AtomicNumber>(
    cx: &Context<impl Mode>,
    place: Place<'_, T, impl Updatable>,
    value: T,
) {
    access(cx, place, AtomicOp::Store, [value; 2], |_| value);
}

#[inline(always)]
pub fn atomic_compare_swap<T: AtomicNumber>(
    cx: &Context<impl Mode>,
    place: Place<'_, T, impl Updatable>,
    expected: T,
    value: T,
) -> T {
    let new = |old| if has_bits_of(old, expected) { value } else { old };
    access(cx, place, AtomicOp::CompareSwap, [expected, value], new)
}
