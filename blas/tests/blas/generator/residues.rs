//! f64 and c64 products by residues keep the guarantees of plain arithmetic, on every input.

use xpu_blas::{Blas, Field, IntegerUnits, Matrix, MatrixMut, c64};

use crate::reference::Sum;

const M: usize = 70;
const N: usize = 27;
const K: usize = 700;

/// Lines of depth `K`: the left factor's rows, or the right one's columns.
fn lines<T: Field>(count: usize, element: impl Fn(usize, usize, f64) -> f64) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    let mut part = |at: usize| element(at / K, at % K, random.f64() * 2.0 - 1.0);
    (0..count * K).map(|at| T::from_c64(c64::new(part(at), part(at)))).collect()
}

fn product<T: Field>(blas: &Blas, units: IntegerUnits, a: &[T], b: &[T]) -> Vec<c64> {
    blas.set_integer_units(units);
    let [a, b] = [a, b].map(|values| blas.device().upload(values).unwrap());
    let mut c = blas.device().upload(&[T::from_c64(f64::NAN.into()); M * N]).unwrap();
    let (a, b) = (Matrix::row_major(&a, M, K), Matrix::column_major(&b, K, N));
    blas.gemm(T::ONE, a, b, T::ZERO, MatrixMut::column_major(&mut c, M, N)).unwrap();
    c.to_vec().unwrap().into_iter().map(T::to_c64).collect()
}

/// What the kernels behind the residues give, which a NaN in the first row leaves the product to.
/// A card may have yet other kernels for a product that never tries residues.
fn given_up<T: Field>(blas: &Blas, a: &[T], b: &[T]) -> Vec<c64> {
    let mut a = a.to_vec();
    a[0] = T::from_c64(f64::NAN.into());
    product(blas, IntegerUnits::Always, &a, b)
}

fn bits_past_first_row(results: &[c64]) -> Vec<[u64; 2]> {
    results.chunks(M).flat_map(|column| &column[1..]).map(|&it| bytemuck::cast(it)).collect()
}

/// Each result, and the sum of its products' sizes.
fn reference<T: Field>(a: &[T], b: &[T]) -> Vec<(c64, f64)> {
    let sums = |row: &[T], column: &[T]| {
        let pairs = || row.iter().zip(column).map(|(a, b)| (a.to_c64(), b.to_c64()));
        (Sum::of(pairs()).value(), pairs().map(|(a, b)| a.norm() * b.norm()).sum())
    };
    b.chunks(K).flat_map(|column| a.chunks(K).map(move |row| sums(row, column))).collect()
}

/// Each result as plain arithmetic gives it, term after term. A device's own kernels are no steady
/// measure, since they may add so small a product in slices.
fn plain<T: Field>(a: &[T], b: &[T]) -> Vec<c64> {
    let sum = |row: &[T], column: &[T]| {
        row.iter().zip(column).map(|(a, b)| a.to_c64() * b.to_c64()).sum::<c64>()
    };
    b.chunks(K).flat_map(|column| a.chunks(K).map(move |row| sum(row, column))).collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Exact,
    WithinBound,
    /// The residues must be given up, which leaves the ordinary kernels' bits.
    GivenUp,
}

type Element = fn(usize, usize, f64) -> f64;

fn power(exponent: usize) -> f64 {
    2_f64.powi((exponent % 401) as i32 - 200)
}

const DENSE: Element = |_, _, x| x;

const INPUTS: [(&str, Element, Element, Outcome); 15] = [
    ("dense", DENSE, DENSE, Outcome::WithinBound),
    ("positive", |_, _, x| x.abs(), |_, _, x| x.abs(), Outcome::WithinBound),
    // Parallel lines of every length within a factor of two fill the residues' range.
    (
        "parallel",
        |i, _, x| 1.0 + i as f64 / M as f64 + x * 1e-9,
        |j, _, x| (1.0 + j as f64 / N as f64 + x * 1e-9) * [1.0, -1.0][j % 2],
        Outcome::WithinBound,
    ),
    (
        "graded outside",
        |i, _, x| x * power(7 * i),
        |j, _, x| x * power(31 * j),
        Outcome::WithinBound,
    ),
    (
        "cancelling",
        |_, l, x| [1e6, -1e6][l % 2] + x,
        |_, _, x| 1.0 + x * 1e-9,
        Outcome::WithinBound,
    ),
    ("zero rows", |i, _, x| if i % 5 == 0 { 0.0 } else { x }, DENSE, Outcome::WithinBound),
    ("integers", |_, _, x| (x * 9.0).round(), |_, _, x| (x * 1e11).round(), Outcome::Exact),
    ("graded inside", |_, l, x| x * power(l), |_, l, x| x / power(l), Outcome::GivenUp),
    (
        "one giant that meets zeros",
        |i, l, x| if (i, l) == (M - 1, 3) { 1e4 } else { x },
        |_, l, x| if l == 3 { 0.0 } else { x },
        Outcome::GivenUp,
    ),
    (
        "large halves that miss each other",
        |_, l, x| x * [1.0, 1e-9][l % 2],
        |_, l, x| x * [1e-9, 1.0][l % 2],
        Outcome::GivenUp,
    ),
    ("a permutation", DENSE, |j, l, _| f64::from(l == 7 * j), Outcome::GivenUp),
    ("squares that underflow", |_, _, x| x * 1e-200, |_, _, x| x * 1e100, Outcome::GivenUp),
    ("squares that overflow", |_, _, x| x * 1e-100, |_, _, x| x * 1e200, Outcome::GivenUp),
    (
        "an infinity",
        |i, l, x| if (i, l) == (9, 70) { f64::INFINITY } else { x },
        DENSE,
        Outcome::GivenUp,
    ),
    ("a NaN", DENSE, |j, l, x| if (j, l) == (5, 300) { f64::NAN } else { x }, Outcome::GivenUp),
];

fn check<T: Field>() {
    let devices = super::devices().filter(|device| device.capabilities().f64);
    let all = Vec::from_iter(devices.map(crate::cases::on));
    for (name, left, right, outcome) in INPUTS {
        let (a, b) = (lines::<T>(M, left), lines::<T>(N, right));
        let exact = reference(&a, &b);
        for blas in &all {
            let found = product(blas, IntegerUnits::Always, &a, &b);
            let is_ordinary =
                bits_past_first_row(&found) == bits_past_first_row(&given_up(blas, &a, &b));
            assert!(
                is_ordinary == (outcome == Outcome::GivenUp) || outcome == Outcome::Exact,
                "{name}"
            );
            let roundings = if outcome == Outcome::Exact { 0.0 } else { K as f64 };
            for (at, (found, (sum, size))) in found.iter().zip(&exact).enumerate() {
                let is_within = (found - sum).norm() <= roundings * f64::EPSILON / 2.0 * size;
                let is_within = is_within || !sum.is_finite() && !found.is_finite();
                assert!(is_within, "{name} on {blas:?}: [{at}] is {found}, not {sum}");
            }
            let error = |all: &[c64]| {
                all.iter()
                    .zip(&exact)
                    .map(|(it, exact)| (it - exact.0).norm_sqr())
                    .sum::<f64>()
                    .sqrt()
            };
            assert!(name != "dense" || error(&found) < 2.0 * error(&plain(&a, &b)), "{blas:?}");
        }
    }
}

#[test]
fn real_products_keep_the_bound_or_are_given_up() {
    check::<f64>();
}

#[test]
fn complex_products_keep_the_bound_or_are_given_up() {
    check::<c64>();
}
