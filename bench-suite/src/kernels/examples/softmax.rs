//! The softmax of each row. A tile holds a whole row, so memory is read once and written once.

use xpu::prelude::*;

#[kernel]
fn of_row<const N: usize>(corner: Corner, x: Strided<bf16, 2>, y: &mut Tile<bf16, 1, N>) {
    let mut logits = x.tile::<1, N>([corner.y(), 0]).map(|x| x as f32);
    if corner.width() < N as u32 {
        logits = (logits.enumerate())
            .map(|((_, column), x)| if column < corner.width() { x } else { f32::NEG_INFINITY });
    }
    let powers = logits.zip(&logits.row_maxima()).map(|(x, top)| (x - top).exp());
    let share = powers.row_sums().map(|total| total.recip());
    *y = powers.zip(&share).map(|(power, share)| (power * share) as bf16);
}

/// Sets each row of `y` to the softmax of that of `x`, which has up to 16,384 columns.
pub fn softmax(queue: &Queue, x: Strided<bf16, 2>, y: &mut Buffer<bf16>) -> xpu::Result<()> {
    let [rows, columns] = x.shape();
    match columns {
        ..=1024 => of_row::launch::<1024>(queue, [columns, rows], x, y),
        1025..=4096 => of_row::launch::<4096>(queue, [columns, rows], x, y),
        4097..=16384 => of_row::launch::<16384>(queue, [columns, rows], x, y),
        _ => Err(xpu::Error::Invalid(format!("{columns} columns are more than 16384"))),
    }
}
