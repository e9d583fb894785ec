//! Constants.

use std::fmt;

use half::{bf16, f16};

use crate::{DType, Type};

/// The value of a `bool` or a real number.
///
/// It formats as the Rust value does. `{:x}` and `{:b}` show the bits of any of them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Literal {
    /// `None` for a `bool`.
    dtype: Option<DType>,
    bits: u64,
}

impl From<bool> for Literal {
    fn from(value: bool) -> Self {
        Self { dtype: None, bits: value.into() }
    }
}

impl Literal {
    /// The value of `ty` that the low end of `bits` spells.
    pub fn from_bits(ty: &Type, bits: u64) -> Self {
        Self { dtype: ty.dtype(), bits: bits & u64::MAX >> (64 - ty.bits().clamp(1, 64)) }
    }

    /// `value as ty`.
    pub fn from_integer(ty: &Type, value: i128) -> Self {
        match ty.dtype() {
            Some(DType::F64) => Self::from_float(ty, value as f64),
            Some(DType::F32 | DType::F16 | DType::Bf16) => {
                Self::from_float(ty, (value as f32).into())
            }
            _ => Self::from_bits(ty, value as u64),
        }
    }

    /// `value as ty`, where a cast to 16 bits passes through `f32`.
    pub fn from_float(ty: &Type, value: f64) -> Self {
        let (least, greatest) = ty.range().unwrap_or_default();
        let bits = match ty.dtype() {
            Some(DType::F64) => value.to_bits(),
            Some(DType::F32) => (value as f32).to_bits().into(),
            Some(DType::F16) => f16::from_f32(value as f32).to_bits().into(),
            Some(DType::Bf16) => bf16::from_f32(value as f32).to_bits().into(),
            _ => (value as i128).clamp(least, greatest) as u64,
        };
        Self::from_bits(ty, bits)
    }

    /// Its type.
    pub fn ty(self) -> Type {
        self.dtype.map_or(Type::Bool, Type::Scalar)
    }

    /// Its bits, with zeros above them.
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// The value of a `bool`.
    pub fn boolean(self) -> Option<bool> {
        self.dtype.is_none().then_some(self.bits != 0)
    }

    /// The value of an integer.
    pub fn integer(self) -> Option<i128> {
        let (least, greatest) = self.ty().range()?;
        let bits = i128::from(self.bits);
        Some(if bits > greatest { bits + 2 * least } else { bits })
    }

    /// The value of a float of any width.
    pub fn float(self) -> Option<f64> {
        match self.dtype? {
            DType::F64 => Some(f64::from_bits(self.bits)),
            DType::F32 => Some(f32::from_bits(self.bits as u32).into()),
            DType::F16 => Some(f16::from_bits(self.bits as u16).into()),
            DType::Bf16 => Some(bf16::from_bits(self.bits as u16).into()),
            _ => None,
        }
    }

    /// `self as ty`.
    pub fn cast(self, ty: &Type) -> Self {
        match self.float() {
            Some(value) => Self::from_float(ty, value),
            None => Self::from_integer(ty, self.integer().unwrap_or(self.bits.into())),
        }
    }
}

macro_rules! formats {
    (values: $($value:ident => $boolean:ident),*; bits: $($bits:ident),*) => {
        $(impl fmt::$value for Literal {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match (self.integer(), self.float()) {
                    (Some(value), _) => fmt::$value::fmt(&value, f),
                    (_, Some(value)) if self.dtype == Some(DType::F64) => fmt::$value::fmt(&value, f),
                    (_, Some(value)) => fmt::$value::fmt(&(value as f32), f),
                    _ => fmt::$boolean::fmt(&(self.bits != 0), f),
                }
            }
        })*
        $(impl fmt::$bits for Literal {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::$bits::fmt(&self.bits, f)
            }
        })*
    };
}

formats! {
    values: Display => Display, Debug => Debug, LowerExp => Display, UpperExp => Display;
    bits: LowerHex, UpperHex, Binary, Octal
}
