use xpu::{View, ViewMut};
use xpu_blas::{Diagonal, Field, Layout, Matrix, Side, Triangle};

use crate::flags::Transpose;
use crate::site::{Array, Result, Site};

/// A matrix that has `rows` and `columns` after its transposition.
#[inline(always)]
unsafe fn factor<'a, T: Field>(
    site: &Site<'a>,
    a: &Array,
    layout: Layout,
    transpose: Transpose,
    rows: usize,
    columns: usize,
) -> Result<Matrix<'a, T>> {
    Ok(transpose.of(site.dense(a, layout, transpose.shape(rows, columns))?))
}

/// The square matrix on one side of an `m` by `n` one.
#[inline(always)]
unsafe fn beside<'a, T: Field>(
    site: &Site<'a>,
    a: &Array,
    layout: Layout,
    side: Side,
    m: usize,
    n: usize,
) -> Result<Matrix<'a, T>> {
    site.dense::<View<T>>(a, layout, if side == Side::Left { (m, m) } else { (n, n) })
}

#[inline(always)]
pub unsafe fn gemm<T: Field>(
    site: &Site,
    layout: Layout,
    of_a: Transpose,
    of_b: Transpose,
    m: usize,
    n: usize,
    k: usize,
    alpha: T,
    a: &Array,
    b: &Array,
    beta: T,
    c: &Array,
) -> Result {
    let (a, b) = (factor::<T>(site, a, layout, of_a, m, k)?, factor(site, b, layout, of_b, k, n)?);
    Ok(site.blas.gemm(alpha, a, b, beta, site.dense(c, layout, (m, n))?)?)
}

macro_rules! structured_products {
    ($($name:ident: $form:ident;)*) => {$(
        pub unsafe fn $name<T: Field>(
            site: &Site, layout: Layout, side: Side, triangle: Triangle, m: usize, n: usize,
            alpha: T, a: &Array, b: &Array, beta: T, c: &Array,
        ) -> Result {
            let a = beside::<T>(site, a, layout, side, m, n)?.$form(triangle);
            Ok(site.blas.$name(side, alpha, a, site.dense(b, layout, (m, n))?, beta, site.dense(c, layout, (m, n))?)?)
        }
    )*};
}

macro_rules! rank_k_updates {
    ($($name:ident($alpha:ty, $($factor:ident),*; $beta:ty): $form:ident;)*) => {$(
        pub unsafe fn $name<T: Field>(
            site: &Site, layout: Layout, triangle: Triangle, transpose: Transpose, n: usize, k: usize,
            alpha: $alpha, $($factor: &Array,)* beta: $beta, c: &Array,
        ) -> Result {
            $(let $factor = factor::<T>(site, $factor, layout, transpose, n, k)?;)*
            let c = site.dense::<ViewMut<T>>(c, layout, (n, n))?.$form(triangle);
            Ok(site.blas.$name(alpha, $($factor,)* beta, c)?)
        }
    )*};
}

macro_rules! triangular {
    ($($name:ident),*) => {$(
        pub unsafe fn $name<T: Field>(
            site: &Site, layout: Layout, side: Side, triangle: Triangle, transpose: Transpose,
            diagonal: Diagonal, m: usize, n: usize, alpha: T, a: &Array, b: &Array,
        ) -> Result {
            let a = transpose.of(beside::<T>(site, a, layout, side, m, n)?.triangular(triangle, diagonal));
            Ok(site.blas.$name(side, alpha, a, site.dense(b, layout, (m, n))?)?)
        }
    )*};
}

structured_products! {
    symm: symmetric;
    hemm: hermitian;
}

rank_k_updates! {
    syrk(T, a; T): symmetric;
    herk(T::Real, a; T::Real): hermitian;
    syr2k(T, a, b; T): symmetric;
    her2k(T, a, b; T::Real): hermitian;
}

triangular!(trmm, trsm);
