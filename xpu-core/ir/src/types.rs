//! The types of values.

use std::sync::Arc;

use crate::DType;

/// The type of a value.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Type {
    /// No value: `()`, or the result of something that never ends.
    Unit,
    /// `bool`.
    Bool,
    /// A real number. A complex one is a [`Struct`] of two.
    Scalar(DType),
    /// An element type and a length.
    Array(Arc<Type>, usize),
    /// A struct, a tuple, or an enum's tag beside the data of all its variants.
    Struct(Arc<Struct>),
    /// A buffer, a shared array or a part of one. Only a variable has this type.
    Slice(Arc<Type>),
    /// A matrix of real numbers, with its rows and columns. Only a tile kernel's entry has one.
    Tile(DType, [usize; 2]),
}

/// Named fields, in the order of `repr(C)`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Struct {
    /// Its name.
    pub name: &'static str,
    /// Each field's name and type.
    pub fields: Vec<(&'static str, Type)>,
    /// Whether it lies on 16 bytes, so that devices move it that many at a time.
    pub is_wide: bool,
}

impl Struct {
    /// The bytes before each field.
    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        self.fields.iter().scan(0usize, |end, (_, ty)| {
            let offset = end.next_multiple_of(ty.alignment());
            *end = offset + ty.bytes();
            Some(offset)
        })
    }
}

impl From<DType> for Type {
    fn from(dtype: DType) -> Self {
        let complex = |part| {
            Self::structure(dtype.name(), &[("re", Self::Scalar(part)), ("im", Self::Scalar(part))])
        };
        match dtype {
            DType::C32 => complex(DType::F32),
            DType::C64 => complex(DType::F64),
            real => Self::Scalar(real),
        }
    }
}

impl Type {
    /// The type of lengths and positions.
    pub const U32: Self = Self::Scalar(DType::U32);

    /// A struct with `fields`, in order.
    pub fn structure(name: &'static str, fields: &[(&'static str, Self)]) -> Self {
        Self::Struct(Arc::new(Struct { name, fields: fields.into(), is_wide: false }))
    }

    /// The same, on 16 bytes.
    pub fn wide_structure(name: &'static str, fields: &[(&'static str, Self)]) -> Self {
        Self::Struct(Arc::new(Struct { name, fields: fields.into(), is_wide: true }))
    }

    /// An array of `length` of these.
    pub fn array(self, length: usize) -> Self {
        Self::Array(self.into(), length)
    }

    /// Which number it is.
    pub fn dtype(&self) -> Option<DType> {
        match self {
            Self::Scalar(dtype) => Some(*dtype),
            _ => None,
        }
    }

    /// The type of an array's or a slice's elements.
    pub fn element(&self) -> Option<&Self> {
        match self {
            Self::Array(element, _) | Self::Slice(element) => Some(element),
            _ => None,
        }
    }

    /// The types of an array's elements or a struct's fields, in order.
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Array(element, length) => vec![element; *length],
            Self::Struct(it) => it.fields.iter().map(|(_, ty)| ty).collect(),
            _ => Vec::new(),
        }
    }

    /// The least and the greatest value of an integer.
    pub fn range(&self) -> Option<(i128, i128)> {
        let bits = self.bits();
        match self.dtype()? {
            DType::I8 | DType::I16 | DType::I32 | DType::I64 => {
                Some((-1 << (bits - 1), (1 << (bits - 1)) - 1))
            }
            DType::U8 | DType::U16 | DType::U32 | DType::U64 => Some((0, (1 << bits) - 1)),
            _ => None,
        }
    }

    /// Whether it is an integer.
    pub fn is_integer(&self) -> bool {
        self.range().is_some()
    }

    /// Whether it is an integer that may be negative.
    pub fn is_signed(&self) -> bool {
        self.range().is_some_and(|(least, _)| least < 0)
    }

    /// Whether it is `f32` or `f64`, the floats that operations take.
    pub fn is_float(&self) -> bool {
        matches!(self.dtype(), Some(DType::F32 | DType::F64))
    }

    /// Whether it is `f16` or `bf16`, which are only stored and cast.
    pub fn is_half(&self) -> bool {
        matches!(self.dtype(), Some(DType::F16 | DType::Bf16))
    }

    /// The width of a number, or 0.
    pub fn bits(&self) -> u32 {
        self.dtype().map_or(0, |dtype| dtype.size() as u32 * 8)
    }

    /// Its size, as `repr(C)` lays it out.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Unit | Self::Slice(_) => 0,
            Self::Tile(dtype, [rows, columns]) => dtype.size() * rows * columns,
            Self::Bool => 1,
            Self::Scalar(dtype) => dtype.size(),
            Self::Array(element, length) => element.bytes().saturating_mul(*length),
            Self::Struct(it) => {
                let ends = it.offsets().zip(&it.fields).map(|(at, (_, ty))| at + ty.bytes());
                ends.last().unwrap_or(0).next_multiple_of(self.alignment())
            }
        }
    }

    fn alignment(&self) -> usize {
        match self {
            Self::Array(element, _) => element.alignment(),
            Self::Struct(it) if it.is_wide => 16,
            Self::Struct(it) => it.fields.iter().map(|(_, ty)| ty.alignment()).max().unwrap_or(1),
            _ => self.bytes().max(1),
        }
    }

    /// The unsigned integer of `bits`, which is 8, 16, 32 or 64.
    pub fn unsigned(bits: u32) -> Self {
        Self::Scalar(match bits {
            8 => DType::U8,
            16 => DType::U16,
            32 => DType::U32,
            _ => DType::U64,
        })
    }
}

/// What a GPU assumes of the address of a wide access of `bytes`.
#[inline]
pub fn wide_alignment(bytes: usize) -> usize {
    1 << bytes.trailing_zeros().min(4)
}
