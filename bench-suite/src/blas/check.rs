//! Checks a result and measures its error, in compensated double precision.
//!
//! A matrix of results is multiplied by a vector of random signs, and compared with the factors
//! applied to that vector in turn (Freivalds). That involves every element at the cost of reading
//! it, and the relative difference estimates the error in the Frobenius norm. A solve is checked the
//! same way, through its residual.

use rayon::prelude::*;
use xpu::blas::{DType, c64};

use super::data::{DIAGONAL, Values, decode};
use super::problem::{Problem, Structure, Transpose};
use super::routine::Operation;
use crate::{Result, verify};

/// Rows that are summed together, so that columns are read in runs.
const ROWS: usize = 32;
/// Elements of a vector in one task.
const RUN: usize = 1 << 14;

/// A sum that keeps what rounding drops.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    pub(super) total: c64,
    lost: c64,
}

impl Sum {
    #[inline]
    pub(super) fn add(mut self, term: c64) -> Self {
        let term = term + self.lost;
        let total = self.total + term;
        self.lost = term - (total - self.total);
        self.total = total;
        self
    }
}

/// How far results are from their expected values.
#[derive(Clone, Copy, Default)]
struct Distance {
    count: f64,
    expected_squares: f64,
    error_squares: f64,
    worst_square: f64,
}

impl Distance {
    fn of(actual: c64, expected: c64) -> Self {
        let square = (actual - expected).norm_sqr();
        Self {
            count: 1.0,
            expected_squares: expected.norm_sqr(),
            error_squares: square,
            worst_square: square,
        }
    }

    fn join(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            expected_squares: self.expected_squares + other.expected_squares,
            error_squares: self.error_squares + other.error_squares,
            worst_square: self.worst_square.max(other.worst_square),
        }
    }
}

/// One item of a problem, with the results to check.
#[derive(Clone, Copy)]
struct Item<'a> {
    problem: &'a Problem,
    values: &'a Values,
    results: &'a [u8],
    index: usize,
}

/// An operand as a factor.
#[derive(Clone, Copy)]
struct Factor {
    operand: usize,
    /// Whether it is C after the call.
    is_result: bool,
    transposed: bool,
    conjugated: bool,
}

