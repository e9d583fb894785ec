//! The matrix-vector products that the direct kernel computes sooner than level 2's own.

use super::call::Call;
use super::{LONGEST, route};
use crate::gpu::Gpu;
use crate::primitive::{MatrixVector, Product, Storage, Structure};

/// Fewer results leave most of a matrix unit's lines idle.
const FEWEST_RESULTS: usize = 20;

/// `problem` as a product with one column, if it is one of those.
pub(crate) fn as_product<'a>(gpu: &Gpu, problem: &MatrixVector<'a>) -> Option<Product<'a>> {
    let &MatrixVector { kind, alpha, a, x, beta, y, batch } = problem;
    let is_plain = a.structure == Structure::General && a.storage == Storage::Dense;
    let bytes = a.rows.saturating_mul(a.columns).saturating_mul(kind.size());
    let is_wide = a.columns / 8 >= a.rows;
    let is_large = bytes >= if is_wide { 8 << 20 } else { 48 << 20 };
    let is_favoured = kind.size() == 2 || batch > 1 || a.columns <= 64 || is_large && !a.transposed;
    let fits = a.rows >= FEWEST_RESULTS && a.rows.max(a.columns) < LONGEST;
    if !is_plain || !is_favoured || !fits {
        return None;
    }
    let product = Product::new(kind, alpha, *a, x.as_column()?, beta, y.as_column()?);
    let product = Product { batch, ..product }.normalized();
    let paces = route::paces(gpu, &Call::new(&product, 0..batch));
    let has_units = super::direct::has_units(gpu, kind) && !gpu.level3.is_plain();
    let are_fast = paces.direct_units.is_some_and(|pace| pace < 2.0 * paces.portable);
    (has_units && are_fast).then_some(product)
}
