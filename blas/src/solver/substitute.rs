//! Solves with the factors.

use std::ops::Range;

use super::kernels::{SWAPPED_COLUMNS, Swaps, set_diagonal_to_one, swap_at_once, swap_in_turn};
use super::{Solver, lower, upper, words_from};
use crate::primitive::{Diagonal, Memory, Operand, Transfer, Triangle};
use crate::{Result, c64};

/// Which system [`getrs`](crate::Blas::getrs) solves with the factors of `a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transpose {
    /// `a * x = b`
    None,
    /// `transpose(a) * x = b`
    Plain,
    /// `adjoint(a) * x = b`
    Conjugate,
}

/// For each row of each matrix, the row that it was exchanged with, as a `u32`.
#[derive(Clone, Copy)]
pub(crate) struct Pivots<'a> {
    pub(crate) memory: Memory<'a>,
    /// The distance from one matrix's to the next one's.
    pub(crate) each: usize,
}

impl Solver<'_> {
    /// Makes or undoes the exchanges of `rows`, the first of which is the first of `a`.
    pub(super) fn exchange_rows(
        &self,
        a: Operand,
        pivots: Pivots,
        rows: Range<usize>,
        backward: bool,
    ) -> Result<()> {
        if let Some(cpu) = self.cpu() {
            // SAFETY: the matrix is exclusive, and it and the pivots were checked.
            unsafe { cpu.exchange_rows(self.kind, &a, pivots.memory, rows, backward) };
            return Ok(());
        }
        let exchange = |is_in_turn| self.launch_swaps(a, pivots, &rows, backward, is_in_turn);
        if self.is_host() || rows.len() <= 16 {
            return exchange(true);
        }
        // A device may refuse the larger group, and has then run nothing.
        exchange(false).or_else(|_| exchange(true))
    }

    fn launch_swaps(
        &self,
        a: Operand,
        pivots: Pivots,
        rows: &Range<usize>,
        backward: bool,
        is_in_turn: bool,
    ) -> Result<()> {
        let width = if is_in_turn { 32 } else { SWAPPED_COLUMNS as usize };
        let swaps = Swaps {
            origin: rows.start as u32,
            count: rows.len() as u32,
            backward: backward.into(),
            pivots_each: pivots.each as u32,
            width: width as u32,
        };
        let groups = a.columns.div_ceil(width);
        self.for_each_run(&a, groups, |run| {
            let pivots = words_from(pivots.memory, run.first_item * pivots.each)?;
            with_number!(self.kind, [T; P] => {
                let launch = if is_in_turn {
                    swap_in_turn::launch::<T, P>
                } else {
                    swap_at_once::launch::<T, P>
                };
                let a = run.elements::<[T; P]>()?;
                // SAFETY: each group has its own checked columns, and keeps any pivot within them.
                unsafe { launch(self.queue, groups * run.items, a, pivots.view(), run.shape, swaps) }
            })
        })
    }

    /// Solves with the factors of LU. Those that were made without pivoting have no `pivots`.
    pub(crate) fn solve_lu(
        &self,
        transpose: Transpose,
        factors: Operand,
        pivots: Option<Pivots>,
        b: Operand,
    ) -> Result<()> {
        let exchange = |backward| match pivots {
            Some(pivots) => self.exchange_rows(b, pivots, 0..b.rows, backward),
            None => Ok(()),
        };
        let triangles = [lower(factors, Diagonal::Unit), upper(factors)];
        if transpose == Transpose::None {
            exchange(false)?;
            return triangles.into_iter().try_for_each(|it| self.solve_triangle(it, b));
        }
        let conjugates = transpose == Transpose::Conjugate && self.kind.is_complex();
        for triangle in triangles.into_iter().rev() {
            self.solve_triangle(triangle.transpose().conjugate_if(conjugates), b)?;
        }
        exchange(true)
    }

    /// Solves with Cholesky's factor, which is the stored triangle of `factor`.
    pub(crate) fn solve_cholesky(&self, factor: Operand, b: Operand) -> Result<()> {
        let left = match factor.triangle() {
            Some(Triangle::Upper) => self.adjoint(upper(factor)),
            _ => lower(factor, Diagonal::NonUnit),
        };
        self.solve_triangle(left, b)?;
        self.solve_triangle(self.adjoint(left), b)
    }

    pub(crate) fn set_identity(&self, a: Operand) -> Result<()> {
        let zeros = Transfer::new(self.kind, c64::ZERO, a, a, self.batch);
        self.engine.transfer(&Transfer { from: None, ..zeros })?;
        self.for_each_run(&a, 1, |run| {
            with_number!(self.kind, [T; P] => {
                let a = run.elements::<[T; P]>()?;
                // SAFETY: each group has a checked, square matrix.
                unsafe { set_diagonal_to_one::launch::<T, P>(self.queue, run.items, a, run.shape) }
            })
        })
    }
}
