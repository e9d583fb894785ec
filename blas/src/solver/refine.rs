//! A solve in double precision by factors in single precision and iterative refinement.

use xpu_core::{Buffer, DType};

use super::kernels::{Lines, convert};
use super::{Pivots, Solver, Transpose, span};
use crate::Result;
use crate::primitive::{Memory, Operand};

/// LAPACK's limit.
const MOST_STEPS: usize = 30;
/// The share of a row's rounding under which a further step gains little.
const GOAL: f64 = 0.08;

/// How [`gesv_refined`](crate::Blas::gesv_refined) came to its solution. In every case but the first
/// it factored the matrix in double precision instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refinement {
    /// By the factors in single precision.
    Converged {
        /// The corrections that followed the first solve.
        steps: usize,
    },
    /// A number is past the range of single precision, or is NaN.
    OutOfRange,
    /// The matrix is singular in single precision.
    SingularInSingle,
    /// The residual did not get small enough.
    Stalled,
}

/// For each stored line of a matrix, its largest real or imaginary part and the sum of their magnitudes.
type Sizes = Buffer<[f64; 2]>;

impl Solver<'_> {
    /// Solves into `x` if that converges. `a` and `b` are only read.
    pub(crate) fn refine(
        &self,
        a: Operand,
        pivots: Memory,
        b: Operand,
        x: Operand,
    ) -> Result<Refinement> {
        let narrow_kind = if self.kind.is_complex() { DType::C32 } else { DType::F32 };
        let single = Solver { kind: narrow_kind, ..*self };
        let (n, sides) = (b.rows, b.columns);
        let mut factors = self.room::<u8>(n * n * narrow_kind.size())?;
        let factors = Operand::dense(Memory::new(factors.view_mut()), n, n, n);
        let factors = Operand { transposed: a.transposed, ..factors };
        let mut a_sizes = self.room(n)?;
        self.convert(a, factors, &mut a_sizes, false)?;
        let a_sizes = self.download(&a_sizes)?;
        if !a_sizes.iter().all(is_in_range) {
            return Ok(Refinement::OutOfRange);
        }
        if single.factor_pivoted(factors, pivots)?.is_some() {
            return Ok(Refinement::SingularInSingle);
        }
        let tolerance = self.rounding_of_a_row(&a_sizes);

        let room = |kind: DType| self.room::<u8>(n * sides * kind.size());
        let mut rooms = [room(self.kind)?, room(self.kind)?, room(narrow_kind)?];
        self.queue.fill(&mut rooms[0], 0)?;
        let [solution, residual, correction] =
            rooms.each_mut().map(|it| Operand::dense(Memory::new(it.view_mut()), n, sides, n));
        let mut solution_sizes = self.room(sides)?;
        let mut residual_sizes = self.room(sides)?;
        self.copy(b, residual)?;
        self.convert(residual, correction, &mut residual_sizes, false)?;
        let pivots = Some(Pivots { memory: pivots, each: 0 });
        let mut least_excess = f64::INFINITY;
        for steps in 0..=MOST_STEPS {
            single.solve_lu(Transpose::None, factors, pivots, correction)?;
            self.convert(correction, solution, &mut solution_sizes, true)?;
            self.copy(b, residual)?;
            self.subtract_product(a, solution, residual)?;
            self.convert(residual, correction, &mut residual_sizes, false)?;

            let residuals = self.download(&residual_sizes)?;
            if !residuals.iter().all(is_in_range) {
                return Ok(Refinement::OutOfRange);
            }
            // Where both are zero the quotient is NaN, which `max` passes over.
            let excess = (residuals.iter().zip(self.download(&solution_sizes)?))
                .map(|([residual, _], [solution, _])| residual / (solution * tolerance))
                .fold(0.0, f64::max);
            // Rounding may keep a residual over that. It is then enough to pass LAPACK's test.
            let has_settled = excess > least_excess / 2.0 || steps == MOST_STEPS;
            if excess <= GOAL || has_settled && excess <= (n as f64).sqrt() {
                self.copy(solution, x)?;
                return Ok(Refinement::Converged { steps });
            }
            if excess >= least_excess {
                break;
            }
            least_excess = excess;
        }
        Ok(Refinement::Stalled)
    }

    /// At most one rounding of the matrix's largest row sum, by which LAPACK measures a residual.
    fn rounding_of_a_row(&self, sizes: &[[f64; 2]]) -> f64 {
        let mean_sum = sizes.iter().map(|[_, total]| total).sum::<f64>() / sizes.len() as f64;
        let norm = sizes.iter().fold(mean_sum, |most, [largest, _]| most.max(*largest));
        // LAPACK's measures of a complex number differ from these by factors of root 2 and 2.
        let caution = if self.kind.is_complex() { 3.0 } else { 1.0 };
        norm * f64::EPSILON / 2.0 / caution
    }

    /// Rounds `from` into `to`, or if it `widens`, adds it to `to`. Both have one layout.
    fn convert(&self, from: Operand, to: Operand, sizes: &mut Sizes, widens: bool) -> Result<()> {
        if self.engine.gpu().is_some_and(|gpu| gpu.is_dry_run()) {
            return Ok(self.queue.fill(sizes, [0.0; 2])?);
        }
        let parts = 1 + usize::from(self.kind.is_complex());
        let (run, count) = from.stored_shape();
        let [length, from_pitch, to_pitch] = [run, from.ld, to.ld].map(|it| (it * parts) as u32);
        let lines = Lines { length, from_pitch, to_pitch };
        let start = (from.offset + from.step.of(0)) * parts;
        let stored = start..start + span(&from) * parts;
        let (from, to) = (from.memory.view(), to.memory.view_mut());
        // SAFETY: each group has a checked line of each matrix, and a place in `sizes`.
        unsafe {
            if widens {
                let (from, to) = (from.cast::<f32>()?.slice(stored)?, to.cast::<f64>()?);
                convert::launch::<f32, f64, true>(self.queue, count, from, to, sizes, lines)?;
            } else {
                let (from, to) = (from.cast::<f64>()?.slice(stored)?, to.cast::<f32>()?);
                convert::launch::<f64, f32, false>(self.queue, count, from, to, sizes, lines)?;
            }
        }
        Ok(())
    }

    fn download(&self, sizes: &Sizes) -> Result<Vec<[f64; 2]>> {
        let mut values = vec![[0.0; 2]; sizes.len()];
        self.queue.copy(sizes, &mut values)?;
        Ok(values)
    }
}

fn is_in_range([largest, total]: &[f64; 2]) -> bool {
    *largest <= f32::MAX.into() && !total.is_nan()
}
