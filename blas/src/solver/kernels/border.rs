//! Elimination without row exchanges of a matrix's first rows and columns, in one launch on a GPU.
//!
//! Every group factors the corner, in registers, and takes its own rows under the corner and its own
//! columns beside it through the same steps. That repeats work, but no group waits for another.

use xpu_core::kernel::{Float, Group, PerDevice};
use xpu_core::{Architecture, kernel, kernel_fn};

use super::number::{imaginary, is_usable, less_product, number, product, scaling};
use super::{ON_HOST, Shape};

/// The items form a square of this side. Each has every `SIDE`th of the group's rows and columns.
const SIDE: u32 = 16;
/// How many of an item's rows, or columns, cross the corner, and how many it has in all.
const INNER: u32 = 4;
const OWN: usize = 6;
const LINES: u32 = OWN as u32 * SIDE;

/// The largest order of the corner.
pub(in crate::solver) const CORNER: u32 = INNER * SIDE;
/// The rows under the corner, and the columns beside it, that one group has.
pub(in crate::solver) const BORDER: u32 = LINES - CORNER;

/// Whether an item holds the element of its row `r` and its column `c`.
#[kernel_fn]
fn is_held(r: u32, c: u32, is_hermitian: bool) -> bool {
    if is_hermitian { c < INNER && c <= r } else { r < INNER || c < INNER }
}

/// Where a group's row or column is in the matrix, or `u32::MAX` past a corner of a smaller order.
#[kernel_fn]
fn place_of(line: u32, order: u32, group: u32) -> u32 {
    let inner = if line < order { line } else { u32::MAX };
    if line < CORNER { inner } else { order + group * BORDER + line - CORNER }
}

/// PoCL copies all that follows a barrier which may be skipped, and for several in a row its
/// compiler does not finish. Off NVIDIA's cards, a short corner therefore takes empty steps.
const MEETS_EVERY_BARRIER: PerDevice =
    PerDevice::with(0, |it| !matches!(it.architecture, Architecture::Nvidia(_)) as u32);

/// An item's first row and column. Neighbouring items have neighbouring elements.
#[kernel_fn]
fn seat(item: u32, shape: Shape) -> (u32, u32) {
    if shape.down == 1 { (item % SIDE, item / SIDE) } else { (item / SIDE, item % SIDE) }
}

