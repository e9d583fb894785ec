//! The routines over matrices. All of them take batches.

use super::Blas;
use crate::check::Call;
use crate::form::{Hermitian, Symmetric, Triangular};
use crate::primitive::{self, Product, Structure, Transfer};
use crate::{Element, Entry, Field, Matrix, MatrixMut, Result, c64, decompose};

/// Where the structured matrix stands in a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// `a * b`
    Left,
    /// `b * a`
    Right,
}

impl Blas {
    /// `c = alpha * a * b + beta * c`
    #[inline(always)]
    pub fn gemm<T: Entry>(
        &self,
        alpha: T::Wide,
        a: Matrix<T>,
        b: Matrix<T>,
        beta: T::Wide,
        c: MatrixMut<T>,
    ) -> Result<()> {
        let call = self.checked_product::<T, _>("gemm", Side::Left, &a, &b, &c)?;
        let (factors, operands) =
            ([alpha.to_c64(), beta.to_c64()], [&a.operand, &b.operand, &c.operand]);
        if let Some(shortcut) = self.shortcut()
            && call.batch == 1
            && shortcut.product::<T>(factors, operands).is_some()
        {
            return Ok(());
        }
        self.multiply(call, factors, operands, false)
    }

    /// One triangle of `c = alpha * a * b + beta * c`, for a product that is known to be symmetric.
    #[doc(alias = "gemmt")]
    #[inline]
    pub fn gemmtr<T: Entry>(
        &self,
        alpha: T::Wide,
        a: Matrix<T>,
        b: Matrix<T>,
        beta: T::Wide,
        c: MatrixMut<T, Symmetric>,
    ) -> Result<()> {
        let call = self.call::<T>("gemmtr").batched_like(c.items);
        call.matrix("a", &a, (a.rows(), a.columns()))?;
        call.matrix("b", &b, (a.columns(), a.rows()))?;
        call.matrix("c", &c, (a.rows(), a.rows()))?;
        call.distinct_matrices("c", &c.operand)?;
        let operands = [&a.operand, &b.operand, &c.operand];
        self.multiply(call, [alpha.to_c64(), beta.to_c64()], operands, false)
    }

    /// `c = alpha * a * b + beta * c` for a symmetric `a`, or `b * a` on the right.
    #[inline]
    pub fn symm<T: Entry>(
        &self,
        side: Side,
        alpha: T::Wide,
        a: Matrix<T, Symmetric>,
        b: Matrix<T>,
        beta: T::Wide,
        c: MatrixMut<T>,
    ) -> Result<()> {
        self.multiply_from("symm", side, [alpha, beta], &a, &b, &c)
    }

    /// `c = alpha * a * b + beta * c` for a Hermitian `a`, or `b * a` on the right.
    #[inline]
    pub fn hemm<T: Entry>(
        &self,
        side: Side,
        alpha: T::Wide,
        a: Matrix<T, Hermitian>,
        b: Matrix<T>,
        beta: T::Wide,
        c: MatrixMut<T>,
    ) -> Result<()> {
        self.multiply_from("hemm", side, [alpha, beta], &a, &b, &c)
    }

    /// `c = alpha * a * transpose(a) + beta * c` for a symmetric `c`.
    #[inline]
    pub fn syrk<T: Entry>(
        &self,
        alpha: T::Wide,
        a: Matrix<T>,
        beta: T::Wide,
        c: MatrixMut<T, Symmetric>,
    ) -> Result<()> {
        self.update_rank_k("syrk", [alpha.to_c64(), beta.to_c64()], &a, None, &c)
    }

    /// `c = alpha * a * adjoint(a) + beta * c` for a Hermitian `c`.
    #[inline]
    pub fn herk<T: Entry>(
        &self,
        alpha: T::Real,
        a: Matrix<T>,
        beta: T::Real,
        c: MatrixMut<T, Hermitian>,
    ) -> Result<()> {
        self.update_rank_k("herk", [alpha.to_c64(), beta.to_c64()], &a, None, &c)
    }

    /// `c = alpha * a * transpose(b) + alpha * b * transpose(a) + beta * c` for a symmetric `c`.
    #[inline]
    pub fn syr2k<T: Entry>(
        &self,
        alpha: T::Wide,
        a: Matrix<T>,
        b: Matrix<T>,
        beta: T::Wide,
        c: MatrixMut<T, Symmetric>,
    ) -> Result<()> {
        self.update_rank_k("syr2k", [alpha.to_c64(), beta.to_c64()], &a, Some(&b), &c)
    }

    /// `c = alpha * a * adjoint(b) + conjugate(alpha) * b * adjoint(a) + beta * c` for a Hermitian
    /// `c`.
    #[inline]
    pub fn her2k<T: Entry>(
        &self,
        alpha: T::Wide,
        a: Matrix<T>,
        b: Matrix<T>,
        beta: T::Real,
        c: MatrixMut<T, Hermitian>,
    ) -> Result<()> {
        self.update_rank_k("her2k", [alpha.to_c64(), beta.to_c64()], &a, Some(&b), &c)
    }

    /// `b = alpha * a * b` for a triangular `a`, or `b * a` on the right.
    #[inline]
    pub fn trmm<T: Entry>(
        &self,
        side: Side,
        alpha: T::Wide,
        a: Matrix<T, Triangular>,
        b: MatrixMut<T>,
    ) -> Result<()> {
        let problem = self.checked_triangular("trmm", side, alpha, &a, &b)?;
        decompose::triangular(&*self.engine, &problem, |engine, it| engine.triangular_product(it))
    }

