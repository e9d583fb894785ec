//! Factors single matrices so small that vector instructions would not repay their setting up.

use std::ops::Range;

use super::block::Block;
use super::{Address, Shortcut, divide, scaled};
use crate::primitive::{Memory, Operand, Storage};
use crate::{DType, Field};

/// A checked, dense matrix in host memory.
#[derive(Clone, Copy)]
pub(crate) struct Tiny(Block);

impl Shortcut {
    pub(crate) fn tiny(self, kind: DType, a: &Operand, longest: usize) -> Option<Tiny> {
        let is_tiny = a.rows.max(a.columns) <= longest && a.storage == Storage::Dense;
        (is_tiny && !a.conjugated).then(|| Tiny(Block::of(a, kind, 0)))
    }
}

/// # Safety
///
/// The matrix may be written, and `pivots` holds a `u32` for each row that is factored.
#[allow(clippy::missing_safety_doc, reason = "stated once, above")]
impl Tiny {
    /// LU with partial pivoting. It gives the first column whose pivot is zero.
    pub(crate) unsafe fn factor_pivoted(self, pivots: Memory) -> Option<usize> {
        with_type!(self.0.kind, T => self.eliminate::<T>(Address::of(pivots).cast()))
    }

    /// Cholesky's factor, in the lower triangle. It stops at a column whose pivot is not positive.
    pub(crate) unsafe fn factor_cholesky(self) -> Option<usize> {
        with_type!(self.0.kind, T => self.cholesky::<T>())
    }

    #[inline(always)]
    unsafe fn at<T>(&self, row: usize, column: usize) -> *mut T {
        self.0.first.cast::<T>().add(row * self.0.down + column * self.0.across)
    }

    #[inline(always)]
    unsafe fn swap<T>(&self, one: usize, other: usize) {
        (0..self.0.columns)
            .for_each(|at| std::ptr::swap(self.at::<T>(one, at), self.at(other, at)));
    }

    /// Subtracts `factor` times `rows` of the column `from` from those of the column `to`.
    #[inline(always)]
    unsafe fn subtract<T: Field>(&self, rows: Range<usize>, factor: T, from: usize, to: usize) {
        for row in rows {
            *self.at(row, to) = *self.at::<T>(row, to) - *self.at::<T>(row, from) * factor;
        }
    }

    unsafe fn eliminate<T: Field>(self, pivots: *mut u32) -> Option<usize> {
        let Block { rows, columns, .. } = self.0;
        let mut failure = None;
        for step in 0..rows.min(columns) {
            let size = |row| (*self.at::<T>(row, step)).to_c64().l1_norm();
            let larger = |best, row| if size(row) > size(best) { row } else { best };
            let best = (step + 1..rows).fold(step, larger);
            *pivots.add(step) = best as u32;
            self.swap::<T>(step, best);
            let pivot = *self.at::<T>(step, step);
            if pivot == T::ZERO {
                failure = failure.or(Some(step));
                continue;
            }
            (step + 1..rows)
                .for_each(|row| *self.at(row, step) = divide(*self.at(row, step), pivot));
            for column in step + 1..columns {
                self.subtract::<T>(step + 1..rows, *self.at(step, column), step, column);
            }
        }
        failure
    }

    unsafe fn cholesky<T: Field>(self) -> Option<usize> {
        let order = self.0.rows;
        for step in 0..order {
            let square = (*self.at::<T>(step, step)).to_c64().re;
            if square <= 0.0 || square.is_nan() {
                return Some(step);
            }
            *self.at(step, step) = T::from_c64(square.sqrt().into());
            let inverse = T::from_c64(square.sqrt().recip().into());
            (step + 1..order)
                .for_each(|row| *self.at(row, step) = scaled(inverse, *self.at(row, step)));
            for column in step + 1..order {
                self.subtract(
                    column..order,
                    (*self.at::<T>(column, step)).conjugate(),
                    step,
                    column,
                );
            }
        }
        None
    }
}
