//! A problem as a call of xpu's BLAS.

use xpu::blas::{
    Blas, DType, Diagonal, Element, Elements, Entry, Index, Layout, Matrix, MatrixMut, MatrixOf,
    Result, Side, Triangle, c32, c64, for_entry, form, storage,
};
use xpu::{Buffer, View, ViewMut};

use super::problem::{Problem, Storage, Transpose};
use super::routine::{Operation, Scheme};

/// Makes every call of one run.
pub(super) fn run(
    blas: &Blas,
    problem: &Problem,
    inputs: &[Buffer<u8>; 2],
    output: &mut Buffer<u8>,
) -> Result<()> {
    match (problem.operation().solves(), problem.kind()) {
        (true, DType::F32) => solve::<f32>(blas, problem, inputs, output),
        (true, DType::F64) => solve::<f64>(blas, problem, inputs, output),
        (true, DType::C32) => solve::<c32>(blas, problem, inputs, output),
        (true, _) => solve::<c64>(blas, problem, inputs, output),
        (false, kind) => for_entry!(kind, multiply(blas, problem, inputs, output)),
    }
}

impl Problem {
    fn triangle(&self) -> Triangle {
        if self.lower { Triangle::Lower } else { Triangle::Upper }
    }

    fn side(&self) -> Side {
        if self.right { Side::Right } else { Side::Left }
    }

    fn input<'a, T: Entry>(
        &self,
        inputs: &'a [Buffer<u8>; 2],
        which: usize,
    ) -> Result<View<'a, T>> {
        let start = self.start(which, 0);
        Ok(inputs[which].view().cast::<T>()?.slice(start..)?)
    }

    #[inline]
    fn dense<'a, E: Elements<'a>>(&self, which: usize, elements: E) -> MatrixOf<'a, E> {
        let operand = &self.operands[which];
        let matrix = MatrixOf::<E>::new(
            elements,
            Layout::ColumnMajor,
            operand.rows,
            operand.columns,
            operand.ld,
        );
        if self.batch > 1 { matrix.strided_batch(self.batch, operand.span) } else { matrix }
    }

    #[inline]
    fn packed<'a, E: Elements<'a>>(
        &self,
        elements: E,
    ) -> MatrixOf<'a, E, form::General, storage::Packed> {
        MatrixOf::<E, _, _>::packed(elements, Layout::ColumnMajor, self.n)
    }

    #[inline]
    fn banded<'a, T: Entry>(
        &self,
        elements: View<'a, T>,
    ) -> Matrix<'a, T, form::General, storage::Banded> {
        let operand = &self.operands[0];
        let widths = if let Storage::Band { below, above } = operand.storage {
            (below, above)
        } else {
            (0, 0)
        };
        Matrix::banded(
            elements,
            Layout::ColumnMajor,
            (operand.rows, operand.columns),
            widths,
            operand.ld,
        )
    }

    #[inline]
    fn turned<'a, T: Entry, F, S>(
        &self,
        which: usize,
        matrix: Matrix<'a, T, F, S>,
    ) -> Matrix<'a, T, F, S> {
        match self.transposes[which] {
            Transpose::No => matrix,
            Transpose::Yes => matrix.t(),
            Transpose::Conjugate => matrix.h(),
        }
    }

    #[inline]
    fn triangular<'a, T: Entry, S>(
        &self,
        matrix: Matrix<'a, T, form::General, S>,
    ) -> Matrix<'a, T, form::Triangular, S> {
        let diagonal = if self.unit { Diagonal::Unit } else { Diagonal::NonUnit };
        self.turned(0, matrix.triangular(self.triangle(), diagonal))
    }

    #[inline]
    fn each_call<T: Entry>(
        &self,
        output: &mut Buffer<u8>,
        mut call: impl FnMut(ViewMut<T>) -> Result<()>,
    ) -> Result<()> {
        let (mut output, length) =
            (output.view_mut().cast::<T>()?, self.operands[2].span * self.batch);
        let first = self.start(2, 0);
        (0..self.calls).try_for_each(|index| {
            call(output.slice_mut(first + index * length..first + (index + 1) * length)?)
        })
    }
}

/// Evaluates `$body` with `$matrix` bound to A, in whichever storage the routine has.
macro_rules! with_a {
    ($problem:ident, $a:ident, |$matrix:ident| $body:expr) => {
        match $problem.name.routine.scheme {
            Scheme::Dense => {
                let $matrix = $problem.dense(0, $a);
                $body
            }
            Scheme::Packed => {
                let $matrix = $problem.packed($a);
                $body
            }
            Scheme::Band => {
                let $matrix = $problem.banded($a);
                $body
            }
        }
    };
}

