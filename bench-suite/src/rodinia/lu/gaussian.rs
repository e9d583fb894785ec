//! The solution of `A x = b`, by elimination.

use std::path::{Path, PathBuf};

use xpu::blas::{Blas, Matrix, MatrixMut, Transpose};
use xpu::{Buffer, Device};

use super::reference::{self, Reference};
use super::{decaying, dot, input, order};
use crate::rodinia::{Benchmark, Outputs, Param, Params, Run, Work};
use crate::{Error, Precision, Result, verify};

const EPSILON: f64 = f32::EPSILON as f64;
/// From this condition number on, rounding the elements to `f32` can change a solution's first digit.
const WORST_CONDITION: f64 = 1e6;

pub struct Gaussian {
    a: Vec<f32>,
    b: Vec<f32>,
    /// Only for a file's system. The generated one is positive definite, and needs no pivoting.
    reference: Option<Reference>,
    /// The solution that the file gives.
    known: Option<Vec<f32>>,
}

impl Gaussian {
    /// The system of `file`, unless it is singular as far as `f32` can tell.
    fn general(file: &Path, a: Vec<f32>, b: Vec<f32>, known: Option<Vec<f32>>) -> Result<Self> {
        let reference = reference::solve(&a, &b);
        if reference.condition >= WORST_CONDITION {
            let row = reference.weakest + 1;
            return Err(Error::Invalid(format!(
                "the matrix in {} is singular, or too nearly so for f32: its condition number is \
                 {:.0e}, and row {row} is nearest to a combination of those before it",
                file.display(),
                reference.condition
            )));
        }
        Ok(Self { a, b, reference: Some(reference), known })
    }

    /// A stable solver leaves each equation a residual of a few roundings of its terms.
    fn verify_residual(&self, x: &[f64]) -> Result<()> {
        let largest = x.iter().fold(0.0, |most: f64, it| most.max(it.abs()));
        self.a.chunks(x.len()).zip(&self.b).enumerate().try_for_each(|(i, (row, &b))| {
            let (product, terms) = dot(row, x.iter().map(|&it| (it, it.abs())));
            // Where a row's unknowns are all zero, its terms are only the others' errors.
            let widest = row.iter().fold(0.0, |most: f32, it| most.max(it.abs()));
            let allowed = EPSILON * (32.0 * terms + 4.0 * f64::from(widest) * largest);
            verify::that((product - f64::from(b)).abs() <= allowed && allowed.is_finite(), || {
                format!("row {i} of A x is {product} where b is {b}")
            })
        })
    }
}

impl Benchmark for Gaussian {
    const NAME: &'static str = "gaussian";
    const ABOUT: &'static str = "the solution of a linear system";
    const PARAMS: &'static [Param] = &[order([70, 1024, 4096])];
    const INPUT: &'static str = "SYSTEM";
    const ODD_SETTINGS: &'static [&'static str] = &["n=1"];

    fn footprint(params: &Params) -> f64 {
        8.0 * params.product(&["n", "n"])
    }

    fn generate(params: &Params) -> Result<Self> {
        let n = params.count("n");
        Ok(Self { a: decaying(n, 0.01), b: vec![1.0; n], reference: None, known: None })
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let input::Input { matrix: a, mut vectors } =
            input::read(&files[0], &["b", "the known solution"], params)?;
        let (b, known) = (vectors.remove(0), vectors.pop());
        Self::general(&files[0], a, b, known)
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        let n = self.b.len();
        Ok(Box::new(OnDevice {
            blas: Blas::new(&device.queue())?,
            a: device.upload(&self.a)?,
            b: device.upload(&self.b)?,
            factors: device.zeros(n * n)?,
            pivots: self.reference.is_some().then(|| device.zeros(n)).transpose()?,
            x: device.zeros(n)?,
            correction: device.zeros(n)?,
        }))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let x = outputs.to_f64("x")?;
        self.verify_residual(&x)?;
        let Some(Reference { x: exact, condition, scales, .. }) = &self.reference else {
            return Ok(());
        };
        // What a stable solver reaches, but never less than two digits.
        let reach = (8.0 * EPSILON * (1.0 + condition)).min(0.01);
        for (j, ((&actual, &exact), scale)) in x.iter().zip(exact).zip(scales).enumerate() {
            verify::that((actual - exact).abs() <= reach * scale, || {
                format!(
                    "x[{j}] is {actual} where f64 gives {exact}; the matrix's condition number is \
                     {condition:.0e}"
                )
            })?;
            let Some(known) = self.known.as_ref().map(|it| f64::from(it[j])) else { continue };
            // The file may give only three digits.
            verify::that((actual - known).abs() <= reach * scale + 5e-3 * known.abs(), || {
                format!("x[{j}] is {actual} where the file's known solution has {known}")
            })?;
        }
        Ok(())
    }

    fn work(&self, _: &Device, _: &Outputs) -> Work {
        let elements = self.a.len() as f64;
        Work::bytes(12.0 * elements).matrix_flops(2.0 / 3.0 * elements.powf(1.5) + 2.0 * elements)
    }
}

struct OnDevice {
    blas: Blas,
    a: Buffer<f32>,
    b: Buffer<f32>,
    factors: Buffer<f32>,
    /// Only if the matrix may need pivoting.
    pivots: Option<Buffer<u32>>,
    x: Buffer<f32>,
    correction: Buffer<f32>,
}

impl Run for OnDevice {
    fn reset(&mut self) -> Result<()> {
        self.b.view().copy_to(&mut self.x)?;
        Ok(self.a.view().copy_to(&mut self.factors)?)
    }

    fn run(&mut self) -> Result<()> {
        let Self { blas, a, b, factors, pivots, x, correction } = self;
        let n = b.len();
        let mut factors = MatrixMut::row_major(factors, n, n);
        let solution = MatrixMut::column_major(&mut *x, n, 1);
        let Some(pivots) = pivots else {
            blas.getrf_unpivoted(factors.view_mut())?;
            return Ok(blas.getrs_unpivoted(Transpose::None, factors.view(), solution)?);
        };
        blas.gesv(factors.view_mut(), &mut *pivots, solution)?;
        // One step of refinement makes the solution stable however the equations are scaled.
        blas.copy(&*b, &mut *correction)?;
        blas.gemv(-1.0, Matrix::row_major(&*a, n, n), &*x, 1.0, &mut *correction)?;
        let residual = MatrixMut::column_major(&mut *correction, n, 1);
        blas.getrs(Transpose::None, factors.view(), &*pivots, residual)?;
        Ok(blas.axpy(1.0, &*correction, x)?)
    }

    fn outputs(&mut self) -> Result<Outputs> {
        Ok(Outputs::new().with("x", self.x.to_vec()?))
    }
}
