//! The primitives over one matrix and vectors.

use std::ops::Range;

use super::{Diagonal, Operand, Storage, Strided, Structure, Triangle};
use crate::{DType, c64};

/// `y = alpha * a * x + beta * y`, for each item of a batch, with `alpha != 0`.
///
/// `a` is not empty, and not transposed if it is symmetric or Hermitian. If it is triangular, `x`
/// and `y` are the same vector, `alpha` is 1, `beta` is 0 and there is one item.
#[derive(Clone, Copy, Debug)]
pub struct MatrixVector<'a> {
    pub kind: DType,
    pub alpha: c64,
    pub a: &'a Operand<'a>,
    pub x: &'a Strided<'a>,
    /// When it is zero, `y` is not read.
    pub beta: c64,
    pub y: &'a Strided<'a>,
    pub batch: usize,
}

/// `a += alpha * x * transpose(y)` on the stored part of `a`, which is not empty, transposed or
/// conjugated. A Hermitian diagonal is stored as real.
#[derive(Clone, Copy, Debug)]
pub struct RankUpdate<'a> {
    pub kind: DType,
    pub alpha: c64,
    pub x: &'a Strided<'a>,
    pub y: &'a Strided<'a>,
    /// Whether `x`, and whether `y`, is conjugated as it is read.
    pub conjugated: [bool; 2],
    /// Whether the transpose of the update is added too, conjugated when `a` is Hermitian.
    pub mirrored: bool,
    pub a: &'a Operand<'a>,
}

/// `x = inverse(a) * x` for a triangular `a` that is not empty.
#[derive(Clone, Copy, Debug)]
pub struct VectorSolve<'a> {
    pub kind: DType,
    pub a: &'a Operand<'a>,
    pub x: &'a Strided<'a>,
}

/// Which elements of a stored matrix exist, and where. It makes dense, packed and banded storage
/// one case: each column is a run of adjacent elements.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    pub rows: usize,
    pub columns: usize,
    /// The least `i - j` of an element `(i, j)`.
    pub top: isize,
    /// The greatest `i - j`.
    pub bottom: isize,
    /// The position of element `(0, 0)`.
    pub origin: usize,
    /// The distance from `(i, j)` to `(i, j + 1)`, unless it is packed.
    pub pitch: usize,
    /// The triangle, if it is packed.
    pub packed: Option<Triangle>,
}

impl Profile {
    /// The elements of `a` that may be read. `a` is not empty.
    #[inline]
    pub fn of(a: &Operand) -> Self {
        let (rows, columns) = a.stored_shape();
        let (mut top, mut bottom) = (1 - columns as isize, rows as isize - 1);
        let (mut origin, mut pitch) = (a.offset, a.ld);
        if let Storage::Band { below, above } = a.storage {
            (top, bottom) = (top.max(-(above as isize)), bottom.min(below as isize));
            (origin, pitch) = (origin + above, pitch - 1);
        }
        let unit = matches!(a.structure, Structure::Triangular(_, Diagonal::Unit));
        match a.structure.triangle() {
            Some(Triangle::Upper) => bottom = -isize::from(unit),
            Some(Triangle::Lower) => top = isize::from(unit),
            None => {}
        }
        let packed = a.structure.triangle().filter(|_| a.storage == Storage::Packed);
        Self { rows, columns, top, bottom, origin, pitch, packed }
    }

    /// The elements of `triangle` that are off the diagonal.
    #[inline]
    pub fn without_diagonal(self, triangle: Triangle) -> Self {
        match triangle {
            Triangle::Upper => Self { bottom: -1, ..self },
            Triangle::Lower => Self { top: 1, ..self },
        }
    }

    /// The rows that `column` has.
    #[inline(always)]
    pub fn rows_of(&self, column: usize) -> Range<usize> {
        let row = |distance: isize| column.saturating_add_signed(distance).min(self.rows);
        row(self.top)..row(self.bottom + 1)
    }

    /// The position that row 0 of `column` has, or would have.
    #[inline(always)]
    pub fn column_start(&self, column: usize) -> usize {
        self.origin
            + match self.packed {
                None => column * self.pitch,
                Some(Triangle::Upper) => column * (column + 1) / 2,
                Some(Triangle::Lower) => column * (2 * self.rows - column - 1) / 2,
            }
    }

    /// The most elements in one row or column, were it long enough.
    #[inline]
    pub fn width(&self) -> usize {
        (self.bottom + 1 - self.top).unsigned_abs()
    }
}