impl Item<'_> {
    #[inline]
    fn stored(&self, factor: Factor, position: usize) -> c64 {
        let index = self.problem.start(factor.operand, self.index) + position;
        if factor.is_result {
            decode(self.problem.kind(), self.results, index)
        } else {
            self.values.at(factor.operand, index)
        }
    }

    /// Element `(i, j)` before transposition, or zero if the structure says so.
    #[inline]
    fn element(&self, factor: Factor, i: usize, j: usize) -> c64 {
        let operand = &self.problem.operands[factor.operand];
        let mirrored =
            operand.structure == Structure::Symmetric && i != j && (i > j) != operand.lower;
        let hermitian =
            operand.structure == Structure::Symmetric && self.problem.name.routine.conjugates();
        if !operand.reach(i..i + 1, false).contains(&j) {
            return c64::ZERO;
        }
        if operand.structure == Structure::Triangular && i == j {
            return if self.problem.unit { c64::ONE } else { DIAGONAL.into() };
        }
        let value = self
            .stored(factor, if mirrored { operand.position(j, i) } else { operand.position(i, j) });
        match (hermitian && i == j, (hermitian && mirrored) != factor.conjugated) {
            (true, _) => value.re.into(),
            (_, true) => value.conj(),
            _ => value,
        }
    }

    fn apply(&self, factor: Factor, x: &[c64]) -> Vec<c64> {
        let operand = &self.problem.operands[factor.operand];
        let mut y = vec![c64::ZERO; if factor.transposed { operand.columns } else { operand.rows }];
        let sum_rows = |(chunk, y): (usize, &mut [c64])| {
            let (rows, mut sums) = (chunk * ROWS..chunk * ROWS + y.len(), [Sum::default(); ROWS]);
            for j in operand.reach(rows.clone(), factor.transposed) {
                for (sum, i) in sums.iter_mut().zip(rows.clone()) {
                    let (row, column) = if factor.transposed { (j, i) } else { (i, j) };
                    *sum = sum.add(self.element(factor, row, column) * x[j]);
                }
            }
            y.iter_mut().zip(sums).for_each(|(y, sum)| *y = sum.total);
        };
        if y.len() > ROWS {
            y.par_chunks_mut(ROWS).enumerate().for_each(sum_rows);
        } else {
            sum_rows((0, &mut y));
        }
        y
    }

    fn matrix_distance(&self) -> Distance {
        let problem = self.problem;
        let [a, b, old] = [0, 1, 2].map(|operand| Factor {
            operand,
            is_result: false,
            transposed: false,
            conjugated: false,
        });
        let new = Factor { is_result: true, ..old };
        let turned = |factor: Factor, which: usize| Factor {
            transposed: problem.transposes[which] != Transpose::No,
            conjugated: problem.transposes[which] == Transpose::Conjugate,
            ..factor
        };
        let adjoint = |factor: Factor| Factor {
            transposed: !factor.transposed,
            conjugated: factor.conjugated != problem.name.routine.conjugates(),
            ..factor
        };
        let sided = |structured, other| {
            if problem.right { [other, structured] } else { [structured, other] }
        };
        let (a, second) = (turned(a, 0), turned(b, 0));
        let terms = match problem.operation() {
            Operation::Trmv | Operation::Trmm => vec![sided(a, old)],
            Operation::Trsv | Operation::Trsm => vec![sided(a, new)],
            Operation::Ger => vec![[a, adjoint(b)]],
            Operation::Syr | Operation::Syrk => vec![[a, adjoint(a)]],
            Operation::Syr2 | Operation::Syr2k => vec![[a, adjoint(second)], [second, adjoint(a)]],
            _ => vec![sided(a, turned(b, 1))],
        };

        let mut generator = fastrand::Rng::with_seed(7);
        let sign = |_| c64::from(if generator.bool() { 1.0 } else { -1.0 });
        let signs: Vec<c64> = (0..problem.operands[2].columns).map(sign).collect();
        let given = self.apply(if problem.operation().solves() { old } else { new }, &signs);
        let mut expected = vec![c64::ZERO; given.len()];
        let mut add = |factor: f64, term: Vec<c64>| {
            expected.iter_mut().zip(term).for_each(|(sum, term)| *sum += term * factor);
        };
        for [left, right] in terms {
            add(problem.alpha, self.apply(left, &self.apply(right, &signs)));
        }
        if problem.beta != 0.0 {
            add(problem.beta, self.apply(old, &signs));
        }
        given
            .into_iter()
            .zip(expected)
            .map(|(given, expected)| Distance::of(given, expected))
            .fold(Distance::default(), Distance::join)
    }

    fn vector_distance(&self) -> Distance {
        let Self { problem, values, results, index } = *self;
        let (kind, [x, y, z]) =
            (problem.kind(), [0, 1, 2].map(|which| problem.start(which, index)));
        let runs = || {
            (0..problem.n.div_ceil(RUN))
                .into_par_iter()
                .map(|run| run * RUN..problem.n.min((run + 1) * RUN))
        };
        let sum = |term: &(dyn Fn(usize) -> c64 + Sync)| {
            let parts: Vec<c64> =
                runs().map(|run| run.map(term).fold(Sum::default(), Sum::add).total).collect();
            parts.into_iter().fold(Sum::default(), Sum::add).total
        };
        let size = |i: usize| values.at(0, x + i).l1_norm();
        let reduced = |kind: DType| decode(kind, &results[z * problem.kind().size()..], 0);
        match problem.operation() {
            Operation::Dot => {
                let left = |i| {
                    if problem.name.routine.conjugates() {
                        values.at(0, x + i).conj()
                    } else {
                        values.at(0, x + i)
                    }
                };
                let distance = Distance::of(
                    reduced(kind.accumulator()),
                    sum(&|i| left(i) * values.at(1, y + i)),
                );
                // The sum may cancel, so the error is measured against its usual size too.
                Distance {
                    expected_squares: distance.expected_squares.max(problem.n as f64 / 9.0),
                    ..distance
                }
            }
            Operation::Nrm2 => {
                let norm = sum(&|i| values.at(0, x + i).norm_sqr().into()).sqrt();
                Distance::of(reduced(kind.accumulator().real()), norm)
            }
            Operation::Asum => {
                Distance::of(reduced(kind.accumulator().real()), sum(&|i| size(i).into()))
            }
            Operation::Iamax => {
                let position: u32 = bytemuck::pod_read_unaligned(&results[z * kind.size()..][..4]);
                let found = (position as usize)
                    .checked_sub(1)
                    .filter(|&i| i < problem.n)
                    .map_or(f64::NAN, size);
                let largest =
                    runs().map(|run| run.map(size).fold(0.0, f64::max)).reduce(|| 0.0, f64::max);
                Distance::of(found.into(), largest.into())
            }
            operation => {
                let expected = |i| match operation {
                    Operation::Scal => values.at(2, z + i) * problem.alpha,
                    _ => values.at(0, x + i) * problem.alpha + values.at(2, z + i) * problem.beta,
                };
                let each = |i| Distance::of(decode(kind, results, z + i), expected(i));
                let run_distance = |run: std::ops::Range<usize>| {
                    run.map(each).fold(Distance::default(), Distance::join)
                };
                runs().map(run_distance).reduce(Distance::default, Distance::join)
            }
        }
    }
}

fn unit_roundoff(kind: DType) -> f64 {
    let bits = match kind.real() {
        DType::Bf16 => 8,
        DType::F16 => 11,
        DType::F32 => 24,
        _ => 53,
    };
    0.5_f64.powi(bits)
}

/// The relative error of `results`, which are the bytes of C's buffer, unless it is too large.
pub(super) fn error(problem: &Problem, values: &Values, results: &[u8]) -> Result<f64> {
    let distance = (0..problem.items())
        .into_par_iter()
        .map(|index| Item { problem, values, results, index })
        .map(|item| {
            if problem.name.level() == 1 { item.vector_distance() } else { item.matrix_distance() }
        })
        .reduce(Distance::default, Distance::join);
    let error = (distance.error_squares / distance.expected_squares).sqrt();
    let worst = (distance.worst_square * distance.count / distance.expected_squares).sqrt();

    // Roundings add up like a random walk over the longest sum.
    let (kind, operation) = (problem.kind(), problem.operation());
    let terms = if operation.level() > 1 || operation.reduces() {
        problem.m.max(problem.n).max(problem.k)
    } else {
        1
    };
    let storing = if operation.reduces() { 0.0 } else { unit_roundoff(kind) };
    let allowed =
        8.0 * (storing + unit_roundoff(kind.accumulator()) * (4.0 + (terms as f64).sqrt()));
    verify::that(error <= allowed && worst <= 2.0 * allowed, || {
        format!(
            "the relative error is {error:.1e}, and {worst:.1e} at worst, where {allowed:.1e} is allowed"
        )
    })?;
    Ok(error)
}