    /// `b = alpha * inverse(a) * b` for a triangular `a`, or `b * inverse(a)` on the right. A
    /// singular `a` gives infinities or NaN.
    #[inline]
    pub fn trsm<T: Field>(
        &self,
        side: Side,
        alpha: T,
        a: Matrix<T, Triangular>,
        b: MatrixMut<T>,
    ) -> Result<()> {
        let problem = self.checked_triangular("trsm", side, alpha, &a, &b)?;
        decompose::triangular(&*self.engine, &problem, |engine, it| engine.solve(it))
    }

    /// `b = alpha * a`: a scaled copy, which transposes if `a` is a transpose or the layouts differ.
    #[inline]
    pub fn omatcopy<T: Entry>(&self, alpha: T::Wide, a: Matrix<T>, b: MatrixMut<T>) -> Result<()> {
        let (call, shape) =
            (self.call::<T>("omatcopy").batched_like(b.items), (a.rows(), a.columns()));
        call.matrix("a", &a, shape)?;
        call.matrix("b", &b, shape)?;
        call.distinct_matrices("b", &b.operand)?;
        if a.rows() == 0 || a.columns() == 0 || call.batch == 0 {
            return Ok(());
        }
        self.engine.transfer(&Transfer::new(
            T::DTYPE,
            alpha.to_c64(),
            a.operand,
            b.operand,
            call.batch,
        ))
    }

    #[inline(always)]
    fn checked_product<T: Entry, F>(
        &self,
        routine: &'static str,
        side: Side,
        a: &Matrix<T, F>,
        b: &Matrix<T>,
        c: &MatrixMut<T>,
    ) -> Result<Call<'_>> {
        let call = self.call::<T>(routine).batched_like(c.items);
        let (b_shape, c_shape) = match side {
            Side::Left => ((a.columns(), b.columns()), (a.rows(), b.columns())),
            Side::Right => ((b.rows(), a.rows()), (b.rows(), a.columns())),
        };
        call.matrix("a", a, (a.rows(), a.columns()))?;
        call.matrix("b", b, b_shape)?;
        call.matrix("c", c, c_shape)?;
        call.distinct_matrices("c", &c.operand)?;
        Ok(call)
    }

    #[inline(always)]
    fn multiply(
        &self,
        call: Call,
        [alpha, beta]: [c64; 2],
        [a, b, c]: [&primitive::Operand; 3],
        mirrored: bool,
    ) -> Result<()> {
        let product = Product::new(call.kind, alpha, *a, *b, beta, *c);
        decompose::product(&*self.engine, &Product { mirrored, batch: call.batch, ..product })
    }

    #[inline(always)]
    fn multiply_from<T: Entry, F>(
        &self,
        routine: &'static str,
        side: Side,
        factors: [T::Wide; 2],
        a: &Matrix<T, F>,
        b: &Matrix<T>,
        c: &MatrixMut<T>,
    ) -> Result<()> {
        let call = self.checked_product(routine, side, a, b, c)?;
        let (a, b, c) = (&a.operand, &b.operand, &c.operand);
        let operands = if side == Side::Left { [a, b, c] } else { [b, a, c] };
        self.multiply(call, factors.map(Element::to_c64), operands, false)
    }

    #[inline(always)]
    fn update_rank_k<T: Entry, F>(
        &self,
        routine: &'static str,
        factors: [c64; 2],
        a: &Matrix<T>,
        b: Option<&Matrix<T>>,
        c: &MatrixMut<T, F>,
    ) -> Result<()> {
        let (call, shape) =
            (self.call::<T>(routine).batched_like(c.items), (a.rows(), a.columns()));
        call.matrix("a", a, shape)?;
        if let Some(b) = b {
            call.matrix("b", b, shape)?;
        }
        call.matrix("c", c, (a.rows(), a.rows()))?;
        call.distinct_matrices("c", &c.operand)?;
        let hermitian = matches!(c.operand.structure, Structure::Hermitian(_));
        let right = b.unwrap_or(a).operand.transpose().conjugate_if(hermitian);
        self.multiply(call, factors, [&a.operand, &right, &c.operand], b.is_some())
    }

    #[inline(always)]
    fn checked_triangular<'a, T: Entry>(
        &self,
        routine: &'static str,
        side: Side,
        alpha: T::Wide,
        a: &Matrix<'a, T, Triangular>,
        b: &MatrixMut<'a, T>,
    ) -> Result<primitive::Triangular<'a>> {
        let (call, order) = (self.call::<T>(routine).batched_like(b.items), a.rows());
        call.matrix("a", a, (order, order))?;
        call.matrix(
            "b",
            b,
            if side == Side::Left { (order, b.columns()) } else { (b.rows(), order) },
        )?;
        call.distinct_matrices("b", &b.operand)?;
        let (a, b) = (a.operand, b.operand);
        let (a, b) = if side == Side::Left { (a, b) } else { (a.transpose(), b.transpose()) };
        Ok(primitive::Triangular { kind: T::DTYPE, alpha: alpha.to_c64(), a, b, batch: call.batch })
    }
}
