//! The routines over one matrix and vectors. The matrix's storage picks among BLAS's names: `symv`
//! on a packed matrix is spmv, and on a banded one sbmv.

use super::Blas;
use crate::form::{General, Hermitian, Symmetric, Triangular};
use crate::primitive::{MatrixVector, RankUpdate, VectorSolve};
use crate::storage::{DenseOrBanded, DenseOrPacked};
use crate::view::Items;
use crate::{Element, Entry, Field, Matrix, MatrixMut, Result, Vector, VectorMut, c64, decompose};

/// Which terms a rank update adds.
#[derive(Clone, Copy)]
struct Terms {
    conjugate_y: bool,
    mirrored: bool,
}

const PLAIN: Terms = Terms { conjugate_y: false, mirrored: false };
const CONJUGATED: Terms = Terms { conjugate_y: true, mirrored: false };

impl Blas {
    /// `y = alpha * a * x + beta * y`. It takes batches. With an empty `a`, `y` is left alone.
    #[doc(alias = "gbmv")]
    #[inline(always)]
    pub fn gemv<'a, T: Entry>(
        &self,
        alpha: T::Wide,
        a: Matrix<T, General, impl DenseOrBanded>,
        x: impl Into<Vector<'a, T>>,
        beta: T::Wide,
        y: impl Into<VectorMut<'a, T>>,
    ) -> Result<()> {
        self.multiply_vector("gemv", alpha, &a, &x.into(), beta, &y.into())
    }

    /// `y = alpha * a * x + beta * y` for a symmetric `a`.
    #[doc(alias = "spmv", alias = "sbmv")]
    #[inline]
    pub fn symv<'a, T: Entry, S>(
        &self,
        alpha: T::Wide,
        a: Matrix<T, Symmetric, S>,
        x: impl Into<Vector<'a, T>>,
        beta: T::Wide,
        y: impl Into<VectorMut<'a, T>>,
    ) -> Result<()> {
        self.multiply_vector("symv", alpha, &a, &x.into(), beta, &y.into())
    }

    /// `y = alpha * a * x + beta * y` for a Hermitian `a`.
    #[doc(alias = "hpmv", alias = "hbmv")]
    #[inline]
    pub fn hemv<'a, T: Entry, S>(
        &self,
        alpha: T::Wide,
        a: Matrix<T, Hermitian, S>,
        x: impl Into<Vector<'a, T>>,
        beta: T::Wide,
        y: impl Into<VectorMut<'a, T>>,
    ) -> Result<()> {
        self.multiply_vector("hemv", alpha, &a, &x.into(), beta, &y.into())
    }

    /// `x = a * x` for a triangular `a`.
    #[doc(alias = "tpmv", alias = "tbmv")]
    #[inline]
    pub fn trmv<'a, T: Entry, S>(
        &self,
        a: Matrix<T, Triangular, S>,
        x: impl Into<VectorMut<'a, T>>,
    ) -> Result<()> {
        let (call, x) = (self.call::<T>("trmv"), x.into());
        call.matrix("a", &a, (a.rows(), a.rows()))?;
        call.spaced_vector("x", &x, a.rows())?;
        let (a, x, alpha, beta) = (&a.operand, &x.strided, c64::ONE, c64::ZERO);
        let problem = MatrixVector { kind: T::DTYPE, alpha, a, x, beta, y: x, batch: 1 };
        decompose::matrix_vector(&*self.engine, &problem)
    }

    /// `x = inverse(a) * x` for a triangular `a`, by substitution. A singular `a` gives
    /// infinities or NaN.
    #[doc(alias = "tpsv", alias = "tbsv")]
    #[inline]
    pub fn trsv<'a, T: Field, S>(
        &self,
        a: Matrix<T, Triangular, S>,
        x: impl Into<VectorMut<'a, T>>,
    ) -> Result<()> {
        let (call, x) = (self.call::<T>("trsv"), x.into());
        call.matrix("a", &a, (a.rows(), a.rows()))?;
        call.spaced_vector("x", &x, a.rows())?;
        if x.is_empty() {
            return Ok(());
        }
        self.engine.vector_solve(&VectorSolve { kind: T::DTYPE, a: &a.operand, x: &x.strided })
    }

    /// `a += alpha * x * transpose(y)`
    #[doc(alias = "geru")]
    #[inline]
    pub fn ger<'a, T: Entry>(
        &self,
        alpha: T::Wide,
        x: impl Into<Vector<'a, T>>,
        y: impl Into<Vector<'a, T>>,
        a: MatrixMut<T>,
    ) -> Result<()> {
        self.update("ger", PLAIN, alpha.to_c64(), &x.into(), &y.into(), &a)
    }

    /// `a += alpha * x * adjoint(y)`
    #[inline]
    pub fn gerc<'a, T: Entry>(
        &self,
        alpha: T::Wide,
        x: impl Into<Vector<'a, T>>,
        y: impl Into<Vector<'a, T>>,
        a: MatrixMut<T>,
    ) -> Result<()> {
        self.update("gerc", CONJUGATED, alpha.to_c64(), &x.into(), &y.into(), &a)
    }

    /// `a += alpha * x * transpose(x)` for a symmetric `a`.
    #[doc(alias = "spr")]
    #[inline]
    pub fn syr<'a, T: Entry>(
        &self,
        alpha: T::Wide,
        x: impl Into<Vector<'a, T>>,
        a: MatrixMut<T, Symmetric, impl DenseOrPacked>,
    ) -> Result<()> {
        let x = x.into();
        self.update("syr", PLAIN, alpha.to_c64(), &x, &x, &a)
    }

    /// `a += alpha * x * adjoint(x)` for a Hermitian `a`.
    #[doc(alias = "hpr")]
    #[inline]
    pub fn her<'a, T: Entry>(
        &self,
        alpha: T::Real,
        x: impl Into<Vector<'a, T>>,
        a: MatrixMut<T, Hermitian, impl DenseOrPacked>,
    ) -> Result<()> {
        let x = x.into();
        self.update("her", CONJUGATED, alpha.to_c64(), &x, &x, &a)
    }

    /// `a += alpha * x * transpose(y) + alpha * y * transpose(x)` for a symmetric `a`.
    #[doc(alias = "spr2")]
    #[inline]
    pub fn syr2<'a, T: Entry>(
        &self,
        alpha: T::Wide,
        x: impl Into<Vector<'a, T>>,
        y: impl Into<Vector<'a, T>>,
        a: MatrixMut<T, Symmetric, impl DenseOrPacked>,
    ) -> Result<()> {
        let terms = Terms { mirrored: true, ..PLAIN };
        self.update("syr2", terms, alpha.to_c64(), &x.into(), &y.into(), &a)
    }

    /// `a += alpha * x * adjoint(y) + conjugate(alpha) * y * adjoint(x)` for a Hermitian `a`.
    #[doc(alias = "hpr2")]
    #[inline]
    pub fn her2<'a, T: Entry>(
        &self,
        alpha: T::Wide,
        x: impl Into<Vector<'a, T>>,
        y: impl Into<Vector<'a, T>>,
        a: MatrixMut<T, Hermitian, impl DenseOrPacked>,
    ) -> Result<()> {
        let terms = Terms { mirrored: true, ..CONJUGATED };
        self.update("her2", terms, alpha.to_c64(), &x.into(), &y.into(), &a)
    }

    #[inline(always)]
    fn multiply_vector<T: Entry, F, S>(
        &self,
        routine: &'static str,
        alpha: T::Wide,
        a: &Matrix<T, F, S>,
        x: &Vector<T>,
        beta: T::Wide,
        y: &VectorMut<T>,
    ) -> Result<()> {
        let items = if routine == "gemv" { y.items } else { Items::One };
        let call = self.call::<T>(routine).batched_like(items);
        call.matrix("a", a, (a.rows(), a.columns()))?;
        call.spaced_vector("x", x, a.columns())?;
        call.spaced_vector("y", y, a.rows())?;
        call.distinct_vectors("y", &y.strided)?;
        let (alpha, beta, batch) = (alpha.to_c64(), beta.to_c64(), call.batch);
        let (a, x, y) = (&a.operand, &x.strided, &y.strided);
        if let Some(shortcut) = self.shortcut()
            && routine == "gemv"
            && batch == 1
            && shortcut.matrix_vector::<T>([alpha, beta], a, [x, y]).is_some()
        {
            return Ok(());
        }
        decompose::matrix_vector(
            &*self.engine,
            &MatrixVector { kind: T::DTYPE, alpha, a, x, beta, y, batch },
        )
    }

    #[inline(always)]
    fn update<T: Entry, F, S>(
        &self,
        routine: &'static str,
        Terms { conjugate_y, mirrored }: Terms,
        alpha: c64,
        x: &Vector<T>,
        y: &Vector<T>,
        a: &MatrixMut<T, F, S>,
    ) -> Result<()> {
        let call = self.call::<T>(routine);
        call.matrix("a", a, (a.rows(), a.columns()))?;
        call.spaced_vector("x", x, a.rows())?;
        call.spaced_vector("y", y, a.columns())?;
        if x.is_empty() || y.is_empty() || alpha == c64::ZERO {
            return Ok(());
        }
        let (kind, a, x, y) = (T::DTYPE, &a.operand, &x.strided, &y.strided);
        let conjugate_y = conjugate_y && kind.is_complex();
        if a.transposed {
            let (a, conjugated) = (&a.transpose(), [conjugate_y, false]);
            return self.engine.rank_update(&RankUpdate {
                kind,
                alpha,
                x: y,
                y: x,
                conjugated,
                mirrored,
                a,
            });
        }
        let conjugated = [false, conjugate_y];
        self.engine.rank_update(&RankUpdate { kind, alpha, x, y, conjugated, mirrored, a })
    }
}
