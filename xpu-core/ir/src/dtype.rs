//! The types of elements, as types and as values.

use std::fmt;
use std::str::FromStr;

use bytemuck::Pod;
use half::{bf16, f16};

/// A complex number of two `f32`.
#[allow(non_camel_case_types)]
pub type c32 = num_complex::Complex<f32>;
/// A complex number of two `f64`.
#[allow(non_camel_case_types)]
pub type c64 = num_complex::Complex<f64>;

mod sealed {
    pub trait Sealed {}
}

/// An integer of 8 to 64 bits, a float of 16 to 64 bits, [`c32`] or [`c64`].
pub trait Element:
    Pod + fmt::Debug + fmt::Display + Default + PartialEq + Send + Sync + sealed::Sealed
{
    /// The type as a value.
    const DTYPE: DType;

    /// The same value. It is exact for all but integers of over 53 bits.
    fn to_c64(self) -> c64;

    /// Converts as `as` does. A real type drops the imaginary part.
    fn from_c64(value: c64) -> Self;
}

macro_rules! elements {
    ($($variant:ident: $type:ident, |$it:ident| $to:expr, $from:expr;)*) => {
        /// The type of an [`Element`], as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum DType {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant),*
        }

        impl DType {
            /// Every type.
            pub const ALL: [Self; 14] = [$(Self::$variant),*];

            /// The size of one element in bytes.
            #[inline]
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>()),* }
            }

            /// The type's name in Rust.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($type)),* }
            }
        }

        $(
            impl sealed::Sealed for $type {}

            #[allow(clippy::unnecessary_cast)]
            impl Element for $type {
                const DTYPE: DType = DType::$variant;

                #[inline(always)]
                fn to_c64(self) -> c64 {
                    let $it = self;
                    $to.into()
                }

                #[inline(always)]
                fn from_c64($it: c64) -> Self {
                    $from
                }
            }
        )*
    };
}

elements! {
    I8: i8, |x| x as f64, x.re as i8;
    U8: u8, |x| x as f64, x.re as u8;
    I16: i16, |x| x as f64, x.re as i16;
    U16: u16, |x| x as f64, x.re as u16;
    I32: i32, |x| x as f64, x.re as i32;
    U32: u32, |x| x as f64, x.re as u32;
    I64: i64, |x| x as f64, x.re as i64;
    U64: u64, |x| x as f64, x.re as u64;
    F16: f16, |x| x.to_f64(), f16::from_f64(x.re);
    Bf16: bf16, |x| x.to_f64(), bf16::from_f64(x.re);
    F32: f32, |x| x as f64, x.re as f32;
    F64: f64, |x| x, x.re;
    C32: c32, |x| c64::new(x.re.into(), x.im.into()), c32::new(x.re as f32, x.im as f32);
    C64: c64, |x| x, x;
}

/// Calls a generic function with the [`Element`] that a [`DType`] names.
///
/// ```
/// use xpu_ir::{DType, for_dtype};
///
/// assert_eq!(for_dtype!(DType::C64, size_of()), 16);
/// ```
#[macro_export]
macro_rules! for_dtype {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {
        match $dtype {
            $crate::DType::I8 => $function::<i8>($($argument),*),
            $crate::DType::U8 => $function::<u8>($($argument),*),
            $crate::DType::I16 => $function::<i16>($($argument),*),
            $crate::DType::U16 => $function::<u16>($($argument),*),
            $crate::DType::I32 => $function::<i32>($($argument),*),
            $crate::DType::U32 => $function::<u32>($($argument),*),
            $crate::DType::I64 => $function::<i64>($($argument),*),
            $crate::DType::U64 => $function::<u64>($($argument),*),
            $crate::DType::F16 => $function::<$crate::f16>($($argument),*),
            $crate::DType::Bf16 => $function::<$crate::bf16>($($argument),*),
            $crate::DType::F32 => $function::<f32>($($argument),*),
            $crate::DType::F64 => $function::<f64>($($argument),*),
            $crate::DType::C32 => $function::<$crate::c32>($($argument),*),
            $crate::DType::C64 => $function::<$crate::c64>($($argument),*),
        }
    };
}

impl DType {
    /// Every type but the integers.
    pub const FLOATING: [Self; 6] =
        [Self::F16, Self::Bf16, Self::F32, Self::F64, Self::C32, Self::C64];

    /// Whether it is an integer.
    #[inline]
    pub const fn is_integer(self) -> bool {
        (self as u8) < Self::F16 as u8
    }

    /// Whether it is an integer without a sign.
    #[inline]
    pub const fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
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

    /// The type that sums are kept in: `f32` for the 16-bit floats, otherwise the type itself.
    #[inline]
    pub const fn accumulator(self) -> Self {
        match self {
            Self::F16 | Self::Bf16 => Self::F32,
            other => other,
        }
    }

    /// The type of a real or an imaginary part.
    #[inline]
    pub const fn real(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            other => other,
        }
    }

    /// The bytes of `values`, each converted to this type.
    pub fn encode(self, values: &[c64]) -> Vec<u8> {
        fn encode<T: Element>(values: &[c64]) -> Vec<u8> {
            let converted: Vec<T> = values.iter().map(|&it| T::from_c64(it)).collect();
            bytemuck::cast_slice(&converted).to_vec()
        }
        for_dtype!(self, encode(values))
    }

    /// The whole elements of this type that `bytes` holds.
    #[inline]
    pub fn decode(self, bytes: &[u8]) -> impl Iterator<Item = c64> {
        fn decode<T: Element>(element: &[u8]) -> c64 {
            bytemuck::pod_read_unaligned::<T>(element).to_c64()
        }
        bytes.chunks_exact(self.size()).map(move |element| for_dtype!(self, decode(element)))
    }
}

impl fmt::Display for DType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// A name that is not an element type's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a type of element; use one of {names}", names = DType::ALL.map(DType::name).join(", "))]
pub struct UnknownDType(pub String);

impl FromStr for DType {
    type Err = UnknownDType;

    fn from_str(name: &str) -> Result<Self, UnknownDType> {
        let found = Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| UnknownDType(name.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_is_found_by_its_name_and_keeps_small_values() {
        for dtype in DType::ALL {
            assert_eq!(dtype.name().to_uppercase().parse(), Ok(dtype));
            assert_eq!(dtype.is_integer(), !DType::FLOATING.contains(&dtype));
            let values = [c64::from(3.0), c64::from(100.0)];
            assert!(dtype.decode(&dtype.encode(&values)).eq(values));
        }
        assert!("f8".parse::<DType>().unwrap_err().to_string().contains("bf16"));
    }
}
