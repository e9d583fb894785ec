//! The factorisations, and their solves and inverses. All but the refined solve take batches.

use xpu_core::{View, ViewMut};

use super::Blas;
use crate::check::Call;
use crate::form::Hermitian;
use crate::primitive::{Memory, Operand};
use crate::solver::{self, Failure, Pivots, Refinement, Solver, Transpose};
use crate::view::{Items, MatrixOf};
use crate::{Error, Field, Matrix, MatrixMut, Result};

impl Blas {
    /// Factors `a` in place with partial pivoting, as `p * l * u`, and waits for that.
    ///
    /// `l` has a unit diagonal, which is not stored. Row `i` was exchanged with row `pivots[i]`, for
    /// each `i` in turn and counting from 0. A matrix has as many pivots as its shorter side.
    ///
    /// # Errors
    ///
    /// [`Error::Singular`] if a pivot is exactly zero. Every matrix has then been factored all the same.
    pub fn getrf<'a, T: Field>(
        &self,
        a: MatrixMut<T>,
        pivots: impl Into<ViewMut<'a, u32>>,
    ) -> Result<()> {
        let call = self.call::<T>("getrf").batched_like(a.items);
        call.result("a", &a, (a.rows(), a.columns()))?;
        let pivots = call.pivots(pivots.into().into(), &a)?;
        self.factor_pivoted(call, a.operand, pivots)
    }

    /// Factors `a` in place as `l * u`, exchanging no rows, and waits for that.
    ///
    /// That is stable for a positive definite or diagonally dominant matrix. For any other, use
    /// [`getrf`](Self::getrf).
    ///
    /// # Errors
    ///
    /// [`Error::ZeroPivot`] if a pivot is zero, or it or its reciprocal is not finite.
    pub fn getrf_unpivoted<T: Field>(&self, a: MatrixMut<T>) -> Result<()> {
        let call = self.call::<T>("getrf_unpivoted").batched_like(a.items);
        call.result("a", &a, (a.rows(), a.columns()))?;
        let Some(solver) = self.solver(call, &a.operand) else { return Ok(()) };
        let Some(failure) = solver.factor_unpivoted(a.operand)? else { return Ok(()) };
        let (routine, item) = (call.routine, call.item_of(failure));
        Err(Error::ZeroPivot { routine, item, column: failure.column })
    }

    /// Solves for the columns of `b`, in place, with the results of [`getrf`](Self::getrf).
    pub fn getrs<'a, T: Field>(
        &self,
        transpose: Transpose,
        factors: Matrix<T>,
        pivots: impl Into<View<'a, u32>>,
        b: MatrixMut<T>,
    ) -> Result<()> {
        let call = self.checked_system::<T, _, _>("getrs", "factors", &factors, &b)?;
        let pivots = Some(call.pivots(pivots.into(), &factors)?);
        let Some(solver) = self.solver(call, &b.operand) else { return Ok(()) };
        solver.solve_lu(transpose, factors.operand, pivots, b.operand)
    }

    /// Solves for the columns of `b`, in place, with the result of
    /// [`getrf_unpivoted`](Self::getrf_unpivoted).
    pub fn getrs_unpivoted<T: Field>(
        &self,
        transpose: Transpose,
        factors: Matrix<T>,
        b: MatrixMut<T>,
    ) -> Result<()> {
        let call = self.checked_system::<T, _, _>("getrs_unpivoted", "factors", &factors, &b)?;
        let Some(solver) = self.solver(call, &b.operand) else { return Ok(()) };
        solver.solve_lu(transpose, factors.operand, None, b.operand)
    }

    /// Solves `a * x = b` into `b`: [`getrf`](Self::getrf), then [`getrs`](Self::getrs).
    ///
    /// # Errors
    ///
    /// [`Error::Singular`], and `b` is then unchanged.
    pub fn gesv<'a, T: Field>(
        &self,
        a: MatrixMut<T>,
        pivots: impl Into<ViewMut<'a, u32>>,
        b: MatrixMut<T>,
    ) -> Result<()> {
        let call = self.checked_system::<T, _, _>("gesv", "a", &a, &b)?;
        let factoring = call.batched_like(a.items);
        factoring.result("a", &a, (a.rows(), a.rows()))?;
        let pivots = call.pivots(pivots.into().into(), &a)?;
        self.factor_pivoted(factoring, a.operand, pivots)?;
        let Some(solver) = self.solver(call, &b.operand) else { return Ok(()) };
        solver.solve_lu(Transpose::None, a.operand, Some(pivots), b.operand)
    }

    /// Solves `a * x = b` in double precision, by factors in single precision and iterative
    /// refinement, and waits for that.
    ///
    /// If that converges, the residual is as small as [`gesv`](Self::gesv)'s and `a` is unchanged.
    /// Otherwise this falls back on `gesv`, and `a` holds its factors.
    ///
    /// # Errors
    ///
    /// [`Error::Singular`] if the matrix is singular in double precision too.
    #[doc(alias = "dsgesv", alias = "zcgesv")]
    pub fn gesv_refined<'a, T: Field<Real = f64>>(
        &self,
        a: MatrixMut<T>,
        pivots: impl Into<ViewMut<'a, u32>>,
        b: Matrix<T>,
        x: MatrixMut<T>,
    ) -> Result<Refinement> {
        let call = self.call::<T>("gesv_refined");
        call.result("a", &a, (a.rows(), a.rows()))?;
        call.matrix("b", &b, (a.rows(), b.columns()))?;
        call.result("x", &x, (a.rows(), b.columns()))?;
        let pivots = call.pivots(pivots.into().into(), &a)?;
        let Some(solver) = self.solver(call, &x.operand) else {
            return Ok(Refinement::Converged { steps: 0 });
        };
        let refinement = solver.refine(a.operand, pivots.memory, b.operand, x.operand)?;
        if !matches!(refinement, Refinement::Converged { .. }) {
            self.factor_pivoted(call, a.operand, pivots)?;
            solver.copy(b.operand, x.operand)?;
            solver.solve_lu(Transpose::None, a.operand, Some(pivots), x.operand)?;
        }
        Ok(refinement)
    }

    /// Stores the inverse of a matrix, given the results of [`getrf`](Self::getrf).
    pub fn getri<'a, T: Field>(
        &self,
        factors: Matrix<T>,
        pivots: impl Into<View<'a, u32>>,
        inverse: MatrixMut<T>,
    ) -> Result<()> {
        let call = self.checked_inverse("getri", "factors", &factors, &inverse)?;
        let pivots = Some(call.pivots(pivots.into(), &factors)?);
        let Some(solver) = self.solver(call, &inverse.operand) else { return Ok(()) };
        solver.set_identity(inverse.operand)?;
        solver.solve_lu(Transpose::None, factors.operand, pivots, inverse.operand)
    }

    /// Factors a positive definite `a` in place, and waits for that. A lower triangle becomes the `l`
    /// of `l * adjoint(l)`, and an upper one the `u` of `adjoint(u) * u`.
    ///
    /// # Errors
    ///
    /// [`Error::NotPositiveDefinite`]. That matrix's triangle then holds nothing of use.
    #[doc(alias = "cholesky")]
    pub fn potrf<T: Field>(&self, a: MatrixMut<T, Hermitian>) -> Result<()> {
        let call = self.call::<T>("potrf").batched_like(a.items);
        call.result("a", &a, (a.rows(), a.rows()))?;
        self.factor_cholesky(call, a.operand)
    }

    /// Solves for the columns of `b`, in place, with the result of [`potrf`](Self::potrf).
    pub fn potrs<T: Field>(&self, factor: Matrix<T, Hermitian>, b: MatrixMut<T>) -> Result<()> {
        let call = self.checked_system::<T, _, _>("potrs", "factor", &factor, &b)?;
        let Some(solver) = self.solver(call, &b.operand) else { return Ok(()) };
        solver.solve_cholesky(factor.operand, b.operand)
    }

    /// Solves `a * x = b` into `b`: [`potrf`](Self::potrf), then [`potrs`](Self::potrs).
    ///
    /// # Errors
    ///
    /// [`Error::NotPositiveDefinite`], and `b` is then unchanged.
    pub fn posv<T: Field>(&self, a: MatrixMut<T, Hermitian>, b: MatrixMut<T>) -> Result<()> {
        let call = self.checked_system::<T, _, _>("posv", "a", &a, &b)?;
        let factoring = call.batched_like(a.items);
        factoring.result("a", &a, (a.rows(), a.rows()))?;
        self.factor_cholesky(factoring, a.operand)?;
        let Some(solver) = self.solver(call, &b.operand) else { return Ok(()) };
        solver.solve_cholesky(a.operand, b.operand)
    }

    /// Stores both triangles of a matrix's inverse, given the result of [`potrf`](Self::potrf).
    pub fn potri<T: Field>(
        &self,
        factor: Matrix<T, Hermitian>,
        inverse: MatrixMut<T>,
    ) -> Result<()> {
        let call = self.checked_inverse("potri", "factor", &factor, &inverse)?;
        let Some(solver) = self.solver(call, &inverse.operand) else { return Ok(()) };
        solver.set_identity(inverse.operand)?;
        solver.solve_cholesky(factor.operand, inverse.operand)
    }

    /// What runs `call`, unless its `result` is empty.
    fn solver(&self, call: Call, result: &Operand) -> Option<Solver<'_>> {
        let Call { kind, batch, .. } = call;
        let is_empty = result.rows == 0 || result.columns == 0 || batch == 0;
        (!is_empty).then_some(Solver {
            queue: &self.queue,
            engine: &*self.engine,
            shortcut: self.shortcut(),
            kind,
            batch,
        })
    }

    fn factor_pivoted(&self, call: Call, a: Operand, pivots: Pivots) -> Result<()> {
        let Some(solver) = self.solver(call, &a) else { return Ok(()) };
        let Some(failure) = solver.factor_pivoted(a, pivots.memory)? else { return Ok(()) };
        let (routine, item) = (call.routine, call.item_of(failure));
        Err(Error::Singular { routine, item, column: failure.column })
    }

    fn factor_cholesky(&self, call: Call, a: Operand) -> Result<()> {
        let Some(solver) = self.solver(call, &a) else { return Ok(()) };
        let Some(failure) = solver.factor_unpivoted(a)? else { return Ok(()) };
        let (routine, item) = (call.routine, call.item_of(failure));
        Err(Error::NotPositiveDefinite { routine, item, column: failure.column })
    }

    fn checked_system<T: Field, E, F>(
        &self,
        routine: &'static str,
        name: &'static str,
        a: &MatrixOf<E, F>,
        b: &MatrixMut<T>,
    ) -> Result<Call<'_>> {
        let call = self.call::<T>(routine).batched_like(b.items);
        let order = a.operand.rows;
        call.matrix(name, a, (order, order))?;
        call.result("b", b, (order, b.columns()))?;
        Ok(call)
    }

    fn checked_inverse<T: Field, F>(
        &self,
        routine: &'static str,
        name: &'static str,
        factors: &Matrix<T, F>,
        inverse: &MatrixMut<T>,
    ) -> Result<Call<'_>> {
        let call = self.call::<T>(routine).batched_like(inverse.items);
        let shape = (factors.rows(), factors.rows());
        call.matrix(name, factors, shape)?;
        call.result("inverse", inverse, shape)?;
        Ok(call)
    }
}

