//! A matrix product, summed in `f32` and rounded once.

use xpu::prelude::*;

const ROWS: PerDevice = PerDevice::new(256, 128);
/// Wider tiles load less for each product, where shared memory has room for several of them.
const COLUMNS: PerDevice =
    PerDevice::with(256, |gpu| if gpu.dynamic_shared_memory > 200_000 { 256 } else { 128 });
const DEPTH: PerDevice = PerDevice::new(256, 64);

#[kernel]
fn multiply<T: Factor<Sum = f32>>(
    corner: Corner,
    a: Strided<T, 2>,
    b: Strided<T, 2>,
    c: &mut Tile<T, ROWS, COLUMNS>,
) {
    let mut sums = Tile::<f32, ROWS, COLUMNS>::splat(0.0);
    for k in (0..a.shape()[1]).step_by(DEPTH) {
        let left = a.tile::<ROWS, DEPTH>([corner.y(), k]);
        let right = b.tile::<DEPTH, COLUMNS>([k, corner.x()]);
        sums.add_product(&left, &right);
    }
    *c = sums.map(|sum| sum as T);
}

/// Sets `c` to `a` times `b`.
pub fn matmul<T: Factor<Sum = f32>>(
    queue: &Queue,
    a: Strided<T, 2>,
    b: Strided<T, 2>,
    c: &mut Buffer<T>,
) -> xpu::Result<()> {
    let ([m, k], [rows, n]) = (a.shape(), b.shape());
    if k != rows {
        return Err(xpu::Error::Invalid(format!("{m} x {k} cannot multiply {rows} x {n}")));
    }
    multiply::launch::<T>(queue, [n, m], a, b, c)
}
