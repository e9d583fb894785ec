//! What reductions, scans and selections are generic over.

use std::marker::PhantomData;

use xpu_core::kernel::{Number, Value};
use xpu_core::{Pod, kernel_fn, kernel_impl, kernel_trait};

/// What a primitive's buffers may hold: numbers, and arrays and `#[kernel_struct]`s of them.
pub trait Data: Value + Pod {}

impl<T: Value + Pod> Data for T {}

/// An associative way to combine two `T`s. Implement it under `#[kernel_impl]`.
#[kernel_trait]
pub trait Operator<T: Data> {
    /// Whether `a` and `b` may change places. A reduction then reads its input faster.
    const COMMUTES: bool = false;

    /// The value that changes nothing that it is combined with.
    fn identity() -> T;

    /// Combines `a` with the `b` that comes after it.
    fn combine(a: T, b: T) -> T;
}

/// A test of a value, for [`select_if`](crate::select_if). Implement it under `#[kernel_impl]`.
#[kernel_trait]
pub trait Predicate<T: Data> {
    /// Whether `value` is kept. `argument` is the same for all the values of a call.
    fn holds(value: T, argument: T) -> bool;
}

/// Adds. Integers wrap.
pub struct Sum;
/// Takes the lesser. For floats its identity is NaN, which it passes over.
pub struct Min;
/// Takes the greater. For floats its identity is NaN, which it passes over.
pub struct Max;

#[kernel_impl]
impl<T: Number> Operator<T> for Sum {
    const COMMUTES: bool = true;

    fn identity() -> T {
        0 as T
    }

    fn combine(a: T, b: T) -> T {
        a + b
    }
}

/// NaN for a float, and otherwise `limit`.
#[kernel_fn]
fn passed_over<T: Number>(limit: T) -> T {
    if 0.5f32 as T == 0 as T { limit } else { f32::NAN as T }
}

#[kernel_impl]
impl<T: Number> Operator<T> for Min {
    const COMMUTES: bool = true;

    fn identity() -> T {
        passed_over(T::MAX)
    }

    fn combine(a: T, b: T) -> T {
        a.min(b)
    }
}

#[kernel_impl]
impl<T: Number> Operator<T> for Max {
    const COMMUTES: bool = true;

    fn identity() -> T {
        passed_over(T::MIN)
    }

    fn combine(a: T, b: T) -> T {
        a.max(b)
    }
}

/// The size of a `T`, for kernels.
pub(crate) struct Size<T>(PhantomData<T>);

impl<T> Size<T> {
    pub(crate) const BYTES: u32 = size_of::<T>() as u32;
    /// In halves of a word.
    pub(crate) const HALVES: u32 = size_of::<T>().div_ceil(2) as u32;
    /// In words, rounded up to a power of two.
    pub(crate) const WORDS: u32 = size_of::<T>().div_ceil(4).next_power_of_two() as u32;
}
