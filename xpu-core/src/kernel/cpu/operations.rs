//! A kernel's operators and methods, by the names that `#[kernel]` gives them.

use std::f64::consts::{LN_2, LOG2_E, LOG10_2, LOG10_E};
use std::ops::{BitAnd, BitOr, BitXor, Not};

use super::arithmetic::{Arithmetic, inlined};
use super::cast::{Bits, cast};
use super::context::{Context, Mode};
use super::power::power;
use crate::kernel::{Float, Integer, Number, Scalar};
use crate::{bf16, f16};

/// What `==` compares.
#[diagnostic::on_unimplemented(
    message = "a kernel compares numbers, booleans and enums without data, not `{Self}`",
    note = "compare the fields, or use `match`"
)]
pub trait Comparable: Copy {
    fn equal(a: Self, b: Self) -> bool;
}

impl<T: Ordered> Comparable for T {
    #[inline(always)]
    fn equal(a: T, b: T) -> bool {
        T::computed(a) == T::computed(b)
    }
}

impl Comparable for bool {
    #[inline(always)]
    fn equal(a: bool, b: bool) -> bool {
        a == b
    }
}

/// A number, or a 16-bit float that computes as an `f32`.
#[diagnostic::on_unimplemented(message = "this is for real numbers, not `{Self}`")]
pub trait Ordered: Copy {
    type Computed: Number;

    fn computed(a: Self) -> Self::Computed;
    fn stored(a: Self::Computed) -> Self;
}

impl<T: Number> Ordered for T {
    type Computed = T;

    inlined! {
        computed(a: T) -> T = a;
        stored(a: T) -> T = a;
    }
}

macro_rules! halves {
    ($($ty:ty)*) => {$(
        impl Ordered for $ty {
            type Computed = f32;

            inlined! {
                computed(a: Self) -> f32 = cast(a);
                stored(a: f32) -> Self = cast(a);
            }
        }
    )*};
}

halves!(f16 bf16);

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
pub(super) use operations;

operations! { Comparable, _cx:
    eq(a: T, b: T) -> bool = T::equal(a, b);
    ne(a: T, b: T) -> bool = !T::equal(a, b);
}

operations! { Logical, _cx:
    and(a: T, b: T) -> T = a & b;
    or(a: T, b: T) -> T = a | b;
    xor(a: T, b: T) -> T = a ^ b;
    not(a: T) -> T = !a;
}

operations! { Ordered, _cx:
    lt(a: T, b: T) -> bool = T::computed(a) < T::computed(b);
    le(a: T, b: T) -> bool = T::computed(a) <= T::computed(b);
    gt(a: T, b: T) -> bool = T::computed(a) > T::computed(b);
    ge(a: T, b: T) -> bool = T::computed(a) >= T::computed(b);
    abs(a: T) -> T = T::stored(Arithmetic::magnitude(T::computed(a)));
    min(a: T, b: T) -> T = T::stored(Arithmetic::least(T::computed(a), T::computed(b)));
    max(a: T, b: T) -> T = T::stored(Arithmetic::greatest(T::computed(a), T::computed(b)));
    clamp(a: T, low: T, high: T) -> T = {
        let raised = if lt(_cx, a, low) { low } else { a };
        if gt(_cx, raised, high) { high } else { raised }
    };
}

operations! { Number, _cx:
    add(a: T, b: T) -> T = T::sum(a, b);
    sub(a: T, b: T) -> T = T::difference(a, b);
    mul(a: T, b: T) -> T = T::product(a, b);
}

operations! { Bits, _cx:
    to_bits(a: T) -> T::Bits = T::as_bits(a);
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
    exp(a: T) -> T = T::exponential::<M>(a);
    exp2(a: T) -> T = T::power_of_two::<M>(a);
    round_ties_even(a: T) -> T = T::rounded_to_even(a);
    fract(a: T) -> T = a - T::truncated(a);
    signum(a: T) -> T = if is_nan(_cx, a) { a } else { T::with_sign(T::from_u32(1), a) };
    erf(a: T) -> T = T::error_function::<M>(a);
    ln(a: T) -> T = logarithm(_cx, a, LN_2, 1.0);
    log2(a: T) -> T = logarithm(_cx, a, 1.0, LOG2_E);
    log10(a: T) -> T = logarithm(_cx, a, LOG10_2, LOG10_E);
    sin(a: T) -> T = T::sine::<M>(a, 0);
    cos(a: T) -> T = T::sine::<M>(a, 1);
    atan(a: T) -> T = T::arc_tangent::<M>(a);
    atan2(y: T, x: T) -> T = T::angle::<M>(y, x);
    powf(a: T, exponent: T) -> T = power::<M, T>(a, exponent);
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
fn logarithm<M: Mode, T: Float>(_: &Context<M>, x: T, of_two: f64, of_e: f64) -> T {
    let (exponent, ln_mantissa) = T::logarithm_parts::<M>(x);
    let (of_two, rest): (T, T) = (of_two.cast(), ln_mantissa * of_e.cast());
    if M::FUSES { T::fused(exponent, of_two, rest) } else { exponent * of_two + rest }
}

#[inline(always)]
pub fn from_bits<T: Bits>(bits: T::Bits) -> T {
    T::of_bits(bits)
}

#[inline(always)]
pub fn dot_i8<M: Mode>(_: &Context<M>, a: u32, b: u32) -> i32 {
    let product = |at: u32| i32::from((a >> at) as i8) * i32::from((b >> at) as i8);
    product(0).wrapping_add(product(8)).wrapping_add(product(16)).wrapping_add(product(24))
}

#[inline(always)]
pub fn dot_u8<M: Mode>(_: &Context<M>, a: u32, b: u32) -> u32 {
    let product = |at: u32| (a >> at & 255) * (b >> at & 255);
    product(0).wrapping_add(product(8)).wrapping_add(product(16)).wrapping_add(product(24))
}

/// What `max` starts from.
#[inline(always)]
pub fn least<T: Number>() -> T {
    T::from_f32(f32::NEG_INFINITY)
}

/// What `min` starts from.
#[inline(always)]
pub fn greatest<T: Number>() -> T {
    T::from_f32(f32::INFINITY)
}