impl Call<'_> {
    /// Checks a matrix that the solvers' own kernels write.
    fn result<E, F>(
        &self,
        argument: &'static str,
        matrix: &MatrixOf<E, F>,
        shape: (usize, usize),
    ) -> Result<()> {
        self.matrix(argument, matrix, shape)?;
        self.distinct_matrices(argument, &matrix.operand)?;
        let is_empty = shape.0 == 0 || shape.1 == 0 || self.batch == 0;
        let span = if is_empty { 0 } else { solver::span(&matrix.operand) };
        if span > solver::LONGEST {
            let most = solver::LONGEST;
            let problem = format!(
                "spans {span} elements, and the solvers take {most}; store it with no padding, or \
                 work on it in blocks"
            );
            return Err(self.invalid(argument, problem));
        }
        Ok(())
    }

    /// Checks that there are pivots for each of `a`'s matrices.
    fn pivots<'p, E>(&self, pivots: View<'p, u32>, a: &MatrixOf<E>) -> Result<Pivots<'p>> {
        let order = a.operand.rows.min(a.operand.columns);
        let (count, each) = match a.items {
            Items::Batch(count) => (count.saturating_mul(order), order),
            _ => (order, 0),
        };
        let memory = self.elements("pivots", Memory::new(pivots), count, size_of::<u32>())?;
        Ok(Pivots { memory, each })
    }

    fn item_of(&self, failure: Failure) -> Option<usize> {
        (self.batch > 1).then_some(failure.item)
    }
}
