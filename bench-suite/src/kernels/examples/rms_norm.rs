//! Each row over its root mean square, times a weight for each column.

use xpu::prelude::*;

/// What is added to the mean square.
pub const EPSILON: f32 = 1e-5;

#[kernel]
fn of_row<const N: usize>(
    corner: Corner,
    x: Strided<bf16, 2>,
    weights: Strided<bf16, 1>,
    y: &mut Tile<bf16, 1, N>,
) {
    let row = x.tile::<1, N>([corner.y(), 0]);
    let squares = row.map(|x| x as f32 * x as f32).row_sums();
    let scale = squares.map(|sum| (sum / corner.width() as f32 + EPSILON).sqrt().recip());
    let weights = weights.tile::<1, N>([0]);
    *y = (row.zip(&scale).zip(&weights))
        .map(|((x, scale), weight)| (x as f32 * scale * weight as f32) as bf16);
}

/// Sets each row of `y` to the normalised one of `x`, which has up to 16,384 columns.
pub fn rms_norm(
    queue: &Queue,
    x: Strided<bf16, 2>,
    weights: &Buffer<bf16>,
    y: &mut Buffer<bf16>,
) -> xpu::Result<()> {
    let [rows, columns] = x.shape();
    let weights = Strided::new(weights, [columns])?;
    match columns {
        ..=1024 => of_row::launch::<1024>(queue, [columns, rows], x, weights, y),
        1025..=4096 => of_row::launch::<4096>(queue, [columns, rows], x, weights, y),
        4097..=16384 => of_row::launch::<16384>(queue, [columns, rows], x, weights, y),
        _ => Err(xpu::Error::Invalid(format!("{columns} columns are more than 16384"))),
    }
}
