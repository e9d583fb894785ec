//! A system's solution in `f64`, and how sensitive it is.
//!
//! It takes one equation after the other and exchanges unknowns, where the library exchanges
//! equations.

use rayon::prelude::*;

/// Random right-hand sides, whose solutions show the size of the inverse.
const PROBES: usize = 4;
/// Equations that are reduced together, while each earlier one is in the cache.
const TOGETHER: usize = 64;

pub struct Reference {
    pub x: Vec<f64>,
    /// An estimate of the condition number, with every row and column scaled to a largest element of 1.
    pub condition: f64,
    /// For each unknown, the size that an error in it is measured against.
    pub scales: Vec<f64>,
    /// The equation, from 0, that adds least to those before it.
    pub weakest: usize,
}

fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, |most, it| if it.is_nan() { f64::INFINITY } else { most.max(it.abs()) })
}

/// Removes unknown `k` from `row`.
fn reduce(row: &mut [f64], k: usize, pivot_row: &[f64]) {
    let factor = row[k] / pivot_row[k];
    row[k..].iter_mut().zip(&pivot_row[k..]).for_each(|(own, other)| *own -= factor * other);
}

pub fn solve(a: &[f32], b: &[f32]) -> Reference {
    let n = b.len();
    let width = n + 1 + PROBES;
    let mut random = fastrand::Rng::with_seed(1);
    let mut rows = Vec::with_capacity(n * width);
    let mut units = vec![f64::MIN_POSITIVE; n];
    for (row, &side) in a.chunks(n).zip(b) {
        let size = largest(row.iter().map(|&it| it.into())).max(f64::MIN_POSITIVE);
        let scaled = row.iter().chain([&side]).map(|&it| f64::from(it) / size);
        units.iter_mut().zip(scaled.clone()).for_each(|(unit, it)| *unit = unit.max(it.abs()));
        rows.extend(scaled.chain([(); PROBES].map(|()| 3.0 * random.f64() - 1.5)));
    }
    for row in rows.chunks_mut(width) {
        row.iter_mut().zip(&units).for_each(|(element, unit)| *element /= unit);
    }
    let length = |row: &[f64]| row[..n].iter().map(|it| it * it).sum::<f64>().sqrt();
    let norm = largest(rows.chunks(width).map(length));

    let mut unknowns = Vec::from_iter(0..n);
    for first in (0..n).step_by(TOGETHER) {
        let end = n.min(first + TOGETHER);
        let (done, next) = rows[..end * width].split_at_mut(first * width);
        next.par_chunks_mut(8 * width).for_each(|some| {
            for (k, pivot_row) in done.chunks(width).enumerate() {
                some.chunks_mut(width).for_each(|row| reduce(row, k, pivot_row));
            }
        });
        for k in first..end {
            let size = |j: &usize| rows[k * width + j].abs();
            let best = (k..n).max_by(|i, j| size(i).total_cmp(&size(j))).unwrap_or(k);
            unknowns.swap(k, best);
            rows.chunks_mut(width).for_each(|row| row.swap(k, best));
            let (pivot_row, later) = rows[k * width..end * width].split_at_mut(width);
            later.chunks_mut(width).for_each(|row| reduce(row, k, pivot_row));
        }
    }

    let substitute = |side: usize| {
        let mut values = vec![0.0; n];
        for (k, row) in rows.chunks(width).enumerate().rev() {
            let known: f64 = (k + 1..n).map(|j| row[j] * values[unknowns[j]]).sum();
            values[unknowns[k]] = (row[side] - known) / row[k];
        }
        values
    };
    let solution = substitute(n);
    let size = largest(solution.iter().copied());
    let pivot = |k: &usize| rows[k * width + k].abs();
    Reference {
        x: solution.iter().zip(&units).map(|(value, unit)| value / unit).collect(),
        condition: largest((n + 1..width).flat_map(substitute).map(|it| norm * it)),
        scales: units.iter().map(|unit| size / unit).collect(),
        weakest: (0..n).min_by(|i, j| pivot(i).total_cmp(&pivot(j))).unwrap_or(0),
    }
}
