//! A kernel's operators and methods, by the names that `#[kernel]` gives them.

use std::f64::consts::{LN_2, LOG2_E, LOG10_2, LOG10_E};
use std::ops::{BitAnd, BitOr, BitXor, Not};

use super::context::{Context, Mode};
use crate::kernel::{Float, Integer, Number, Scalar};

/// What `==` compares.
#[diagnostic::on_unimplemented(message = "a kernel compares numbers and booleans, not `{Self}`")]
pub trait Comparable: PartialEq + Copy {}
impl<T: Number> Comparable for T {}
impl Comparable for bool {}

/// What `&`, `|`, `^` and `!` take.
#[diagnostic::on_unimplemented(
    message = "this operator is for integers and booleans, not `{Self}`"
)]
pub trait Logical:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
}
impl<T: Integer> Logical for T {}
impl Logical for bool {}

macro_rules! operations {
    ($bound:ident, $cx:ident: $($name:ident$(<$other:ident>)?($($operand:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        pub fn $name<M: Mode, T: $bound $(, $other: Integer)?>($cx: &Context<M>, $($operand: $ty),*) -> $result {
            $body
        }
    )*};
}

operations! { Comparable, _cx:
    eq(a: T, b: T) -> bool = a == b;
    ne(a: T, b: T) -> bool = a != b;
}

operations! { Logical, _cx:
    and(a: T, b: T) -> T = a & b;
    or(a: T, b: T) -> T = a | b;
    xor(a: T, b: T) -> T = a ^ b;
    not(a: T) -> T = !a;
}

operations! { Number, _cx:
    lt(a: T, b: T) -> bool = a < b;
    le(a: T, b: T) -> bool = a <= b;
    gt(a: T, b: T) -> bool = a > b;
    ge(a: T, b: T) -> bool = a >= b;
    add(a: T, b: T) -> T = T::sum(a, b);
    sub(a: T, b: T) -> T = T::difference(a, b);
    mul(a: T, b: T) -> T = T::product(a, b);
    div(a: T, b: T) -> T = T::quotient(a, b);
    rem(a: T, b: T) -> T = T::remainder(a, b);
    neg(a: T) -> T = T::negated(a);
    abs(a: T) -> T = T::magnitude(a);
    min(a: T, b: T) -> T = T::least(a, b);
    max(a: T, b: T) -> T = T::greatest(a, b);
    clamp(a: T, low: T, high: T) -> T = {
        let raised = if a < low { low } else { a };
        if raised > high { high } else { raised }
    };
    product_add(a: T, b: T, c: T) -> T = if M::FUSES { T::fused(a, b, c) } else { T::sum(T::product(a, b), c) };
    product_sub(a: T, b: T, c: T) -> T = product_add(_cx, a, b, T::negated(c));
    add_product(c: T, a: T, b: T) -> T = product_add(_cx, a, b, c);
    sub_product(c: T, a: T, b: T) -> T = product_add(_cx, T::negated(a), b, c);
}

operations! { Integer, _cx:
    shl<I>(a: T, count: I) -> T = T::shifted_left(a, count.cast());
    shr<I>(a: T, count: I) -> T = T::shifted_right(a, count.cast());
    rotate_left<I>(a: T, count: I) -> T = T::rotated_left(a, count.cast());
    rotate_right<I>(a: T, count: I) -> T = T::rotated_left(a, count.cast::<u32>().wrapping_neg());
    saturating_add(a: T, b: T) -> T = T::saturated_sum(a, b);
    saturating_sub(a: T, b: T) -> T = T::saturated_difference(a, b);
    div_ceil(a: T, b: T) -> T = {
        let (zero, rest) = (T::default(), T::remainder(a, b));
        let rounds_up = b != zero && rest != zero && (rest > zero) == (b > zero);
        T::sum(T::quotient(a, b), T::from_u32(rounds_up.into()))
    };
    count_ones(a: T) -> u32 = T::ones(a);
    leading_zeros(a: T) -> u32 = T::zeros_above(a);
    trailing_zeros(a: T) -> u32 = T::zeros_below(a);
}

operations! { Float, _cx:
    mul_add(a: T, b: T, c: T) -> T = T::fused(a, b, c);
    recip(a: T) -> T = T::from_u32(1) / a;
    sqrt(a: T) -> T = T::square_root(a);
    floor(a: T) -> T = T::rounded_down(a);
    ceil(a: T) -> T = T::rounded_up(a);
    round(a: T) -> T = T::rounded(a);
    trunc(a: T) -> T = T::truncated(a);
    copysign(a: T, sign: T) -> T = T::with_sign(a, sign);
    is_nan(a: T) -> bool = a.partial_cmp(&a).is_none();
    is_finite(a: T) -> bool = T::magnitude(a) < T::INFINITY;
    is_infinite(a: T) -> bool = T::magnitude(a) == T::INFINITY;
    to_bits(a: T) -> T::Bits = T::as_bits(a);
    exp(a: T) -> T = T::exponential::<M>(a);
    exp2(a: T) -> T = T::power_of_two::<M>(a);
    tanh(a: T) -> T = T::hyperbolic_tangent::<M>(a);
    ln(a: T) -> T = logarithm(_cx, a, LN_2, 1.0);
    log2(a: T) -> T = logarithm(_cx, a, 1.0, LOG2_E);
    log10(a: T) -> T = logarithm(_cx, a, LOG10_2, LOG10_E);
    sin(a: T) -> T = T::sine::<M>(a, 0);
    cos(a: T) -> T = T::sine::<M>(a, 1);
    atan(a: T) -> T = T::arc_tangent::<M>(a);
    atan2(y: T, x: T) -> T = T::angle(y, x);
    powf(a: T, exponent: T) -> T = T::power(a, exponent);
    powi<I>(a: T, exponent: I) -> T = {
        let exponent: i32 = exponent.cast();
        let (mut power, mut square, mut bits) = (T::from_u32(1), a, exponent.unsigned_abs());
        while bits != 0 {
            power = if bits & 1 == 1 { power * square } else { power };
            (square, bits) = (square * square, bits >> 1);
        }
        if exponent < 0 { recip(_cx, power) } else { power }
    };
}

/// The logarithm in the base in which those of 2 and e are as given.
#[inline(always)]
fn logarithm<M: Mode, T: Float>(cx: &Context<M>, x: T, of_two: f64, of_e: f64) -> T {
    let (exponent, ln_mantissa) = T::logarithm_parts::<M>(x);
    product_add(cx, exponent, of_two.cast(), ln_mantissa * of_e.cast())
}

#[inline(always)]
pub fn from_bits<T: Float>(bits: T::Bits) -> T {
    T::of_bits(bits)
}
