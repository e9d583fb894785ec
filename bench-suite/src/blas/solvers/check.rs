//! The systems' values, and the errors of their factors and solutions, in compensated `f64`.
//!
//! A value is a hash of its place, so the check needs no copy of the inputs.

use std::ops::Range;

use rayon::prelude::*;
use xpu::blas::{Triangle, c64};

use super::System;
use crate::blas::check::Sum;
use crate::blas::data::decode;
use crate::{Result, verify};

/// Rows that are summed together, so that columns are read in runs.
const ROWS: usize = 64;

/// A number in [-1, 1) that `f32` holds.
#[inline]
fn uniform(place: u64) -> f64 {
    let mixed = fastrand::Rng::with_seed(place.wrapping_mul(0xD6E8_FEB8_6659_FD93)).u64(..);
    (mixed >> 40) as f64 / f64::from(1 << 23) - 1.0
}

/// The product of a square matrix and `x`. Column `j` has the rows `stored(j)`.
fn times(
    entry: impl Fn(usize, usize) -> c64 + Sync,
    stored: impl Fn(usize) -> Range<usize> + Sync,
    x: &[c64],
) -> Vec<c64> {
    let mut sums = vec![Sum::default(); x.len()];
    sums.par_chunks_mut(ROWS).enumerate().for_each(|(block, sums)| {
        let top = block * ROWS;
        for (j, factor) in x.iter().enumerate() {
            for i in stored(j).start.max(top)..stored(j).end.min(top + sums.len()) {
                sums[i - top] = sums[i - top].add(entry(i, j) * factor);
            }
        }
    });
    sums.iter().map(|sum| sum.total).collect()
}

fn length(values: impl IntoIterator<Item = c64>) -> f64 {
    values.into_iter().map(|it| it.norm_sqr()).sum::<f64>().sqrt()
}

fn distance(a: &[c64], b: &[c64]) -> f64 {
    length(a.iter().zip(b).map(|(a, b)| a - b))
}

fn signs(count: usize) -> Vec<c64> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|_| if random.bool() { c64::ONE } else { -c64::ONE }).collect()
}

impl System {
    /// Column `j` of a matrix continues with its right-hand sides.
    #[inline]
    fn random(&self, item: usize, i: usize, j: usize) -> c64 {
        let place = 2 * ((item as u64) << 34 | (j as u64) << 16 | i as u64);
        let im = if self.solver.kind.is_complex() { uniform(place + 1) } else { 0.0 };
        c64::new(uniform(place), im)
    }

    /// The diagonal of a positive definite matrix, which is past the rest's eigenvalues.
    fn diagonal(&self) -> f64 {
        (2.0 * self.n.isqrt() as f64) + 4.0
    }

    #[inline]
    fn entry(&self, item: usize, i: usize, j: usize) -> c64 {
        match i.cmp(&j) {
            std::cmp::Ordering::Less if self.is_definite() => self.random(item, j, i).conj(),
            std::cmp::Ordering::Equal if self.has_strong_diagonal() => self.diagonal().into(),
            _ => self.random(item, i, j),
        }
    }

    fn encode(&self, columns: usize, entry: impl Fn(usize, usize, usize) -> c64 + Sync) -> Vec<u8> {
        let column_bytes = self.n * self.solver.kind.size();
        let mut bytes = vec![0; self.batch * columns * column_bytes];
        bytes.par_chunks_mut(column_bytes).enumerate().for_each(|(line, bytes)| {
            let values = (0..self.n).map(|i| entry(line / columns, i, line % columns));
            bytes.copy_from_slice(&self.solver.kind.encode(&Vec::from_iter(values)));
        });
        bytes
    }

    pub(super) fn matrices(&self) -> Vec<u8> {
        self.encode(self.n, |item, i, j| self.entry(item, i, j))
    }

    pub(super) fn right_sides(&self) -> Vec<u8> {
        self.encode(self.sides, |item, i, j| self.random(item, i, self.n + j))
    }

    /// The largest of the items' errors, unless that is over `roundings`.
    fn worst(&self, roundings: f64, error: impl Fn(usize) -> f64 + Sync + Send) -> Result<f64> {
        let epsilon = if self.solver.kind.is_double() { f64::EPSILON } else { f32::EPSILON.into() };
        let errors = (0..self.batch).into_par_iter().map(error);
        let worst = errors.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0);
        let allowed = roundings * epsilon;
        verify::that(worst <= allowed, || format!("the error is {worst:.1e}, over {allowed:.1e}"))?;
        Ok(worst)
    }

    /// How far the factors' product is from the matrix, relatively, along a vector of random signs.
    pub(super) fn factor_error(&self, factors: &[u8], pivots: &[usize]) -> Result<f64> {
        let (n, signs) = (self.n, signs(self.n));
        let [above, below] = [|j, _| 0..j + 1, |j, n| j..n].map(|rows| move |j| rows(j, n));
        self.worst(8.0 + n as f64 / 2.0, |item| {
            let stored = |i, j| decode(self.solver.kind, factors, (item * n + j) * n + i);
            let mut expected = times(|i, j| self.entry(item, i, j), |_| 0..n, &signs);
            let product = if self.is_definite() {
                let is_lower = self.triangle == Triangle::Lower;
                let lower = |i, j| if is_lower { stored(i, j) } else { stored(j, i).conj() };
                times(lower, below, &times(|i, j| lower(j, i).conj(), above, &signs))
            } else {
                let exchanges = if self.has_strong_diagonal() { 0 } else { n };
                for (row, &pivot) in pivots[item * n..][..exchanges].iter().enumerate() {
                    expected.swap(row, pivot.min(n - 1));
                }
                let lower = |i, j| if i == j { c64::ONE } else { stored(i, j) };
                times(lower, below, &times(stored, above, &signs))
            };
            distance(&product, &expected) / self.norm()
        })
    }

    /// The backward error of a random combination of the solutions.
    pub(super) fn solution_error(&self, solutions: &[u8]) -> Result<f64> {
        let (n, signs) = (self.n, signs(self.sides));
        let combined = |entry: &dyn Fn(usize, usize) -> c64| {
            let row = |i| signs.iter().enumerate().map(|(j, sign)| sign * entry(i, j)).sum::<c64>();
            Vec::from_iter((0..n).map(row))
        };
        self.worst(4.0 + (n as f64).sqrt(), |item| {
            let solution =
                |i, j| decode(self.solver.kind, solutions, (item * self.sides + j) * n + i);
            let product = times(|i, j| self.entry(item, i, j), |_| 0..n, &combined(&solution));
            let size = length((0..n * self.sides).map(|at| solution(at % n, at / n)));
            let sides = combined(&|i, j| self.random(item, i, n + j));
            distance(&product, &sides) / (self.norm() * size)
        })
    }

    /// The Frobenius norm that such a matrix has on average.
    fn norm(&self) -> f64 {
        let (n, parts) = (self.n as f64, 1.0 + f64::from(self.solver.kind.is_complex()));
        let diagonal = if self.has_strong_diagonal() { self.diagonal() } else { 0.0 };
        (n * n * parts / 3.0 + n * diagonal * diagonal).sqrt()
    }
}
