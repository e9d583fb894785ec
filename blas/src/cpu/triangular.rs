//! Products and solves with a triangle, in place. Threads take independent right-hand sides.

use std::sync::OnceLock;

use super::block::Block;
use super::copy::copy;
use super::expand::expand;
use super::product::{self, THREAD_WORK, work};
use super::run::is_narrow;
use super::scratch::{Scratch, padded, spread};
use super::simd::{Factor, Instructions, Pack, for_each_pack};
use super::{Cpu, divide, matrix_vector, pieces, scaled, share};
use crate::primitive::{
    MatrixVector, Memory, Operand, Product, Step, Strided, Structure, Triangular,
};
use crate::{Diagonal, Field, Result, Triangle, c64, decompose};

/// The order of the triangles that are solved by substitution.
pub(super) const SOLVE_ORDER: usize = 32;
/// The most rows, and right-hand sides, that a product copies at once.
const COPIED_ORDER: usize = 256;
const COPIED_SIDES: usize = 1024;
/// The order squared, times the right-hand sides, up to which no vector instruction pays.
const TINY_SOLVE: usize = 128;
/// The right-hand sides that a thread takes at least.
const LEAST_SIDES: usize = 16;

/// Calls `run` with single items, or parts of their right-hand sides, and the threads for each.
#[inline(always)]
fn for_each_share<T: Field>(
    cpu: &Cpu,
    problem: &Triangular,
    run: impl Fn(&Cpu, &Triangular) + Sync,
) {
    let (order, sides) = (problem.b.rows, problem.b.columns);
    let work = work::<T>(order, order, sides);
    let threads = cpu.threads_for(work, THREAD_WORK);
    if problem.batch == 1 && (threads == 1 || sides < threads * LEAST_SIDES) {
        return run(cpu, problem);
    }
    let shares = if problem.batch == 1 { threads } else { 1 };
    cpu.for_each_part(problem.batch * shares, work / shares, |cpu, part| {
        let [a, b] = [problem.a, problem.b].map(|it| Operand {
            offset: it.offset + it.step.of(part / shares),
            step: Step::Stride(0),
            ..it
        });
        let sides = share(sides, LEAST_SIDES, part % shares, shares);
        run(
            cpu,
            &Triangular { a, b: b.block(0, sides.start, order, sides.len()), batch: 1, ..*problem },
        );
    });
}

pub(super) unsafe fn multiply<T: Field>(cpu: &Cpu, problem: &Triangular) {
    for_each_share::<T>(cpu, problem, |cpu, part| multiply_by_halves::<T>(cpu, part));
}

/// Leaves most of the work to general products, which need no copy of `b`. A 16-bit sum is not
/// split, since each part would be rounded.
unsafe fn multiply_by_halves<T: Field>(cpu: &Cpu, problem: &Triangular) {
    let &Triangular { kind, a, .. } = problem;
    if a.rows <= COPIED_ORDER || is_narrow::<T>(kind) {
        return multiply_from_copy::<T>(cpu, problem);
    }
    let middle = (a.rows / 2).next_multiple_of(64);
    let (target, update, source) = decompose::triangular_steps(problem, middle);
    multiply_by_halves::<T>(cpu, &target);
    product::run::<T>(cpu, &update);
    multiply_by_halves::<T>(cpu, &source);
}

unsafe fn multiply_from_copy<T: Field>(cpu: &Cpu, problem: &Triangular) {
    let (&Triangular { kind, alpha, a, b, .. }, mut scratch) = (problem, Scratch::new());
    for sides in pieces(b.columns, COPIED_SIDES, 64) {
        let panel = b.block(0, sides.start, b.rows, sides.len());
        let (rows, columns) = panel.stored_shape();
        let ld = spread::<T>(rows);
        let start = scratch.reserve::<T>(ld * columns);
        let memory = Memory::new(xpu_core::View::from_raw_parts(start, ld * columns));
        let saved = Operand { memory, offset: 0, ld, step: Step::Stride(0), ..panel };
        let copied = &Block::of(&saved, kind, 0);
        copy::<T>(cpu.isa, c64::ONE, Block::of(&panel, kind, 0), *copied);
        if vectorized!(cpu.isa, simd => is_finite::<_, T>(simd, copied)) {
            product::run::<T>(
                cpu,
                &Product::new(kind, alpha, a, saved, c64::ZERO, panel).normalized(),
            );
            continue;
        }
        // The product takes in zeros beside the diagonal, which an infinity would turn to NaN.
        for side in 0..panel.columns {
            let [x, y] =
                &[saved, panel].map(|it| Strided::of_column(&it.block(0, side, it.rows, 1)));
            let product = MatrixVector { kind, alpha, a: &a, x, beta: c64::ZERO, y, batch: 1 };
            matrix_vector::run::<T>(cpu, &product);
        }
    }
}

