//! Rectangles of dense matrices in host memory.

use std::ops::Range;

use super::Address;
use super::run::{Run, is_narrow};
use crate::primitive::{Operand, Structure};
use crate::{DType, Field, Triangle};

/// Some rows and columns of a matrix that may be symmetric, Hermitian or triangular.
#[derive(Clone, Copy)]
pub(super) struct Block {
    /// The place of its element `(0, 0)`, whether or not that is in the stored triangle.
    pub(super) first: Address,
    pub(super) kind: DType,
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// The elements from one row to the next, and from one column to the next.
    pub(super) down: usize,
    pub(super) across: usize,
    pub(super) conjugated: bool,
    /// That of the whole matrix, with the triangle as this block sees it. It is general unless the
    /// block has some of the diagonal or lies in the zero or unused triangle.
    pub(super) structure: Structure,
    /// Its element `(i, j)` is on the matrix's diagonal if `i - j` is this.
    pub(super) diagonal: isize,
}

impl Block {
    /// One item of an operand.
    #[inline(always)]
    pub(super) fn of(operand: &Operand, kind: DType, item: usize) -> Self {
        let start = (operand.offset + operand.step.of(item)) * kind.size();
        let (rows, columns) = operand.stored_shape();
        let stored = Self {
            first: Address::of(operand.memory).offset(start as isize),
            kind,
            rows,
            columns,
            down: 1,
            across: operand.ld,
            conjugated: operand.conjugated,
            structure: operand.structure,
            diagonal: 0,
        };
        if operand.transposed { stored.transpose() } else { stored }
    }

    /// A general, column-major matrix.
    #[inline(always)]
    pub(super) fn dense<T: Field>(first: *mut T, rows: usize, columns: usize, ld: usize) -> Self {
        let (first, structure) = (Address::new(first), Structure::General);
        Self {
            first,
            kind: T::DTYPE,
            rows,
            columns,
            down: 1,
            across: ld,
            conjugated: false,
            structure,
            diagonal: 0,
        }
    }

    #[inline(always)]
    pub(super) fn transpose(self) -> Self {
        let structure = match self.structure {
            Structure::General => Structure::General,
            Structure::Symmetric(half) => Structure::Symmetric(half.flipped()),
            Structure::Hermitian(half) => Structure::Hermitian(half.flipped()),
            Structure::Triangular(half, diagonal) => {
                Structure::Triangular(half.flipped(), diagonal)
            }
        };
        let Self { rows, columns, down, across, diagonal, .. } = self;
        Self {
            rows: columns,
            columns: rows,
            down: across,
            across: down,
            structure,
            diagonal: -diagonal,
            ..self
        }
    }

    /// The same elements, whatever they stand for.
    #[inline(always)]
    pub(super) fn general(self) -> Self {
        Self { structure: Structure::General, ..self }
    }

    #[inline(always)]
    pub(super) fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let start = (rows.start * self.down + columns.start * self.across) * self.kind.size();
        let part = Self {
            first: self.first.offset(start as isize),
            rows: rows.end - rows.start,
            columns: columns.end - columns.start,
            diagonal: self.diagonal - rows.start as isize + columns.start as isize,
            ..self
        };
        if part.half() == self.structure.triangle() { part.general() } else { part }
    }

    #[inline(always)]
    pub(super) fn some_rows(self, rows: Range<usize>) -> Self {
        self.part(rows, 0..self.columns)
    }

    #[inline(always)]
    pub(super) fn some_columns(self, columns: Range<usize>) -> Self {
        self.part(0..self.rows, columns)
    }

    /// The triangle that it lies strictly within, if any.
    #[inline(always)]
    fn half(&self) -> Option<Triangle> {
        if self.diagonal >= self.rows as isize {
            return Some(Triangle::Upper);
        }
        (self.diagonal <= -(self.columns as isize)).then_some(Triangle::Lower)
    }

    /// Whether it has some of a structured matrix's diagonal.
    #[inline(always)]
    pub(super) fn crosses(&self) -> bool {
        self.structure != Structure::General && self.half().is_none()
    }

    /// Whether it lies wholly in the triangle that is not stored.
    #[inline(always)]
    pub(super) fn is_outside(&self) -> bool {
        self.structure != Structure::General && self.half().is_some()
    }

    #[inline(always)]
    pub(super) fn is_triangular(&self) -> bool {
        matches!(self.structure, Structure::Triangular(..))
    }

    /// A symmetric or Hermitian block's elements as the mirror image holds them.
    #[inline(always)]
    pub(super) fn mirrored(self) -> Self {
        let shift = self.diagonal * (self.down as isize - self.across as isize);
        Self {
            first: self.first.offset(shift * self.kind.size() as isize),
            down: self.across,
            across: self.down,
            conjugated: self.conjugated != matches!(self.structure, Structure::Hermitian(_)),
            ..self.general()
        }
    }

    /// The same values as a general block, if they are stored anywhere as one.
    #[inline(always)]
    pub(super) fn resolved(self) -> Self {
        if self.is_outside() && !self.is_triangular() { self.mirrored() } else { self }
    }

    /// The rows that are stored in any of `columns`.
    #[inline(always)]
    pub(super) fn stored_rows(&self, columns: Range<usize>) -> Range<usize> {
        let row = |column: usize| column.saturating_add_signed(self.diagonal).min(self.rows);
        match self.structure.triangle() {
            None => 0..self.rows,
            Some(Triangle::Upper) => 0..row(columns.end),
            Some(Triangle::Lower) => row(columns.start)..self.rows,
        }
    }

    /// The rows and columns of its elements on the diagonal.
    #[inline(always)]
    pub(super) fn diagonal_places(&self) -> impl Iterator<Item = (usize, usize)> {
        let (row, column) = (self.diagonal.max(0) as usize, (-self.diagonal).max(0) as usize);
        (row..self.rows).zip(column..self.columns)
    }

    #[inline(always)]
    pub(super) fn column<T: Field>(&self, column: usize) -> Run {
        let row = Run { first: self.first, increment: self.across as isize, kind: self.kind };
        Run { increment: self.down as isize, ..row.skip::<T>(column) }
    }

    /// Whether kernels can read it where it is.
    #[inline(always)]
    pub(super) fn is_plain<T: Field>(&self) -> bool {
        self.structure == Structure::General && !is_narrow::<T>(self.kind)
    }
}
