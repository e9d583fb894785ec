//! The types that kernels compute with.

use std::marker::PhantomData;
use std::mem::offset_of;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

use num_complex::Complex;
use xpu_ir::{Literal, Type};

use super::cpu::arithmetic::{Arithmetic, IntegerArithmetic};
use super::cpu::cast::{Bits, CastFrom, CastInto};
use super::cpu::maths::Maths;
use crate::{DType, Element, bf16, f16};

/// What a kernel's variables may hold: scalars, `bool` and complex numbers, and arrays, tuples,
/// `Option`s, `#[kernel_struct]`s and `#[kernel_enum]`s of them.
///
/// # Safety
///
/// The hidden description matches the type. The attributes write the only implementations outside
/// this crate.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot hold a `{Self}`",
    note = "mark a struct with `#[kernel_struct]`, and an enum with `#[kernel_enum]`"
)]
pub unsafe trait Value: Copy + Send + Sync + 'static {
    /// Zeros, and an enum's first variant.
    #[doc(hidden)]
    const BLANK: Self;

    /// For a struct or an array, whether some of its bytes belong to no number.
    #[doc(hidden)]
    const HAS_PADDING: bool = false;

    #[doc(hidden)]
    fn describe() -> Type;

    #[doc(hidden)]
    fn flatten(&self, scalars: &mut Vec<Literal>);

    #[doc(hidden)]
    fn variant_tag(&self) -> u32 {
        0
    }

    /// A blank of an enum's variant, and its name.
    #[doc(hidden)]
    fn variant_with_tag(_: u32) -> Option<(Self, &'static str)> {
        None
    }
}

/// A value with fields. A kernel looks a field up in a twin of the type, so that no `Deref` of the
/// type itself can supply one that lies elsewhere.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot use the fields of `{Self}`",
    note = "mark a struct with `#[kernel_struct]`"
)]
pub trait Structure: Value {
    /// A [`Field`] for each field, of the same name and visibility.
    type Fields;
    /// Where they all lie.
    const FIELDS: Self::Fields;
}

/// Where an `F` lies in a `T`.
pub struct Field<T, F> {
    pub(super) position: usize,
    pub(super) offset: usize,
    types: PhantomData<(T, F)>,
}

impl<T, F> Field<T, F> {
    /// # Safety
    ///
    /// The field at `position` is an `F`, `offset` bytes in.
    pub const unsafe fn new(position: usize, offset: usize) -> Self {
        Self { position, offset, types: PhantomData }
    }
}

/// A [`Number`], `f16` or `bf16`: what `as` converts between.
pub trait Scalar: Value + Element + PartialOrd + CastFrom + CastInto {
    /// Converts as a kernel's `as` does.
    #[inline(always)]
    fn cast<T: Scalar>(self) -> T {
        super::cpu::cast::cast(self)
    }
}

/// An integer of 8 to 64 bits, `f32` or `f64`: what kernels do arithmetic on.
pub trait Number: Scalar + Arithmetic {
    /// The least finite value.
    const MIN: Self;
    /// The greatest finite value.
    const MAX: Self;
}

/// An integer of 8 to 64 bits.
#[diagnostic::on_unimplemented(
    message = "this needs an integer, not `{Self}`",
    note = "convert with `as u32`, or bound a type parameter by `Integer`; a float has `powi` and `powf`"
)]
pub trait Integer:
    Number
    + IntegerArithmetic
    + Ord
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
{
}

/// `f32` or `f64`.
#[diagnostic::on_unimplemented(
    message = "this needs an `f32` or an `f64`, not `{Self}`",
    note = "convert with `as f32`, or bound a type parameter by `Float`"
)]
pub trait Float:
    Number
    + Maths
    + Bits
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// Positive infinity.
    const INFINITY: Self;
    /// The distance from 1 to the next value.
    const EPSILON: Self;
}

/// The value whose numbers are all zero.
#[inline(always)]
pub fn blank<T: Value>() -> T {
    T::BLANK
}

macro_rules! scalar_value {
    ($ty:ty, $description:expr, $zero:expr, |$it:ident| $bits:expr) => {
        // SAFETY: it is what it is described as.
        unsafe impl Value for $ty {
            const BLANK: Self = $zero;

            fn describe() -> Type {
                $description
            }

            fn flatten(&self, scalars: &mut Vec<Literal>) {
                let $it = *self;
                scalars.push(Literal::from_bits(&$description, $bits as u64));
            }
        }
    };
}

