//! What the models of all the kernels share. They count the cycles of an H200.

use super::call::Call;
use crate::c64;

pub(super) const CYCLES_IN_A_SECOND: f64 = 1.75e9;
/// The cycles that one more launch adds.
pub(super) const LAUNCH: f64 = 5000.0;
/// The bytes that a compute unit moves in a cycle, when all do.
pub(super) const BANDWIDTH: f64 = 17.0;

/// The time of activities that overlap: a little more than the longest.
pub(super) fn overlapped<const N: usize>(cycles: [f64; N]) -> f64 {
    cycles.iter().map(|it| it.powi(3)).sum::<f64>().cbrt()
}

/// The cycles in which so many `units` move each element of `call` once.
pub(super) fn traffic(call: &Call, units: usize) -> f64 {
    let (m, n, k) = call.product.shape();
    let [m, n, k] = [m, n, k].map(|it| it as f64);
    let [a, b, c] = call.formats().map(|it| it.dtype().size() as f64);
    let passes = if call.product.beta == c64::ZERO { 1.0 } else { 2.0 };
    let share = if call.product.c.triangle().is_some() { 0.5 } else { 1.0 };
    let bytes = m * k * a + n * k * b + m * n * c * passes * share;
    bytes * call.items.len() as f64 / (BANDWIDTH * units as f64)
}
