//! Products of a small, general matrix and a vector, with the sums in registers. Staging the
//! vectors for the walk down the columns would take several times as long.

use super::block::Block;
use super::simd::{Factor, Instructions, Isa, Pack, Products, Scale, for_each_pack};
use super::{Address, scaled};
use crate::{Field, c64};

/// `y = alpha * a * x + beta * y` for contiguous vectors. Only a transposed `a` may be conjugated.
pub(super) unsafe fn run(isa: Isa, factors: &[c64; 2], a: &Block, x: Address, y: Address) {
    with_type!(a.kind, T => {
        let (x, y) = (x.cast::<T>(), y.cast::<T>());
        if a.down == 1 {
            vectorized!(isa.fitted(a.rows * size_of::<T>()), simd => add_columns(simd, factors, a, x, y));
        } else {
            vectorized!(isa.fitted(a.columns * size_of::<T>()), simd => dot_rows(simd, factors, a, x, y));
        }
    });
}

#[inline(always)]
unsafe fn add_columns<S: Instructions, T: Field>(
    simd: S,
    &[alpha, beta]: &[c64; 2],
    a: &Block,
    x: *const T,
    y: *mut T,
) {
    let &Block { first, rows, columns, across, .. } = a;
    for_each_pack::<S, T>(
        simd,
        rows,
        #[inline(always)]
        |top, mask| {
            // Independent sums hide each other's latency.
            let (mut sums, mut left) = ([Pack::zero(simd); 4], 0);
            let mut place = first.cast::<T>().add(top);
            while left + 4 <= columns {
                for sum in &mut sums {
                    *sum = Factor::new(simd, x.add(left).read())
                        .times_plus(Pack::load(simd, place, mask), *sum);
                    (place, left) = (place.wrapping_add(across), left + 1);
                }
            }
            let mut sum = sums[0].add(sums[1]).add(sums[2].add(sums[3]));
            for left in left..columns {
                sum = Factor::new(simd, x.add(left).read())
                    .times_plus(Pack::load(simd, place, mask), sum);
                place = place.wrapping_add(across);
            }
            sum = Scale::new(simd, alpha).times(sum);
            if beta != c64::ZERO {
                sum = Scale::new(simd, beta).times_plus(Pack::load(simd, y.add(top), mask), sum);
            }
            sum.store(y.add(top), mask);
        },
    );
}

#[inline(always)]
unsafe fn dot_rows<S: Instructions, T: Field>(
    simd: S,
    &[alpha, beta]: &[c64; 2],
    a: &Block,
    x: *const T,
    y: *mut T,
) {
    let &Block { first, rows, columns, down, conjugated, .. } = a;
    let (keeps_y, alpha, beta) = (beta != c64::ZERO, T::from_c64(alpha), T::from_c64(beta));
    for row in 0..rows {
        let (elements, mut sum) = (first.cast::<T>().add(row * down), Products::zero(simd));
        for_each_pack::<S, T>(
            simd,
            columns,
            #[inline(always)]
            |left, mask| {
                sum.include(
                    Pack::load(simd, elements.add(left), mask),
                    Pack::load(simd, x.add(left), mask),
                    None,
                );
            },
        );
        let (product, y) = (scaled(alpha, sum.total(conjugated)), y.add(row));
        y.write(if keeps_y { product + scaled(beta, y.read()) } else { product });
    }
}
