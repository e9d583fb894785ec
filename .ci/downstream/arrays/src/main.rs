//! With the feature `blas`, ndarray's products link only if a crate defines CBLAS's symbols.

use ndarray::{Array1, Array2};
use xpu_blas_src as _;

fn main() {
    let a = Array2::from_shape_fn((70, 50), |(i, j)| (i * j % 7) as f64);
    let b = Array2::from_shape_fn((60, 50), |(i, j)| (i + j) as f64);
    let sum = |(i, j): (usize, usize)| (&a.row(i) * &b.row(j)).sum();
    assert_eq!(a.dot(&b.t()), Array2::from_shape_fn((70, 60), sum));
    assert_eq!(a.dot(&b.row(1)), Array1::from_shape_fn(70, |i| sum((i, 1))));
    assert_eq!(a.row(2).dot(&b.row(3)), sum((2, 3)));
}