macro_rules! number {
    ($ty:ty) => {
        impl Scalar for $ty {}

        impl Number for $ty {
            const MIN: Self = <$ty>::MIN;
            const MAX: Self = <$ty>::MAX;
        }
    };
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        scalar_value!($ty, <$ty>::DTYPE.into(), 0, |it| it);
        number!($ty);
        impl Integer for $ty {}
    )*};
}

macro_rules! floats {
    ($($ty:ty)*) => {$(
        scalar_value!($ty, <$ty>::DTYPE.into(), 0.0, |it| it.to_bits());
        number!($ty);
        impl Float for $ty {
            const INFINITY: Self = <$ty>::INFINITY;
            const EPSILON: Self = <$ty>::EPSILON;
        }
    )*};
}

integers!(i8 u8 i16 u16 i32 u32 i64 u64);
floats!(f32 f64);
scalar_value!(bool, Type::Bool, false, |it| it);
scalar_value!(f16, f16::DTYPE.into(), f16::ZERO, |it| it.to_bits());
scalar_value!(bf16, bf16::DTYPE.into(), bf16::ZERO, |it| it.to_bits());
impl Scalar for f16 {}
impl Scalar for bf16 {}

// SAFETY: it has no bytes.
unsafe impl Value for () {
    const BLANK: Self = ();

    fn describe() -> Type {
        Type::Unit
    }

    fn flatten(&self, _: &mut Vec<Literal>) {}
}

// SAFETY: its elements are described in order.
unsafe impl<T: Value, const N: usize> Value for [T; N] {
    const BLANK: Self = [T::BLANK; N];
    const HAS_PADDING: bool = T::HAS_PADDING;

    fn describe() -> Type {
        T::describe().array(N)
    }

    fn flatten(&self, scalars: &mut Vec<Literal>) {
        self.iter().for_each(|element| element.flatten(scalars));
    }
}

macro_rules! tuple {
    ($($part:ident $position:tt),*) => {
        // SAFETY: its parts are described in order. A tuple is not `Pod`, so its layout stays private.
        unsafe impl<$($part: Value),*> Value for ($($part,)*) {
            const BLANK: Self = ($($part::BLANK,)*);

            fn describe() -> Type {
                Type::structure("tuple", &[$((stringify!($position), $part::describe())),*])
            }

            fn flatten(&self, scalars: &mut Vec<Literal>) {
                $(self.$position.flatten(scalars);)*
            }
        }

        impl<$($part: Value),*> Structure for ($($part,)*) {
            type Fields = ($(Field<Self, $part>,)*);
            // SAFETY: these are the parts' own offsets.
            const FIELDS: Self::Fields = unsafe { ($(Field::new($position, offset_of!(Self, $position)),)*) };
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);

// SAFETY: it is `repr(C)`, with these two fields.
unsafe impl<T: Float> Value for Complex<T> {
    const BLANK: Self = Self { re: T::BLANK, im: T::BLANK };

    fn describe() -> Type {
        if T::DTYPE.is_double() { DType::C64 } else { DType::C32 }.into()
    }

    fn flatten(&self, scalars: &mut Vec<Literal>) {
        [self.re, self.im].flatten(scalars);
    }
}

impl<T: Float> Structure for Complex<T> {
    type Fields = ComplexFields<T>;
    // SAFETY: these are the parts' own offsets.
    const FIELDS: Self::Fields =
        unsafe { ComplexFields { re: Field::new(0, 0), im: Field::new(1, offset_of!(Self, im)) } };
}

pub struct ComplexFields<T> {
    pub re: Field<Complex<T>, T>,
    pub im: Field<Complex<T>, T>,
}

// SAFETY: it is described as every enum is. It is not `Pod`, so its layout stays private.
unsafe impl<T: Value> Value for Option<T> {
    const BLANK: Self = None;

    fn describe() -> Type {
        let data = Type::structure("Some", &[("0", T::describe())]);
        Type::structure("Option", &[("tag", Type::U32), ("Some", data)])
    }

    fn flatten(&self, scalars: &mut Vec<Literal>) {
        (self.variant_tag(), self.unwrap_or(T::BLANK)).flatten(scalars);
    }

    fn variant_tag(&self) -> u32 {
        self.is_some().into()
    }

    fn variant_with_tag(tag: u32) -> Option<(Self, &'static str)> {
        [(None, "None"), (Some(T::BLANK), "Some")].get(tag as usize).copied()
    }
}
