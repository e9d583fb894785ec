//! Element-wise operations.

use std::mem::MaybeUninit;

use super::run::{Run, is_narrow};
use super::simd::{Instructions, Isa, Mask, Pack, Scale, for_each_pack};
use super::{Address, Cpu, scaled};
use crate::primitive::{Map, Mapping};
use crate::{DType, Element, Field, c64};

/// Bytes of each vector that make a thread worth its start.
const THREAD_BYTES: usize = 64 << 10;
/// Elements that are gathered at once from a vector that is not plain.
const STAGED: usize = 256;

/// A mapping with its factors.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub(super) mapping: Mapping,
    pub(super) alpha: c64,
    pub(super) beta: c64,
}

impl Operation {
    /// `y += x`
    pub(super) const ADD: Self = Self { mapping: Mapping::Axpy, alpha: c64::ONE, beta: c64::ONE };
}

/// Maps contiguous elements of a type that is computed as it is stored, on this thread.
#[inline(never)]
pub(super) unsafe fn contiguous(
    isa: Isa,
    kind: DType,
    operation: &Operation,
    length: usize,
    x: Address,
    y: Address,
    w: Address,
) {
    with_type!(kind, T => {
        vectorized!(isa, simd => apply_plain::<_, T>(simd, operation, length, x.cast(), y.cast(), w.cast()))
    });
}

pub(super) unsafe fn run<T: Field>(cpu: &Cpu, problem: &Map) {
    let &Map { kind, mapping, alpha, beta, x, y, w, batch } = problem;
    let operation = match mapping {
        Mapping::RotateModified => modified_rotation::<T>(Run::of::<T>(w, kind, 0)),
        _ => Some(Operation { mapping, alpha, beta }),
    };
    let Some(operation) = &operation else { return };
    if batch == 1
        && y.length < THREAD_BYTES / size_of::<T>()
        && moves_spaced::<T>(
            operation,
            y.length,
            [Run::of::<T>(x, kind, 0), Run::of::<T>(y, kind, 0)],
        )
    {
        return;
    }
    cpu.for_each_part(batch, y.length, |cpu, item| {
        let runs = [x, y, w].map(|vector| Run::of::<T>(vector, kind, item));
        let from = |start| runs.map(|run| run.skip::<T>(start));
        if problem.is_sequential() {
            return (0..y.length).for_each(|index| apply::<T>(cpu.isa, operation, 1, from(index)));
        }
        let grain = y.length.div_ceil(cpu.threads_for(y.length * size_of::<T>(), THREAD_BYTES));
        cpu.for_each(y.length, grain, |part| {
            apply::<T>(cpu.isa, operation, part.len(), from(part.start))
        });
    });
}

/// Copies, exchanges or scales spaced elements one by one, as LAPACK does to rows, and says whether
/// the operation was one of those. Gathering them for the vector units would only add to the work.
#[inline(always)]
unsafe fn moves_spaced<T: Field>(operation: &Operation, length: usize, [x, y]: [Run; 2]) -> bool {
    if is_narrow::<T>(y.kind) || x.increment == 1 && y.increment == 1 {
        return false;
    }
    let places = (0..length)
        .map(|index| (x.skip::<T>(index).first.cast::<T>(), y.skip::<T>(index).first.cast::<T>()));
    match operation.mapping {
        Mapping::Copy => places.for_each(|(x, y)| *y = *x),
        Mapping::Swap => places.for_each(|(x, y)| std::ptr::swap(x, y)),
        Mapping::Scale | Mapping::ScaleParts if operation.beta.im == 0.0 => {
            places.for_each(|(_, y)| *y = scaled(T::from_c64(operation.beta), *y));
        }
        _ => return false,
    }
    true
}

/// The rotation that five parameters stand for, unless it is the identity.
unsafe fn modified_rotation<T: Field>(parameters: Run) -> Option<Operation> {
    let parameter = |index| parameters.get::<T>(index).to_c64().re;
    let [h11, h21, h12, h22] = match parameter(0) {
        -2.0 => return None,
        ..0.0 => [parameter(1), parameter(2), parameter(3), parameter(4)],
        0.0 => [1.0, parameter(2), parameter(3), 1.0],
        _ => [parameter(1), -1.0, 1.0, parameter(4)],
    };
    Some(Operation {
        mapping: Mapping::Rotate,
        alpha: c64::new(h11, h12),
        beta: c64::new(h21, h22),
    })
}

/// Applies `operation` to `length` elements, on this thread.
pub(super) unsafe fn apply<T: Field>(
    isa: Isa,
    operation: &Operation,
    length: usize,
    runs: [Run; 3],
) {
    let mapping = operation.mapping;
    let mut spare = MaybeUninit::<[T; 3 * STAGED]>::uninit();
    let spare = spare.as_mut_ptr().cast::<T>();
    let chunk = if runs.iter().all(|run| run.is_plain::<T>()) { length } else { STAGED };
    let mut start = 0;
    while start < length {
        let count = chunk.min(length - start);
        let [x, y, w] = runs.map(|run| run.skip::<T>(start));
        let staged_x = x.stage(count, mapping.reads_x(), spare);
        let staged_y = y.stage(count, mapping.reads_y(), spare.add(STAGED));
        let staged_w = w.stage(count, mapping.reads_w(), spare.add(2 * STAGED));
        let [to_x, to_y, to_w] = [staged_x, staged_y, staged_w].map(Address::new);
        contiguous(isa, T::DTYPE, operation, count, to_x, to_y, to_w);
        y.unstage(count, staged_y);
        if mapping.writes_x() {
            x.unstage(count, staged_x);
        }
        start += count;
    }
}

