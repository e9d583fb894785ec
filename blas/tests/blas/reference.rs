//! Sums in twice the precision of `f64`, with bounds on the error that a routine may make.

use xpu_blas::{DType, Element, bf16, c64, f16, for_entry};

pub fn round(kind: DType, value: c64) -> c64 {
    fn round<T: Element>(value: c64) -> c64 {
        T::from_c64(value).to_c64()
    }
    for_entry!(kind, round(value))
}

pub fn epsilon(kind: DType) -> f64 {
    match kind {
        DType::F16 => f16::EPSILON.to_f64(),
        DType::Bf16 => bf16::EPSILON.to_f64(),
        DType::F32 | DType::C32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    }
}

/// A sum of products.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum {
    rounded: [f64; 2],
    lost: [f64; 2],
    /// The sum of the terms' sizes.
    size: f64,
    terms: usize,
}

impl Sum {
    pub fn of(products: impl Iterator<Item = (c64, c64)>) -> Self {
        products.fold(Self::default(), |sum, (a, b)| sum.plus(a, b))
    }

    /// With `factor * value` too. A zero factor does not look at the value.
    pub fn plus(mut self, factor: c64, value: c64) -> Self {
        if factor == c64::ZERO {
            return self;
        }
        let (a, b) = (factor, value);
        for (part, x, y) in [(0, a.re, b.re), (0, -a.im, b.im), (1, a.re, b.im), (1, a.im, b.re)] {
            if x != 0.0 && y != 0.0 {
                let (product, old) = (x * y, self.rounded[part]);
                let new = old + product;
                let added = new - old;
                self.lost[part] +=
                    x.mul_add(y, -product) + (old - (new - added)) + (product - added);
                self.rounded[part] = new;
            }
        }
        Self { size: self.size + a.l1_norm() * b.l1_norm(), terms: self.terms + 1, ..self }
    }

    /// With `factor * other` too. A zero factor does not look at the other.
    pub fn plus_scaled(self, factor: c64, other: impl FnOnce() -> Self) -> Self {
        if factor == c64::ZERO {
            return self;
        }
        let other = other();
        let size = self.size + factor.l1_norm() * other.size;
        Self { size, terms: self.terms + other.terms, ..self.plus(factor, other.value()) }
    }

    pub fn value(self) -> c64 {
        c64::new(self.rounded[0] + self.lost[0], self.rounded[1] + self.lost[1])
    }

    pub fn with_value(self, value: c64) -> Self {
        Self { rounded: [value.re, value.im], lost: [0.0; 2], ..self }
    }

    /// Whether `actual` could be this sum, computed for `kind` and rounded to it once. Long sums are
    /// held to the error that random roundings give, far under the worst case.
    pub fn admits(self, kind: DType, actual: c64) -> bool {
        let roundings = 6.0 + (self.terms as f64).sqrt();
        let summing = roundings * epsilon(kind.accumulator()) * self.size;
        let storing =
            epsilon(kind) * self.value().l1_norm().max(if kind == DType::F16 { 1e-4 } else { 0.0 });
        (actual - self.value()).l1_norm() <= summing + storing
    }
}
