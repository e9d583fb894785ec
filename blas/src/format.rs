//! The types that only mixed products take, and which types go together in one.

use bytemuck::{Pod, Zeroable};
use xpu_core::{DType, Element, bf16, c32, c64, f16};

/// How the numbers of a matrix are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// A type that kernels have too.
    Plain(DType),
    /// [`f8e4m3`]
    E4m3,
    /// [`f8e5m2`]
    E5m2,
}

impl Format {
    /// The type itself, or the integer that holds its bits.
    #[inline(always)]
    pub const fn dtype(self) -> DType {
        match self {
            Self::Plain(dtype) => dtype,
            Self::E4m3 | Self::E5m2 => DType::U8,
        }
    }

    /// Its name in Rust.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Plain(dtype) => dtype.name(),
            Self::E4m3 => "f8e4m3",
            Self::E5m2 => "f8e5m2",
        }
    }
}

mod sealed {
    pub trait Sealed {}
}

/// What a matrix can hold: an [`Entry`](crate::Entry), or for
/// [`gemm_mixed`](crate::Blas::gemm_mixed) also `i8`, `i32`, [`f8e4m3`] or [`f8e5m2`].
pub trait Stored: Pod + Send + Sync + sealed::Sealed {
    /// The type as a value.
    const FORMAT: Format;
}

/// What a mixed product can give: `f16`, `bf16`, `f32`, `f64` or `i32`.
pub trait Output: Stored + Element {
    /// The type of `alpha` and `beta`, in which results are finished: `f32` for the 16-bit types,
    /// otherwise the type itself.
    type Factor: Element;
}

/// A pair of types whose product [`gemm_mixed`](crate::Blas::gemm_mixed) can store as `C`.
#[diagnostic::on_unimplemented(
    message = "no product of `{Self}` gives `{C}`",
    note = "the manual's page on the BLAS lists the types that go together"
)]
pub trait Gives<C: Output>: sealed::Sealed {}

impl<A: Stored, B: Stored> sealed::Sealed for (A, B) {}

macro_rules! stored {
    ($($type:ty: $format:expr;)*) => {$(
        impl sealed::Sealed for $type {}
        impl Stored for $type {
            const FORMAT: Format = $format;
        }
    )*};
}

stored! {
    f16: Format::Plain(DType::F16);
    bf16: Format::Plain(DType::Bf16);
    f32: Format::Plain(DType::F32);
    f64: Format::Plain(DType::F64);
    c32: Format::Plain(DType::C32);
    c64: Format::Plain(DType::C64);
    i8: Format::Plain(DType::I8);
    i32: Format::Plain(DType::I32);
    f8e4m3: Format::E4m3;
    f8e5m2: Format::E5m2;
}

macro_rules! outputs {
    ($($output:ty, $factor:ty: $($pair:ty),*;)*) => {$(
        impl Output for $output {
            type Factor = $factor;
        }
        $(impl Gives<$output> for $pair {})*
    )*};
}

outputs! {
    f16, f32: (f16, f16), (i8, i8), (f8e4m3, f8e4m3), (f8e4m3, f8e5m2), (f8e5m2, f8e4m3);
    bf16, f32: (bf16, bf16), (i8, i8), (f8e4m3, f8e4m3), (f8e4m3, f8e5m2), (f8e5m2, f8e4m3);
    f32, f32: (f32, f32), (f16, f16), (bf16, bf16), (f16, f32), (f32, f16), (bf16, f32),
        (f32, bf16), (i8, i8), (f8e4m3, f8e4m3), (f8e4m3, f8e5m2), (f8e5m2, f8e4m3);
    f64, f64: (f64, f64);
    i32, i32: (i8, i8);
}

macro_rules! eight_bit_floats {
    ($($(#[$doc:meta])* $name:ident: $largest:literal, |$bits:ident| $value:expr;)*) => {$(
        $(#[$doc])*
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            /// The number with these bits.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// Its bits.
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// The nearest number, or the even one of two. What is too large becomes the largest.
            pub fn from_f32(value: f32) -> Self {
                Self(nearest(value, $largest, |bits| Self(bits).to_f32()))
            }

            /// The same value.
            #[inline]
            pub fn to_f32(self) -> f32 {
                let $bits = u16::from(self.0);
                $value
            }
        }
    )*};
}

eight_bit_floats! {
    /// An 8-bit float of 4 exponent bits, as the Open Compute Project defines it. It reaches 448,
    /// and has no infinity.
    f8e4m3: 0x7e, |bits| match bits & 0x7f {
        0x7f => f32::NAN,
        size => f16::from_bits((bits & 0x80) << 8 | size << 7).to_f32() * 256.0,
    };
    /// An 8-bit float of 5 exponent bits: the upper half of an `f16`. It reaches 57,344.
    f8e5m2: 0x7b, |bits| f16::from_bits(bits << 8).to_f32();
}

/// The bits of the 8-bit float nearest to `value`, given those of the `largest`.
fn nearest(value: f32, largest: u8, decode: impl Fn(u8) -> f32) -> u8 {
    if value.is_nan() {
        return 0x7f;
    }
    let rounds_up_to = |bits: u8| {
        let halfway = (decode(bits - 1) + decode(bits)) / 2.0;
        value.abs() > halfway || value.abs() == halfway && bits.is_multiple_of(2)
    };
    let size = (0..7).rev().fold(0, |found, bit| match found | 1 << bit {
        larger if larger <= largest && rounds_up_to(larger) => larger,
        _ => found,
    });
    size | u8::from(value.is_sign_negative()) << 7
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eight_bit_floats_have_their_standard_values_and_round_to_even() {
        let values = [0x7e, 0x08, 0x01, 0xb8].map(|bits| f8e4m3::from_bits(bits).to_f32());
        assert_eq!(values, [448.0, 1.0 / 64.0, 1.0 / 512.0, -1.0]);
        assert_eq!([0x7b, 0x01].map(|it| f8e5m2::from_bits(it).to_f32()), [57344.0, 1.0 / 65536.0]);
        for bits in (0..=255).filter(|bits| bits & 0x7f != 0x7f) {
            assert_eq!(f8e4m3::from_f32(f8e4m3::from_bits(bits).to_f32()).to_bits(), bits);
        }
        let rounded = [17.0, 19.0, 17.1, -1e9].map(|it| f8e4m3::from_f32(it).to_f32());
        assert_eq!(rounded, [16.0, 20.0, 18.0, -448.0]);
        assert!(f8e5m2::from_f32(f32::NAN).to_f32().is_nan());
    }
}