#[inline(always)]
unsafe fn is_finite<S: Instructions, T: Field>(simd: S, &block: &Block) -> bool {
    let block = if block.down == 1 { block } else { block.transpose() };
    let mut spare = Vec::<T>::with_capacity(if block.is_plain::<T>() { 0 } else { block.rows });
    let mut all = Pack::<S, T>::zero(simd);
    for column in 0..block.columns {
        let elements = block.column::<T>(column).stage(block.rows, true, spare.as_mut_ptr());
        let mut sum = Pack::zero(simd);
        for_each_pack::<S, T>(
            simd,
            block.rows,
            #[inline(always)]
            |start, mask| {
                sum = sum.add(Pack::load(simd, elements.add(start), mask));
            },
        );
        // A sum that overflows only costs time.
        all = all.add(sum);
    }
    all.sum().to_c64().is_finite()
}

pub(super) fn solve(cpu: &Cpu, problem: &Triangular) -> Result<()> {
    let (order, sides) = (problem.b.rows, problem.b.columns);
    if problem.batch == 1 && order <= SOLVE_ORDER && sides <= TINY_SOLVE / (order * order) {
        // SAFETY: an engine is given only primitives whose operands were checked.
        unsafe { with_type!(problem.kind, T => solve_tiny::<T>(problem)) };
        return Ok(());
    }
    let failure = OnceLock::new();
    let solve = |cpu: &Cpu, part: &Triangular| {
        _ = decompose::solve(cpu, part).map_err(|it| failure.set(it))
    };
    with_type!(problem.kind, T => for_each_share::<T>(cpu, problem, solve));
    failure.into_inner().map_or(Ok(()), Err)
}

/// Solves one element at a time, in less time than it takes to fill the lanes.
unsafe fn solve_tiny<T: Field>(problem: &Triangular) {
    let [a, b] = [&problem.a, &problem.b].map(|it| Block::of(it, T::DTYPE, 0));
    let unit = matches!(a.structure, Structure::Triangular(_, Diagonal::Unit));
    let is_lower = a.structure.triangle() == Some(Triangle::Lower);
    let place =
        |it: &Block, row, column| it.first.cast::<T>().add(row * it.down + column * it.across);
    let element = |row, column| {
        let stored = *place(&a, row, column);
        if a.conjugated { stored.conjugate() } else { stored }
    };
    for step in 0..a.rows {
        let row = if is_lower { step } else { a.rows - 1 - step };
        let known = if is_lower { 0..row } else { row + 1..a.rows };
        for side in 0..b.columns {
            let mut rest = scaled(T::from_c64(problem.alpha), *place(&b, row, side));
            for column in known.clone() {
                rest = rest - element(row, column) * *place(&b, column, side);
            }
            *place(&b, row, side) = if unit { rest } else { divide(rest, element(row, row)) };
        }
    }
}

