//! Comparing results with what is expected.

use serde::Serialize;
use xpu_core::Element;

use super::values;

/// The wrong results that a verdict describes.
const MOST_EXAMPLES: usize = 10;

/// How far a result may be from the expected value, in the terms of [`nearly_equal`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// As a part of the sum of the two magnitudes.
    pub relative: f64,
    /// What is allowed however small the values are.
    pub absolute: f64,
}

impl Tolerance {
    /// Only an equal value passes, or a NaN for a NaN.
    pub const EXACT: Self = Self { relative: 0.0, absolute: 0.0 };

    /// mlir-aie's `epsilon`, with its default for the absolute threshold.
    pub const fn relative(epsilon: f64) -> Self {
        Self { relative: epsilon, absolute: f32::MIN_POSITIVE as f64 }
    }

    /// Whether `actual` passes for `expected`.
    pub fn accepts<T: Element>(self, actual: T, expected: T) -> bool {
        let (a, b) = (actual.to_c64(), expected.to_c64());
        let scale = (a.norm() + b.norm()).min(f32::MAX.into());
        actual == expected
            || a.is_nan() && b.is_nan()
            || (a - b).norm() < self.absolute.max(self.relative * scale)
    }
}

/// mlir-aie's comparison: `a == b`, or `|a - b| < max(absolute, epsilon * (|a| + |b|))`.
/// Two NaNs are equal too.
pub fn nearly_equal(a: f32, b: f32, epsilon: f32, absolute: f32) -> bool {
    Tolerance { relative: epsilon.into(), absolute: absolute.into() }.accepts(a, b)
}

/// What checking found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Verdict {
    /// How many values were checked.
    pub checked: u64,
    /// How many were wrong.
    pub errors: u64,
    /// The first few of those.
    pub examples: Vec<String>,
}

impl Verdict {
    /// Counts one checked value; `describe` says what is wrong with it.
    pub fn record(&mut self, right: bool, describe: impl FnOnce() -> String) {
        self.checked += 1;
        self.errors += u64::from(!right);
        if !right && self.examples.len() < MOST_EXAMPLES {
            self.examples.push(describe());
        }
    }

    /// Adds another verdict's counts.
    pub fn merge(&mut self, other: Self) {
        self.checked += other.checked;
        self.errors += other.errors;
        self.examples.extend(other.examples);
        self.examples.truncate(MOST_EXAMPLES);
    }

    /// Whether something was checked, and nothing was wrong.
    pub fn passed(&self) -> bool {
        self.checked > 0 && self.errors == 0
    }
}

/// The host buffers after a run, in argument order.
#[derive(Clone, Debug, Default)]
pub struct Buffers {
    /// Each may go on past its size, to hold a trace or to end on a whole word.
    pub(super) storage: Vec<Vec<u8>>,
    pub(super) sizes: Vec<usize>,
}

impl Buffers {
    /// A buffer's bytes; none if there is no such buffer.
    pub fn bytes(&self, index: usize) -> &[u8] {
        self.sizes.get(index).map_or(&[], |&size| &self.storage[index][..size])
    }

    /// A buffer's values.
    pub fn get<T: Element>(&self, index: usize) -> Vec<T> {
        values(self.bytes(index)).collect()
    }

    /// Checks every value of a buffer. One that is missing or left over is an error.
    pub fn compare<T: Element>(
        &self,
        index: usize,
        expected: &[T],
        tolerance: Tolerance,
    ) -> Verdict {
        let mut verdict = Verdict::default();
        let bytes = self.bytes(index);
        if bytes.len() != size_of_val(expected) {
            let (actual, expected) = (bytes.len(), size_of_val(expected));
            verdict.record(false, || format!("buffer {index} has {actual} bytes, not {expected}"));
        }
        for (position, (actual, &expected)) in values::<T>(bytes).zip(expected).enumerate() {
            verdict.record(tolerance.accepts(actual, expected), || {
                format!("buffer {index}[{position}] is {actual}, not {expected}")
            });
        }
        verdict
    }
}
