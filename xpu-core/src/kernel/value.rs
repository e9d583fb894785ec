//! The types that kernels compute with.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};
use std::rc::Rc;

use super::cpu::arithmetic::{Arithmetic, IntegerArithmetic};
use super::cpu::cast::{CastFrom, CastInto};
use super::cpu::maths::Maths;
use crate::{Element, bf16, f16};

/// What a kernel's variables may hold: scalars, `bool`, and arrays, tuples and `#[kernel_struct]`s.
///
/// # Safety
///
/// All zeros is a valid value, and the hidden description matches the type. `#[kernel_struct]`
/// writes the only implementations outside this crate.
pub unsafe trait Value: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    fn describe() -> Type;

    #[doc(hidden)]
    fn flatten(&self, scalars: &mut Vec<Literal>);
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
pub trait Float:
    Number
    + Maths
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

/// A value's type, at run time.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Type {
    /// `()`, or no value at all.
    Unit,
    /// `bool`.
    Bool,
    /// An integer.
    Integer {
        /// Whether it is in two's complement.
        signed: bool,
        /// Its width.
        bits: u32,
    },
    /// `f32` or `f64`.
    Float(u32),
    /// `f16` or `bf16`, by name.
    Half(&'static str),
    /// An element type and a length.
    Array(Rc<Type>, usize),
    /// A struct's or a tuple's name and fields.
    Struct(&'static str, Rc<[(&'static str, Type)]>),
}

impl Type {
    pub(super) const U32: Self = Self::Integer { signed: false, bits: 32 };

    /// A struct with `fields`, in order.
    pub fn structure(name: &'static str, fields: &[(&'static str, Self)]) -> Self {
        Self::Struct(name, fields.into())
    }

    /// Its size, where it has no padding.
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Unit => 0,
            Self::Bool => 1,
            Self::Half(_) => 2,
            Self::Integer { bits, .. } | Self::Float(bits) => *bits as usize / 8,
            Self::Array(element, length) => element.bytes().saturating_mul(*length),
            Self::Struct(_, fields) => fields.iter().map(|(_, field)| field.bytes()).sum(),
        }
    }
}

/// A scalar's value, at run time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Literal {
    /// An integer, a `bool`, or the bits of a 16-bit float.
    Integer(i128),
    /// An `f32` or an `f64`.
    Float(f64),
}

/// The value whose bytes are all zero.
#[inline(always)]
pub fn zeroed<T: Value>() -> T {
    // SAFETY: `Value` promises that this is valid.
    unsafe { std::mem::zeroed() }
}

macro_rules! scalar_value {
    ($ty:ty, $description:expr, |$it:ident| $literal:expr) => {
        // SAFETY: zero is a value of every scalar.
        unsafe impl Value for $ty {
            fn describe() -> Type {
                $description
            }

            fn flatten(&self, scalars: &mut Vec<Literal>) {
                let $it = *self;
                scalars.push($literal);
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
        scalar_value!($ty, Type::Integer { signed: <$ty>::MIN != 0, bits: <$ty>::BITS }, |it| {
            Literal::Integer(it.into())
        });
        number!($ty);
        impl Integer for $ty {}
    )*};
}

macro_rules! floats {
    ($($ty:ty: $bits:literal)*) => {$(
        scalar_value!($ty, Type::Float($bits), |it| Literal::Float(it.into()));
        number!($ty);
        impl Float for $ty {
            const INFINITY: Self = <$ty>::INFINITY;
            const EPSILON: Self = <$ty>::EPSILON;
        }
    )*};
}

integers!(i8 u8 i16 u16 i32 u32 i64 u64);
floats!(f32: 32 f64: 64);
scalar_value!(bool, Type::Bool, |it| Literal::Integer(it.into()));
scalar_value!(f16, Type::Half("f16"), |it| Literal::Integer(it.to_bits().into()));
scalar_value!(bf16, Type::Half("bf16"), |it| Literal::Integer(it.to_bits().into()));
impl Scalar for f16 {}
impl Scalar for bf16 {}

// SAFETY: it has no bytes.
unsafe impl Value for () {
    fn describe() -> Type {
        Type::Unit
    }

    fn flatten(&self, _: &mut Vec<Literal>) {}
}

// SAFETY: zeros are valid for each element.
unsafe impl<T: Value, const N: usize> Value for [T; N] {
    fn describe() -> Type {
        Type::Array(T::describe().into(), N)
    }

    fn flatten(&self, scalars: &mut Vec<Literal>) {
        self.iter().for_each(|element| element.flatten(scalars));
    }
}

macro_rules! tuple {
    ($($part:ident $position:tt),*) => {
        // SAFETY: zeros are valid for each part. A tuple is not `Pod`, so its layout stays private.
        unsafe impl<$($part: Value),*> Value for ($($part,)*) {
            fn describe() -> Type {
                Type::structure("tuple", &[$((stringify!($position), $part::describe())),*])
            }

            fn flatten(&self, scalars: &mut Vec<Literal>) {
                $(self.$position.flatten(scalars);)*
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
