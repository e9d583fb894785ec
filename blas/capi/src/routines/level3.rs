use xpu::{View, ViewMut};
use xpu_blas::{Diagonal, Field, Layout, Matrix, Side, Triangle};

use crate::flags::Transpose;
use crate::site::{Array, Result, Site};

/// A matrix that has `rows` and `columns` after its transposition.
#[inline(always)]
pub(super) unsafe fn factor<'a, T: Field>(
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
    if site.has_two_queues() {
        return match layout {
            Layout::ColumnMajor => {
                gemm_in_panels(site, [of_a, of_b], [m, n, k], [alpha, beta], [a, b, c])
            }
            Layout::RowMajor => {
                gemm_in_panels(site, [of_b, of_a], [n, m, k], [alpha, beta], [b, a, c])
            }
        };
    }
    let (a, b) = (factor::<T>(site, a, layout, of_a, m, k)?, factor(site, b, layout, of_b, k, n)?);
    Ok(site.blas.gemm(alpha, a, b, beta, site.dense(c, layout, (m, n))?)?)
}

/// A column-major product of host arrays on a card.
#[inline(never)]
unsafe fn gemm_in_panels<T: Field>(
    site: &Site,
    [of_a, of_b]: [Transpose; 2],
    [m, n, k]: [usize; 3],
    [alpha, beta]: [T; 2],
    [a, b, c]: [&Array; 3],
) -> Result {
    const LAYOUT: Layout = Layout::ColumnMajor;
    let a = factor::<T>(site, a, LAYOUT, of_a, m, k)?;
    // The columns of a transpose lie apart, and travel faster all together.
    let is_transposed = of_b != Transpose::None;
    let whole_b = is_transposed.then(|| factor::<T>(site, b, LAYOUT, of_b, k, n)).transpose()?;
    let c = Array { read: beta != T::ZERO, ..*c };
    site.in_panels(n, &|site, left, columns| {
        let b = match whole_b {
            Some(b) => b.block(0..k, left..left + columns)?,
            None => site.dense(&b.after_lines::<T>(left), LAYOUT, (k, columns))?,
        };
        let c = site.dense(&c.after_lines::<T>(left), LAYOUT, (m, columns))?;
        Ok(site.blas.gemm(alpha, a, b, beta, c)?)
    })
}

/// Calls `run` with the first stored line and the shape of each part of an `m` by `n` result. There
/// are several only on a card, and if the matrix on `side` leaves the lines independent.
#[inline(always)]
unsafe fn in_parts(
    site: &Site,
    (layout, side): (Layout, Side),
    (m, n): (usize, usize),
    run: impl Fn(&Site, usize, (usize, usize)) -> Result,
) -> Result {
    match (layout, side) {
        _ if !site.has_two_queues() => run(site, 0, (m, n)),
        (Layout::ColumnMajor, Side::Left) => {
            site.in_panels(n, &|site, left, columns| run(site, left, (m, columns)))
        }
        (Layout::RowMajor, Side::Right) => {
            site.in_panels(m, &|site, top, rows| run(site, top, (rows, n)))
        }
        _ => run(site, 0, (m, n)),
    }
}

macro_rules! structured_products {
    ($($name:ident: $form:ident;)*) => {$(
        pub unsafe fn $name<T: Field>(
            site: &Site, layout: Layout, side: Side, triangle: Triangle, m: usize, n: usize,
            alpha: T, a: &Array, b: &Array, beta: T, c: &Array,
        ) -> Result {
            let a = beside::<T>(site, a, layout, side, m, n)?.$form(triangle);
            let c = Array { read: beta != T::ZERO, ..*c };
            in_parts(site, (layout, side), (m, n), |site, first, shape| {
                let b = site.dense(&b.after_lines::<T>(first), layout, shape)?;
                let c = site.dense(&c.after_lines::<T>(first), layout, shape)?;
                Ok(site.blas.$name(side, alpha, a, b, beta, c)?)
            })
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
            in_parts(site, (layout, side), (m, n), |site, first, shape| {
                let b = site.dense(&b.after_lines::<T>(first), layout, shape)?;
                Ok(site.blas.$name(side, alpha, a, b)?)
            })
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
