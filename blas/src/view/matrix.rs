use std::marker::PhantomData;
use std::ops::Range;

use xpu_core::{View, ViewMut};

use super::form::{General, Hermitian, Symmetric, Triangular};
use super::storage::{Banded, Dense, Packed};
use super::{Elements, Items, VectorOf};
use crate::primitive::{Memory, Operand, Step, Storage, Strided, Structure};
use crate::{Diagonal, Entry, Error, Result, Stored, Triangle, check};

/// Which elements of a matrix are adjacent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Those of a row, as in C.
    RowMajor,
    /// Those of a column, as in Fortran.
    ColumnMajor,
}

/// A matrix to read, of a [form](crate::form) and a [storage](crate::storage).
pub type Matrix<'a, T, F = General, S = Dense> = MatrixOf<'a, View<'a, T>, F, S>;
/// A matrix to write, of a [form](crate::form) and a [storage](crate::storage).
pub type MatrixMut<'a, T, F = General, S = Dense> = MatrixOf<'a, ViewMut<'a, T>, F, S>;

/// A [`Matrix`] or a [`MatrixMut`]. Making one checks nothing: the routine that takes it does, and
/// names it in the error.
#[derive(Clone, Copy, Debug)]
pub struct MatrixOf<'a, E, F = General, S = Dense> {
    pub(crate) operand: Operand<'a>,
    pub(crate) items: Items,
    marker: PhantomData<(E, F, S)>,
}

impl<'a, E: Elements<'a>, F, S> MatrixOf<'a, E, F, S> {
    #[inline(always)]
    fn from_parts(operand: Operand<'a>, items: Items) -> Self {
        Self { operand, items, marker: PhantomData }
    }

    #[inline(always)]
    fn stored(elements: E, layout: Layout, shape: [usize; 2], ld: usize, storage: Storage) -> Self {
        let dense = Operand::dense(Memory::new(elements), shape[0], shape[1], ld);
        let transposed = layout == Layout::RowMajor;
        Self::from_parts(Operand { storage, transposed, ..dense }, Items::One)
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.operand.rows
    }

    /// The number of columns.
    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.operand.columns
    }

    /// The transpose. Nothing is copied.
    #[inline(always)]
    pub fn t(self) -> Self {
        Self::from_parts(self.operand.transpose(), self.items)
    }

    /// `count` matrices like this one, which start `stride` elements apart.
    pub fn strided_batch(self, count: usize, stride: usize) -> Self {
        let operand = Operand { step: Step::Stride(stride), ..self.operand };
        Self::from_parts(operand, self.items.batched(count))
    }

    /// This strided batch `count` times over, `stride` elements apart: a batch on two levels, in
    /// which the first copy's items come first.
    ///
    /// In grouped attention, `keys.strided_batch(group, 0).repeat(heads, stride)` gives each head of
    /// keys to `group` heads of queries in a row.
    pub fn repeat(self, count: usize, stride: usize) -> Self {
        let (items, step) = self.items.repeated(self.operand.step, count, stride);
        Self::from_parts(Operand { step, ..self.operand }, items)
    }

    /// Matrices like this one, which start `offsets` elements after it.
    pub fn batch(self, offsets: &'a [usize]) -> Self {
        let operand = Operand { step: Step::Table(Memory::new(offsets)), ..self.operand };
        Self::from_parts(operand, self.items.batched(offsets.len()))
    }
}

impl<'a, E: Elements<'a>> MatrixOf<'a, E> {
    /// A matrix whose rows or columns start `ld` elements apart.
    #[inline(always)]
    pub fn new(
        elements: impl Into<E>,
        layout: Layout,
        rows: usize,
        columns: usize,
        ld: usize,
    ) -> Self {
        Self::stored(elements.into(), layout, [rows, columns], ld, Storage::Dense)
    }

    /// A matrix of rows with no gaps.
    #[inline(always)]
    pub fn row_major(elements: impl Into<E>, rows: usize, columns: usize) -> Self {
        Self::new(elements, Layout::RowMajor, rows, columns, columns.max(1))
    }

    /// A matrix of columns with no gaps.
    #[inline(always)]
    pub fn column_major(elements: impl Into<E>, rows: usize, columns: usize) -> Self {
        Self::new(elements, Layout::ColumnMajor, rows, columns, rows.max(1))
    }

    /// The same matrix, which can no longer be made a batch, and so uses no elements but its own.
    pub fn into_part(self) -> Self {
        Self::from_parts(self.operand, self.items.into_part())
    }

    /// The elements in some rows and columns.
    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Result<Self> {
        self.part("block", rows, columns).map(|operand| Self::from_parts(operand, self.items))
    }

    /// One row.
    pub fn row(self, row: usize) -> Result<VectorOf<'a, E>> {
        let operand = self.part("row", row..row.saturating_add(1), 0..self.columns())?;
        Self::line("row", operand.transpose(), self.items)
    }

    /// One column.
    pub fn column(self, column: usize) -> Result<VectorOf<'a, E>> {
        let operand = self.part("column", 0..self.rows(), column..column.saturating_add(1))?;
        Self::line("column", operand, self.items)
    }

    /// The rows before `row`, and the rest. Both can be used in one call.
    pub fn split_at_row(self, row: usize) -> Result<(Self, Self)> {
        let routine = "split";
        let above = self.part(routine, 0..row, 0..self.columns())?;
        let below = self.part(routine, row..self.rows(), 0..self.columns())?;
        if !matches!(self.items, Items::One | Items::Part) {
            let problem = "is a batch; only a single matrix can be split".to_owned();
            return Err(Error::Argument { routine, argument: "matrix", problem });
        }
        Ok((Self::from_parts(above, Items::Part), Self::from_parts(below, Items::Part)))
    }

    /// The columns before `column`, and the rest. Both can be used in one call.
    pub fn split_at_column(self, column: usize) -> Result<(Self, Self)> {
        self.t().split_at_row(column).map(|(left, right)| (left.t(), right.t()))
    }

    fn part(
        &self,
        routine: &'static str,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Result<Operand<'a>> {
        check::fits(routine, "matrix", E::Entry::FORMAT.dtype(), &self.operand, self.items)?;
        let within = |range: &Range<usize>, most| range.start <= range.end && range.end <= most;
        if !within(&rows, self.rows()) || !within(&columns, self.columns()) {
            let (height, width) = (self.rows(), self.columns());
            let problem =
                format!("is {height} x {width}, so it has no part [{rows:?}, {columns:?}]");
            return Err(Error::Argument { routine, argument: "matrix", problem });
        }
        let empty = rows.is_empty() || columns.is_empty();
        let (row, column) = if empty { (0, 0) } else { (rows.start, columns.start) };
        Ok(self.operand.block(row, column, rows.len(), columns.len()))
    }

    fn line(routine: &'static str, column: Operand<'a>, items: Items) -> Result<VectorOf<'a, E>> {
        if column.conjugated {
            let problem = "is conjugated, which a vector cannot be; take the line first".to_owned();
            return Err(Error::Argument { routine, argument: "matrix", problem });
        }
        Ok(VectorOf::from_parts(Strided::of_column(&column), items))
    }
}

