//! The matrix-matrix product. Threads take rectangles of the result. Each is halved until its
//! operands are general, and go to the `gemm` crate, or are small enough to be completed in cache.

use std::ops::Range;

use super::block::Block;
use super::copy::{apply_epilogue, copy, make_diagonal_real, scale};
use super::expand::expand;
use super::run::is_narrow;
use super::scratch::{Scratch, padded};
use super::simd::{Isa, prefetch};
use super::{Cpu, share, share_of_triangle, small_product};
use crate::primitive::{Product, Structure};
use crate::{Float, Kind, c64};

/// Multiplications of real `f32` that make a thread worth its start.
pub(super) const THREAD_WORK: usize = 1 << 18;
/// Blocks start at multiples of this.
const GRAIN: usize = 16;
/// The side of the largest block that is copied to be completed or widened.
const STAGED: usize = 512;

/// `c = alpha * a * b + beta * c` on blocks. The columns of `c` are contiguous.
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub(super) alpha: c64,
    pub(super) a: Block,
    pub(super) b: Block,
    pub(super) beta: c64,
    pub(super) c: Block,
}

/// The cost of `m * n * k` multiplications of `T`, in those of `f32`.
#[inline(always)]
pub(super) fn work<T: Float>(m: usize, n: usize, k: usize) -> usize {
    let each = size_of::<T>() / 4 * if T::KIND.is_complex() { 2 } else { 1 };
    m.saturating_mul(n).saturating_mul(k).saturating_mul(each)
}

pub(super) unsafe fn run<T: Float>(cpu: &Cpu, problem: &Product) {
    let &Product { kind, batch, .. } = problem;
    let (m, n, k) = problem.shape();
    let work = work::<T>(m, n, k);
    if work < 2 * THREAD_WORK && !is_narrow::<T>(kind) {
        return cpu.for_each_part(
            batch,
            work,
            #[inline(always)]
            |cpu, item| {
                if item + 2 < batch {
                    prefetch_item::<T>(problem, item + 2);
                }
                let task = Task::of(problem, T::KIND, item);
                task.accumulate::<T>(cpu.isa, problem, (0, 0), || task.mirror());
            },
        );
    }
    cpu.for_each_part(batch, work, |cpu, item| {
        let (task, threads) = (&Task::of(problem, kind, item), cpu.threads_for(work, THREAD_WORK));
        cpu.for_each(threads, 1, |parts| {
            for part in parts {
                let (rows, columns) = task.share(part, threads);
                run_rectangle::<T>(cpu.isa, problem, task, rows, columns);
            }
        });
    });
}

/// Asks for the operands of a small item, whose scattered accesses the processor does not foresee.
fn prefetch_item<T: Float>(problem: &Product, item: usize) {
    for operand in [&problem.a, &problem.b, &problem.c] {
        let length = operand.stored_shape().1.saturating_mul(operand.ld);
        if length <= 4096 / size_of::<T>() {
            prefetch(Block::of(operand, T::KIND, item).first.cast::<T>(), length);
        }
    }
}

#[inline]
unsafe fn run_rectangle<T: Float>(
    isa: Isa,
    problem: &Product,
    whole: &Task,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    if is_narrow::<T>(problem.kind) {
        return run_widened::<T>(isa, problem, whole, rows, columns);
    }
    if !rows.is_empty() && !columns.is_empty() {
        let c = whole.c.part(rows.clone(), columns.clone());
        run_part::<T>(isa, problem, whole, rows, columns, c);
    }
}

