//! LU factorisation in place and without pivoting, nearly all of it as matrix products.

use std::ops::Range;

use xpu::blas::{Blas, Diagonal, MatrixMut, Side, Triangle};
use xpu::prelude::*;

use crate::{Error, Result};

const BLOCK: PerDevice =
    PerDevice::with(64, |it| if it.shared_memory >= 32 << 10 { 64 } else { 32 });
/// The columns that are applied to the whole matrix before any others. In a smooth matrix they take
/// away most of each element, and a long sum that began with them would round at their size.
const LEADING: usize = 16;
const ITEMS: PerDevice = PerDevice::with(1, |it| if it.max_group_size >= 1024 { 1024 } else { 64 });

/// Factors the `size` x `size` block on the diagonal at `first`, and notes a pivot that is no use.
#[kernel(group_size = ITEMS)]
fn factor_block(
    group: Group,
    matrix: &mut [f32],
    bad_pivot: &mut [u32],
    n: u32,
    first: u32,
    size: u32,
) {
    let mut block = group.shared::<f32>(BLOCK * BLOCK);
    let mut inverses = group.shared::<f32>(BLOCK);
    let corner = first * n + first;
    for (y, x) in group.tile(0..BLOCK, 0..BLOCK) {
        block[y * BLOCK + x] = if y < size && x < size { matrix[corner + y * n + x] } else { 0.0 };
    }
    // A column is divided by its pivot only at the end, so that a step needs one barrier.
    for k in 0..size {
        group.barrier();
        let inverse = block[k * BLOCK + k].recip();
        for _ in group.items(0..1) {
            inverses[k] = inverse;
            if !inverse.is_finite() || inverse == 0.0 {
                bad_pivot[0].atomic_min(first + k);
            }
        }
        for (y, x) in group.tile(k + 1..size, 0..BLOCK) {
            if x > k {
                block[y * BLOCK + x] -= block[y * BLOCK + k] * inverse * block[k * BLOCK + x];
            }
        }
    }
    group.barrier();
    for (y, x) in group.tile(0..size, 0..size) {
        matrix[corner + y * n + x] = block[y * BLOCK + x] * if x < y { inverses[x] } else { 1.0 };
    }
}

/// A square matrix in rows, which becomes its factors: a unit lower triangle and an upper one.
pub struct Factors {
    pub blas: Blas,
    pub n: usize,
    pub matrix: Buffer<f32>,
    original: Buffer<f32>,
    bad_pivot: Buffer<u32>,
}

impl Factors {
    pub fn new(device: &Device, matrix: &[f32]) -> Result<Self> {
        Ok(Self {
            blas: Blas::new(&device.queue())?,
            n: matrix.len().isqrt(),
            matrix: device.zeros(matrix.len())?,
            original: device.upload(matrix)?,
            bad_pivot: device.zeros(1)?,
        })
    }

    pub fn reset(&mut self) -> Result<()> {
        Ok(self.original.view().copy_to(&mut self.matrix)?)
    }

    pub fn factor(&mut self) -> Result<()> {
        self.original.device().queue().fill(&mut self.bad_pivot, u32::MAX)?;
        self.eliminate(0..self.n)?;
        match self.bad_pivot.to_vec()?[0] {
            u32::MAX => Ok(()),
            row => Err(Error::Invalid(format!(
                "the pivot in row {} is zero or overflows; like the original this does not \
                 exchange rows, so reorder them",
                row + 1
            ))),
        }
    }

    /// Finishes the rows and columns in `band`, to which all the earlier ones have been applied.
    fn eliminate(&mut self, band: Range<usize>) -> Result<()> {
        let (n, queue) = (self.n, self.original.device().queue());
        let block = BLOCK.on(queue.device()) as usize;
        let half = band.len().div_ceil(2).next_multiple_of(block);
        let done = band.len().min(if band.start == 0 { LEADING } else { half });
        if done < band.len() {
            self.eliminate(band.start..band.start + done)?;
        } else {
            // SAFETY: the block lies within the matrix, and there is one group.
            unsafe {
                factor_block::launch(
                    &queue,
                    1,
                    &mut self.matrix,
                    &mut self.bad_pivot,
                    n as u32,
                    band.start as u32,
                    done as u32,
                )?
            };
        }
        let rest =
            MatrixMut::row_major(&mut self.matrix, n, n).block(band.start..n, band.start..n)?;
        let (top, bottom) = rest.split_at_row(done)?;
        let ((corner, upper), (lower, trailing)) =
            (top.split_at_column(done)?, bottom.split_at_column(done)?);
        if done == band.len() {
            self.blas.trsm(
                Side::Left,
                1.0,
                corner.view().triangular(Triangle::Lower, Diagonal::Unit),
                upper,
            )?;
            self.blas.trsm(
                Side::Right,
                1.0,
                corner.view().triangular(Triangle::Upper, Diagonal::NonUnit),
                lower,
            )?;
            return Ok(());
        }
        let left = band.len() - done;
        let (columns, beyond) = trailing.split_at_column(left)?;
        let (upper_near, upper_far) = upper.view().split_at_column(left)?;
        self.blas.gemm(-1.0, lower.view(), upper_near, 1.0, columns)?;
        self.blas.gemm(
            -1.0,
            lower.view().split_at_row(left)?.0,
            upper_far,
            1.0,
            beyond.split_at_row(left)?.0,
        )?;
        self.eliminate(band.start + done..band.end)
    }
}
