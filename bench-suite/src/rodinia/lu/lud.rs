//! The LU factors of a matrix.

use std::path::PathBuf;

use xpu::blas::{self, Blas, MatrixMut};
use xpu::{Buffer, Device};

use super::{decaying, dot, input, order};
use crate::rodinia::{Benchmark, Outputs, Param, Params, Run, Work};
use crate::{Error, Precision, Result, verify};

pub struct Lud(Vec<f32>);

impl Benchmark for Lud {
    const NAME: &'static str = "lud";
    const ABOUT: &'static str = "LU factors";
    const PARAMS: &'static [Param] = &[order([70, 2048, 8192])];
    const INPUT: &'static str = "MATRIX";
    const ODD_SETTINGS: &'static [&'static str] = &["n=1", "n=203"];

    fn footprint(params: &Params) -> f64 {
        8.0 * params.product(&["n", "n"])
    }

    fn generate(params: &Params) -> Result<Self> {
        Ok(Self(decaying(params.count("n"), 0.001)))
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        Ok(Self(input::read(&files[0], &[], params)?.matrix))
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        Ok(Box::new(OnDevice {
            blas: Blas::new(&device.queue())?,
            n: self.0.len().isqrt(),
            original: device.upload(&self.0)?,
            factors: device.zeros(self.0.len())?,
        }))
    }

    /// The factors of an ill-conditioned matrix are not well defined, but their product is: `L U x`
    /// must be `A x`, for a random `x`.
    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let (factors, n) = (outputs.get::<f32>("lu")?, self.0.len().isqrt());
        let mut random = fastrand::Rng::with_seed(1);
        let sizes = std::iter::repeat_with(|| (random.bool(), 1.0 + random.f64()));
        let x: Vec<_> =
            sizes.map(|(flip, size)| (if flip { -size } else { size }, size)).take(n).collect();
        let mut upper_x = Vec::with_capacity(n);
        for (i, (row, original)) in factors.chunks(n).zip(self.0.chunks(n)).enumerate() {
            let (before, own) =
                (dot(&row[..i], upper_x.iter().copied()), dot(&row[i..], x[i..].iter().copied()));
            upper_x.push(own);
            let (product, expected) = (before.0 + own.0, dot(original, x.iter().copied()).0);
            let tolerance = 16.0 * f64::from(f32::EPSILON) * (before.1 + own.1);
            verify::that((product - expected).abs() <= tolerance && tolerance.is_finite(), || {
                format!("row {i} of L U x is {product} where A x is {expected}")
            })?;
        }
        Ok(())
    }

    fn work(&self, _: &Device, _: &Outputs) -> Work {
        let elements = self.0.len() as f64;
        Work::bytes(8.0 * elements).matrix_flops(2.0 / 3.0 * elements.powf(1.5))
    }
}

struct OnDevice {
    blas: Blas,
    n: usize,
    original: Buffer<f32>,
    factors: Buffer<f32>,
}

impl Run for OnDevice {
    fn reset(&mut self) -> Result<()> {
        Ok(self.original.view().copy_to(&mut self.factors)?)
    }

    fn run(&mut self) -> Result<()> {
        match self.blas.getrf_unpivoted(MatrixMut::row_major(&mut self.factors, self.n, self.n)) {
            Err(blas::Error::ZeroPivot { column, .. }) => Err(Error::Invalid(format!(
                "the pivot in row {} is zero or overflows; like the original this does not \
                 exchange rows, so reorder them",
                column + 1
            ))),
            outcome => Ok(outcome?),
        }
    }

    fn outputs(&mut self) -> Result<Outputs> {
        Ok(Outputs::new().with_shape("lu", &[self.n; 2], self.factors.to_vec()?))
    }
}
