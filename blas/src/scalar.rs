//! The element types.

use std::fmt::Debug;
use std::ops::{Add, Mul, Neg, Sub};

use half::{bf16, f16};
use xpu_core::Pod;

/// A complex number of two `f32`.
#[allow(non_camel_case_types)]
pub type c32 = num_complex::Complex<f32>;
/// A complex number of two `f64`.
#[allow(non_camel_case_types)]
pub type c64 = num_complex::Complex<f64>;

/// An element type, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    /// IEEE half precision, computed in `f32`.
    F16,
    /// bfloat16, computed in `f32`.
    Bf16,
    /// Single precision.
    F32,
    /// Double precision.
    F64,
    /// Single-precision complex.
    C32,
    /// Double-precision complex.
    C64,
}

/// Calls a generic function with the [`Scalar`] that a [`Kind`] names.
///
/// ```
/// use xpu_blas::{Kind, for_kind};
///
/// assert_eq!(for_kind!(Kind::C64, size_of()), 16);
/// ```
#[macro_export]
macro_rules! for_kind {
    ($kind:expr, $function:ident($($argument:expr),*)) => {
        match $kind {
            $crate::Kind::F16 => $function::<$crate::f16>($($argument),*),
            $crate::Kind::Bf16 => $function::<$crate::bf16>($($argument),*),
            $crate::Kind::F32 => $function::<f32>($($argument),*),
            $crate::Kind::F64 => $function::<f64>($($argument),*),
            $crate::Kind::C32 => $function::<$crate::c32>($($argument),*),
            $crate::Kind::C64 => $function::<$crate::c64>($($argument),*),
        }
    };
}

impl Kind {
    /// Every element type.
    pub const ALL: [Kind; 6] = [Self::F16, Self::Bf16, Self::F32, Self::F64, Self::C32, Self::C64];

    /// The size of one element in bytes.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }

    /// Whether elements have an imaginary part.
    #[inline]
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// Whether a device needs double precision to compute with this type.
    #[inline]
    pub const fn is_double(self) -> bool {
        matches!(self, Self::F64 | Self::C64)
    }

    /// The type that sums are kept in: `f32` for the 16-bit types, otherwise the type itself.
    #[inline]
    pub const fn accumulator(self) -> Kind {
        match self {
            Self::F16 | Self::Bf16 => Self::F32,
            other => other,
        }
    }

    /// The type of a real or an imaginary part.
    #[inline]
    pub const fn real(self) -> Kind {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            other => other,
        }
    }

    /// The type's name in Rust.
    pub const fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::C32 => "c32",
            Self::C64 => "c64",
        }
    }

    /// The bytes of `values`, each rounded to this type.
    pub fn encode(self, values: &[c64]) -> Vec<u8> {
        fn encode<T: Scalar>(values: &[c64]) -> Vec<u8> {
            let rounded: Vec<T> = values.iter().map(|&it| T::from_c64(it)).collect();
            bytemuck::cast_slice(&rounded).to_vec()
        }
        for_kind!(self, encode(values))
    }

    /// The whole elements of this type that `bytes` holds.
    #[inline]
    pub fn decode(self, bytes: &[u8]) -> impl Iterator<Item = c64> {
        fn decode<T: Scalar>(element: &[u8]) -> c64 {
            bytemuck::pod_read_unaligned::<T>(element).to_c64()
        }
        bytes.chunks_exact(self.size()).map(move |element| for_kind!(self, decode(element)))
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

mod sealed {
    pub trait Sealed {}
}

/// An element of a matrix or a vector: `f16`, `bf16`, `f32`, `f64`, [`c32`] or [`c64`].
pub trait Scalar: Pod + Debug + PartialEq + Send + Sync + sealed::Sealed {
    /// The type as a value.
    const KIND: Kind;
    /// The type of factors and sums: `f32` for the 16-bit types, otherwise the type itself.
    type Wide: Float;
    /// The type of norms and of real factors.
    type Real: Float + Real + PartialOrd;

    /// The same value, exactly.
    fn to_c64(self) -> c64;

    /// The nearest value. A real type drops the imaginary part.
    fn from_c64(value: c64) -> Self;
}

/// An element type that is computed with as it is stored: all but the 16-bit ones.
pub trait Float:
    Scalar<Wide = Self>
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

/// An element type with no imaginary part.
pub trait Real: Scalar {}

macro_rules! scalars {
    ($($type:ty: $kind:ident, $wide:ty, $real:ty, |$it:ident| $to:expr, $from:expr;)*) => {$(
        impl sealed::Sealed for $type {}

        impl Scalar for $type {
            const KIND: Kind = Kind::$kind;
            type Wide = $wide;
            type Real = $real;

            #[inline(always)]
            fn to_c64(self) -> c64 {
                let $it = self;
                $to
            }

            #[inline(always)]
            fn from_c64($it: c64) -> Self {
                $from
            }
        }
    )*};
}

scalars! {
    f16: F16, f32, f32, |x| x.to_f64().into(), f16::from_f64(x.re);
    bf16: Bf16, f32, f32, |x| x.to_f64().into(), bf16::from_f64(x.re);
    f32: F32, f32, f32, |x| f64::from(x).into(), x.re as f32;
    f64: F64, f64, f64, |x| x.into(), x.re;
    c32: C32, c32, f32, |x| c64::new(x.re.into(), x.im.into()), c32::new(x.re as f32, x.im as f32);
    c64: C64, c64, f64, |x| x, x;
}

macro_rules! floats {
    ($($type:ty: $zero:expr, $one:expr, |$it:ident| $conjugate:expr;)*) => {$(
        impl Float for $type {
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

floats! {
    f32: 0.0, 1.0, |x| x;
    f64: 0.0, 1.0, |x| x;
    c32: c32::new(0.0, 0.0), c32::new(1.0, 0.0), |x| x.conj();
    c64: c64::new(0.0, 0.0), c64::new(1.0, 0.0), |x| x.conj();
}

impl Real for f16 {}
impl Real for bf16 {}
impl Real for f32 {}
impl Real for f64 {}
