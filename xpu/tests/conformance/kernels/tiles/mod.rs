//! Tile kernels. Their inputs are small whole numbers, so every result is exact on every device.

#[cfg(target_os = "linux")]
mod amd;
mod elements;
mod products;

use xpu::prelude::*;

/// A matrix on the host, with zeros all around it.
struct Matrix {
    shape: [usize; 2],
    values: Vec<f64>,
}

/// How a matrix lies in its buffer.
#[derive(Debug, Clone, Copy)]
enum Lying {
    Rows,
    Columns,
    /// In rows that start at odd places.
    Askew,
}

struct Stored<T: Scalar> {
    buffer: Buffer<T>,
    offset: usize,
    shape: [usize; 2],
    strides: [usize; 2],
}

impl Matrix {
    fn from_fn(shape: [usize; 2], mut value: impl FnMut(usize, usize) -> f64) -> Self {
        let values = (0..shape[0] * shape[1]).map(|at| value(at / shape[1], at % shape[1]));
        Self { shape, values: values.collect() }
    }

    fn random(seed: u64, shape: [usize; 2]) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self::from_fn(shape, |_, _| random.i8(-3..=3).into())
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        let [rows, columns] = self.shape;
        if row < rows && column < columns { self.values[row * columns + column] } else { 0.0 }
    }

    fn transposed(&self) -> Self {
        Self::from_fn([self.shape[1], self.shape[0]], |row, column| self.at(column, row))
    }

    fn times(&self, other: &Self) -> Self {
        Self::from_fn([self.shape[0], other.shape[1]], |row, column| {
            (0..self.shape[1]).map(|k| self.at(row, k) * other.at(k, column)).sum()
        })
    }

    /// What lies between its elements is not zero, so that a load that strays shows.
    fn store<T: Scalar>(&self, device: &Device, lying: Lying) -> xpu::Result<Stored<T>> {
        let [rows, columns] = self.shape;
        let (offset, strides) = match lying {
            Lying::Rows => (16, [columns + 16, 1]),
            Lying::Columns => (0, [1, rows]),
            Lying::Askew => (1, [columns + 3, 1]),
        };
        let mut elements = vec![99.0.cast::<T>(); (rows + 1) * (columns + 16) + offset];
        for (at, value) in self.values.iter().enumerate() {
            elements[offset + at / columns * strides[0] + at % columns * strides[1]] = value.cast();
        }
        Ok(Stored { buffer: device.upload(&elements)?, offset, shape: self.shape, strides })
    }

    /// The launch that has an output of this shape.
    fn extent(&self) -> [usize; 2] {
        [self.shape[1], self.shape[0]]
    }

    fn blank<T: Scalar>(&self, device: &Device) -> xpu::Result<Buffer<T>> {
        device.upload(&vec![77.0.cast(); self.values.len()])
    }

    #[track_caller]
    fn assert_is<T: Scalar>(&self, actual: &Buffer<T>, what: &str) -> xpu::Result<()> {
        for (at, (actual, expected)) in actual.to_vec()?.into_iter().zip(&self.values).enumerate() {
            let [actual, expected] = [actual, expected.cast()].map(|it| it.cast::<f64>());
            let place = (at / self.shape[1], at % self.shape[1]);
            assert_eq!(actual, expected, "{what}, at {place:?} of {:?}", self.shape);
        }
        Ok(())
    }
}

impl<T: Scalar> Stored<T> {
    fn view(&self) -> xpu::Result<Strided<'_, T, 2>> {
        Strided::with_strides(self.buffer.slice(self.offset..)?, self.shape, self.strides)
    }
}
