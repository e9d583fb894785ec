//! Operations on tiles: matrices of a fixed size, which a target spreads over its items as it likes.

use crate::{DType, Kernel, Reduction, Type};

/// What a tile kernel does to tiles. Each operand that is a tile is a variable.
///
/// No operation makes a number of a tile, so a kernel's branches and loops never depend on one, and
/// its loads may run ahead of its arithmetic.
///
/// A map is an [`Items`](crate::Items) block that deals the elements of its result, row by row. Its
/// last statement is a [`SetElement`](Self::SetElement), and it changes nothing else outside it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TileOp {
    /// A tile of one number.
    Splat,
    /// Takes a read-only parameter, its shape and strides, and a `u32` for each axis. The tile
    /// lies along the last two. Indices wrap, and what is outside the shape reads as zero.
    Load,
    /// What the kernel's own tile of an output holds, with zeros past the launch's extent.
    ReadOutput,
    /// Takes an output and a tile, and writes what is within the launch's extent.
    Store,
    /// Exchanges rows and columns.
    Transpose,
    /// The matrix product of two tiles, in their [`sum_type`].
    Product,
    /// Takes a tile of sums and two factors, and adds their product to it.
    AddProduct,
    /// Combines the elements along an axis, which is left with a side of 1.
    Reduce(Reduction, usize),
    /// In a map, the row (0) or the column (1) of the dealt element.
    Coordinate(usize),
    /// In a map, takes a tile and the dealt element. A side of 1 repeats.
    Element,
    /// Ends a map: takes its result, the dealt element and a value.
    SetElement,
    /// Says that a tile is not read again. Only a target's own passes add it.
    Discard,
}

/// The type in which products of `factor`s are added, if tiles of them can be multiplied.
pub fn sum_type(factor: DType) -> Option<DType> {
    match factor {
        DType::F16 | DType::Bf16 | DType::F32 => Some(DType::F32),
        DType::F64 => Some(DType::F64),
        DType::I8 | DType::I16 => Some(DType::I32),
        _ => None,
    }
}

impl Type {
    /// A tile's elements, and its rows and columns.
    pub fn tile(&self) -> Option<(DType, [usize; 2])> {
        match self {
            Self::Tile(dtype, sides) => Some((*dtype, *sides)),
            _ => None,
        }
    }
}

impl Kernel {
    /// The rows and columns that a tile kernel owns of each output.
    pub fn tile(&self) -> Option<[usize; 2]> {
        self.entry.parameters.iter().find_map(|id| Some(self.entry[*id].ty.tile()?.1))
    }
}
