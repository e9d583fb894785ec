//! `powf` without branches. The exponent magnifies the logarithm's error, so that is taken to more
//! digits than the result has: in `f64` for an `f32`, and in pairs of `f64` for an `f64`.

use super::context::Mode;
use super::maths::{double, series};
use crate::kernel::{Float, Scalar};

type F = f64;
/// A number, and what rounding took from it.
type Pair = (f64, f64);

const TWO_THIRDS: Pair = (2.0 / 3.0, f64::EPSILON / 6.0);

#[inline(always)]
pub fn power<M: Mode, T: Float>(x: T, y: T) -> T {
    let (zero, one, base) = (T::BLANK, T::from_u32(1), T::magnitude(x));
    let size: T = match T::DTYPE.is_double() {
        true => of_double::<M>(base.cast(), y.cast()).cast(),
        false => of_single::<M>(base.cast(), y.cast()).cast(),
    };
    let half = y * T::from_f64(0.5);
    let is_whole = T::truncated(y) == y;
    let is_odd = is_whole & (T::truncated(half) != half);
    let size = if (y == zero) | (x == one) | (base == one) & is_whole { one } else { size };
    let is_complex = (x < zero) & (base < T::INFINITY) & !is_whole;
    if is_complex {
        T::from_f64(f64::NAN)
    } else {
        T::with_sign(size, if is_odd { x } else { one })
    }
}

#[inline(always)]
fn of_single<M: Mode>(base: f64, y: f64) -> f64 {
    let (exponent, m) = double::exponent_and_mantissa(base);
    let s = (m - 1.0) / (m + 1.0);
    let odd = series!(7, sign 1.0, from 1 by 2, factorial false);
    let ln = exponent * std::f64::consts::LN_2 + 2.0 * s * double::polynomial::<M, _>(s * s, odd);
    // Beyond these limits an `f32` is 0 or infinite.
    let (shifted, r) = double::doublings::<M>((y * ln).clamp(-110.0, 110.0));
    let growth = double::polynomial::<M, _>(r, series!(9, sign 1.0, from 1 by 1, factorial true));
    double::madd::<M>(growth, r, 1.0) * double::two_to(shifted)
}

#[inline(always)]
fn of_double<M: Mode>(base: f64, y: f64) -> f64 {
    let (exponent, m) = double::exponent_and_mantissa(base);
    let (ln, ln_rest) = logarithm::<M>(exponent, m);
    let (product, rest) = exact_product::<M>(y, ln);
    let rough = if exponent.is_finite() { product } else { y * exponent };
    let is_in_range = rough.abs() < 746.0;

    let shifted = double::doublings::<M>(product).0;
    let n = shifted - double::ROUNDER;
    let rest = rest + y * ln_rest - n * double::LN_2_LOW;
    let (r, r_rest) = exact_sum(product - n * double::LN_2_HIGH, rest);
    let curve = double::polynomial::<M, _>(r, series!(13, sign 1.0, from 2 by 1, factorial true));
    let (line, line_rest) = exact_sum(1.0, r);
    let size = line + (line_rest + r_rest * line + r * r * curve);
    let beyond = if rough < 0.0 { 0.0 } else { rough * f64::INFINITY };
    if is_in_range { double::scaled::<M>(size, shifted) } else { beyond }
}

/// That of `m * 2^exponent`. With `s = (m - 1) / (m + 1)`, `ln m = 2 s + 2 s^3 / 3 + 2 s^5 / 5 ..`.
#[inline(always)]
fn logarithm<M: Mode>(exponent: f64, m: f64) -> Pair {
    let (divisor, divisor_rest) = exact_sum(1.0, m);
    let inverse = 1.0 / divisor;
    let s = (m - 1.0) * inverse;
    let (back, back_rest) = exact_product::<M>(s, divisor);
    let s_rest = (m - 1.0 - back - back_rest - s * divisor_rest) * inverse;

    let (square, square_rest) = exact_product::<M>(s, s);
    let (cube, cube_rest) = exact_product::<M>(square, s);
    let (term, term_rest) = exact_product::<M>(cube, TWO_THIRDS.0);
    let term_rest = term_rest + (cube_rest + square_rest * s) * TWO_THIRDS.0 + cube * TWO_THIRDS.1;
    let odd = series!(11, sign 1.0, from 5 by 2, factorial false);
    let tail = 2.0 * cube * square * double::polynomial::<M, _>(square, odd);
    let moved = 2.0 * s_rest * (1.0 + square * (1.0 + square));

    let (first, first_rest) = exact_sum(exponent * double::LN_2_HIGH, 2.0 * s);
    let (second, second_rest) = exact_sum(first, term);
    let small = first_rest + second_rest + term_rest + moved + exponent * double::LN_2_LOW;
    exact_sum(second, small + tail)
}

/// `large` is 0, or has an exponent that is at least `small`'s.
#[inline(always)]
fn exact_sum(large: f64, small: f64) -> Pair {
    let sum = large + small;
    (sum, small - (sum - large))
}

#[inline(always)]
fn exact_product<M: Mode>(a: f64, b: f64) -> Pair {
    let product = a * b;
    if M::FUSES {
        return (product, a.mul_add(b, -product));
    }
    let ((a_high, a_low), (b_high, b_low)) = (halves(a), halves(b));
    (product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low)
}

/// Two parts that are short enough for their products to be exact, but for the two low ones'.
#[inline(always)]
fn halves(x: f64) -> Pair {
    let high = f64::from_bits(x.to_bits() & !0 << 27);
    (high, x - high)
}
