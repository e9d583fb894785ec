//! The functions of floats that are a few branch-free steps from those in `maths`.

use std::f64::consts::LN_2;

use super::context::{Context, Mode};
use super::operations::{atan, cos, exp, exp2, is_nan, ln, log2, operations, sin, sqrt};
use crate::kernel::Float;

/// Beyond this, `e^-x` is lost beside 1 and `x^2 + 1` is `x^2`, even in `f64`.
const LARGE_EXPONENT: f64 = 40.0;
const HUGE: f64 = 1e9;

#[inline(always)]
fn of<T: Float>(value: f64) -> T {
    T::from_f64(value)
}

/// `e^x / 2`, which is finite a little further than `e^x`.
#[inline(always)]
fn half_exp<M: Mode, T: Float>(cx: &Context<M>, x: T) -> T {
    let root = exp(cx, x * of(0.5));
    root * of(0.5) * root
}

/// `e^x - 1`, or that of the nearest `x` within the large exponent.
#[inline(always)]
fn growth<M: Mode, T: Float>(x: T) -> T {
    let limit = of::<T>(LARGE_EXPONENT);
    T::exponential_less_one::<M>(if x > limit {
        limit
    } else if x < -limit {
        -limit
    } else {
        x
    })
}

operations! { Float, cx:
    tan(a: T) -> T = sin(cx, a) / cos(cx, a);
    asin(a: T) -> T = atan(cx, a / sqrt(cx, (of::<T>(1.0) - a) * (a + of(1.0))));
    acos(a: T) -> T = atan(cx, sqrt(cx, (of::<T>(1.0) - a) / (a + of(1.0)))) * of(2.0);
    exp_m1(a: T) -> T = {
        let (near, far) = (growth::<M, T>(a), exp(cx, a));
        T::with_sign(if a > of(LARGE_EXPONENT) { far } else { near }, a)
    };
    ln_1p(a: T) -> T = {
        let sum = a + of(1.0);
        // What rounding took from the sum, as a share of it.
        let lost = (a - (sum - of(1.0))) / sum;
        T::with_sign(ln(cx, sum) + if is_nan(cx, lost) { of(0.0) } else { lost }, a)
    };
    sinh(a: T) -> T = {
        let x = T::magnitude(a);
        let (grown, far) = (growth::<M, T>(x), half_exp(cx, x));
        let near = (grown + grown / (grown + of(1.0))) * of(0.5);
        T::with_sign(if x > of(LARGE_EXPONENT) { far } else { near }, a)
    };
    cosh(a: T) -> T = {
        let half = half_exp(cx, T::magnitude(a));
        half + of::<T>(0.25) / half
    };
    asinh(a: T) -> T = {
        let x = T::magnitude(a);
        let near = x + x * x / (sqrt(cx, x * x + of(1.0)) + of(1.0));
        T::with_sign(doubled_if_huge(cx, x, near), a)
    };
    acosh(a: T) -> T = {
        let above = a - of(1.0);
        let near = above + sqrt(cx, above) * sqrt(cx, a + of(1.0));
        doubled_if_huge(cx, a, near)
    };
    atanh(a: T) -> T = {
        let x = T::magnitude(a);
        T::with_sign(ln_1p(cx, (x + x) / (of::<T>(1.0) - x)) * of(0.5), a)
    };
    cbrt(a: T) -> T = {
        let x = T::magnitude(a);
        let guess = exp2(cx, log2(cx, x) * of(1.0 / 3.0));
        let root = guess - (guess - x / (guess * guess)) * of(1.0 / 3.0);
        T::with_sign(if is_nan(cx, root) { x } else { root }, a)
    };
}

operations! { Float, _cx:
    tanh(a: T) -> T = {
        let grown = growth::<M, T>(T::magnitude(a + a));
        T::with_sign(grown / (grown + of(2.0)), a)
    };
    hypot(a: T, b: T) -> T = {
        let (a, b) = (T::magnitude(a), T::magnitude(b));
        let (long, short) = if a > b { (a, b) } else { (b, a) };
        let slope = if long == of(0.0) { short } else { short / long };
        let length = long * T::square_root(slope * slope + of(1.0));
        if a == T::INFINITY || b == T::INFINITY { T::INFINITY } else { length }
    };
}

/// `ln(2 x)` for a huge `x`, and otherwise `ln(1 + near)`.
#[inline(always)]
fn doubled_if_huge<M: Mode, T: Float>(cx: &Context<M>, x: T, near: T) -> T {
    let is_huge = x > of(HUGE);
    ln_1p(cx, if is_huge { x - of(1.0) } else { near }) + of(if is_huge { LN_2 } else { 0.0 })
}