/// Keeps the sums of a 16-bit result in `T` until they are complete, a square at a time.
#[inline(never)]
unsafe fn run_widened<T: Float>(
    isa: Isa,
    problem: &Product,
    whole: &Task,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    let mut scratch = Scratch::new();
    let pieces =
        |all: Range<usize>| all.clone().step_by(STAGED).map(move |it| it..all.end.min(it + STAGED));
    for (rows, columns) in
        pieces(columns).flat_map(|it| pieces(rows.clone()).map(move |rows| (rows, it.clone())))
    {
        let c = whole.c.part(rows.clone(), columns.clone());
        let ld = padded::<T>(c.rows);
        let dense = Block::dense(scratch.reserve::<T>(ld * c.columns), c.rows, c.columns, ld);
        let copy_stored = |from: Block, to: Block| {
            for column in 0..c.columns {
                let part = |block: Block| {
                    block.general().part(c.stored_rows(column..column + 1), column..column + 1)
                };
                copy::<T>(isa, c64::ONE, part(from), part(to));
            }
        };
        if whole.beta != c64::ZERO {
            copy_stored(c, dense);
        }
        let sums = Block { structure: c.structure, diagonal: c.diagonal, ..dense };
        run_part::<T>(isa, problem, whole, rows, columns, sums);
        copy_stored(dense, c);
    }
}

/// Computes some rows and columns of the result in `c`.
unsafe fn run_part<T: Float>(
    isa: Isa,
    problem: &Product,
    whole: &Task,
    rows: Range<usize>,
    columns: Range<usize>,
    c: Block,
) {
    let part = |task: &Task| Task {
        a: task.a.some_rows(rows.clone()),
        b: task.b.some_columns(columns.clone()),
        c,
        ..*task
    };
    part(whole)
        .accumulate::<T>(isa, problem, (rows.start, columns.start), || part(&whole.mirror()));
}

impl Task {
    #[inline(always)]
    fn of(problem: &Product, kind: Kind, item: usize) -> Self {
        let Product { alpha, a, b, beta, c, .. } = problem;
        let (a, b, c) =
            (Block::of(a, kind, item), Block::of(b, kind, item), Block::of(c, kind, item));
        Self { alpha: *alpha, a, b, beta: *beta, c }
    }

    /// The task that adds the transpose of this product, conjugated if `c` is Hermitian.
    #[inline(always)]
    fn mirror(&self) -> Self {
        let hermitian = matches!(self.c.structure, Structure::Hermitian(_));
        let mirror = |it: Block| Block { conjugated: it.conjugated != hermitian, ..it.transpose() };
        let alpha = if hermitian { self.alpha.conj() } else { self.alpha };
        Self { alpha, a: mirror(self.b), b: mirror(self.a), beta: c64::ONE, c: self.c }
    }

    /// Computes the part of `problem` that starts at `corner`.
    #[inline(always)]
    unsafe fn accumulate<T: Float>(
        &self,
        isa: Isa,
        problem: &Product,
        corner: (usize, usize),
        mirror: impl FnOnce() -> Self,
    ) {
        if self.beta != c64::ZERO {
            make_diagonal_real::<T>(self.c);
        }
        self.multiply::<T>(isa);
        if problem.mirrored {
            mirror().multiply::<T>(isa);
        }
        make_diagonal_real::<T>(self.c);
        apply_epilogue(&problem.epilogue, problem.kind, T::ONE, self.c, corner);
    }

    /// The rows and columns of part `index` of `count` that take about equally long.
    fn share(&self, index: usize, count: usize) -> (Range<usize>, Range<usize>) {
        let (m, n) = (self.c.rows, self.c.columns);
        if let Some(triangle) = self.c.structure.triangle() {
            return (0..m, share_of_triangle(triangle, n, GRAIN, index, count));
        }
        // Each thread reads its rows of `a` and its columns of `b`, so squares read the least.
        let divisors = (1..=count).filter(|&down| count.is_multiple_of(down));
        let down = match () {
            () if self.a.is_triangular() && n >= count * GRAIN => 1,
            () if self.b.is_triangular() && m >= count * GRAIN => count,
            () => divisors.min_by_key(|down| m / down + n / (count / down)).unwrap_or(1),
        };
        (share(m, GRAIN, index % down, down), share(n, GRAIN / 4, index / down, count / down))
    }

