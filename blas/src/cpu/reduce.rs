//! Reductions. Their order of summation depends on the length alone, not on the threads.

use std::mem::MaybeUninit;

use super::run::Run;
use super::simd::{Instructions, Isa, Mask, Pack, Products};
use super::{Address, Cpu};
use crate::primitive::{NormScales, Reduce, Reduction};
use crate::{DType, Element, Field, c64};

/// The least bytes of each vector in one piece of work.
pub(super) const PIECE_BYTES: usize = 64 << 10;
const MOST_PIECES: usize = 128;
/// Elements that are gathered at once from a vector that is not plain.
const STAGED: usize = 512;

/// The result for some of the elements.
#[derive(Clone, Copy)]
struct Partial {
    /// The sum, or in the real part the extreme element's size, negated for the smallest.
    value: c64,
    index: usize,
}

#[derive(Clone, Copy)]
struct Operation {
    reduction: Reduction,
    /// What a norm multiplies each element by.
    scale: f64,
}

impl Operation {
    fn identity(self) -> Partial {
        let is_extreme = matches!(self.reduction, Reduction::Extreme { .. });
        Partial { value: if is_extreme { f64::NEG_INFINITY.into() } else { c64::ZERO }, index: 0 }
    }

    /// Joins the result so far with that of the later elements from `start`.
    fn join(self, earlier: Partial, start: usize, later: Partial) -> Partial {
        match self.reduction {
            Reduction::Extreme { .. } if later.value.re > earlier.value.re => {
                Partial { index: start + later.index, ..later }
            }
            Reduction::Extreme { .. } => earlier,
            _ => Partial { value: earlier.value + later.value, index: 0 },
        }
    }
}

pub(super) unsafe fn run<T: Field>(cpu: &Cpu, problem: &Reduce) {
    let &Reduce { kind, reduction, x, y, addend, result } = problem;
    let (length, x, y) = (x.length, Run::of::<T>(x, kind, 0), Run::of::<T>(y, kind, 0));
    let scaled = |scale| reduce_shared::<T>(cpu, &Operation { reduction, scale }, length, x, y);
    conclude::<T>(reduction, scaled, (length, x), addend, Address::of(result));
}

/// Reduces one piece of contiguous elements, on this thread.
#[inline(always)]
pub(super) unsafe fn short<T: Field>(
    isa: Isa,
    reduction: Reduction,
    length: usize,
    [x, y]: [Address; 2],
    addend: f64,
    result: Address,
) {
    let scaled = |scale| contiguous(isa, T::DTYPE, &Operation { reduction, scale }, length, x, y);
    conclude::<T>(
        reduction,
        scaled,
        (length, Run { first: x, increment: 1, kind: T::DTYPE }),
        addend,
        result,
    );
}

/// Stores the result that `scaled` leads to.
#[inline(always)]
unsafe fn conclude<T: Field>(
    reduction: Reduction,
    scaled: impl Fn(f64) -> Partial,
    (length, x): (usize, Run),
    addend: f64,
    result: Address,
) {
    let Partial { value, index } = scaled(1.0);
    let store_real = |value: f64| result.cast::<T::Real>().write(T::Real::from_c64(value.into()));
    match reduction {
        Reduction::Dot | Reduction::DotConjugated | Reduction::Sum => {
            result.cast::<T>().write(T::from_c64(value));
        }
        Reduction::DotInDouble { narrowed: true } => store_real(addend + value.re),
        Reduction::DotInDouble { narrowed: false } => result.cast::<f64>().write(value.re),
        Reduction::AbsoluteSum => store_real(value.re),
        Reduction::Norm => {
            let NormScales { least_safe_sum, up, down } = NormScales::of(T::DTYPE);
            let rescaled = |scale| scaled(scale).value.re.sqrt() / scale;
            store_real(match value.re {
                sum if sum >= largest_term::<T>().powi(2) => rescaled(down),
                sum if sum < least_safe_sum => rescaled(up),
                sum => sum.sqrt(),
            });
        }
        Reduction::Extreme { from_one, .. } => {
            let index = if index > 0 && x.get::<T>(0).to_c64().is_nan() { 0 } else { index };
            if from_one {
                result.cast::<u32>().write(index as u32 + u32::from(length > 0));
            } else {
                result.cast::<u64>().write(index as u64);
            }
        }
    }
}