/// Solves one item, with a pack's lanes on different right-hand sides.
pub(super) unsafe fn solve_block<T: Field>(cpu: &Cpu, problem: &Triangular) {
    let (isa, order) = (cpu.isa, problem.a.rows);
    let (mut a_scratch, mut scratch) = (Scratch::new(), Scratch::new());
    let mut a = Block::of(&problem.a, T::DTYPE, 0);
    if a.conjugated {
        let copy = Block::dense(a_scratch.reserve::<T>(order * order), order, order, order);
        expand::<T>(isa, &a, &copy);
        a = copy;
    }
    let a = &a;
    let sides = &Block::of(&problem.b, T::DTYPE, 0).transpose();
    let unknowns = scratch.reserve::<T>(order * padded::<T>(sides.rows.min(4 * padded::<T>(1))));
    vectorized!(isa, simd => {
        let (lanes, mut first) = (lanes::<_, T>(simd), 0);
        while first < sides.rows {
            let part = sides.some_rows(first..sides.rows.min(first + 4 * lanes));
            let packs = part.rows.div_ceil(lanes);
            let staged = Block::dense(unknowns, part.rows, order, packs * lanes);
            if !part.rows.is_multiple_of(lanes) {
                unknowns.write_bytes(0, order * packs * lanes);
            }
            copy::<T>(isa, problem.alpha, part, staged);
            match packs {
                1 => substitute::<_, T, 1>(simd, problem, a, unknowns),
                2 => substitute::<_, T, 2>(simd, problem, a, unknowns),
                3 => substitute::<_, T, 3>(simd, problem, a, unknowns),
                _ => substitute::<_, T, 4>(simd, problem, a, unknowns),
            }
            copy::<T>(isa, c64::ONE, staged, part);
            first += part.rows;
        }
    });
}

#[inline(always)]
fn lanes<S: Instructions, T: Field>(_: S) -> usize {
    Pack::<S, T>::LANES
}

/// Solves in place for `PACKS` packs of each unknown, which lie one after the other.
#[inline(always)]
unsafe fn substitute<S: Instructions, T: Field, const PACKS: usize>(
    simd: S,
    problem: &Triangular,
    a: &Block,
    unknowns: *mut T,
) {
    let (order, lanes) = (a.rows, Pack::<S, T>::LANES);
    let unit = matches!(problem.a.structure, Structure::Triangular(_, Diagonal::Unit));
    let (first, direction) =
        if problem.a.triangle() == Some(Triangle::Lower) { (0, 1) } else { (order - 1, -1) };
    let (across, pitch) = (direction * a.across as isize, direction * (PACKS * lanes) as isize);
    for step in 0..order {
        let row = first.wrapping_add_signed(direction * step as isize);
        let target = unknowns.add(row * PACKS * lanes);
        let mut sums = [Pack::zero(simd); PACKS];
        for (pack, sum) in sums.iter_mut().enumerate() {
            *sum = Pack::load(simd, target.add(pack * lanes), None).neg();
        }
        let mut element = a.first.cast::<T>().add(row * a.down + first * a.across);
        let mut known = unknowns.add(first * PACKS * lanes);
        for _ in 0..step {
            let factor = Factor::new(simd, element.read());
            for (pack, sum) in sums.iter_mut().enumerate() {
                *sum = factor.times_plus(Pack::load(simd, known.add(pack * lanes), None), *sum);
            }
            (element, known) = (element.offset(across), known.offset(pitch));
        }
        let pivot = if unit { -T::ONE } else { -element.read() };
        let inverse = if T::DTYPE.is_complex() { divide(T::ONE, pivot) } else { T::ONE };
        if T::DTYPE.is_complex() && !is_moderate(inverse) {
            for (pack, sum) in sums.into_iter().enumerate() {
                sum.store(target.add(pack * lanes), None);
            }
            divide_each(std::slice::from_raw_parts_mut(target, PACKS * lanes), pivot);
            continue;
        }
        for (pack, sum) in sums.into_iter().enumerate() {
            let value = if unit {
                sum.neg()
            } else if T::DTYPE.is_complex() {
                Factor::new(simd, inverse).times(sum)
            } else {
                sum.div(Pack::splat(simd, pivot))
            };
            value.store(target.add(pack * lanes), None);
        }
    }
}

/// Whether a reciprocal is far from overflow and underflow, so that it can stand for a division.
#[inline(always)]
fn is_moderate<T: Field>(inverse: T) -> bool {
    (1e-30..1e30).contains(&inverse.to_c64().l1_norm())
}

#[cold]
fn divide_each<T: Field>(values: &mut [T], divisor: T) {
    values.iter_mut().for_each(|value| *value = divide(*value, divisor));
}
