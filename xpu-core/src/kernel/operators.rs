//! The arithmetic operators, for numbers and for whatever `#[kernel_impl]` gives them to.

#![allow(missing_docs, reason = "each trait is the operator of the same name")]

use xpu_ir::Op;

use super::cpu::arithmetic::Arithmetic;
use super::cpu::cast::cast;
use super::cpu::context::{Context, Mode};
use super::trace::{Handle, Tracer};
use super::{Number, Value};
use crate::{bf16, f16};

macro_rules! binary {
    ($($name:ident $message:literal $function:ident $({ $($declared:tt)* } { $($for_numbers:tt)* })?;)*) => {$(
        /// # Safety
        ///
        /// `IS_NUMBER` is left as it is.
        #[diagnostic::on_unimplemented(
            message = $message,
            note = "convert numbers to one type with `as`, as in `n as f32` or `0.5 as T`; for a struct, put `#[kernel_impl]` on the operator's `impl`"
        )]
        pub unsafe trait $name<Rhs>: Value {
            type Output: Value;
            /// Whether the operands and the result are all one number.
            const IS_NUMBER: bool = false;

            fn on_cpu(a: Self, b: Rhs, cx: &Context<impl Mode>) -> Self::Output;
            fn trace(a: Handle<Self>, b: Handle<Rhs>, t: &Tracer) -> Handle<Self::Output>;
            $($($declared)*)?
        }

        // SAFETY: the operands and the result are all one number.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Number> $name<T> for T {
            type Output = T;
            const IS_NUMBER: bool = true;

            #[inline(always)]
            fn on_cpu(a: T, b: T, _: &Context<impl Mode>) -> T {
                T::$function(a, b)
            }

            #[inline(always)]
            fn trace(a: Handle<T>, b: Handle<T>, t: &Tracer) -> Handle<T> {
                t.binary(Op::$name, a, b)
            }
            $($($for_numbers)*)?
        }

        binary!(@halves $name $function: f16 bf16);
    )*};
    (@halves $name:ident $function:ident: $($half:ty)*) => {$(
        // SAFETY: `IS_NUMBER` is left as it is.
        #[diagnostic::do_not_recommend]
        unsafe impl $name<$half> for $half {
            type Output = Self;

            #[inline(always)]
            fn on_cpu(a: Self, b: Self, _: &Context<impl Mode>) -> Self {
                cast(<f32 as Arithmetic>::$function(cast(a), cast(b)))
            }

            fn trace(a: Handle<Self>, b: Handle<Self>, t: &Tracer) -> Handle<Self> {
                t.binary(Op::$name, a, b)
            }
        }
    )*};
}

binary! {
    Add "a kernel cannot add `{Rhs}` to `{Self}`" sum;
    Sub "a kernel cannot subtract `{Rhs}` from `{Self}`" difference;
    Div "a kernel cannot divide `{Self}` by `{Rhs}`" quotient;
    Rem "a kernel cannot take the remainder of `{Self}` by `{Rhs}`" remainder;
    Mul "a kernel cannot multiply `{Self}` by `{Rhs}`" product {
        /// For a number, `a * b + c` rounded once, with either term negated.
        #[inline(always)]
        fn fused<const PRODUCT: bool, const TERM: bool>(_: Self, _: Rhs, c: Self::Output) -> Self::Output {
            c
        }
    } {
        #[inline(always)]
        fn fused<const PRODUCT: bool, const TERM: bool>(a: T, b: T, c: T) -> T {
            let (a, c) = (if PRODUCT { T::negated(a) } else { a }, if TERM { T::negated(c) } else { c });
            <T as Arithmetic>::fused(a, b, c)
        }
    };
}

/// # Safety
///
/// Nothing is asked: it is `unsafe` only so that `#[kernel_impl]` writes all the operators alike.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot negate `{Self}`",
    note = "for a struct, put `#[kernel_impl]` on the operator's `impl`"
)]
pub unsafe trait Neg: Value {
    type Output: Value;

    fn on_cpu(a: Self, cx: &Context<impl Mode>) -> Self::Output;
    fn trace(a: Handle<Self>, t: &Tracer) -> Handle<Self::Output>;
}

// SAFETY: nothing is asked.
#[diagnostic::do_not_recommend]
unsafe impl<T: super::cpu::operations::Ordered + Value> Neg for T {
    type Output = T;

    #[inline(always)]
    fn on_cpu(a: T, _: &Context<impl Mode>) -> T {
        T::stored(Arithmetic::negated(T::computed(a)))
    }

    #[inline(always)]
    fn trace(a: Handle<T>, t: &Tracer) -> Handle<T> {
        t.unary(Op::Neg, a)
    }
}

union Same<A: Copy, B: Copy> {
    from: A,
    to: B,
}

/// A product under a sum fuses with it, as it does on a GPU.
macro_rules! fusing {
    ($($name:ident($($operand:ident: $ty:ty),*): $left:ty, $outer:ident, $right:ty,
        $negated:expr, |$product:ident| ($first:expr, $second:expr), ($a:ident, $b:ident, $c:ident);)*) => {$(
        #[inline(always)]
        pub fn $name<M: Mode, A: Mul<B>, B, C>(
            $($operand: $ty,)* cx: &Context<M>,
        ) -> <$left as $outer<$right>>::Output
        where
            C: Value,
            $left: $outer<$right>,
        {
            if const { M::FUSES && A::IS_NUMBER && <$left as $outer<$right>>::IS_NUMBER } {
                // SAFETY: both operators are a number's, so all these types are that number.
                unsafe {
                    let term = Same { from: $c }.to;
                    Same { from: A::fused::<{ $negated.0 }, { $negated.1 }>($a, $b, term) }.to
                }
            } else {
                let $product = A::on_cpu($a, $b, cx);
                $outer::on_cpu($first, $second, cx)
            }
        }
    )*};
}

fusing! {
    product_add(a: A, b: B, c: C): <A as Mul<B>>::Output, Add, C, (false, false), |p| (p, c), (a, b, c);
    product_sub(a: A, b: B, c: C): <A as Mul<B>>::Output, Sub, C, (false, true), |p| (p, c), (a, b, c);
    add_product(c: C, a: A, b: B): C, Add, <A as Mul<B>>::Output, (false, false), |p| (c, p), (a, b, c);
    sub_product(c: C, a: A, b: B): C, Sub, <A as Mul<B>>::Output, (true, false), |p| (c, p), (a, b, c);
}
