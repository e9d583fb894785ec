//! The element types that the BLAS takes.

use std::ops::{Add, Mul, Neg, Sub};

use xpu_core::{Element, bf16, c32, c64, f16};

use crate::{Output, Stored};

/// Calls a generic function with the [`Entry`] that a [`DType`](crate::DType) names.
///
/// # Panics
///
/// If the type is an integer.
///
/// ```
/// use xpu_blas::{DType, for_entry};
///
/// assert_eq!(for_entry!(DType::C64, size_of()), 16);
/// ```
#[macro_export]
macro_rules! for_entry {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {
        match $dtype {
            $crate::DType::F16 => $function::<$crate::f16>($($argument),*),
            $crate::DType::Bf16 => $function::<$crate::bf16>($($argument),*),
            $crate::DType::F32 => $function::<f32>($($argument),*),
            $crate::DType::F64 => $function::<f64>($($argument),*),
            $crate::DType::C32 => $function::<$crate::c32>($($argument),*),
            $crate::DType::C64 => $function::<$crate::c64>($($argument),*),
            integer => unreachable!("no matrix holds {integer}"),
        }
    };
}

/// An entry of a matrix or a vector: `f16`, `bf16`, `f32`, `f64`, [`c32`] or [`c64`].
pub trait Entry: Element + Stored {
    /// The type of factors and sums: `f32` for the 16-bit types, otherwise the type itself.
    type Wide: Field;
    /// The type of norms and of real factors.
    type Real: Field + Real + PartialOrd;
}

/// An entry that is computed with as it is stored: all but the 16-bit ones.
pub trait Field:
    Entry<Wide = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
{
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;

    /// The complex conjugate, or a real number itself.
    fn conjugate(self) -> Self;
}

/// An entry with no imaginary part.
pub trait Real: Entry + Output {}

macro_rules! entries {
    ($($type:ty: $wide:ty, $real:ty;)*) => {$(
        impl Entry for $type {
            type Wide = $wide;
            type Real = $real;
        }
    )*};
}

entries! {
    f16: f32, f32;
    bf16: f32, f32;
    f32: f32, f32;
    f64: f64, f64;
    c32: c32, f32;
    c64: c64, f64;
}

macro_rules! fields {
    ($($type:ty: $zero:expr, $one:expr, |$it:ident| $conjugate:expr;)*) => {$(
        impl Field for $type {
            const ZERO: Self = $zero;
            const ONE: Self = $one;

            #[inline(always)]
            fn conjugate(self) -> Self {
                let $it = self;
                $conjugate
            }
        }
    )*};
}

fields! {
    f32: 0.0, 1.0, |x| x;
    f64: 0.0, 1.0, |x| x;
    c32: c32::new(0.0, 0.0), c32::new(1.0, 0.0), |x| x.conj();
    c64: c64::new(0.0, 0.0), c64::new(1.0, 0.0), |x| x.conj();
}

impl Real for f16 {}
impl Real for bf16 {}
impl Real for f32 {}
impl Real for f64 {}