/// Finishes the first `order` rows and columns, or if `HERMITIAN`, those of the lower triangle.
///
/// Other groups may still be reading the corner, so its factors go into `corner`, whose rows or
/// columns, as in `a`, are `CORNER` apart.
#[kernel(group_size = SIDE * SIDE)]
pub(in crate::solver) fn factor_border<T: Float, const P: usize, const HERMITIAN: bool>(
    group: Group,
    a: &mut [[T; P]],
    corner: &mut [[T; P]],
    failure: &mut [u32],
    shape: Shape,
    origin: u32,
    order: u32,
) {
    if ON_HOST == 1 {
        return;
    }
    // Two sets of the pivot's column and row, used in turn, need one barrier for each step.
    let mut column = group.shared::<[T; P]>(2 * LINES);
    let mut row = group.shared::<[T; P]>(2 * LINES);
    let mut factors = group.shared::<[T; P]>(CORNER);
    let mut re = group.per_item([0 as T; OWN * OWN]);
    let mut im = group.per_item([0 as T; OWN * OWN]);
    for item in group.items() {
        let (y, x) = seat(item, shape);
        #[unroll]
        for at in 0..OWN * OWN {
            let i = place_of(at / OWN * SIDE + y, order, group.x());
            let j = place_of(at % OWN * SIDE + x, order, group.x());
            let is_stored = i < shape.rows && j < shape.columns && (!HERMITIAN || i >= j);
            if is_held(at / OWN, at % OWN, HERMITIAN) && is_stored {
                let value = a[i * shape.down + j * shape.across];
                re[at] = value[0];
                im[at] = imaginary(value);
            }
        }
    }

    #[unroll]
    for part in 0..INNER {
        let steps = order.saturating_sub(part * SIDE).min(SIDE);
        let turns = if MEETS_EVERY_BARRIER == 1 { SIDE } else { steps };
        for step in 0..turns {
            let set = step % 2 * LINES;
            for item in group.items() {
                let (y, x) = seat(item, shape);
                #[unroll]
                for own in 0..OWN {
                    if own >= part && x == step {
                        let at = own * OWN + part;
                        column[set + own * SIDE + y] = number::<T, P>(re[at], im[at]);
                    }
                    if own >= part && y == step && !HERMITIAN {
                        let at = part * OWN + own;
                        row[set + own * SIDE + x] = number::<T, P>(re[at], im[at]);
                    }
                }
            }
            group.barrier();
            for item in group.items() {
                if MEETS_EVERY_BARRIER == 1 && step >= steps {
                    continue;
                }
                let (y, x) = seat(item, shape);
                // A root would lengthen every step, so it is taken only of an extreme pivot.
                let pivot = column[set + part * SIDE + step];
                let mut factor = scaling(pivot, false);
                let mut other_factor = 1 as T;
                if HERMITIAN {
                    factor = number::<T, P>(pivot[0].recip(), 0 as T);
                    if pivot[0] < 1e-30 as T || pivot[0] > 1e30 as T {
                        factor = scaling(pivot, true);
                        other_factor = factor[0];
                    }
                }
                let mut left = [[0 as T; P]; OWN];
                let mut above = [[0 as T; P]; OWN];
                #[unroll]
                for own in 0..OWN {
                    if own > part || own == part && y > step {
                        left[own] = product(column[set + own * SIDE + y], factor);
                    }
                    if own > part || own == part && x > step {
                        let at = set + own * SIDE + x;
                        above[own] = if HERMITIAN {
                            number::<T, P>(
                                column[at][0] * other_factor,
                                -imaginary(column[at]) * other_factor,
                            )
                        } else {
                            row[at]
                        };
                    }
                }
                #[unroll]
                for at in 0..OWN * OWN {
                    let (r, c) = (at / OWN, at % OWN);
                    if r >= part && c >= part && is_held(r, c, HERMITIAN) {
                        let new = less_product(number::<T, P>(re[at], im[at]), left[r], above[c]);
                        re[at] = new[0];
                        im[at] = imaginary(new);
                    }
                }
            }
        }
    }

    for item in group.items() {
        let (y, x) = seat(item, shape);
        #[unroll]
        for own in 0..INNER {
            let (k, at) = (own * SIDE + y, own * OWN + own);
            if x == y && k < order {
                let pivot = number::<T, P>(re[at], im[at]);
                factors[k] = scaling(pivot, HERMITIAN);
                if !is_usable(pivot, HERMITIAN) {
                    failure[0].atomic_max(u32::MAX - origin - k);
                }
            }
        }
    }
    group.barrier();
    for item in group.items() {
        let (y, x) = seat(item, shape);
        #[unroll]
        for at in 0..OWN * OWN {
            let i = place_of(at / OWN * SIDE + y, order, group.x());
            let j = place_of(at % OWN * SIDE + x, order, group.x());
            let is_stored = i < shape.rows && j < shape.columns && (!HERMITIAN || i >= j);
            let is_own = group.x() == 0 || i.max(j) >= order;
            if is_held(at / OWN, at % OWN, HERMITIAN) && is_stored && is_own {
                let mut value = number::<T, P>(re[at], im[at]);
                if i > j {
                    value = product(value, factors[j]);
                } else if HERMITIAN {
                    value = number::<T, P>(value[0].sqrt(), 0 as T);
                }
                if i.max(j) >= order {
                    a[i * shape.down + j * shape.across] = value;
                } else {
                    corner[if shape.down == 1 { i + j * CORNER } else { i * CORNER + j }] = value;
                }
            }
        }
    }
}