/// Like [`for_each_pack`], for steps so short that the loop itself would show. The first pack ends
/// after `head` elements, if that is not 0.
#[inline(always)]
fn for_each_pack_by_fours<S: Instructions, T: Field>(
    simd: S,
    head: usize,
    length: usize,
    mut visit: impl FnMut(usize, Mask<S>),
) {
    let (lanes, mut done) = (Pack::<S, T>::LANES, head);
    if head > 0 {
        visit(0, Pack::<S, T>::mask(simd, 0, head));
    }
    while done + 4 * lanes <= length {
        for _ in 0..4 {
            visit(done, None);
            done += lanes;
        }
    }
    for_each_pack::<S, T>(
        simd,
        length - done,
        #[inline(always)]
        |start, mask| visit(done + start, mask),
    );
}

/// Four packs, at any address.
#[repr(C, packed)]
struct Four<S: Instructions>([S::u32s; 4]);

#[inline(always)]
unsafe fn apply_plain<S: Instructions, T: Field>(
    simd: S,
    operation: &Operation,
    length: usize,
    x: *mut T,
    y: *mut T,
    w: *const T,
) {
    let lanes = Pack::<S, T>::LANES;
    // Stores that straddle cache lines run at half speed.
    let head =
        if length >= 16 * lanes { (y.addr() / size_of::<T>()).wrapping_neg() % lanes } else { 0 };
    macro_rules! each {
        ($($input:ident)* => $($output:ident = $value:expr),+) => {
            for_each_pack_by_fours::<S, T>(simd, head, length, #[inline(always)] |start, mask| {
                let places = [$($output.add(start)),+];
                $(let $input = Pack::load(simd, $input.add(start), mask);)*
                for (value, place) in [$($value),+].into_iter().zip(places) {
                    value.store(place, mask);
                }
            })
        };
    }
    macro_rules! factor {
        ($name:ident) => {
            Scale::<S, T>::new(simd, operation.$name)
        };
        ($name:ident.$part:ident) => {
            Pack::<S, T>::splat_part(simd, T::Real::from_c64(operation.$name.$part.into()))
        };
    }
    match operation.mapping {
        Mapping::Zero => each!(=> y = Pack::zero(simd)),
        Mapping::Copy if length >= 1024 * lanes => y.copy_from(x, length),
        Mapping::Copy => each!(x => y = x),
        Mapping::Swap => {
            // Stores that alternate between two vectors run at half speed.
            let runs = (length - head) / (4 * lanes);
            for run in 0..runs {
                let (x, y) = (x.add(head), y.add(head));
                std::ptr::swap(x.cast::<Four<S>>().add(run), y.cast::<Four<S>>().add(run));
            }
            let (done, rest) = (head + runs * 4 * lanes, length - head - runs * 4 * lanes);
            for (x, y, length) in [(x, y, head), (x.add(done), y.add(done), rest)] {
                for_each_pack::<S, T>(
                    simd,
                    length,
                    #[inline(always)]
                    |start, mask| {
                        let (x, y) = (x.add(start), y.add(start));
                        let (old_x, old_y) = (Pack::load(simd, x, mask), Pack::load(simd, y, mask));
                        old_x.store(y, mask);
                        old_y.store(x, mask);
                    },
                );
            }
        }
        Mapping::Scale => {
            let beta = factor!(beta);
            each!(y => y = beta.times(y));
        }
        Mapping::ScaleParts => {
            let beta = factor!(beta.re);
            each!(y => y = beta.mul(y));
        }
        Mapping::Assign => {
            let alpha = factor!(alpha);
            each!(x => y = alpha.times(x));
        }
        Mapping::Axpy => {
            let alpha = factor!(alpha);
            each!(x y => y = alpha.times_plus(x, y));
        }
        Mapping::Axpby => {
            let (alpha, beta) = (factor!(alpha), factor!(beta));
            each!(x y => y = alpha.times_plus(x, beta.times(y)));
        }
        Mapping::Hadamard => {
            let alpha = factor!(alpha);
            each!(x w => y = alpha.times(x.product(w)));
        }
        Mapping::HadamardAdd => {
            let (alpha, beta) = (factor!(alpha), factor!(beta));
            each!(x w y => y = alpha.times_plus(x.product(w), beta.times(y)));
        }
        Mapping::Rotate | Mapping::RotateModified => {
            let (h11, h12) = (factor!(alpha.re), factor!(alpha.im));
            let (h21, h22) = (factor!(beta.re), factor!(beta.im));
            each!(x y => y = x.mul_add(h21, y.mul(h22)), x = x.mul_add(h11, y.mul(h12)));
        }
    }
}
