//! The innermost step of every matrix-matrix product: sums that stay in registers.

use std::ops::Range;

use super::Address;
use super::simd::{Instructions, Isa, Mask, Pack, Scale, prefetch};
use crate::{Field, Triangle, c64};

/// `c = alpha * a * b + beta * c` for at most [`height`] rows. The columns of `a` and `c` are
/// contiguous, and distances are in elements.
#[derive(Clone, Copy)]
pub(super) struct Strip {
    pub(super) rows: usize,
    pub(super) depth: usize,
    pub(super) alpha: c64,
    pub(super) a: Address,
    pub(super) a_across: usize,
    pub(super) b: Address,
    pub(super) b_down: usize,
    pub(super) b_across: usize,
    pub(super) b_conjugated: bool,
    /// How far past its own columns of `b` each tile asks for [`columns_ahead`] more.
    pub(super) b_ahead: usize,
    pub(super) beta: c64,
    pub(super) c: Address,
    pub(super) c_across: usize,
    /// The only part of `c` that is stored, and `i - j` for an element `(i, j)` of its diagonal.
    pub(super) triangle: Option<(Triangle, isize)>,
}

/// The rows of the highest tile.
#[inline(always)]
pub(super) fn height<T>(isa: Isa) -> usize {
    isa.lanes::<T>() * if isa.has_32_registers() { 4 } else { 2 }
}

/// The columns of the tile for `rows`.
#[inline(always)]
pub(super) fn width<T: Field>(isa: Isa, rows: usize) -> usize {
    let is_highest = rows + isa.lanes::<T>() > height::<T>(isa);
    (if is_highest { 6 } else { 8 }) / parts::<T>()
}

#[inline(always)]
pub(super) const fn columns_ahead<T: Field>() -> usize {
    2 / parts::<T>()
}

#[inline(always)]
const fn parts<T: Field>() -> usize {
    size_of::<T>() / size_of::<T::Real>()
}

impl Strip {
    /// Computes some of its columns.
    #[inline(never)]
    pub(super) unsafe fn run<T: Field>(&self, isa: Isa, columns: Range<usize>) {
        with_isa!(isa.fitted(self.rows * size_of::<T>()), simd => self.choose::<_, T>(simd, columns));
    }

    #[inline(always)]
    unsafe fn choose<S: Instructions, T: Field>(&self, simd: S, columns: Range<usize>) {
        match self.rows.div_ceil(Pack::<S, T>::LANES) {
            1 if columns.len() * parts::<T>() <= 4 => self.tiles::<S, T, 1, 4>(simd, columns),
            1 => self.tiles::<S, T, 1, 8>(simd, columns),
            _ if const { S::REGISTER_COUNT < 32 } => self.highest::<S, T, 2>(simd, columns),
            2 => self.tiles::<S, T, 2, 8>(simd, columns),
            3 => self.tiles::<S, T, 3, 8>(simd, columns),
            _ => self.highest::<S, T, 4>(simd, columns),
        }
    }

    /// Narrower tiles finish the strip where they waste less.
    #[inline(always)]
    unsafe fn highest<S: Instructions, T: Field, const PACKS: usize>(
        &self,
        simd: S,
        columns: Range<usize>,
    ) {
        let rest = [0, 7, 8, 3, 4, 0][columns.len() * parts::<T>() % 6] / parts::<T>();
        let middle = columns.end - rest.min(columns.len());
        self.tiles::<S, T, PACKS, 6>(simd, columns.start..middle);
        if rest > 0 {
            self.tiles::<S, T, PACKS, 4>(simd, middle..columns.end);
        }
    }

    /// Computes tiles of `PACKS` packs of `a` times `WIDTH` reals of `b`, of which a complex column
    /// has two. Each shape is a function, so that a small product prepares for no other.
    #[inline(never)]
    unsafe fn tiles<S: Instructions, T: Field, const PACKS: usize, const WIDTH: usize>(
        &self,
        simd: S,
        mut columns: Range<usize>,
    ) {
        let (lanes, width) = (Pack::<S, T>::LANES, WIDTH / parts::<T>());
        // Even where masks cost no time, the processor does not fetch ahead of a masked access.
        if self.rows == PACKS * lanes && self.triangle.is_none() {
            let (start, count) = (columns.start, columns.len() / width);
            simd.call(
                #[inline(always)]
                move || {
                    for tile in 0..count {
                        self.tile::<S, T, PACKS, WIDTH>(simd, start + tile * width, width, None);
                    }
                },
            );
            columns.start += count * width;
        }
        if !columns.is_empty() {
            simd.call(
                #[inline(always)]
                move || {
                    let last = Pack::<S, T>::mask(simd, 0, self.rows - (PACKS - 1) * lanes);
                    while !columns.is_empty() {
                        self.tile::<S, T, PACKS, WIDTH>(
                            simd,
                            columns.start,
                            width.min(columns.len()),
                            last,
                        );
                        columns.start += width;
                    }
                },
            );
        }
    }

