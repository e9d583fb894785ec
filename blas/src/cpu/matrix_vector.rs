//! The product of a matrix in any storage and a vector.
//!
//! The stored matrix is read once, by columns. Each is added to running sums, or multiplied with
//! `x`, or both where it stands for a row too. A conjugated matrix conjugates the vectors instead.

use std::ops::Range;

use super::block::Block;
use super::columns::{Stored, WIDTH, stage_padded};
use super::run::{Run, is_narrow};
use super::scratch::{Scratch, padded};
use super::simd::{Instructions, Pack, Scale, for_each_pack};
use super::thin::{THREAD_BYTES, Thin, Vectors};
use super::{Address, Cpu, real_part, share};
use crate::primitive::{MatrixVector, Storage, Strided, Structure};
use crate::{Diagonal, Field, c64};

/// One item's product, with its intermediate vectors.
struct Sweep<'a> {
    problem: &'a MatrixVector<'a>,
    a: Stored,
    /// The distance between the vectors below.
    pitch: usize,
    x: Address,
    /// The parts of the result, to be summed: the columns' products with `x` if there are any, then
    /// each thread's running sums if there are any.
    terms: Address,
    adds: bool,
    dots: bool,
    threads: usize,
}

pub(super) unsafe fn run<T: Field>(cpu: &Cpu, problem: &MatrixVector) {
    if problem.batch == 1 {
        return run_item::<T>(cpu, problem, 0);
    }
    let bytes = bytes_moved(problem);
    if cpu.threads_for(bytes, THREAD_BYTES) > problem.batch {
        return (0..problem.batch).for_each(|item| run_item::<T>(cpu, problem, item));
    }
    cpu.for_each_part(problem.batch, bytes, |cpu, item| run_item::<T>(cpu, problem, item));
}

/// What an item reads and writes, with an allowance for starting it.
fn bytes_moved(&MatrixVector { kind, a, .. }: &MatrixVector) -> usize {
    (a.rows + 4).saturating_mul(a.columns + 3).saturating_mul(kind.size()).saturating_add(1024)
}

/// The threads that should each take some rows, if the result is too long for one to finish it alone.
fn bands(cpu: &Cpu, problem: &MatrixVector) -> usize {
    let MatrixVector { a, y, .. } = problem;
    let is_plain = (a.storage, a.structure) == (Storage::Dense, Structure::General);
    if cpu.threads == 1 || !is_plain || y.increment <= 0 || a.rows / 8 < a.columns {
        return 1;
    }
    cpu.threads_for(bytes_moved(problem), THREAD_BYTES / 2).min(a.rows / 128)
}

unsafe fn run_item<T: Field>(cpu: &Cpu, problem: &MatrixVector, item: usize) {
    let &MatrixVector { kind, alpha, a: operand, x, beta, y, .. } = problem;
    if let bands @ 2.. = bands(cpu, problem) {
        return cpu.for_each_part(bands, THREAD_BYTES, |cpu, band| {
            let rows = share(operand.rows, 16, band, bands);
            let a = &operand.block(rows.start, 0, rows.len(), operand.columns);
            let offset = y.offset + rows.start * y.increment as usize;
            let y = &Strided { offset, length: rows.len(), ..*y };
            run_item::<T>(cpu, &MatrixVector { a, y, ..*problem }, item);
        });
    }
    let mut a = Stored::of::<T>(operand, kind, item);
    // The walk shares out whole columns, and widens them through a copy.
    let is_tall = cpu.threads > 1
        && a.profile.columns < 16 * cpu.threads_for(a.bytes::<T>(), THREAD_BYTES) - 16;
    if (is_narrow::<T>(kind) || is_tall)
        && (operand.storage, operand.structure) == (Storage::Dense, Structure::General)
        && let a = Block::of(operand, kind, item)
        && Thin::suits::<T>(&a)
    {
        let [x, y] = [x, y].map(|it| Vectors { first: Run::of::<T>(it, kind, item), pitch: 0 });
        return Thin { alpha, a, x, beta, y, count: 1 }.run::<T>(cpu);
    }
    let (adds, dots) = match operand.structure {
        Structure::Symmetric(triangle) | Structure::Hermitian(triangle) => {
            a.profile = a.profile.without_diagonal(triangle);
            (true, true)
        }
        _ => (!operand.transposed, operand.transposed),
    };
    // Each thread's running sums must cost much less than its share of the matrix.
    let least = if adds { THREAD_BYTES.max(8 * y.length * size_of::<T>()) } else { THREAD_BYTES };
    let threads =
        if a.bytes::<T>() < 2 * least { 1 } else { cpu.threads_for(a.bytes::<T>(), least) };
    let (x_room, pitch) = (padded::<T>(x.length), padded::<T>(y.length));
    let mut scratch = Scratch::new();
    let start =
        scratch.reserve::<T>(x_room + pitch * (usize::from(dots) + usize::from(adds) * threads));
    let terms = Address::new(start.add(x_room));
    let sweep = &Sweep { problem, a, pitch, x: Address::new(start), terms, adds, dots, threads };
    vectorized!(cpu.isa, simd => {
        stage_padded(simd, Run::of::<T>(x, kind, item), x.length, operand.conjugated, start);
        if threads == 1 {
            sweep.part::<_, T>(simd, 0);
        } else {
            sweep.in_parallel::<T>(cpu);
        }
        sweep.finish::<_, T>(simd, Run::of::<T>(y, kind, item));
    });
}

