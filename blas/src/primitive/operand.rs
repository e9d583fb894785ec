//! A matrix operand: how it is stored, and how it is read.

use super::Memory;
use crate::{DType, Result};

/// One half of a square matrix, the diagonal included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// On and above the diagonal.
    Upper,
    /// On and below the diagonal.
    Lower,
}

impl Triangle {
    /// The other half, which is also this half of the transpose.
    #[inline]
    pub const fn flipped(self) -> Self {
        match self {
            Self::Upper => Self::Lower,
            Self::Lower => Self::Upper,
        }
    }

    /// Whether the half holds the element at `row` and `column`.
    #[inline]
    pub const fn contains(self, row: usize, column: usize) -> bool {
        match self {
            Self::Upper => row <= column,
            Self::Lower => row >= column,
        }
    }
}

/// The diagonal of a triangular matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Diagonal {
    /// Stored like any other element.
    NonUnit,
    /// All ones, and never read.
    Unit,
}

/// What the stored elements stand for. The triangle is that of the stored, column-major matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Structure {
    /// Every element is its own.
    General,
    /// The other triangle mirrors this one.
    Symmetric(Triangle),
    /// The other triangle is this one's conjugate, and the diagonal is real. Complex types only.
    Hermitian(Triangle),
    /// The other triangle is zero.
    Triangular(Triangle, Diagonal),
}

impl Structure {
    /// The stored triangle, if only one is stored.
    #[inline]
    pub const fn triangle(self) -> Option<Triangle> {
        match self {
            Self::General => None,
            Self::Symmetric(half) | Self::Hermitian(half) | Self::Triangular(half, _) => Some(half),
        }
    }
}

/// Where element `(i, j)` of the stored matrix is. Storage is always column-major: a row-major
/// matrix is the transpose of a column-major one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    /// At `i + j * ld`.
    Dense,
    /// The columns of one triangle, end to end.
    Packed,
    /// At `above + i - j + j * ld`, for `j - above <= i <= j + below`.
    Band {
        /// The number of diagonals under the main one.
        below: usize,
        /// The number of diagonals over the main one.
        above: usize,
    },
}

/// How far item `b` of a batch is from the operand's offset, in elements.
#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    /// `b * stride`. An operand that all items share has stride 0.
    Stride(usize),
    /// `b % inner * strides[0] + b / inner * strides[1]`. The batch is a multiple of `inner`, which
    /// is not 0.
    Nested {
        /// The items on the first level.
        inner: usize,
        /// Those of the first level and of the second.
        strides: [usize; 2],
    },
    /// Entry `b` of a table: the caller's `usize` slice until a GPU uploads it as `u64`.
    Table(Memory<'a>),
}

impl<'a> Step<'a> {
    /// Whether the items have no single stride. Even the first may then be away from the offset.
    pub fn is_table(self) -> bool {
        !matches!(self, Self::Stride(_))
    }

    /// The offsets of a table that is still the caller's.
    pub fn listed(self) -> Option<&'a [usize]> {
        let Self::Table(table) = self else { return None };
        bytemuck::try_cast_slice(table.view().as_host()?).ok()
    }

    /// The distance of `item`, on the host.
    #[inline]
    pub fn of(self, item: usize) -> usize {
        match self {
            Self::Stride(stride) => item * stride,
            Self::Nested { inner, strides } => {
                item % inner * strides[0] + item / inner * strides[1]
            }
            Self::Table(_) => self.listed().map_or(0, |offsets| offsets[item]),
        }
    }
}

/// A matrix as a primitive sees it: the stored matrix, completed by its structure, then
/// transposed and conjugated.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// The memory that holds it.
    pub memory: Memory<'a>,
    /// The position in `memory` of the first element, in elements.
    pub offset: usize,
    /// The number of rows, after transposition.
    pub rows: usize,
    /// The number of columns, after transposition.
    pub columns: usize,
    /// The distance between stored columns, in elements. Packed storage has none.
    pub ld: usize,
    /// The storage scheme. Level 3 is always dense.
    pub storage: Storage,
    /// What the stored elements stand for.
    pub structure: Structure,
    /// Whether element `(i, j)` is the stored matrix's `(j, i)`.
    pub transposed: bool,
    /// Whether elements are conjugated as they are read. Never set for real types.
    pub conjugated: bool,
    /// Where the items of a batch are.
    pub step: Step<'a>,
}

impl<'a> Operand<'a> {
    /// A dense, general, column-major matrix at the start of `memory`.
    #[inline]
    pub fn dense(memory: Memory<'a>, rows: usize, columns: usize, ld: usize) -> Self {
        Self {
            memory,
            offset: 0,
            rows,
            columns,
            ld,
            storage: Storage::Dense,
            structure: Structure::General,
            transposed: false,
            conjugated: false,
            step: Step::Stride(0),
        }
    }

    /// The memory from the operand's offset on.
    pub(crate) fn start(&self, kind: DType) -> Result<Memory<'a>> {
        self.memory.skip(self.offset * kind.size())
    }

    /// The transpose, over the same memory.
    #[inline]
    pub fn transpose(self) -> Self {
        Self { rows: self.columns, columns: self.rows, transposed: !self.transposed, ..self }
    }

    /// The conjugate if `conjugate`, over the same memory.
    #[inline]
    pub fn conjugate_if(self, conjugate: bool) -> Self {
        Self { conjugated: self.conjugated != conjugate, ..self }
    }

    /// The rows and columns of the stored matrix.
    #[inline]
    pub fn stored_shape(&self) -> (usize, usize) {
        if self.transposed { (self.columns, self.rows) } else { (self.rows, self.columns) }
    }

    /// The distance between rows and between columns of a dense operand, after transposition.
    #[inline]
    pub fn strides(&self) -> (usize, usize) {
        if self.transposed { (self.ld, 1) } else { (1, self.ld) }
    }

    /// The half that is stored, after transposition.
    #[inline]
    pub fn triangle(&self) -> Option<Triangle> {
        self.structure.triangle().map(|half| if self.transposed { half.flipped() } else { half })
    }

    /// A block of a dense operand, as a general matrix. It must lie in the stored part.
    #[inline]
    pub fn block(self, row: usize, column: usize, rows: usize, columns: usize) -> Self {
        let (row_stride, column_stride) = self.strides();
        let offset = self.offset + row * row_stride + column * column_stride;
        Self { offset, rows, columns, structure: Structure::General, ..self }
    }

    /// A square block on the diagonal of a dense operand, with the operand's structure.
    #[inline]
    pub fn diagonal_block(self, start: usize, order: usize) -> Self {
        Self { structure: self.structure, ..self.block(start, start, order, order) }
    }
}
