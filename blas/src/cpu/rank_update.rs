//! Adds outer products to a matrix in any storage.

use std::ops::Range;

use super::columns::{Stored, WIDTH, stage_padded};
use super::map::{self, Operation};
use super::run::Run;
use super::scratch::{Scratch, padded};
use super::simd::{Factor, Instructions, Isa, Pack};
use super::{Address, Cpu, real_part, scaled};
use crate::primitive::{Mapping, RankUpdate, Structure};
use crate::{Field, c64};

/// Bytes of the matrix that make a thread worth its start.
const THREAD_BYTES: usize = 48 << 10;

/// An update whose vectors are staged.
struct Update<T> {
    a: Stored,
    alpha: T,
    hermitian: bool,
    x: Address,
    /// `y` as the mirrored term takes it: conjugated once more for a Hermitian matrix.
    y: Address,
}

pub(super) unsafe fn run<T: Field>(cpu: &Cpu, problem: &RankUpdate) {
    let &RankUpdate { kind, alpha, x, y, conjugated, mirrored, a } = problem;
    let hermitian = matches!(a.structure, Structure::Hermitian(_));
    let mut scratch = Scratch::new();
    let staged_x = scratch.reserve::<T>(padded::<T>(x.length) + padded::<T>(y.length));
    let staged_y = staged_x.add(padded::<T>(x.length));
    vectorized!(cpu.isa, simd => {
        stage_padded(simd, Run::of::<T>(x, kind, 0), x.length, conjugated[0], staged_x);
        stage_padded(simd, Run::of::<T>(y, kind, 0), y.length, conjugated[1] != hermitian, staged_y);
    });
    let (x, y) = (Address::new(staged_x), Address::new(staged_y));
    let update =
        &Update { a: Stored::of::<T>(a, kind, 0), alpha: T::from_c64(alpha), hermitian, x, y };
    let is_tall =
        a.structure == Structure::General && kind == T::DTYPE && a.rows * size_of::<T>() >= 4096;
    let threads = cpu.threads_for(update.a.bytes::<T>(), THREAD_BYTES);
    cpu.for_each(threads, 1, |parts| {
        for part in parts {
            let columns = update.a.share(part, threads);
            if is_tall {
                update.one_by_one(cpu.isa, columns);
                continue;
            }
            vectorized!(cpu.isa, simd => if mirrored {
                update.columns::<_, true>(simd, columns)
            } else {
                update.columns::<_, false>(simd, columns)
            });
        }
    });
}

impl<T: Field> Update<T> {
    /// Updates whole columns in turn. When each fills pages, one stream of stores is the fastest.
    unsafe fn one_by_one(&self, isa: Isa, columns: Range<usize>) {
        for column in columns {
            let alpha = scaled(self.alpha, self.y.cast::<T>().add(column).read()).to_c64();
            let axpy = Operation { mapping: Mapping::Axpy, alpha, beta: c64::ONE };
            let target = self.a.column::<T>(column).first;
            map::contiguous(isa, T::DTYPE, &axpy, self.a.profile.rows, self.x, target, self.x);
        }
    }

    #[inline(always)]
    unsafe fn columns<S: Instructions, const MIRRORED: bool>(
        &self,
        simd: S,
        columns: Range<usize>,
    ) {
        let &Self { a, alpha, hermitian, .. } = self;
        let (x, y) = (self.x.cast::<T>(), self.y.cast::<T>());
        let mirror = |value: T| if hermitian { value.conjugate() } else { value };
        a.for_each_group::<T>(
            columns,
            !MIRRORED,
            #[inline(always)]
            |first, group| {
                let mut factors = [[Factor::new(simd, T::ZERO); 2]; WIDTH];
                for (index, factors) in factors.iter_mut().enumerate() {
                    factors[0] =
                        Factor::new(simd, scaled(alpha, mirror(y.add(first + index).read())));
                    if MIRRORED {
                        factors[1] =
                            Factor::new(simd, mirror(scaled(alpha, x.add(first + index).read())));
                    }
                }
                group.walk(
                    simd,
                    #[inline(always)]
                    |row, masks| {
                        let x = Pack::load(simd, x.add(row), None);
                        let y = if MIRRORED { Pack::load(simd, y.add(row), None) } else { x };
                        // Short columns share cache lines, and a load would wait for a store next to it.
                        let mut sums = [x; WIDTH];
                        for index in 0..WIDTH {
                            let old = Pack::load(
                                simd,
                                group.columns[index].wrapping_add(row),
                                masks[index],
                            );
                            let sum = factors[index][0].times_plus(x, old);
                            sums[index] =
                                if MIRRORED { factors[index][1].times_plus(y, sum) } else { sum };
                        }
                        for index in 0..WIDTH {
                            sums[index].store(group.columns[index].wrapping_add(row), masks[index]);
                        }
                    },
                );
                a.put_back(first, group);
                if T::DTYPE.is_complex() && hermitian {
                    for index in 0..WIDTH.min(a.profile.columns - first) {
                        let diagonal = group.columns[index].add(first + index);
                        diagonal.write(real_part(diagonal.read()));
                    }
                }
            },
        );
    }
}
