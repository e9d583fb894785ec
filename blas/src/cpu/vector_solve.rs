//! Substitution with a triangle in any storage, a group of columns at a time.

use super::columns::{Stored, WIDTH, stage_padded};
use super::run::Run;
use super::scratch::{Scratch, padded};
use super::simd::Instructions;
use super::{Cpu, divide};
use crate::primitive::{Structure, VectorSolve};
use crate::{Diagonal, Field, Triangle};

pub(super) unsafe fn run<T: Field>(cpu: &Cpu, problem: &VectorSolve) {
    let mut scratch = Scratch::new();
    let staged = scratch.reserve::<T>(padded::<T>(problem.x.length));
    vectorized!(cpu.isa, simd => {
        let (x, length) = (Run::of::<T>(problem.x, problem.kind, 0), problem.x.length);
        // A conjugated matrix conjugates the vector instead, before and after.
        stage_padded(simd, x, length, problem.a.conjugated, staged);
        match (problem.a.structure.triangle() == Some(Triangle::Lower), problem.a.transposed) {
            (true, false) => substitute::<_, T, true, false>(simd, problem, staged),
            (true, true) => substitute::<_, T, true, true>(simd, problem, staged),
            (false, false) => substitute::<_, T, false, false>(simd, problem, staged),
            (false, true) => substitute::<_, T, false, true>(simd, problem, staged),
        }
        if problem.a.conjugated {
            (0..length).for_each(|index| staged.add(index).write(staged.add(index).read().conjugate()));
        }
        x.scatter(length, staged);
    });
}

/// Solves in place. A stored column eliminates its unknown from the later rows or, when the matrix
/// is transposed, is the row that gives its unknown.
#[inline(always)]
unsafe fn substitute<S: Instructions, T: Field, const LOWER: bool, const TRANSPOSED: bool>(
    simd: S,
    problem: &VectorSolve,
    x: *mut T,
) {
    let a = Stored::of::<T>(problem.a, T::DTYPE, 0);
    let unit = matches!(problem.a.structure, Structure::Triangular(_, Diagonal::Unit));
    let (order, bandwidth) =
        (a.profile.rows, (if LOWER { a.profile.bottom } else { a.profile.top }).unsigned_abs());
    let in_order =
        |step: usize, count: usize| if LOWER != TRANSPOSED { step } else { count - 1 - step };
    for step in 0..order.div_ceil(WIDTH) {
        let first = in_order(step, order.div_ceil(WIDTH)) * WIDTH;
        let mut group = a.group::<T>(first, x);
        for index in 0..WIDTH {
            if LOWER {
                group.starts[index] = first + WIDTH;
            } else {
                group.ends[index] = group.ends[index].min(first);
            }
        }
        let mut unknowns = x.add(first).cast::<[T; WIDTH]>().read();
        if TRANSPOSED {
            let products = group.sweep::<S, false, true>(simd, unknowns, x, x);
            for index in 0..WIDTH {
                unknowns[index] = unknowns[index] - products[index].total(false);
            }
        }
        for solved in 0..WIDTH {
            let j = in_order(solved, WIDTH);
            if first + j >= order {
                continue;
            }
            if !unit {
                unknowns[j] = divide(unknowns[j], group.columns[j].add(first + j).read());
            }
            for later in solved + 1..WIDTH {
                let i = in_order(later, WIDTH);
                if first + i < order && later - solved <= bandwidth {
                    let (row, column) = if TRANSPOSED { (j, i) } else { (i, j) };
                    unknowns[i] =
                        unknowns[i] - group.columns[column].add(first + row).read() * unknowns[j];
                }
            }
        }
        if !TRANSPOSED {
            let [a, b, c, d] = unknowns;
            group.sweep::<S, true, false>(simd, [-a, -b, -c, -d], x, x);
        }
        x.add(first).cast::<[T; WIDTH]>().write(unknowns);
    }
}
