//! Complex arithmetic, written in the kernel language.

#![allow(missing_docs, reason = "each function is `num_complex`'s of the same name")]

use num_complex::Complex;

use super::Float;
use super::cpu::context::{Context, Mode};
use super::operators::{Add, Div, Mul, Neg, Sub};
use super::trace::{Handle, Tracer};
use crate::{kernel_fn, kernel_impl, kernel_trait};

/// Generated code brings this into scope, and so finds the kernels' forms of these methods.
#[kernel_trait]
pub trait ComplexMethods {
    type Part: Float;

    fn new(re: Self::Part, im: Self::Part) -> Self;
    fn from_polar(r: Self::Part, theta: Self::Part) -> Self;
    fn conj(self) -> Self;
    fn norm_sqr(self) -> Self::Part;
    fn norm(self) -> Self::Part;
    fn arg(self) -> Self::Part;
}

#[kernel_impl]
impl<T: Float> ComplexMethods for Complex<T> {
    type Part = T;

    fn new(re: T, im: T) -> Self {
        Self { re, im }
    }

    fn from_polar(r: T, theta: T) -> Self {
        Self { re: r * theta.cos(), im: r * theta.sin() }
    }

    fn conj(self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    fn norm_sqr(self) -> T {
        self.re * self.re + self.im * self.im
    }

    fn norm(self) -> T {
        self.re.hypot(self.im)
    }

    fn arg(self) -> T {
        self.im.atan2(self.re)
    }
}

macro_rules! operators {
    ($($operator:ident $helper:ident($a:ident: $left:ty, $b:ident: $right:ty) $body:block)*) => {$(
        #[kernel_fn]
        fn $helper<T: Float>($a: $left, $b: $right) -> Complex<T> $body

        // SAFETY: `IS_NUMBER` is left as it is.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Float> $operator<$right> for $left {
            type Output = Complex<T>;

            #[inline(always)]
            fn on_cpu(a: Self, b: $right, cx: &Context<impl Mode>) -> Complex<T> {
                $helper::on_cpu(a, b, cx)
            }

            fn trace(a: Handle<Self>, b: Handle<$right>, t: &Tracer) -> Handle<Complex<T>> {
                $helper::trace(a, b, t)
            }
        }
    )*};
}

operators! {
    Add complex_sum(a: Complex<T>, b: Complex<T>) { Complex { re: a.re + b.re, im: a.im + b.im } }
    Sub complex_difference(a: Complex<T>, b: Complex<T>) { Complex { re: a.re - b.re, im: a.im - b.im } }
    Mul complex_product(a: Complex<T>, b: Complex<T>) {
        Complex { re: a.re * b.re - a.im * b.im, im: a.re * b.im + a.im * b.re }
    }
    Div complex_quotient(a: Complex<T>, b: Complex<T>) {
        // Scaled, so that the square of the divisor neither overflows nor vanishes.
        let scale = b.re.abs().max(b.im.abs());
        let unit = b / scale;
        a / scale * unit.conj() / unit.norm_sqr()
    }
    Add complex_plus_real(a: Complex<T>, b: T) { Complex { re: a.re + b, im: a.im } }
    Sub complex_minus_real(a: Complex<T>, b: T) { Complex { re: a.re - b, im: a.im } }
    Mul complex_times_real(a: Complex<T>, b: T) { Complex { re: a.re * b, im: a.im * b } }
    Div complex_over_real(a: Complex<T>, b: T) { Complex { re: a.re / b, im: a.im / b } }
    Add real_plus_complex(a: T, b: Complex<T>) { b + a }
    Sub real_minus_complex(a: T, b: Complex<T>) { Complex { re: a - b.re, im: -b.im } }
    Mul real_times_complex(a: T, b: Complex<T>) { b * a }
    Div real_over_complex(a: T, b: Complex<T>) { Complex { re: a, im: 0 as T } / b }
}

#[kernel_fn]
fn complex_negation<T: Float>(a: Complex<T>) -> Complex<T> {
    Complex { re: -a.re, im: -a.im }
}

// SAFETY: nothing is asked.
unsafe impl<T: Float> Neg for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn on_cpu(a: Self, cx: &Context<impl Mode>) -> Self {
        complex_negation::on_cpu(a, cx)
    }

    fn trace(a: Handle<Self>, t: &Tracer) -> Handle<Self> {
        complex_negation::trace(a, t)
    }
}
