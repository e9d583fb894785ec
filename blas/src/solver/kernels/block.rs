//! Elimination without row exchanges in a small block, by one group.

use xpu_core::kernel;
use xpu_core::kernel::{Float, Group};

use super::Shape;
use super::number::{conjugate, imaginary, is_usable, less_product, number, product};
use super::number::{quotient, scaling};

/// The largest order. An item has a row.
pub(in crate::solver) const BLOCK: u32 = 32;

/// Factors one square block in each group: into L and U, or if `hermitian` is 1, its lower triangle
/// into Cholesky's factor. Its corner is at row and column `origin` of its matrix.
#[kernel(group_size = BLOCK)]
pub(in crate::solver) fn factor_block<T: Float, const P: usize>(
    group: Group,
    a: &mut [[T; P]],
    failures: &mut [u32],
    shape: Shape,
    origin: u32,
    hermitian: u32,
) {
    let mut block = group.shared::<[T; P]>(BLOCK * BLOCK);
    let corner = group.index() * shape.stride;
    let order = shape.rows;
    let is_hermitian = hermitian == 1;
    for j in 0..order {
        let top = if is_hermitian { j } else { 0 };
        for i in group.items() {
            block[j * BLOCK + i] = [0 as T; P];
        }
        for i in group.items(0..order) {
            if i >= top {
                block[j * BLOCK + i] = a[corner + i * shape.down + j * shape.across];
            }
        }
    }

    for k in 0..order {
        group.barrier();
        let pivot = block[k * BLOCK + k];
        let factor = scaling(pivot, true);
        let mut re = group.per_item(0 as T);
        let mut im = group.per_item(0 as T);
        for i in group.items() {
            if i > k {
                let old = block[k * BLOCK + i];
                let new = if is_hermitian { product(old, factor) } else { quotient(old, pivot) };
                block[k * BLOCK + i] = new;
                re = new[0];
                im = imaginary(new);
            }
        }
        for _ in group.items(0..1) {
            if !is_usable(pivot, is_hermitian) {
                failures[group.index()].atomic_max(u32::MAX - origin - k);
            }
        }
        group.barrier();
        for j in k + 1..order {
            let above =
                if is_hermitian { conjugate(block[k * BLOCK + j]) } else { block[j * BLOCK + k] };
            for i in group.items() {
                if i > k {
                    let multiplier = number::<T, P>(re, im);
                    block[j * BLOCK + i] = less_product(block[j * BLOCK + i], multiplier, above);
                }
            }
        }
    }

    for j in 0..order {
        for i in group.items(0..order) {
            let mut value = block[j * BLOCK + i];
            if is_hermitian && i == j {
                value = number::<T, P>(value[0].sqrt(), 0 as T);
            }
            if !is_hermitian || i >= j {
                a[corner + i * shape.down + j * shape.across] = value;
            }
        }
    }
}