impl<'a, E: Elements<'a>> MatrixOf<'a, E, General, Packed> {
    /// A square matrix of which one triangle is stored without gaps. Name the triangle next, with
    /// [`symmetric`](Self::symmetric), [`hermitian`](Self::hermitian) or
    /// [`triangular`](Self::triangular).
    #[inline(always)]
    pub fn packed(elements: impl Into<E>, layout: Layout, order: usize) -> Self {
        Self::stored(elements.into(), layout, [order; 2], 0, Storage::Packed)
    }
}

impl<'a, E: Elements<'a>> MatrixOf<'a, E, General, Banded> {
    /// A matrix with `below` diagonals under the main one and `above` over it, in BLAS's band
    /// storage: each column (or row) holds its `below + above + 1` elements, `ld` from the next.
    #[inline(always)]
    pub fn banded(
        elements: impl Into<E>,
        layout: Layout,
        (rows, columns): (usize, usize),
        (below, above): (usize, usize),
        ld: usize,
    ) -> Self {
        let storage = match layout {
            Layout::ColumnMajor => Storage::Band { below, above },
            Layout::RowMajor => Storage::Band { below: above, above: below },
        };
        Self::stored(elements.into(), layout, [rows, columns], ld, storage)
    }
}

impl<'a, E: Elements<'a>, S> MatrixOf<'a, E, General, S> {
    /// The symmetric matrix that `triangle` of this one determines.
    #[inline(always)]
    pub fn symmetric(self, triangle: Triangle) -> MatrixOf<'a, E, Symmetric, S> {
        self.with_structure(triangle, Structure::Symmetric)
    }

    /// The Hermitian matrix that `triangle` of this one determines. For a real type that is the
    /// symmetric one.
    #[inline(always)]
    pub fn hermitian(self, triangle: Triangle) -> MatrixOf<'a, E, Hermitian, S> {
        let complex = E::Entry::FORMAT.dtype().is_complex();
        self.with_structure(
            triangle,
            if complex { Structure::Hermitian } else { Structure::Symmetric },
        )
    }

    /// The matrix that is `triangle` of this one, and zero elsewhere.
    #[inline(always)]
    pub fn triangular(
        self,
        triangle: Triangle,
        diagonal: Diagonal,
    ) -> MatrixOf<'a, E, Triangular, S> {
        self.with_structure(triangle, |stored| Structure::Triangular(stored, diagonal))
    }

    #[inline(always)]
    fn with_structure<F>(
        self,
        triangle: Triangle,
        structure: impl FnOnce(Triangle) -> Structure,
    ) -> MatrixOf<'a, E, F, S> {
        let stored = if self.operand.transposed { triangle.flipped() } else { triangle };
        MatrixOf::from_parts(Operand { structure: structure(stored), ..self.operand }, self.items)
    }
}

impl<T: Entry, F, S> Matrix<'_, T, F, S> {
    /// The complex conjugate. Nothing is copied.
    #[inline(always)]
    pub fn conjugate(self) -> Self {
        Self::from_parts(self.operand.conjugate_if(T::DTYPE.is_complex()), self.items)
    }

    /// The conjugate transpose. Nothing is copied.
    #[inline(always)]
    pub fn h(self) -> Self {
        self.t().conjugate()
    }
}

impl<T: Stored, F, S> MatrixMut<'_, T, F, S> {
    /// The same matrix, to read.
    pub fn view(&self) -> Matrix<'_, T, F, S> {
        Matrix::from_parts(self.operand, self.items)
    }

    /// The same matrix, for a shorter time: for a call that would otherwise consume it.
    pub fn view_mut(&mut self) -> MatrixMut<'_, T, F, S> {
        MatrixMut::from_parts(self.operand, self.items)
    }
}
