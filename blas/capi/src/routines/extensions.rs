//! What OpenBLAS, MKL and the newer reference library add.

use xpu::{View, ViewMut};
use xpu_blas::{Field, Layout, Triangle};

use super::level3::factor;
use crate::flags::Transpose;
use crate::site::{Array, Fault, Problem, Result, Site};

pub unsafe fn axpby<T: Field>(
    site: &Site,
    n: usize,
    alpha: T,
    x: &Array,
    beta: T,
    y: &Array,
) -> Result {
    let (x, y) = (site.vector::<View<T>>(x, n)?, site.vector::<ViewMut<T>>(y, n)?);
    Ok(site.blas.axpby(alpha, x, beta, y)?)
}

pub unsafe fn gemmtr<T: Field>(
    site: &Site,
    layout: Layout,
    triangle: Triangle,
    of_a: Transpose,
    of_b: Transpose,
    n: usize,
    k: usize,
    alpha: T,
    a: &Array,
    b: &Array,
    beta: T,
    c: &Array,
) -> Result {
    let (a, b) = (factor::<T>(site, a, layout, of_a, n, k)?, factor(site, b, layout, of_b, k, n)?);
    let c = site.dense::<ViewMut<T>>(c, layout, (n, n))?.symmetric(triangle);
    Ok(site.blas.gemmtr(alpha, a, b, beta, c)?)
}

pub unsafe fn omatcopy<T: Field>(
    site: &Site,
    layout: Layout,
    transpose: Transpose,
    m: usize,
    n: usize,
    alpha: T,
    a: &Array,
    b: &Array,
) -> Result {
    let a = transpose.of(site.dense::<View<T>>(a, layout, (m, n))?);
    Ok(site.blas.omatcopy(alpha, a, site.dense(b, layout, transpose.shape(m, n))?)?)
}

pub unsafe fn gemm_batch_strided<T: Field>(
    site: &Site,
    layout: Layout,
    of_a: Transpose,
    of_b: Transpose,
    m: usize,
    n: usize,
    k: usize,
    alpha: T,
    a: &Array,
    a_step: usize,
    b: &Array,
    b_step: usize,
    beta: T,
    c: &Array,
    c_step: usize,
    count: usize,
) -> Result {
    let a = of_a.of(site.batch::<View<T>>(a, layout, of_a.shape(m, k), count, a_step)?);
    let b = of_b.of(site.batch::<View<T>>(b, layout, of_b.shape(k, n), count, b_step)?);
    let c = site.batch(c, layout, (m, n), count, c_step)?;
    // All else has been checked, so an argument that is refused here makes the results overlap.
    site.blas.gemm(alpha, a, b, beta, c).map_err(|error| match error {
        xpu_blas::Error::Device(_) => error.into(),
        _ => Fault::argument("stridec", Problem::Value),
    })
}
