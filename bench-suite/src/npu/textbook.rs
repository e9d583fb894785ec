//! The yardstick for the emulator's speed: a matrix product as a textbook writes it.

use crate::{Result, Workload, verify};

pub(super) struct Textbook {
    a: Vec<i16>,
    b: Vec<i16>,
    c: Vec<i32>,
    inner: usize,
    columns: usize,
}

impl Textbook {
    pub fn new(rows: usize, inner: usize, columns: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(super::SEED);
        let [a, b] =
            [rows, columns].map(|side| (0..side * inner).map(|_| random.i16(..)).collect());
        Self { a, b, c: vec![0; rows * columns], inner, columns }
    }
}

impl Workload for Textbook {
    fn reset(&mut self) -> Result<()> {
        self.c.fill(0);
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        let Self { a, b, c, inner, columns } = self;
        let (inner, columns) = (*inner, *columns);
        for i in 0..c.len() / columns {
            for j in 0..columns {
                let mut sum = 0_i32;
                for k in 0..inner {
                    sum = sum
                        .wrapping_add(i32::from(a[i * inner + k]) * i32::from(b[k * columns + j]));
                }
                c[i * columns + j] = sum;
            }
        }
        Ok(())
    }

    /// The sums of C's rows are A times the sums of B's.
    fn verify(&mut self) -> Result<()> {
        let total = |row: &[i16]| row.iter().map(|value| i64::from(*value)).sum::<i64>();
        let totals: Vec<_> = self.b.chunks(self.columns).map(total).collect();
        let weighted = |row: &[i16]| {
            row.iter().zip(&totals).map(|(a, b)| i64::from(*a) * b).sum::<i64>() as i32
        };
        let expected: Vec<_> = self.a.chunks(self.inner).map(weighted).collect();
        let wrapped = |row: &[i32]| row.iter().fold(0_i32, |sum, value| sum.wrapping_add(*value));
        let actual: Vec<_> = self.c.chunks(self.columns).map(wrapped).collect();
        verify::equal("row sums", &actual, &expected)
    }
}
