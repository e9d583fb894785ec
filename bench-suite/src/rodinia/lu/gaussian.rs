//! The solution of `A x = b`, by elimination without pivoting.

use std::path::PathBuf;

use xpu::blas::{Diagonal, Matrix, Triangle};
use xpu::{Buffer, Device};

use super::factor::Factors;
use super::{decaying, dot, input, order};
use crate::rodinia::{Benchmark, Outputs, Param, Params, Run, Work};
use crate::{Precision, Result, verify};

pub struct Gaussian {
    a: Vec<f32>,
    b: Vec<f32>,
    /// The residual that is allowed, relative to the terms of a row.
    tolerance: f64,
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
        Ok(Self { a: decaying(n, 0.01), b: vec![1.0; n], tolerance: 1e-5 })
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let input::Input { matrix: a, mut vectors } =
            input::read(&files[0], &["b", "the known solution"], params)?;
        // Without pivoting, the elements of a general matrix grow, and its errors with them.
        Ok(Self { a, b: vectors.remove(0), tolerance: 2e-3 })
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        let (b, x) = (device.upload(&self.b)?, device.zeros(self.b.len())?);
        Ok(Box::new(OnDevice { factors: Factors::new(device, &self.a)?, b, x }))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let x = outputs.to_f64("x")?;
        self.a.chunks(x.len()).zip(&self.b).enumerate().try_for_each(|(i, (row, &b))| {
            let (product, size) = dot(row, x.iter().map(|&it| (it, it.abs())));
            verify::that(
                (product - f64::from(b)).abs() <= self.tolerance * size && size.is_finite(),
                || {
                    format!(
                        "row {i} of A x is {product} where b is {b}; does the matrix need pivoting?"
                    )
                },
            )
        })
    }

    fn work(&self, _: &Outputs) -> Work {
        Work::flops(2.0 / 3.0 * (self.b.len() as f64).powi(3))
    }
}

struct OnDevice {
    factors: Factors,
    b: Buffer<f32>,
    x: Buffer<f32>,
}

impl Run for OnDevice {
    fn reset(&mut self) -> Result<()> {
        self.b.view().copy_to(&mut self.x)?;
        self.factors.reset()
    }

    fn run(&mut self) -> Result<()> {
        self.factors.factor()?;
        let Factors { blas, n, matrix, .. } = &self.factors;
        for (triangle, diagonal) in
            [(Triangle::Lower, Diagonal::Unit), (Triangle::Upper, Diagonal::NonUnit)]
        {
            blas.trsv(
                Matrix::row_major(matrix, *n, *n).triangular(triangle, diagonal),
                &mut self.x,
            )?;
        }
        Ok(())
    }

    fn outputs(&mut self) -> Result<Outputs> {
        Ok(Outputs::new().with("x", self.x.to_vec()?))
    }
}
