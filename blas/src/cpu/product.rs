//! The matrix-matrix product: its batches, 16-bit results, mirror images and epilogues.

use super::Cpu;
use super::block::Block;
use super::copy::{apply_epilogue, copy, make_diagonal_real};
use super::direct::Direct;
use super::grid::Grid;
use super::run::is_narrow;
use super::scratch::{Scratch, padded};
use super::thin::Thin;
use crate::primitive::{Product, Structure};
use crate::{DType, Field, c64};

/// Multiplications of real `f32` that make a thread worth its start.
pub(super) const THREAD_WORK: usize = 1 << 18;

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
pub(super) fn work<T: Field>(m: usize, n: usize, k: usize) -> usize {
    let each = size_of::<T>() / 4 * if T::DTYPE.is_complex() { 2 } else { 1 };
    m.saturating_mul(n).saturating_mul(k).saturating_mul(each)
}

pub(super) unsafe fn run<T: Field>(cpu: &Cpu, problem: &Product) {
    let (Product { kind, alpha, a, b, beta, c, epilogue, .. }, (m, n, k)) =
        (problem, problem.shape());
    if !is_narrow::<T>(*kind)
        && epilogue.is_empty()
        && let Some(direct) = Direct::of::<T>([*alpha, *beta], [a, b, c])
    {
        if problem.batch == 1 {
            return direct.run(cpu.isa, *kind);
        }
        // Fetching a byte takes as long as four multiplications, and starting an item as thousands.
        let bytes = (m * k + k * n + m * n) * size_of::<T>();
        let grain = THREAD_WORK.div_ceil(work::<T>(m, n, k) + 4 * bytes + 4096);
        return cpu.for_each(problem.batch, grain, |items| {
            direct.run_items::<T>(cpu.isa, problem, items)
        });
    }
    if !is_narrow::<T>(*kind)
        && let Some(grid) = Grid::of::<T>(cpu, problem)
    {
        return grid.run::<T>(cpu, problem);
    }
    cpu.for_each_part(
        problem.batch,
        work::<T>(m, n, k),
        #[inline(always)]
        |cpu, item| {
            if is_narrow::<T>(problem.kind) {
                return run_widened::<T>(cpu, problem, item);
            }
            let task = Task::of(problem, T::DTYPE, item);
            task.accumulate::<T>(cpu, problem, (0, 0), || task.mirror());
        },
    );
}

/// Keeps the sums of a 16-bit result in `T` until they are complete, a square at a time.
#[inline(never)]
unsafe fn run_widened<T: Field>(cpu: &Cpu, problem: &Product, item: usize) {
    let (whole, (m, n, k)) = (&Task::of(problem, problem.kind, item), problem.shape());
    if problem.epilogue.is_empty()
        && let Some(thin) = Thin::of::<T>(cpu.isa, whole)
    {
        return thin.run::<T>(cpu);
    }
    let threads = cpu.threads_for(work::<T>(m, n, k), THREAD_WORK);
    let has_enough = |side: &usize| m.div_ceil(*side) * n.div_ceil(*side) >= threads;
    let side = [512, 256, 128].into_iter().find(has_enough).unwrap_or(64);
    let (down, cost) = (m.div_ceil(side), work::<T>(m.min(side), n.min(side), k));
    cpu.for_each_part(down * n.div_ceil(side), cost, |cpu, square| {
        let (top, left) = (square % down * side, square / down * side);
        let (rows, columns) = (top..m.min(top + side), left..n.min(left + side));
        let (c, mut scratch) = (whole.c.part(rows.clone(), columns.clone()), Scratch::new());
        if c.is_outside() {
            return;
        }
        let ld = padded::<T>(c.rows);
        let dense = Block::dense(scratch.reserve::<T>(ld * c.columns), c.rows, c.columns, ld);
        let copy_stored = |from: Block, to: Block| {
            for column in 0..c.columns {
                let part = |block: Block| {
                    block.general().part(c.stored_rows(column..column + 1), column..column + 1)
                };
                copy::<T>(cpu.isa, c64::ONE, part(from), part(to));
            }
        };
        if whole.beta != c64::ZERO {
            copy_stored(c, dense);
        }
        let part = |task: &Task| Task {
            a: task.a.some_rows(rows.clone()),
            b: task.b.some_columns(columns.clone()),
            c: Block { structure: c.structure, diagonal: c.diagonal, ..dense },
            ..*task
        };
        part(whole).accumulate::<T>(cpu, problem, (top, left), || part(&whole.mirror()));
        copy_stored(dense, c);
    });
}

impl Task {
    #[inline(always)]
    pub(super) fn of(problem: &Product, kind: DType, item: usize) -> Self {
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

    /// Computes the part of `problem` that starts at `top` and `left`.
    #[inline(always)]
    unsafe fn accumulate<T: Field>(
        &self,
        cpu: &Cpu,
        problem: &Product,
        (top, left): (usize, usize),
        mirror: impl FnOnce() -> Self,
    ) {
        if self.beta != c64::ZERO {
            make_diagonal_real::<T>(self.c);
        }
        self.multiply::<T>(cpu);
        if problem.mirrored {
            mirror().multiply::<T>(cpu);
        }
        make_diagonal_real::<T>(self.c);
        if !problem.epilogue.is_empty() {
            cpu.for_each(self.c.columns, (1_usize << 15).div_ceil(self.c.rows), |columns| {
                let (corner, c) = ((top, left + columns.start), self.c.some_columns(columns));
                apply_epilogue(&problem.epilogue, problem.kind, T::ONE, c, corner);
            });
        }
    }
}
