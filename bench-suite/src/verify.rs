//! Comparisons whose errors say where a result went wrong. A NaN never passes.

use std::fmt::Debug;

use crate::{Error, Result};

/// Fails with the `problem` unless an invariant `holds`.
pub fn that(holds: bool, problem: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Mismatch(problem())) }
}

/// Fails unless the two arrays are the same.
pub fn equal<T: PartialEq + Debug>(name: &str, actual: &[T], expected: &[T]) -> Result<()> {
    each(name, actual, expected, |actual, expected| actual == expected)
}

/// Fails unless each element is within `absolute + relative * |expected|` of the expected one.
pub fn close<A, E>(
    name: &str,
    actual: &[A],
    expected: &[E],
    absolute: f64,
    relative: f64,
) -> Result<()>
where
    A: Copy + Into<f64> + Debug,
    E: Copy + Into<f64> + Debug,
{
    each(name, actual, expected, |&actual, &expected| {
        let (actual, expected): (f64, f64) = (actual.into(), expected.into());
        if expected.is_infinite() {
            return actual == expected;
        }
        (actual - expected).abs() <= absolute + relative * expected.abs()
    })
}

/// Fails unless the arrays have one length and each pair of elements `agrees`.
pub fn each<A: Debug, E: Debug>(
    name: &str,
    actual: &[A],
    expected: &[E],
    agrees: impl Fn(&A, &E) -> bool,
) -> Result<()> {
    let count = expected.len();
    that(actual.len() == count, || format!("{name} has {} elements, not {count}", actual.len()))?;
    let pairs = actual.iter().zip(expected).enumerate();
    let mut wrong = pairs.filter(|(_, (actual, expected))| !agrees(actual, expected));
    let Some((index, (actual, expected))) = wrong.next() else { return Ok(()) };
    Err(Error::Mismatch(format!(
        "{name}[{index}] is {actual:?} where {expected:?} is expected ({} of {count} differ)",
        wrong.count() + 1
    )))
}
