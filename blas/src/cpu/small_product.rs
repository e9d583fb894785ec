//! Products that are small, thin or transposed, or have triangles to skip. They are not worth the
//! `gemm` crate's packing and allocation, so register tiles read the operands where they can.

use std::ops::Range;

use super::block::Block;
use super::expand::expand;
use super::product::{Task, compact, plain};
use super::scratch::{Scratch, padded};
use super::simd::{Factor, Instructions, Isa, Mask, Pack, prefetch};
use crate::{Float, c64};

/// The most terms of each sum that are added before the result is stored.
pub(super) const MOST_DEPTH: usize = 256;
/// The most columns that are worked on with one copy of some rows.
const MOST_COLUMNS: usize = 512;

pub(super) unsafe fn run<T: Float>(isa: Isa, task: &Task) {
    let (n, k) = (task.c.columns, task.a.columns);
    if n <= MOST_COLUMNS && k <= MOST_DEPTH {
        return vectorized!(isa, simd => panels::<_, T>(simd, isa, task));
    }
    for left in (0..n).step_by(MOST_COLUMNS) {
        for start in (0..k).step_by(MOST_DEPTH) {
            let (columns, depth) =
                (left..n.min(left + MOST_COLUMNS), start..k.min(start + MOST_DEPTH));
            let (a, b) = (task.a.some_columns(depth.clone()), task.b.part(depth, columns.clone()));
            let beta = if start == 0 { task.beta } else { c64::ONE };
            run::<T>(isa, &Task { a, b, beta, c: task.c.some_columns(columns), ..*task });
        }
    }
}

/// Some rows of the result, with the rows of `a` that they need, contiguous and not conjugated.
struct Panel<'a> {
    task: &'a Task,
    rows: Range<usize>,
    depth: Range<usize>,
    a: Block,
    b: &'a Block,
}

#[inline(always)]
unsafe fn panels<S: Instructions, T: Float>(simd: S, isa: Isa, task: &Task) {
    let (lanes, m, n, k) = (Pack::<S, T>::LANES, task.c.rows, task.c.columns, task.a.columns);
    // A panel of a triangle is computed as a rectangle, so a low one wastes less.
    let most_packs = if task.a.is_triangular() && m <= 8 * lanes {
        2
    } else if S::REGISTER_COUNT >= 32 {
        4
    } else {
        3
    };
    let (mut a_scratch, mut b_scratch) = (Scratch::new(), Scratch::new());
    // Lines that are far apart crowd a few sets of the cache, which hurts if they are used again.
    let is_sparse = |stride: usize| stride * size_of::<T>() >= 1024;
    let b = &if task.b.is_plain::<T>()
        && (is_sparse(task.b.down) && m > most_packs * lanes
            || is_sparse(task.b.across / 4) && m > 256)
    {
        compact::<T>(isa, task.b, &mut b_scratch)
    } else {
        plain::<T>(isa, task.b, &mut b_scratch)
    };
    let mut top = 0;
    while top < m {
        let rows = top..m.min(top + most_packs * lanes);
        let mut a = task.a.some_rows(rows.clone());
        let depth = if a.is_triangular() { a.transpose().stored_rows(0..a.rows) } else { 0..k };
        a = a.some_columns(depth.clone()).resolved();
        let is_awkward = is_sparse(a.across)
            || !(a.first.0.addr() | (a.across * size_of::<T>())).is_multiple_of(64);
        if !a.is_plain::<T>() || a.down != 1 || a.conjugated || is_awkward && n > 32 && m > lanes {
            a = expand::<T>(isa, a, padded::<T>(a.rows), &mut a_scratch);
        }
        top = rows.end;
        let panel = Panel { task, rows, depth, a, b };
        let next = (n >= 128 && top < m).then(|| runs_ahead(task, top, most_packs * lanes));
        let next = next.filter(|next| next.is_plain::<T>() && is_sparse(next.across));
        let (mut left, mut fetched) = (0, 0);
        while left < n {
            // The next panel's runs are too short for the processor to foresee.
            while let Some(next) = next.as_ref().filter(|it| fetched * n <= left * it.columns) {
                prefetch(next.column::<T>(fetched).first.cast::<T>(), next.rows + 1);
                fetched += 1;
            }
            left += panel.tile::<S, T>(simd, left);
        }
    }
}

/// Up to `height` rows of `a` from `top`, turned so that its columns are contiguous.
#[inline(never)]
fn runs_ahead(task: &Task, top: usize, height: usize) -> Block {
    let next = task.a.some_rows(top..task.a.rows.min(top + height)).resolved();
    if next.down == 1 { next } else { next.transpose() }
}