#[inline(never)]
unsafe fn reduce_shared<T: Field>(
    cpu: &Cpu,
    operation: &Operation,
    length: usize,
    x: Run,
    y: Run,
) -> Partial {
    let least = PIECE_BYTES / size_of::<T>();
    let piece = length.div_ceil(MOST_PIECES).next_multiple_of(least).max(least);
    let chunk = if x.is_plain::<T>() && y.is_plain::<T>() { least } else { STAGED };
    let mut partials = MaybeUninit::<[Partial; MOST_PIECES]>::uninit();
    let partials = Address::new(partials.as_mut_ptr());
    cpu.for_each(length.div_ceil(piece), 1, |pieces| {
        let mut spare = MaybeUninit::<[T; 2 * STAGED]>::uninit();
        let spare = spare.as_mut_ptr().cast::<T>();
        for index in pieces {
            let (first, mut total) = (index * piece, operation.identity());
            for start in (first..length.min(first + piece)).step_by(chunk) {
                let count = chunk.min(length - start);
                let x = x.skip::<T>(start).stage(count, true, spare);
                let y = y.skip::<T>(start).stage(
                    count,
                    operation.reduction.reads_y(),
                    spare.add(STAGED),
                );
                total = operation.join(
                    total,
                    start,
                    contiguous(
                        cpu.isa,
                        T::DTYPE,
                        operation,
                        count,
                        Address::new(x),
                        Address::new(y),
                    ),
                );
            }
            partials.cast::<Partial>().add(index).write(total);
        }
    });
    let partials =
        (0..length.div_ceil(piece)).map(|index| partials.cast::<Partial>().add(index).read());
    partials.fold(operation.identity(), |total, partial| operation.join(total, 0, partial))
}

#[inline(never)]
unsafe fn contiguous(
    isa: Isa,
    kind: DType,
    operation: &Operation,
    length: usize,
    x: Address,
    y: Address,
) -> Partial {
    with_type!(kind, T => reduce_plain::<T>(isa, operation, length, x.cast(), y.cast()))
}