    unsafe fn multiply<T: Float>(&self, isa: Isa) {
        let Self { a, b, c, .. } = self;
        let (m, n, k) = (c.rows, c.columns, a.columns);
        if c.is_outside() {
            return;
        }
        if a.is_triangular() && a.is_outside() || b.is_triangular() && b.is_outside() {
            return if self.beta != c64::ONE {
                scale::<T>(isa, self.beta, *c)
            };
        }
        if m.max(n).max(k) <= small_product::MOST_DEPTH {
            return small_product::run::<T>(isa, self);
        }
        // Only the small product skips the parts of triangles that have no work.
        let has_gaps = c.crosses() || a.is_triangular() || b.is_triangular();
        // The `gemm` crate is a tenth slower with a transposed factor.
        let is_transposed = [a, b].iter().any(|it| it.is_plain::<T>() && it.down != 1);
        let is_small = has_gaps || is_transposed || m.min(n).min(k) <= small_product::MOST_DEPTH;
        let (most, [of_a, of_b]) = if is_small {
            (small_product::MOST_DEPTH, [a.crosses(), b.crosses()])
        } else {
            (STAGED, [!is_ready::<T>(&a.resolved()), !b.resolved().is_plain::<T>()])
        };
        let limits = [of_a || c.crosses(), of_b || c.crosses(), of_a || of_b]
            .map(|it| if it { most } else { usize::MAX });
        let sizes = [m, n, k];
        let Some(axis) =
            (0..3).filter(|&axis| sizes[axis] > limits[axis]).max_by_key(|&axis| sizes[axis])
        else {
            return if is_small {
                small_product::run::<T>(isa, self)
            } else {
                self.large::<T>(isa)
            };
        };
        let middle = sizes[axis].div_ceil(2).next_multiple_of(4 * GRAIN);
        for (index, part) in [0..middle, middle..sizes[axis]].into_iter().enumerate() {
            let half = match axis {
                0 => Self { a: a.some_rows(part.clone()), c: c.some_rows(part), ..*self },
                1 => Self { b: b.some_columns(part.clone()), c: c.some_columns(part), ..*self },
                _ => {
                    let beta = if index == 0 { self.beta } else { c64::ONE };
                    Self { a: a.some_columns(part.clone()), b: b.some_rows(part), beta, ..*self }
                }
            };
            half.multiply::<T>(isa);
        }
    }

    #[inline(never)]
    unsafe fn large<T: Float>(&self, isa: Isa) {
        let (mut a_scratch, mut b_scratch, a) = (Scratch::new(), Scratch::new(), self.a.resolved());
        let a = if is_ready::<T>(&a) {
            a
        } else {
            expand::<T>(isa, a, spread::<T>(a.rows), &mut a_scratch)
        };
        let b = plain::<T>(isa, self.b, &mut b_scratch);
        let (c, stride) = (self.c, |elements: usize| elements as isize);
        gemm::gemm::<T>(
            c.rows,
            c.columns,
            a.columns,
            c.first.cast(),
            stride(c.across),
            1,
            self.beta != c64::ZERO,
            a.first.cast(),
            stride(a.across),
            stride(a.down),
            b.first.cast(),
            stride(b.across),
            stride(b.down),
            T::from_c64(self.beta),
            T::from_c64(self.alpha),
            false,
            a.conjugated,
            b.conjugated,
            gemm::Parallelism::None,
        );
    }
}

/// Whether the `gemm` crate is quick with this left factor. It transposes one element at a time.
fn is_ready<T: Float>(a: &Block) -> bool {
    a.is_plain::<T>() && a.down == 1
}

/// A leading dimension for `rows`. An odd number of cache lines spreads columns over the cache's sets.
#[inline(always)]
pub(super) fn spread<T>(rows: usize) -> usize {
    padded::<T>(rows) | padded::<T>(1)
}

/// `block` as a general one of `T`: itself if it is, or else a copy.
#[inline(always)]
pub(super) unsafe fn plain<T: Float>(isa: Isa, block: Block, scratch: &mut Scratch) -> Block {
    let block = block.resolved();
    if block.is_plain::<T>() { block } else { compact::<T>(isa, block, scratch) }
}

/// A general copy of `block` that is contiguous in the same direction.
pub(super) unsafe fn compact<T: Float>(isa: Isa, block: Block, scratch: &mut Scratch) -> Block {
    let stored = if block.down == 1 { block } else { block.transpose() };
    let copy = expand::<T>(isa, stored, spread::<T>(stored.rows), scratch);
    if block.down == 1 { copy } else { copy.transpose() }
}
