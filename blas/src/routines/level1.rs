//! The element-wise routines.

use super::Blas;
use crate::check::Call;
use crate::primitive::{Map, Mapping};

use crate::{Element, Entry, Result, Vector, VectorMut, c64, decompose};

impl Blas {
    /// `y = x`
    #[inline(always)]
    pub fn copy<'a, T: Entry>(
        &self,
        x: impl Into<Vector<'a, T>>,
        y: impl Into<VectorMut<'a, T>>,
    ) -> Result<()> {
        self.map("copy", Some(Mapping::Copy), [c64::ONE; 2], x.into(), y.into().view())
    }

    /// Exchanges the elements of `x` and `y`.
    #[inline(always)]
    pub fn swap<'a, T: Entry>(
        &self,
        x: impl Into<VectorMut<'a, T>>,
        y: impl Into<VectorMut<'a, T>>,
    ) -> Result<()> {
        self.map("swap", Some(Mapping::Swap), [c64::ONE; 2], x.into().view(), y.into().view())
    }

    /// `x = alpha * x`. A NaN stays one even when `alpha` is 0.
    #[inline(always)]
    pub fn scal<'a, T: Entry>(&self, alpha: T::Wide, x: impl Into<VectorMut<'a, T>>) -> Result<()> {
        self.scale::<T>(Mapping::Scale, alpha.to_c64(), x.into())
    }

    /// `x = alpha * x` with a real `alpha`.
    #[doc(alias = "csscal", alias = "zdscal")]
    #[inline(always)]
    pub fn scal_real<'a, T: Entry>(
        &self,
        alpha: T::Real,
        x: impl Into<VectorMut<'a, T>>,
    ) -> Result<()> {
        self.scale::<T>(Mapping::ScaleParts, alpha.to_c64(), x.into())
    }

    /// `y = alpha * x + y`. It takes batches.
    #[inline(always)]
    pub fn axpy<'a, T: Entry>(
        &self,
        alpha: T::Wide,
        x: impl Into<Vector<'a, T>>,
        y: impl Into<VectorMut<'a, T>>,
    ) -> Result<()> {
        let alpha = alpha.to_c64();
        let mapping = (alpha != c64::ZERO).then_some(Mapping::Axpy);
        self.map("axpy", mapping, [alpha, c64::ONE], x.into(), y.into().view())
    }

    /// `y = alpha * x + beta * y`. It takes batches.
    #[inline(always)]
    pub fn axpby<'a, T: Entry>(
        &self,
        alpha: T::Wide,
        x: impl Into<Vector<'a, T>>,
        beta: T::Wide,
        y: impl Into<VectorMut<'a, T>>,
    ) -> Result<()> {
        let factors = [alpha.to_c64(), beta.to_c64()];
        let mapping = combination(factors, Mapping::Assign, Mapping::Axpby);
        self.map("axpby", mapping, factors, x.into(), y.into().view())
    }

    /// `z = alpha * x * y + beta * z`, element by element: the Hadamard product.
    pub fn had<'a, T: Entry>(
        &self,
        alpha: T::Wide,
        x: impl Into<Vector<'a, T>>,
        y: impl Into<Vector<'a, T>>,
        beta: T::Wide,
        z: impl Into<VectorMut<'a, T>>,
    ) -> Result<()> {
        let (call, x, y, z) = (self.call::<T>("had"), x.into(), y.into(), z.into());
        call.vector("x", &x, x.len())?;
        call.vector("y", &y, x.len())?;
        call.vector("z", &z, x.len())?;
        let (alpha, beta) = (alpha.to_c64(), beta.to_c64());
        let mapping = combination([alpha, beta], Mapping::Hadamard, Mapping::HadamardAdd);
        let Some(mapping) = mapping.filter(|_| !x.is_empty()) else { return Ok(()) };
        let (x, w, y) = (&x.strided, &y.strided, &z.strided);
        self.engine.map(&Map { kind: T::DTYPE, mapping, alpha, beta, x, y, w, batch: 1 })
    }

    #[inline(always)]
    fn scale<T: Entry>(&self, mapping: Mapping, factor: c64, x: VectorMut<T>) -> Result<()> {
        let mapping = (factor != c64::ONE).then_some(mapping);
        self.map("scal", mapping, [c64::ZERO, factor], x.view(), x.view())
    }

    /// Maps two vectors, if there is anything to do.
    #[inline(always)]
    pub(super) fn map<T: Entry>(
        &self,
        routine: &'static str,
        mapping: Option<Mapping>,
        factors: [c64; 2],
        x: Vector<T>,
        y: Vector<T>,
    ) -> Result<()> {
        if let (Some(shortcut), Some(mapping)) = (self.shortcut(), mapping)
            && shortcut.map::<T, _, _>(mapping, factors, &x, &y).is_some()
        {
            return Ok(());
        }
        // Only these copies need an address, so the shortcut's vectors stay in registers.
        self.checked_map(routine, mapping, factors, &{ x }, &{ y })
    }

    #[inline(never)]
    fn checked_map<T: Entry>(
        &self,
        routine: &'static str,
        mapping: Option<Mapping>,
        [alpha, beta]: [c64; 2],
        x: &Vector<T>,
        y: &Vector<T>,
    ) -> Result<()> {
        let call = self.call::<T>(routine);
        let call = if routine.starts_with("axp") { call.batched_like(y.items) } else { call };
        let (length, Call { kind, batch, .. }) = (x.strided.length, call);
        call.vector("x", x, length)?;
        call.vector("y", y, length)?;
        call.distinct_vectors("y", &y.strided)?;
        let Some(mapping) = mapping.filter(|_| length > 0 && batch > 0) else { return Ok(()) };
        let (x, y) = (&x.strided, &y.strided);
        self.engine.map(&Map { kind, mapping, alpha, beta, x, y, w: x, batch })
    }
}

/// The mapping that reads only the terms whose factor is not zero.
#[inline(always)]
fn combination([alpha, beta]: [c64; 2], assigning: Mapping, adding: Mapping) -> Option<Mapping> {
    if alpha == c64::ZERO {
        return decompose::rescaling(beta);
    }
    Some(if beta == c64::ZERO { assigning } else { adding })
}