#[inline(always)]
unsafe fn reduce_plain<T: Field>(
    isa: Isa,
    operation: &Operation,
    length: usize,
    x: *const T,
    y: *const T,
) -> Partial {
    vectorized!(isa, simd => {
        let value = match operation.reduction {
            Reduction::Extreme { smallest: false, .. } => return extreme::<_, T, false>(simd, length, x),
            Reduction::Extreme { smallest: true, .. } => return extreme::<_, T, true>(simd, length, x),
            Reduction::DotInDouble { .. } => dot_in_double(length, x, y).into(),
            Reduction::Dot => dot(simd, length, x, y).total(false).to_c64(),
            Reduction::DotConjugated => dot(simd, length, x, y).total(true).to_c64(),
            Reduction::Sum => sum(simd, length, x, #[inline(always)] |x, sum| x.add(sum)),
            Reduction::AbsoluteSum => both_parts(sum(simd, length, x, #[inline(always)] |x, sum| x.abs().add(sum))),
            Reduction::Norm => {
                let [least, most] = term_bounds::<_, T>(simd, operation.scale);
                if operation.scale == 1.0 {
                    both_parts(sum(simd, length, x, #[inline(always)] |x, sum| {
                        let term = x.clamped_sizes(least, most);
                        term.mul_add(term, sum)
                    }))
                } else {
                    let scale = Pack::splat_part(simd, T::Real::from_c64(operation.scale.into()));
                    both_parts(sum(simd, length, x, #[inline(always)] |x, sum| {
                        let term = x.clamped_sizes(least, most).mul(scale);
                        term.mul_add(term, sum)
                    }))
                }
            }
        };
        Partial { value, index: 0 }
    })
}

/// Terms up to this size have squares whose sum cannot overflow.
#[inline(always)]
fn largest_term<T: Field>() -> f64 {
    if T::DTYPE.is_double() { f64::from_bits((1023 + 480) << 52) } else { (1_u64 << 55) as f64 }
}

/// The sizes that a norm holds its elements to before it scales them, so that no square raises the
/// flag of overflow or underflow, which callers check or trap. A sum that they change is computed again.
#[inline(always)]
fn term_bounds<S: Instructions, T: Field>(simd: S, scale: f64) -> [Pack<S, T>; 2] {
    let root_of_least =
        f64::from_bits(if T::DTYPE.is_double() { 1023 - 511 } else { 1023 - 63 } << 52);
    let least = if scale > 1.0 {
        0.0
    } else if scale == 1.0 {
        root_of_least
    } else {
        root_of_least / scale
    };
    // A double's words are clamped one by one, so its low word must be free.
    let most = match (scale == 1.0, T::DTYPE.is_double()) {
        (true, true) => bytemuck::cast(largest_term::<T>().to_bits() | u64::from(u32::MAX)),
        (true, false) => T::Real::from_c64(largest_term::<T>().into()),
        (false, true) => bytemuck::cast(u64::MAX),
        (false, false) => bytemuck::cast(u32::MAX),
    };
    [Pack::splat_part(simd, T::Real::from_c64(least.into())), Pack::splat_part(simd, most)]
}

#[inline(always)]
fn both_parts(sum: c64) -> c64 {
    (sum.re + sum.im).into()
}

/// Passes the packs of `0..length` to `include` with one of four running results, so that it need
/// not wait for the last one, and then merges those.
#[inline(always)]
fn fold<S: Instructions, T: Field, R: Copy>(
    simd: S,
    length: usize,
    initial: R,
    include: impl Fn(&mut R, usize, Mask<S>),
    merge: impl Fn(R, R) -> R,
) -> R {
    let lanes = Pack::<S, T>::LANES;
    let (mut start, mut total) = (0, initial);
    if length >= 4 * lanes {
        let mut results = [initial; 4];
        while start + 4 * lanes <= length {
            for result in &mut results {
                include(result, start, None);
                start += lanes;
            }
        }
        total = merge(merge(results[0], results[1]), merge(results[2], results[3]));
    }
    while start < length {
        include(&mut total, start, Pack::<S, T>::mask(simd, 0, length - start));
        start += lanes;
    }
    total
}

#[inline(always)]
unsafe fn dot<S: Instructions, T: Field>(
    simd: S,
    length: usize,
    x: *const T,
    y: *const T,
) -> Products<S, T> {
    fold::<S, T, _>(
        simd,
        length,
        Products::zero(simd),
        #[inline(always)]
        |sum, start, mask| {
            sum.include(
                Pack::load(simd, x.add(start), mask),
                Pack::load(simd, y.add(start), mask),
                None,
            )
        },
        #[inline(always)]
        |a, b| a.add(b),
    )
}

#[inline(always)]
unsafe fn sum<S: Instructions, T: Field>(
    simd: S,
    length: usize,
    x: *const T,
    add_term: impl Fn(Pack<S, T>, Pack<S, T>) -> Pack<S, T>,
) -> c64 {
    let total = fold::<S, T, _>(
        simd,
        length,
        Pack::zero(simd),
        #[inline(always)]
        |sum, start, mask| *sum = add_term(Pack::load(simd, x.add(start), mask), *sum),
        #[inline(always)]
        |a, b| a.add(b),
    );
    total.sum().to_c64()
}

#[inline(always)]
unsafe fn dot_in_double<T: Field>(length: usize, x: *const T, y: *const T) -> f64 {
    const SUMS: usize = 32;
    let term = |index| x.add(index).read().to_c64().re * y.add(index).read().to_c64().re;
    let (whole, mut sums) = (length / SUMS * SUMS, [0.0; SUMS]);
    let rest: f64 = (whole..length).map(term).sum();
    if whole == 0 {
        return rest;
    }
    for start in (0..whole).step_by(SUMS) {
        for (index, sum) in sums.iter_mut().enumerate() {
            *sum += term(start + index);
        }
    }
    sums.iter().sum::<f64>() + rest
}

/// The first element with the largest sum of its parts' sizes. A NaN is passed over.
#[inline(always)]
pub(super) unsafe fn index_of_largest<S: Instructions, T: Field>(
    simd: S,
    length: usize,
    x: *const T,
) -> usize {
    extreme::<S, T, false>(simd, length, x).index
}

/// Finds the extreme size, then the first element that has it.
#[inline(always)]
unsafe fn extreme<S: Instructions, T: Field, const SMALLEST: bool>(
    simd: S,
    length: usize,
    x: *const T,
) -> Partial {
    /// The elements whose extreme is noted together, and the most that are searched for its index.
    const BLOCK: usize = 1024;
    let lanes = Pack::<S, T>::LANES;
    let none = Pack::<S, T>::splat_part(simd, T::Real::from_c64(f64::NEG_INFINITY.into()));
    let (mut best, mut block) = (T::Real::from_c64(f64::NEG_INFINITY.into()), 0);
    for first in (0..length).step_by(BLOCK) {
        let keys = fold::<S, T, _>(
            simd,
            BLOCK.min(length - first),
            none,
            #[inline(always)]
            |best, start, mask| {
                let key =
                    key::<S, T, SMALLEST>(simd, x.add(first + start), mask).within(mask, none);
                *best = key.where_above(*best, key, *best);
            },
            #[inline(always)]
            |a, b| a.where_above(b, a, b),
        );
        if keys.largest() > best {
            (best, block) = (keys.largest(), first);
        }
    }
    let value = best.to_c64();
    for start in (block..length.min(block + BLOCK)).step_by(lanes) {
        let keys =
            key::<S, T, SMALLEST>(simd, x.add(start), Pack::<S, T>::mask(simd, 0, length - start));
        let lane = keys.first_lane_of(best);
        if lane < lanes.min(length - start) && value.re > f64::NEG_INFINITY {
            return Partial { value, index: start + lane };
        }
    }
    Partial { value, index: 0 }
}

/// The elements' sizes, in both parts of each, such that the wanted one is the greatest.
#[inline(always)]
unsafe fn key<S: Instructions, T: Field, const SMALLEST: bool>(
    simd: S,
    x: *const T,
    mask: Mask<S>,
) -> Pack<S, T> {
    let parts = Pack::load(simd, x, mask).abs();
    let size = if T::DTYPE.is_complex() { parts.add(parts.swap_parts()) } else { parts };
    if SMALLEST { size.neg() } else { size }
}
