use xpu::{View, ViewMut};
use xpu_blas::{Field, Index, Real, Vector, VectorMut};

use crate::site::{Array, Result, Site};

#[inline(always)]
unsafe fn input<'a, T: Field>(site: &Site<'a>, x: &Array, n: usize) -> Result<Vector<'a, T>> {
    site.vector::<View<T>>(x, n)
}

#[inline(always)]
unsafe fn output<'a, T: Field>(site: &Site<'a>, x: &Array, n: usize) -> Result<VectorMut<'a, T>> {
    site.vector::<ViewMut<T>>(x, n)
}

/// The length for the routines to which a vector that does not run forwards is empty.
#[inline(always)]
fn forwards(x: &Array, n: usize) -> usize {
    if x.stride > 0 { n } else { 0 }
}

/// Defines routines over two vectors and a result.
macro_rules! products {
    ($($name:ident => $method:ident),*) => {$(
        #[inline(always)]
        pub unsafe fn $name<T: Field>(site: &Site, n: usize, x: &Array, y: &Array, result: &Array) -> Result {
            let (x, y) = (input::<T>(site, x, n)?, input::<T>(site, y, n)?);
            Ok(site.blas.$method(x, y, site.elements(result, 1)?)?)
        }
    )*};
}

products!(dot => dot_into, dotc => dotc_into);

#[inline(always)]
pub unsafe fn swap<T: Field>(site: &Site, n: usize, x: &Array, y: &Array) -> Result {
    Ok(site.blas.swap(output::<T>(site, x, n)?, output::<T>(site, y, n)?)?)
}

#[inline(always)]
pub unsafe fn scal<T: Field>(site: &Site, n: usize, alpha: T, x: &Array) -> Result {
    Ok(site.blas.scal(alpha, output::<T>(site, x, forwards(x, n))?)?)
}

#[inline(always)]
pub unsafe fn scal_real<T: Field>(site: &Site, n: usize, alpha: T::Real, x: &Array) -> Result {
    Ok(site.blas.scal_real(alpha, output::<T>(site, x, forwards(x, n))?)?)
}

#[inline(always)]
pub unsafe fn copy<T: Field>(site: &Site, n: usize, x: &Array, y: &Array) -> Result {
    Ok(site.blas.copy(input::<T>(site, x, n)?, output::<T>(site, y, n)?)?)
}

#[inline(always)]
pub unsafe fn axpy<T: Field>(site: &Site, n: usize, alpha: T, x: &Array, y: &Array) -> Result {
    Ok(site.blas.axpy(alpha, input::<T>(site, x, n)?, output::<T>(site, y, n)?)?)
}

pub unsafe fn dsdot(site: &Site, n: usize, x: &Array, y: &Array, result: &Array) -> Result {
    Ok(site.blas.dsdot_into(input(site, x, n)?, input(site, y, n)?, site.elements(result, 1)?)?)
}

pub unsafe fn sdsdot(
    site: &Site,
    n: usize,
    addend: f32,
    x: &Array,
    y: &Array,
    result: &Array,
) -> Result {
    Ok(site.blas.sdsdot_into(
        addend,
        input(site, x, n)?,
        input(site, y, n)?,
        site.elements(result, 1)?,
    )?)
}

#[inline(always)]
pub unsafe fn nrm2<T: Field>(site: &Site, n: usize, x: &Array, result: &Array) -> Result {
    Ok(site.blas.nrm2_into(input::<T>(site, x, n)?, site.elements(result, 1)?)?)
}

#[inline(always)]
pub unsafe fn asum<T: Field>(site: &Site, n: usize, x: &Array, result: &Array) -> Result {
    Ok(site.blas.asum_into(input::<T>(site, x, forwards(x, n))?, site.elements(result, 1)?)?)
}

#[inline(always)]
pub unsafe fn iamax<T: Field>(site: &Site, n: usize, x: &Array, result: &Array) -> Result {
    let x = input::<T>(site, x, forwards(x, n))?;
    Ok(site.blas.iamax_into(x, Index::FromOne(site.elements(result, 1)?))?)
}

#[inline(always)]
pub unsafe fn iamax_from_zero<T: Field>(
    site: &Site,
    n: usize,
    x: &Array,
    result: &Array,
) -> Result {
    let x = input::<T>(site, x, forwards(x, n))?;
    Ok(site.blas.iamax_into(x, Index::FromZero(site.elements(result, 1)?))?)
}

#[inline(always)]
pub unsafe fn rot<T: Field>(
    site: &Site,
    n: usize,
    x: &Array,
    y: &Array,
    c: T::Real,
    s: T::Real,
) -> Result {
    Ok(site.blas.rot(output::<T>(site, x, n)?, output::<T>(site, y, n)?, c, s)?)
}

pub unsafe fn rotg<T: Field>(site: &Site, a: &Array, b: &Array, c: &Array, s: &Array) -> Result {
    let (a, b) = (site.elements::<T>(a, 1)?, site.elements::<T>(b, 1)?);
    Ok(site.blas.rotg(a, b, site.elements(c, 1)?, site.elements(s, 1)?)?)
}

pub unsafe fn rotm<T: Field + Real>(
    site: &Site,
    n: usize,
    x: &Array,
    y: &Array,
    parameters: &Array,
) -> Result {
    let (x, y) = (output::<T>(site, x, n)?, output::<T>(site, y, n)?);
    Ok(site.blas.rotm(x, y, site.elements::<T>(parameters, 5)?)?)
}

pub unsafe fn rotmg<T: Real>(
    site: &Site,
    d1: &Array,
    d2: &Array,
    x1: &Array,
    y1: &Array,
    parameters: &Array,
) -> Result {
    let one = |array| site.elements::<T>(array, 1);
    Ok(site.blas.rotmg(one(d1)?, one(d2)?, one(x1)?, one(y1)?, site.elements(parameters, 5)?)?)
}
