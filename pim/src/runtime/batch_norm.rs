//! Batch normalisation's parameters, as the four scalars of its kernel.

use xpu_core::f16;

use crate::error::check_length;
use crate::{Error, Result};

/// What batch normalisation has learnt: a value of each kind for each feature.
#[derive(Debug, Clone, Copy)]
pub struct BatchNorm<'a> {
    /// The means.
    pub mean: &'a [f16],
    /// The variances.
    pub variance: &'a [f16],
    /// The factors applied after normalising.
    pub gamma: &'a [f16],
    /// The terms added last.
    pub beta: &'a [f16],
    /// Added to each variance.
    pub epsilon: f64,
}

impl BatchNorm<'_> {
    /// For each feature, `[a, b, c, d]` such that `(x * a + b) * c + d` is the result.
    pub(super) fn scalars(&self, features: usize) -> Result<Vec<[f16; 4]>> {
        let Self { mean, variance, gamma, beta, .. } = *self;
        for (name, values) in
            [("mean", mean), ("variance", variance), ("gamma", gamma), ("beta", beta)]
        {
            check_length(name, values.len(), features)?;
        }
        (0..features).map(|feature| self.of_feature(feature)).collect()
    }

    /// The mean is taken off first, where the difference is exact or nearly so: scaling before that
    /// would magnify the rounding of both. `a` is a power of two that keeps every step in range.
    fn of_feature(&self, feature: usize) -> Result<[f16; 4]> {
        let [mean, variance, gamma, beta] =
            [self.mean, self.variance, self.gamma, self.beta].map(|it| it[feature].to_f64());
        let factor = gamma / (variance + self.epsilon).sqrt();
        let largest = f16::MAX.to_f64();
        // Below 16, no difference from the mean can pass the largest value.
        let mut power: f64 = if mean.abs() < 16.0 { 1.0 } else { 0.5 };
        while factor.abs() / power > largest && power < 32768.0 {
            power *= 2.0;
        }
        let smallest = f16::MIN_POSITIVE.to_f64();
        while factor.abs() / power < smallest && power > smallest {
            power /= 2.0;
        }
        let scalars = [power, -mean * power, factor / power, beta].map(f16::from_f64);
        if scalars.iter().all(|it| it.is_finite()) {
            return Ok(scalars);
        }
        Err(Error::Shape(format!(
            "feature {feature} cannot be normalised in f16, with mean {mean}, variance {variance}, \
             gamma {gamma}, beta {beta} and epsilon {}; all must be finite, and the variance plus \
             epsilon far enough above 0",
            self.epsilon
        )))
    }
}