impl Sweep<'_> {
    #[inline(never)]
    unsafe fn in_parallel<T: Field>(&self, cpu: &Cpu) {
        cpu.for_each(self.threads, 1, |parts| {
            parts.for_each(|part| vectorized!(cpu.isa, simd => self.part::<_, T>(simd, part)));
        });
    }

    #[inline(always)]
    unsafe fn part<S: Instructions, T: Field>(&self, simd: S, part: usize) {
        let columns = self.a.share(part, self.threads);
        let sums =
            self.terms.cast::<T>().wrapping_add(self.pitch * (usize::from(self.dots) + part));
        match (self.adds, self.dots) {
            (true, true) => self.columns::<S, T, true, true>(simd, columns, sums),
            (true, false) => self.columns::<S, T, true, false>(simd, columns, sums),
            (false, _) => self.columns::<S, T, false, true>(simd, columns, sums),
        }
    }

    #[inline(always)]
    unsafe fn columns<S: Instructions, T: Field, const ADD: bool, const DOT: bool>(
        &self,
        simd: S,
        columns: Range<usize>,
        sums: *mut T,
    ) {
        let (a, x, dots) = (self.a, self.x.cast::<T>(), self.terms.cast::<T>());
        let hermitian = matches!(self.problem.a.structure, Structure::Hermitian(_));
        if ADD {
            // The compiler knows the first size, so a short vector needs no call.
            sums.write_bytes(0, padded::<T>(1));
            if self.pitch > padded::<T>(1) {
                sums.write_bytes(0, self.pitch);
            }
        }
        a.for_each_group::<T>(
            columns,
            ADD != DOT,
            #[inline(always)]
            |first, group| {
                let factors =
                    if ADD { x.add(first).cast::<[T; WIDTH]>().read() } else { [T::ZERO; WIDTH] };
                let products = group.sweep::<S, ADD, DOT>(simd, factors, sums, x);
                for index in (0..WIDTH).filter(|_| DOT) {
                    let (column, mut dot) = (first + index, products[index].total(hermitian));
                    if ADD && column < a.profile.columns {
                        let diagonal = a.column::<T>(column).get::<T>(column);
                        dot = dot
                            + factors[index]
                                * if hermitian { real_part(diagonal) } else { diagonal };
                    }
                    dots.add(column).write(dot);
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn finish<S: Instructions, T: Field>(&self, simd: S, y: Run) {
        let &MatrixVector { alpha, a, beta, .. } = self.problem;
        let (length, terms, x) = (a.rows, self.terms.cast::<T>(), self.x.cast::<T>());
        let count = usize::from(self.dots) + usize::from(self.adds) * self.threads;
        let unit = matches!(a.structure, Structure::Triangular(_, Diagonal::Unit));
        let (scaled, keeps_y) = (alpha != c64::ONE, beta != c64::ZERO);
        let (alpha, beta) = (Scale::new(simd, alpha), Scale::new(simd, beta));
        let mut spare = Vec::<T>::with_capacity(if y.is_plain::<T>() { 0 } else { length });
        let staged = y.stage(length, keeps_y, spare.as_mut_ptr());
        for_each_pack::<S, T>(
            simd,
            length,
            #[inline(always)]
            |start, mask| {
                let mut sum = Pack::load(simd, terms.add(start), mask);
                for term in 1..count {
                    sum = sum.add(Pack::load(simd, terms.add(term * self.pitch + start), None));
                }
                if unit {
                    sum = sum.add(Pack::load(simd, x.add(start), None));
                }
                sum = if a.conjugated { sum.conjugate() } else { sum };
                sum = if scaled { alpha.times(sum) } else { sum };
                if keeps_y {
                    sum = beta.times_plus(Pack::load(simd, staged.add(start), mask), sum);
                }
                sum.store(staged.add(start), mask);
            },
        );
        y.unstage(length, staged);
    }
}
