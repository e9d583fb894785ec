//! The narrowest steps of a single matrix's factorisations, and its row exchanges.

use std::ops::Range;

use super::block::Block;
use super::reduce::index_of_largest;
use super::scratch::Scratch;
use super::simd::{Factor, Instructions, Mask, Pack, for_each_pack};
use super::{Address, Cpu, divide};
use crate::primitive::{Memory, Operand};
use crate::{DType, Element, Field};

/// The exchanges of elements that make a thread worth its start.
const THREAD_SWAPS: usize = 1 << 13;

/// # Safety
///
/// `a` is dense and may be written, and `pivots` holds a `u32` for each row that is named or factored.
#[allow(clippy::missing_safety_doc, reason = "stated once, above")]
impl Cpu {
    /// LU with partial pivoting of a panel that is stored by columns and no wider than tall, and
    /// starts at row and column `origin`. It gives the panel's first column whose pivot is zero.
    pub(crate) unsafe fn factor_panel(
        &self,
        kind: DType,
        a: &Operand,
        pivots: Memory,
        origin: usize,
    ) -> Option<usize> {
        let (a, pivots) = (&Block::of(a, kind, 0), Address::of(pivots).cast::<u32>().add(origin));
        with_type!(kind, T => vectorized!(self.isa, simd => eliminate::<_, T>(simd, a, pivots, origin)))
    }

    /// Cholesky's factor of a small lower triangle. It stops at a column whose pivot is not positive.
    pub(crate) unsafe fn factor_corner(&self, kind: DType, a: &Operand) -> Option<usize> {
        let a = &Block::of(a, kind, 0);
        with_type!(kind, T => vectorized!(self.isa, simd => cholesky::<_, T>(simd, a)))
    }

    /// Makes or undoes the exchanges of `rows`, the first of which is the first of `a`.
    pub(crate) unsafe fn exchange_rows(
        &self,
        kind: DType,
        a: &Operand,
        pivots: Memory,
        rows: Range<usize>,
        backward: bool,
    ) {
        let a = Block::of(a, kind, 0);
        let own = Address::of(pivots).cast::<u32>().add(rows.start);
        let own = std::slice::from_raw_parts(own, rows.len());
        let pair = |(row, &pivot): (usize, &u32)| {
            (row, (pivot as usize).wrapping_sub(rows.start).min(a.rows - 1))
        };
        let pairs = || own.iter().enumerate().map(pair);
        let width = (THREAD_SWAPS / rows.len().max(1)).max(if a.down == 1 { 4 } else { 256 });
        self.for_each(a.columns, width, |columns| {
            let a = a.some_columns(columns);
            with_type!(kind, T => match backward {
                true => exchange::<T>(&a, pairs().rev()),
                false => exchange::<T>(&a, pairs()),
            });
        });
    }
}

#[inline(always)]
unsafe fn at<T>(a: &Block, row: usize, column: usize) -> *mut T {
    a.first.cast::<T>().add(row * a.down + column * a.across)
}

unsafe fn exchange<T>(a: &Block, pairs: impl Iterator<Item = (usize, usize)> + Clone) {
    if a.down != 1 {
        for (one, other) in pairs.filter(|(one, other)| one != other) {
            std::ptr::swap_nonoverlapping(at::<T>(a, one, 0), at(a, other, 0), a.columns);
        }
        return;
    }
    // Two columns share the work of reading the pivots.
    for column in (0..a.columns).step_by(2) {
        let (first, has_second) = (at::<T>(a, 0, column), column + 1 < a.columns);
        for (one, other) in pairs.clone() {
            std::ptr::swap(first.add(one), first.add(other));
            if has_second {
                std::ptr::swap(first.add(a.across + one), first.add(a.across + other));
            }
        }
    }
}

/// Subtracts from `PACKS` packs of a column the columns before it, each times its `factor`.
#[inline(always)]
unsafe fn subtract_earlier<S: Instructions, T: Field, const PACKS: usize>(
    simd: S,
    a: &Block,
    (row, column): (usize, usize),
    mask: Mask<S>,
    factor: impl Fn(usize) -> T,
) {
    let place = |pack, column| at::<T>(a, 0, column).add(row + pack * Pack::<S, T>::LANES);
    let mut negated = [Pack::zero(simd); PACKS];
    for (pack, sum) in negated.iter_mut().enumerate() {
        *sum = Pack::load(simd, place(pack, column), mask).neg();
    }
    for earlier in 0..column {
        let factor = Factor::new(simd, factor(earlier));
        for (pack, sum) in negated.iter_mut().enumerate() {
            *sum = factor.times_plus(Pack::load(simd, place(pack, earlier), mask), *sum);
        }
    }
    for (pack, sum) in negated.into_iter().enumerate() {
        // Adding zero keeps an exact cancellation from leaving a negative one.
        sum.neg().add(Pack::zero(simd)).store(place(pack, column), mask);
    }
}