    /// Computes `count` columns from `left`. `last` has the rows of the last pack.
    #[inline(always)]
    unsafe fn tile<S: Instructions, T: Field, const PACKS: usize, const WIDTH: usize>(
        &self,
        simd: S,
        left: usize,
        count: usize,
        last: Mask<S>,
    ) {
        let (lanes, parts) = (Pack::<S, T>::LANES, parts::<T>());
        let (c, c_across) = (self.c.cast::<T>().add(left * self.c_across), self.c_across);
        if self.depth >= 32 && c_across * size_of::<T>() >= 1024 {
            (0..count).for_each(|column| prefetch(c.add(column * c_across), PACKS * lanes + 1));
        }
        // Before AVX-512 a masked load takes longer, and on NEON much longer.
        let sums = if last.is_some() && size_of::<S::u32s>() < 64 && self.rows == PACKS * lanes {
            self.sum::<S, T, PACKS, WIDTH>(simd, left, count, None)
        } else {
            self.sum::<S, T, PACKS, WIDTH>(simd, left, count, last)
        };

        let &Self { rows, alpha, beta, triangle, .. } = self;
        // With the parts exchanged, these signs multiply by i or -i.
        let turn = if self.b_conjugated { 1.0 } else { -1.0 };
        let turn = Pack::<S, T>::splat(simd, T::from_c64(c64::new(turn, -turn)));
        let keeps_c = beta != c64::ZERO;
        let [alpha, beta] = [Scale::new(simd, alpha), Scale::new(simd, beta)];
        for column in 0..WIDTH / parts {
            if column >= count {
                break;
            }
            let stored = triangle.filter(|_| last.is_some()).map(|(triangle, diagonal)| {
                let row = |column: usize| (left + column).saturating_add_signed(diagonal).min(rows);
                if triangle == Triangle::Upper { [0, row(column + 1)] } else { [row(column), rows] }
            });
            #[allow(clippy::needless_range_loop, reason = "it indexes two rows of registers")]
            for pack in 0..PACKS {
                let mut value = sums[column * parts][pack];
                if T::DTYPE.is_complex() {
                    value =
                        sums[column * parts + parts - 1][pack].swap_parts().mul_add(turn, value);
                }
                value = alpha.times(value);
                let top = pack * lanes;
                let mask = match stored {
                    None => last.filter(|_| pack == PACKS - 1),
                    Some([start, end]) => {
                        Pack::<S, T>::mask(simd, start.saturating_sub(top), end.saturating_sub(top))
                    }
                };
                let place = c.add(top + column * c_across);
                if keeps_c {
                    value = beta.times_plus(Pack::load(simd, place, mask), value);
                }
                value.store(place, mask);
            }
        }
    }

    /// The inner loop.
    #[inline(always)]
    unsafe fn sum<S: Instructions, T: Field, const PACKS: usize, const WIDTH: usize>(
        &self,
        simd: S,
        left: usize,
        count: usize,
        last: Mask<S>,
    ) -> [[Pack<S, T>; PACKS]; WIDTH] {
        let parts = parts::<T>();
        // Columns past the last repeat it, and are not stored.
        let mut b = [self.b.cast::<T::Real>(); WIDTH];
        for (index, b) in b.iter_mut().enumerate() {
            let column = left + (index / parts).min(count - 1);
            *b = b.wrapping_add(column * self.b_across * parts + index % parts);
        }
        let mut sums = [[Pack::zero(simd); PACKS]; WIDTH];
        let (mut a, mut at) = (self.a.cast::<T>(), 0_usize);
        for _ in 0..self.depth {
            // Only the largest tile has loads to spare.
            if PACKS == 4 && WIDTH == 6 {
                let later = at.wrapping_add(self.b_ahead.wrapping_mul(parts));
                b[..2].iter().for_each(|b| prefetch(b.wrapping_add(later), 1));
            }
            let mut column = [Pack::zero(simd); PACKS];
            for (index, pack) in column.iter_mut().enumerate() {
                let mask = last.filter(|_| index == PACKS - 1);
                *pack = Pack::load(simd, a.add(index * Pack::<S, T>::LANES), mask);
            }
            for (sums, b) in sums.iter_mut().zip(b) {
                let factor = Pack::splat_part(simd, b.add(at).read());
                for (sum, pack) in sums.iter_mut().zip(column) {
                    *sum = pack.mul_add(factor, *sum);
                }
            }
            (a, at) = (a.wrapping_add(self.a_across), at + self.b_down * parts);
        }
        sums
    }
}
