//! Arithmetic with one meaning in debug and release: integers wrap, and nothing panics.
//!
//! These functions take no `self`, so they do not crowd the methods of a generic `T`.

pub trait Arithmetic: Copy {
    fn sum(a: Self, b: Self) -> Self;
    fn difference(a: Self, b: Self) -> Self;
    fn product(a: Self, b: Self) -> Self;
    fn quotient(a: Self, b: Self) -> Self;
    fn remainder(a: Self, b: Self) -> Self;
    fn negated(a: Self) -> Self;
    fn magnitude(a: Self) -> Self;
    fn least(a: Self, b: Self) -> Self;
    fn greatest(a: Self, b: Self) -> Self;
    /// `a * b + c`, rounded once.
    fn fused(a: Self, b: Self, c: Self) -> Self;
}

pub trait IntegerArithmetic: Copy {
    fn shifted_left(a: Self, count: u32) -> Self;
    fn shifted_right(a: Self, count: u32) -> Self;
    fn rotated_left(a: Self, count: u32) -> Self;
    fn saturated_sum(a: Self, b: Self) -> Self;
    fn saturated_difference(a: Self, b: Self) -> Self;
    fn ones(a: Self) -> u32;
    fn zeros_above(a: Self) -> u32;
    fn zeros_below(a: Self) -> u32;
    fn widen(a: Self) -> i128;
    fn is_below(index: Self, length: u32) -> bool;
    fn to_offset(index: Self) -> usize;
    /// # Safety
    ///
    /// `a` is not the greatest value.
    unsafe fn successor(a: Self) -> Self;
}

/// Writes one-line functions that always inline.
macro_rules! inlined {
    ($($name:ident($($parameter:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name($($parameter: $ty),*) -> $result {
            $body
        }
    )*};
}
pub(super) use inlined;

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Arithmetic for $ty {
            inlined! {
                sum(a: Self, b: Self) -> Self = a.wrapping_add(b);
                difference(a: Self, b: Self) -> Self = a.wrapping_sub(b);
                product(a: Self, b: Self) -> Self = a.wrapping_mul(b);
                quotient(a: Self, b: Self) -> Self = if b == 0 { 0 } else { a.wrapping_div(b) };
                remainder(a: Self, b: Self) -> Self = if b == 0 { a } else { a.wrapping_rem(b) };
                negated(a: Self) -> Self = a.wrapping_neg();
                magnitude(a: Self) -> Self = if a > 0 || Self::MIN == 0 { a } else { a.wrapping_neg() };
                least(a: Self, b: Self) -> Self = if a < b { a } else { b };
                greatest(a: Self, b: Self) -> Self = if a > b { a } else { b };
                fused(a: Self, b: Self, c: Self) -> Self = a.wrapping_mul(b).wrapping_add(c);
            }
        }

        impl IntegerArithmetic for $ty {
            inlined! {
                shifted_left(a: Self, count: u32) -> Self = a.wrapping_shl(count);
                shifted_right(a: Self, count: u32) -> Self = a.wrapping_shr(count);
                rotated_left(a: Self, count: u32) -> Self = a.rotate_left(count);
                saturated_sum(a: Self, b: Self) -> Self = a.saturating_add(b);
                saturated_difference(a: Self, b: Self) -> Self = a.saturating_sub(b);
                ones(a: Self) -> u32 = a.count_ones();
                zeros_above(a: Self) -> u32 = a.leading_zeros();
                zeros_below(a: Self) -> u32 = a.trailing_zeros();
                widen(a: Self) -> i128 = a.into();
                is_below(index: Self, length: u32) -> bool = u32::try_from(index).is_ok_and(|it| it < length);
                to_offset(index: Self) -> usize = index as usize;
            }

            #[inline(always)]
            unsafe fn successor(a: Self) -> Self {
                // SAFETY: the caller's promise is the same.
                unsafe { a.unchecked_add(1) }
            }
        }
    )*};
}

macro_rules! floats {
    ($($ty:ty)*) => {$(
        impl Arithmetic for $ty {
            inlined! {
                sum(a: Self, b: Self) -> Self = a + b;
                difference(a: Self, b: Self) -> Self = a - b;
                product(a: Self, b: Self) -> Self = a * b;
                quotient(a: Self, b: Self) -> Self = a / b;
                remainder(a: Self, b: Self) -> Self = a % b;
                negated(a: Self) -> Self = -a;
                magnitude(a: Self) -> Self = a.abs();
                least(a: Self, b: Self) -> Self = a.min(b);
                greatest(a: Self, b: Self) -> Self = a.max(b);
                fused(a: Self, b: Self, c: Self) -> Self = a.mul_add(b, c);
            }
        }
    )*};
}

integers!(i8 u8 i16 u16 i32 u32 i64 u64);
floats!(f32 f64);
