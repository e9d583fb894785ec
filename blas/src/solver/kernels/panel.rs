//! LU with partial pivoting of a few columns, by one group.

use xpu_core::kernel;
use xpu_core::kernel::{Float, Group};

use super::number::{less_product, magnitude, quotient};
use super::{ON_HOST, Shape};

/// The elements of a row that a GPU's item loads before it stores any.
const AHEAD: usize = 8;

/// Factors one panel, stored by columns and no wider than tall, in each group. Its corner is at row
/// and column `origin` of a matrix that has `pivots_each` pivots.
#[kernel(group_size = ITEMS)]
pub(in crate::solver) fn factor_panel<T: Float, const P: usize, const ITEMS: usize>(
    group: Group,
    a: &mut [[T; P]],
    pivots: &mut [u32],
    failures: &mut [u32],
    shape: Shape,
    origin: u32,
    pivots_each: u32,
) {
    if ON_HOST == 1 && ITEMS > 32 {
        return;
    }
    let corner = group.index() * shape.stride;
    for k in 0..shape.columns {
        let column = corner + k * shape.across;
        let mut best = group.per_item(-1 as T);
        let mut place = group.per_item(k);
        for i in group.items(k..shape.rows) {
            let size = magnitude(a[column + i]);
            place = if size > best { i } else { place };
            best = if size > best { size } else { best };
        }
        let largest = group.max(best);
        for _ in group.items() {
            place = if best == largest { place } else { u32::MAX };
        }
        let chosen = group.min(place).min(shape.rows - 1);

        for j in group.items(0..shape.columns) {
            let top = corner + j * shape.across;
            let displaced = a[top + k];
            a[top + k] = a[top + chosen];
            a[top + chosen] = displaced;
        }
        group.barrier();
        let pivot = a[column + k];
        let is_singular = magnitude(pivot) == 0 as T;
        for _ in group.items(0..1) {
            pivots[group.index() * pivots_each + origin + k] = origin + chosen;
            if is_singular {
                failures[group.index()].atomic_max(u32::MAX - origin - k);
            }
        }

        // As in LAPACK, a column of zeros is passed over, so that the factors are still complete.
        let end = if is_singular { 0 } else { shape.rows };
        for i in group.items(k + 1..end) {
            a[column + i] = quotient(a[column + i], pivot);
        }
        if ON_HOST == 1 {
            for j in k + 1..shape.columns {
                let top = corner + j * shape.across;
                let above = a[top + k];
                for i in group.items(k + 1..end) {
                    a[top + i] = less_product(a[top + i], a[column + i], above);
                }
            }
        } else {
            for i in group.items(k + 1..end) {
                let multiplier = a[column + i];
                for first in (k + 1..shape.columns).step_by(AHEAD) {
                    let mut row = [multiplier; AHEAD];
                    #[unroll]
                    for j in 0..AHEAD {
                        let top = corner + (first + j).min(shape.columns - 1) * shape.across;
                        row[j] = less_product(a[top + i], multiplier, a[top + k]);
                    }
                    #[unroll]
                    for j in 0..AHEAD {
                        if first + j < shape.columns {
                            a[corner + (first + j) * shape.across + i] = row[j];
                        }
                    }
                }
            }
        }
        group.barrier();
    }
}