fn solve<T: xpu::blas::Field>(
    blas: &Blas,
    p: &Problem,
    inputs: &[Buffer<u8>; 2],
    output: &mut Buffer<u8>,
) -> Result<()> {
    let a = p.input::<T>(inputs, 0)?;
    p.each_call(output, |c| match p.operation() {
        Operation::Trsm => blas.trsm(p.side(), T::ONE, p.triangular(p.dense(0, a)), p.dense(2, c)),
        _ => with_a!(p, a, |a| blas.trsv(p.triangular(a), c)),
    })
}

fn multiply<T: Entry>(
    blas: &Blas,
    p: &Problem,
    inputs: &[Buffer<u8>; 2],
    output: &mut Buffer<u8>,
) -> Result<()> {
    let (a, b) = (p.input::<T>(inputs, 0)?, p.input::<T>(inputs, 1)?);
    let [alpha, beta] = [p.alpha, p.beta].map(|it| T::Wide::from_c64(it.into()));
    let [real_alpha, real_beta] = [p.alpha, p.beta].map(|it| T::Real::from_c64(it.into()));
    let (half, side, routine) = (p.triangle(), p.side(), p.name.routine);
    let (conjugates, packed) = (routine.conjugates(), routine.scheme == Scheme::Packed);
    let factor = |which, elements| p.turned(0, p.dense(which, elements));
    // The Hermitian routines are the symmetric ones for a real type.
    p.each_call(output, |c: ViewMut<T>| match routine.operation {
        Operation::Axpy => blas.axpy(alpha, a, c),
        Operation::Scal => blas.scal(alpha, c),
        Operation::Copy => blas.copy(a, c),
        Operation::Dot if conjugates => blas.dotc_into(a, b, c.cast()?),
        Operation::Dot => blas.dot_into(a, b, c.cast()?),
        Operation::Nrm2 => blas.nrm2_into(a, c.cast()?),
        Operation::Asum => blas.asum_into(a, c.cast()?),
        Operation::Iamax => blas.iamax_into(a, Index::FromOne(c.cast()?)),
        Operation::Gemv if routine.scheme == Scheme::Band => {
            blas.gemv(alpha, p.turned(0, p.banded(a)), b, beta, c)
        }
        Operation::Gemv => blas.gemv(alpha, factor(0, a), b, beta, c),
        Operation::Symv => with_a!(p, a, |a| blas.hemv(alpha, a.hermitian(half), b, beta, c)),
        Operation::Trmv => with_a!(p, a, |a| blas.trmv(p.triangular(a), c)),
        Operation::Ger if conjugates => blas.gerc(alpha, a, b, p.dense(2, c)),
        Operation::Ger => blas.ger(alpha, a, b, p.dense(2, c)),
        Operation::Syr if packed => blas.her(real_alpha, a, p.packed(c).hermitian(half)),
        Operation::Syr => blas.her(real_alpha, a, p.dense(2, c).hermitian(half)),
        Operation::Syr2 if packed => blas.her2(alpha, a, b, p.packed(c).hermitian(half)),
        Operation::Syr2 => blas.her2(alpha, a, b, p.dense(2, c).hermitian(half)),
        operation => {
            let c: MatrixMut<T> = p.dense(2, c);
            match (operation, conjugates) {
                (Operation::Symm, true) => {
                    blas.hemm(side, alpha, p.dense(0, a).hermitian(half), p.dense(1, b), beta, c)
                }
                (Operation::Symm, _) => {
                    blas.symm(side, alpha, p.dense(0, a).symmetric(half), p.dense(1, b), beta, c)
                }
                (Operation::Syrk, true) => {
                    blas.herk(real_alpha, factor(0, a), real_beta, c.hermitian(half))
                }
                (Operation::Syrk, _) => blas.syrk(alpha, factor(0, a), beta, c.symmetric(half)),
                (Operation::Syr2k, true) => {
                    blas.her2k(alpha, factor(0, a), factor(1, b), real_beta, c.hermitian(half))
                }
                (Operation::Syr2k, _) => {
                    blas.syr2k(alpha, factor(0, a), factor(1, b), beta, c.symmetric(half))
                }
                (Operation::Trmm, _) => blas.trmm(side, alpha, p.triangular(p.dense(0, a)), c),
                _ => blas.gemm(alpha, factor(0, a), p.turned(1, p.dense(1, b)), beta, c),
            }
        }
    })
}