/// The same for all of a column from row `top` down.
#[inline(always)]
unsafe fn update_column<S: Instructions, T: Field>(
    simd: S,
    a: &Block,
    (mut top, column): (usize, usize),
    factor: impl Fn(usize) -> T + Copy,
) {
    while top + 4 * Pack::<S, T>::LANES <= a.rows {
        subtract_earlier::<S, T, 4>(simd, a, (top, column), None, factor);
        top += 4 * Pack::<S, T>::LANES;
    }
    for_each_pack::<S, T>(
        simd,
        a.rows - top,
        #[inline(always)]
        |start, mask| subtract_earlier::<S, T, 1>(simd, a, (top + start, column), mask, factor),
    );
}

/// Divides by a product and one correction, which is exact where the quotient is.
#[inline(always)]
unsafe fn divide_run<S: Instructions, T: Field>(simd: S, run: *mut T, length: usize, divisor: T) {
    if !(1e-30..1e30).contains(&divisor.to_c64().l1_norm()) || !S::FUSED {
        return (0..length).for_each(|index| *run.add(index) = divide(*run.add(index), divisor));
    }
    let inverse = Factor::new(simd, divide(T::ONE, divisor));
    let negated = Factor::new(simd, -divisor);
    for_each_pack::<S, T>(
        simd,
        length,
        #[inline(always)]
        |start, mask| {
            let x = Pack::load(simd, run.add(start), mask);
            let rough = inverse.times(x);
            inverse.times_plus(negated.times_plus(rough, x), rough).store(run.add(start), mask);
        },
    );
}

/// Crout's order, in which each element is written once.
#[inline(always)]
unsafe fn eliminate<S: Instructions, T: Field>(
    simd: S,
    a: &Block,
    pivots: *mut u32,
    origin: usize,
) -> Option<usize> {
    let mut failure = None;
    for step in 0..a.columns {
        if step > 0 {
            update_column(simd, a, (step, step), |earlier| *at::<T>(a, earlier, step));
        }
        let diagonal = at::<T>(a, step, step);
        let best = step + index_of_largest(simd, a.rows - step, diagonal);
        *pivots.add(step) = (origin + best) as u32;
        for column in 0..a.columns {
            std::ptr::swap(at::<T>(a, step, column), at(a, best, column));
        }
        // As in LAPACK, a column of zeros is passed over.
        if *diagonal == T::ZERO {
            failure = failure.or(Some(step));
        } else {
            divide_run(simd, diagonal.add(1), a.rows - step - 1, *diagonal);
        }
        // In packs, to round as the columns do: a row that repeats this one then cancels exactly.
        for column in step + 1..a.columns {
            let mut sum = Pack::splat(simd, *at::<T>(a, step, column));
            for earlier in 0..step {
                let factor = Factor::new(simd, -*at::<T>(a, earlier, column));
                sum = factor.times_plus(Pack::splat(simd, *at(a, step, earlier)), sum);
            }
            *at(a, step, column) = sum.first();
        }
    }
    failure
}

/// Works on a copy whose columns are whole packs.
#[inline(always)]
unsafe fn cholesky<S: Instructions, T: Field>(simd: S, a: &Block) -> Option<usize> {
    let (order, lanes, mut scratch) = (a.rows, Pack::<S, T>::LANES, Scratch::new());
    let height = order.next_multiple_of(lanes);
    let copy = &Block::dense(scratch.reserve::<T>(height * order), height, order, height);
    copy.first.cast::<T>().write_bytes(0, height * order);
    for column in 0..order {
        (column..order).for_each(|row| *at(copy, row, column) = *at::<T>(a, row, column));
    }
    for step in 0..order {
        let top = step / lanes * lanes;
        update_column(simd, copy, (top, step), |earlier| {
            (*at::<T>(copy, step, earlier)).conjugate()
        });
        let square = (*at::<T>(copy, step, step)).to_c64().re;
        if square <= 0.0 || square.is_nan() {
            return Some(step);
        }
        let inverse = Pack::splat_part(simd, T::Real::from_c64(square.sqrt().recip().into()));
        for row in (top..height).step_by(lanes) {
            let (place, below) = (at::<T>(copy, row, step), (step + 1).saturating_sub(row));
            let scaled = Pack::load(simd, place, None).mul(inverse);
            let mask = Pack::<S, T>::mask(simd, below, lanes);
            scaled.within(mask, Pack::zero(simd)).store(place, None);
        }
        *at(a, step, step) = T::from_c64(square.sqrt().into());
        (step + 1..order).for_each(|row| *at(a, row, step) = *at::<T>(copy, row, step));
    }
    None
}
