use xpu::{View, ViewMut};
use xpu_blas::{Diagonal, Field, Layout, Matrix, MatrixMut, Triangle, Vector, VectorMut};

use crate::flags::Transpose;
use crate::site::{Array, Result, Site};

/// The vectors that a matrix of `size` maps from and to.
#[inline(always)]
unsafe fn vectors<'a, T: Field>(
    site: &Site<'a>,
    x: &Array,
    y: &Array,
    size: (usize, usize),
) -> Result<(Vector<'a, T>, VectorMut<'a, T>)> {
    Ok((site.spaced(x, size.1)?, site.spaced(y, size.0)?))
}

/// A square matrix in the storage that the suffix of its routine's name stands for.
macro_rules! square {
    (dense, $site:ident, $a:ident, $layout:ident, $triangle:ident, $n:ident) => {
        $site.dense($a, $layout, ($n, $n))?
    };
    (packed, $site:ident, $a:ident, $layout:ident, $triangle:ident, $n:ident) => {
        $site.packed($a, $layout, $n)?
    };
    (banded, $site:ident, $a:ident, $layout:ident, $triangle:ident, $n:ident, $k:ident) => {
        $site.banded(
            $a,
            $layout,
            ($n, $n),
            if $triangle == Triangle::Lower { ($k, 0) } else { (0, $k) },
        )?
    };
}

macro_rules! general_products {
    ($($(#[$attribute:meta])? $name:ident: $storage:ident $(($below:ident, $above:ident))?;)*) => {$(
        $(#[$attribute])?
        pub unsafe fn $name<T: Field>(
            site: &Site, layout: Layout, transpose: Transpose, m: usize, n: usize, $($below: usize, $above: usize,)?
            alpha: T, a: &Array, x: &Array, beta: T, y: &Array,
        ) -> Result {
            let a = transpose.of::<T, _, _>(site.$storage(a, layout, (m, n) $(, ($below, $above))?)?);
            let (x, y) = vectors(site, x, y, (a.rows(), a.columns()))?;
            Ok(site.blas.gemv(alpha, a, x, beta, y)?)
        }
    )*};
}

macro_rules! hermitian_products {
    ($($name:ident: $storage:ident $($k:ident)?;)*) => {$(
        pub unsafe fn $name<T: Field>(
            site: &Site, layout: Layout, triangle: Triangle, n: usize, $($k: usize,)?
            alpha: T, a: &Array, x: &Array, beta: T, y: &Array,
        ) -> Result {
            let a: Matrix<T, _, _> = square!($storage, site, a, layout, triangle, n $(, $k)?);
            let (x, y) = vectors(site, x, y, (n, n))?;
            Ok(site.blas.hemv(alpha, a.hermitian(triangle), x, beta, y)?)
        }
    )*};
}

macro_rules! triangular {
    ($($name:ident: $method:ident, $storage:ident $($k:ident)?;)*) => {$(
        pub unsafe fn $name<T: Field>(
            site: &Site, layout: Layout, triangle: Triangle, transpose: Transpose, diagonal: Diagonal,
            n: usize, $($k: usize,)? a: &Array, x: &Array,
        ) -> Result {
            let a: Matrix<T, _, _> = square!($storage, site, a, layout, triangle, n $(, $k)?);
            Ok(site.blas.$method(transpose.of(a.triangular(triangle, diagonal)), site.spaced::<ViewMut<T>>(x, n)?)?)
        }
    )*};
}

macro_rules! general_updates {
    ($($name:ident),*) => {$(
        pub unsafe fn $name<T: Field>(
            site: &Site, layout: Layout, m: usize, n: usize, alpha: T, x: &Array, y: &Array, a: &Array,
        ) -> Result {
            let (x, y) = (site.spaced::<View<T>>(x, m)?, site.spaced::<View<T>>(y, n)?);
            Ok(site.blas.$name(alpha, x, y, site.dense(a, layout, (m, n))?)?)
        }
    )*};
}

macro_rules! hermitian_updates {
    ($($name:ident: $method:ident($factor:ty, $($vector:ident),*), $storage:ident;)*) => {$(
        pub unsafe fn $name<T: Field>(
            site: &Site, layout: Layout, triangle: Triangle, n: usize, alpha: $factor, $($vector: &Array,)* a: &Array,
        ) -> Result {
            $(let $vector = site.spaced::<View<T>>($vector, n)?;)*
            let a: MatrixMut<T, _, _> = square!($storage, site, a, layout, triangle, n);
            Ok(site.blas.$method(alpha, $($vector,)* a.hermitian(triangle))?)
        }
    )*};
}

general_products! {
    #[inline(always)]
    gemv: dense;
    gbmv: banded(below, above);
}

hermitian_products! {
    hemv: dense;
    hpmv: packed;
    hbmv: banded k;
}

triangular! {
    trmv: trmv, dense;
    tpmv: trmv, packed;
    tbmv: trmv, banded k;
    trsv: trsv, dense;
    tpsv: trsv, packed;
    tbsv: trsv, banded k;
}

general_updates!(ger, gerc);

hermitian_updates! {
    her: her(T::Real, x), dense;
    hpr: her(T::Real, x), packed;
    her2: her2(T, x, y), dense;
    hpr2: her2(T, x, y), packed;
}
