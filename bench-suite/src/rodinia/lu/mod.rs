//! gaussian and lud, which call the BLAS's LU.

#[cfg(feature = "gaussian")]
pub mod gaussian;
mod input;
#[cfg(feature = "lud")]
pub mod lud;
#[cfg(feature = "gaussian")]
mod reference;

use super::Param;

const fn order(sizes: [usize; 3]) -> Param {
    Param::count_within("n", sizes, 1, 46_000)
}

/// The originals' generated matrix: `10 exp(-decay |i - j|)`.
fn decaying(n: usize, decay: f32) -> Vec<f32> {
    let by_distance: Vec<f32> =
        (0..n).map(|it| (10.0 * f64::from(-decay * it as f32).exp()) as f32).collect();
    (0..n * n).map(|at| by_distance[(at / n).abs_diff(at % n)]).collect()
}

/// The product of a row and a vector, and the same of their magnitudes.
fn dot(row: &[f32], vector: impl IntoIterator<Item = (f64, f64)>) -> (f64, f64) {
    row.iter().zip(vector).fold((0.0, 0.0), |(sum, size), (&element, (value, magnitude))| {
        (sum + f64::from(element) * value, size + f64::from(element.abs()) * magnitude)
    })
}
