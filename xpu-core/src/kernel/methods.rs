//! The methods of numbers, arrays and `Option` that are written in the kernel language itself.

#![allow(missing_docs, reason = "each is the standard library's method of the same name")]

use super::{Float, Integer, Number, Value};
use crate::{bf16, f16, kernel_fn, kernel_impl, kernel_trait};

#[kernel_fn]
pub fn is_sign_negative<T: Float>(x: T) -> bool {
    (1 as T).copysign(x) < 0 as T
}

#[kernel_fn]
pub fn is_sign_positive<T: Float>(x: T) -> bool {
    !is_sign_negative(x)
}

#[kernel_fn]
pub fn is_power_of_two<T: Integer>(x: T) -> bool {
    x.count_ones() == 1
}

#[kernel_fn]
pub fn ilog2<T: Integer>(x: T) -> u32 {
    (1 as T).leading_zeros() - x.max(1 as T).leading_zeros()
}

#[kernel_fn]
pub fn pow<T: Integer>(base: T, exponent: u32) -> T {
    let mut power = 1 as T;
    for bit in (0..32 - exponent.leading_zeros()).rev() {
        power *= if exponent >> bit & 1 == 1 { power * base } else { power };
    }
    power
}

#[kernel_fn]
pub fn div_euclid<T: Number>(x: T, divisor: T) -> T {
    let quotient = x / divisor;
    // This truncates a finite float, and leaves anything else as it is.
    let fraction = quotient % 1 as T;
    let whole = if fraction.abs() > 0 as T { quotient - fraction } else { quotient };
    match x % divisor < 0 as T {
        true if divisor > 0 as T => whole - 1 as T,
        true if divisor < 0 as T => whole + 1 as T,
        _ => whole,
    }
}

/// Generated code brings this and the traits below into scope.
#[kernel_trait]
pub trait HalfMethods {
    fn from_f32(value: f32) -> Self;
    fn to_f32(self) -> f32;
}

macro_rules! halves {
    ($($half:ident)*) => {$(
        #[kernel_impl]
        impl HalfMethods for $half {
            fn from_f32(value: f32) -> Self { value as Self }
            fn to_f32(self) -> f32 { self as f32 }
        }
    )*};
}

halves!(f16 bf16);

#[kernel_trait]
pub trait OptionMethods<T: Value> {
    fn unwrap(self) -> T;
    fn and_then<U: Value>(self, f: impl Fn(T) -> Option<U>) -> Option<U>;
    fn map<U: Value>(self, f: impl Fn(T) -> U) -> Option<U>;
    fn map_or<U: Value>(self, default: U, f: impl Fn(T) -> U) -> U;
    fn is_some_and(self, f: impl Fn(T) -> bool) -> bool;
}

#[kernel_impl]
impl<T: Value> OptionMethods<T> for Option<T> {
    fn unwrap(self) -> T {
        if let Some(inside) = self { inside } else { panic!("`unwrap()` found a `None`") }
    }

    fn and_then<U: Value>(self, f: impl Fn(T) -> Option<U>) -> Option<U> {
        self.map_or(None, f)
    }

    fn map<U: Value>(self, f: impl Fn(T) -> U) -> Option<U> {
        if let Some(inside) = self { Some(f(inside)) } else { None }
    }

    fn map_or<U: Value>(self, default: U, f: impl Fn(T) -> U) -> U {
        if let Some(inside) = self { f(inside) } else { default }
    }

    fn is_some_and(self, f: impl Fn(T) -> bool) -> bool {
        self.map_or(false, f)
    }
}

#[kernel_trait]
pub trait ArrayMethods<T: Value, const N: usize> {
    fn map<U: Value>(self, f: impl Fn(T) -> U) -> [U; N];
    fn swap<I: Integer>(&mut self, a: I, b: I);
}

#[kernel_fn]
fn mapped<T: Value, U: Value, const N: usize>(all: [T; N], f: impl Fn(T) -> U) -> [U; N] {
    let mut results = [f(all[0]); N];
    #[unroll]
    for i in 1..N {
        results[i] = f(all[i]);
    }
    results
}

#[kernel_impl]
impl<T: Value, const N: usize> ArrayMethods<T, N> for [T; N] {
    fn map<U: Value>(self, f: impl Fn(T) -> U) -> [U; N] {
        mapped(self, f)
    }

    fn swap<I: Integer>(&mut self, a: I, b: I) {
        (self[a], self[b]) = (self[b], self[a]);
    }
}