impl Panel<'_> {
    /// Computes a few columns from `left`, and says how many.
    #[inline(always)]
    unsafe fn tile<S: Instructions, T: Float>(&self, simd: S, left: usize) -> usize {
        let lanes = Pack::<S, T>::LANES;
        let parts = size_of::<T>() / size_of::<T::Real>();
        let wide = if S::REGISTER_COUNT >= 32 { 8 } else { 4 } / parts;
        let stored = self.task.c.stored_rows(left..left + wide);
        let top = self.rows.start + stored.start.saturating_sub(self.rows.start) / lanes * lanes;
        let rows = top..stored.end.min(self.rows.end);
        if rows.end <= stored.start.max(top) {
            return wide;
        }
        match (rows.len().div_ceil(lanes), S::REGISTER_COUNT >= 32) {
            (1, true) => self.multiply::<S, T, 1, 8>(simd, rows, left),
            (2, true) => self.multiply::<S, T, 2, 8>(simd, rows, left),
            (3, true) => self.multiply::<S, T, 3, 8>(simd, rows, left),
            (_, true) if self.task.c.columns - left > 8 => {
                self.multiply::<S, T, 4, 6>(simd, rows, left)
            }
            (_, true) => self.multiply::<S, T, 4, 4>(simd, rows, left),
            (1, false) => self.multiply::<S, T, 1, 4>(simd, rows, left),
            (2, false) => self.multiply::<S, T, 2, 4>(simd, rows, left),
            (_, false) => self.multiply::<S, T, 3, 4>(simd, rows, left),
        }
    }

    /// A tile of `PACKS` packs of `a` times `WIDTH` reals of `b`, of which a complex column has two.
    #[inline(always)]
    unsafe fn multiply<S: Instructions, T: Float, const PACKS: usize, const WIDTH: usize>(
        &self,
        simd: S,
        rows: Range<usize>,
        left: usize,
    ) -> usize {
        let Self { task, a, b, .. } = self;
        let (lanes, parts) = (Pack::<S, T>::LANES, size_of::<T>() / size_of::<T::Real>());
        let columns = left..task.c.columns.min(left + WIDTH / parts);
        let depth = if task.b.is_triangular() {
            task.b.stored_rows(columns.clone())
        } else {
            self.depth.clone()
        };
        // Columns past the last repeat it, and are not stored.
        let mut b_columns = [b.first.cast::<T::Real>(); WIDTH];
        for (index, column) in b_columns.iter_mut().enumerate() {
            let at = (left + index / parts).min(columns.end - 1) * b.across;
            *column = column.wrapping_add(at * parts + index % parts);
        }
        if depth.len() >= 32 && task.c.across * size_of::<T>() >= 1024 {
            for column in columns.clone() {
                prefetch(
                    task.c.first.cast::<T>().add(rows.start + column * task.c.across),
                    PACKS * lanes + 1,
                );
            }
        }
        let is_whole = !S::FREE_MASKS && rows.len() == PACKS * lanes;
        let last = Pack::<S, T>::mask(simd, 0, rows.len() - (PACKS - 1) * lanes);
        let first = a.first.cast::<T>().wrapping_add(
            rows.start - self.rows.start + (depth.start - self.depth.start) * a.across,
        );
        let (a, b) = ((first.cast_const(), a.across), (b_columns, b.down * parts));
        let sums = if is_whole {
            sum_tile::<S, T, PACKS, WIDTH>(simd, a, None, b, depth)
        } else {
            sum_tile::<S, T, PACKS, WIDTH>(simd, a, last, b, depth)
        };

        let alpha = Factor::new(simd, T::from_c64(task.alpha));
        let turn = if self.b.conjugated { -c64::I } else { c64::I };
        let turned_alpha = Factor::new(simd, T::from_c64(task.alpha * turn));
        let (beta, keeps_c) = (Factor::new(simd, T::from_c64(task.beta)), task.beta != c64::ZERO);
        let (c, ld, crosses) =
            (task.c.first.cast::<T>().add(rows.start), task.c.across, task.c.crosses());
        for index in 0..WIDTH / parts {
            let column = left + index;
            if column >= columns.end {
                break;
            }
            let stored = if crosses { task.c.stored_rows(column..column + 1) } else { 0..rows.end };
            #[allow(clippy::needless_range_loop, reason = "it indexes two rows of registers")]
            for pack in 0..PACKS {
                let mut value = alpha.times(sums[index * parts][pack]);
                if T::KIND.is_complex() {
                    value = turned_alpha.times_plus(sums[index * parts + parts - 1][pack], value);
                }
                let row = rows.start + pack * lanes;
                let mask = if crosses {
                    Pack::<S, T>::mask(
                        simd,
                        stored.start.saturating_sub(row),
                        stored.end.min(rows.end).saturating_sub(row),
                    )
                } else {
                    last.filter(|_| pack == PACKS - 1 && !is_whole)
                };
                let place = c.add(pack * lanes + column * ld);
                if keeps_c {
                    value = beta.times_plus(Pack::load(simd, place, mask), value);
                }
                value.store(place, mask);
            }
        }
        WIDTH / parts
    }
}

/// The inner loop. `a` and `b` are places with the distance from one step of `depth` to the next.
#[inline(always)]
unsafe fn sum_tile<S: Instructions, T: Float, const PACKS: usize, const WIDTH: usize>(
    simd: S,
    (mut a, a_step): (*const T, usize),
    last: Mask<S>,
    (b, b_step): ([*mut T::Real; WIDTH], usize),
    depth: Range<usize>,
) -> [[Pack<S, T>; PACKS]; WIDTH] {
    let mut sums = [[Pack::zero(simd); PACKS]; WIDTH];
    let mut at = depth.start * b_step;
    for _ in depth {
        let mut column = [Pack::zero(simd); PACKS];
        for (index, pack) in column.iter_mut().enumerate() {
            *pack = Pack::load(
                simd,
                a.add(index * Pack::<S, T>::LANES),
                last.filter(|_| index == PACKS - 1),
            );
        }
        for (sums, b) in sums.iter_mut().zip(b) {
            let factor = Pack::splat_part(simd, b.add(at).read());
            for (sum, pack) in sums.iter_mut().zip(column) {
                *sum = pack.mul_add(factor, *sum);
            }
        }
        (a, at) = (a.wrapping_add(a_step), at + b_step);
    }
    sums
}
