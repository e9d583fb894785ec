//! The two passes of each step, with the formulas as they were published.

use rayon::prelude::*;

use super::Srad;

pub fn solve(problem: &Srad) -> Vec<f32> {
    let (rows, width) = (problem.rows, problem.columns);
    let mut j: Vec<f32> = problem.levels.par_iter().map(|level| level.exp()).collect();
    let (mut coefficients, mut next) = (j.clone(), j.clone());
    for _ in 0..problem.steps {
        let q0 = speckle(&j, width, problem.region());
        coefficients.par_chunks_mut(width).enumerate().for_each(|(y, coefficients)| {
            let around = Neighbours::new(&j, y, rows, width);
            for (coefficient, (j, d)) in coefficients.iter_mut().zip(around.differences()) {
                let gradient = d.iter().map(|d| d * d).sum::<f32>() / (j * j);
                let laplacian = d.iter().sum::<f32>() / j;
                let q =
                    (gradient / 2.0 - laplacian.powi(2) / 16.0) / (1.0 + laplacian / 4.0).powi(2);
                let c = 1.0 / (1.0 + (q - q0) / (q0 * (1.0 + q0)));
                *coefficient = if q <= q0 { 1.0 } else { c };
            }
        });
        next.par_chunks_mut(width).enumerate().for_each(|(y, next)| {
            let (j, c) = (
                Neighbours::new(&j, y, rows, width),
                Neighbours::new(&coefficients, y, rows, width),
            );
            let cells = next.iter_mut().zip(j.differences()).zip(c.differences());
            for ((next, (j, [north, south, west, east])), (c, to)) in cells {
                let flow = c * (north + west) + (c + to[1]) * south + (c + to[3]) * east;
                *next = j + problem.lambda / 4.0 * flow;
            }
        });
        std::mem::swap(&mut j, &mut next);
    }
    j
}

/// The region's variance over its squared mean.
fn speckle(j: &[f32], width: usize, [rows, columns]: [usize; 2]) -> f32 {
    let sums = |row: &[f32]| {
        let values = row[..columns].iter().map(|&it| f64::from(it));
        values.fold([0.0; 2], |[sum, squares], it| [sum + it, squares + it * it])
    };
    let totals = j
        .par_chunks(width)
        .take(rows)
        .map(sums)
        .reduce(|| [0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
    let [mean, mean_square] = totals.map(|total| total / (rows * columns) as f64);
    (mean_square / (mean * mean) - 1.0).max(0.0) as f32
}

/// A row with its ends repeated, and the rows above and below it.
struct Neighbours<'a> {
    north: &'a [f32],
    south: &'a [f32],
    padded: Vec<f32>,
}

impl<'a> Neighbours<'a> {
    fn new(image: &'a [f32], y: usize, rows: usize, width: usize) -> Self {
        let row = |y: usize| &image[y * width..][..width];
        let padded = [&row(y)[..1], row(y), &row(y)[width - 1..]].concat();
        Self { north: row(y.saturating_sub(1)), south: row((y + 1).min(rows - 1)), padded }
    }

    /// Each value, and how far its north, south, west and east neighbours lie above it.
    fn differences(&self) -> impl Iterator<Item = (f32, [f32; 4])> {
        let cells = self.padded.windows(3).zip(self.north.iter().zip(self.south));
        cells.map(|(row, (north, south))| {
            (row[1], [north - row[1], south - row[1], row[0] - row[1], row[2] - row[1]])
        })
    }
}
