//! Copies that scale, transpose or convert.

use super::block::Block;
use super::map::{self, Operation};
use super::run::{Run, is_narrow};

use super::simd::{Instructions, Isa, Pack, Scale, for_each_pack, prefetch};
use super::{Address, Cpu, pieces, real_part};
use crate::primitive::{Epilogue, Mapping, Structure, Transfer};
use crate::{Field, c64};

pub(super) unsafe fn run<T: Field>(cpu: &Cpu, problem: &Transfer) {
    const GRAIN: usize = 1 << 15;
    let &Transfer { kind, alpha, from, to, epilogue, batch } = problem;
    cpu.for_each_part(batch, to.rows * to.columns, |cpu, item| {
        let (from, to) =
            (from.map(|it| Block::of(&it, kind, item).general()), Block::of(&to, kind, item));
        cpu.for_each(to.columns, (GRAIN / to.rows).max(32), |columns| {
            let (left, to) = (columns.start, to.some_columns(columns.clone()));
            let mut factor = c64::ONE;
            match from.filter(|_| alpha != c64::ZERO) {
                Some(from) => copy::<T>(cpu.isa, alpha, from.some_columns(columns), to),
                // The epilogue scales, so that the result is rounded once.
                None if alpha != c64::ZERO && !epilogue.is_empty() => factor = alpha,
                None => scale::<T>(cpu.isa, alpha, to),
            }
            apply_epilogue(&epilogue, kind, T::from_c64(factor), to, (0, left));
        });
    });
}

/// Multiplies the stored part of a block by `factor`, without reading it if that is zero.
pub(super) unsafe fn scale<T: Field>(isa: Isa, factor: c64, block: Block) {
    let block = if block.down > block.across { block.transpose() } else { block };
    let mapping = if factor == c64::ZERO { Mapping::Zero } else { Mapping::Scale };
    for column in 0..block.columns {
        let rows = block.stored_rows(column..column + 1);
        let run = block.column::<T>(column).skip::<T>(rows.start);
        map::apply::<T>(
            isa,
            &Operation { mapping, alpha: factor, beta: factor },
            rows.len(),
            [run; 3],
        );
    }
    make_diagonal_real::<T>(block);
}

/// Drops the imaginary parts on the diagonal, if the block is of a Hermitian matrix.
#[inline(always)]
pub(super) unsafe fn make_diagonal_real<T: Field>(block: Block) {
    if T::DTYPE.is_complex() && matches!(block.structure, Structure::Hermitian(_)) {
        for (row, column) in block.diagonal_places() {
            let column = block.column::<T>(column);
            column.set(row, real_part(column.get::<T>(row)));
        }
    }
}

/// Applies the epilogue to `factor` times the block of a result that starts at `top` and `left`.
#[inline(always)]
pub(super) unsafe fn apply_epilogue<T: Field>(
    epilogue: &Epilogue,
    kind: crate::DType,
    factor: T,
    block: Block,
    (top, left): (usize, usize),
) {
    if T::DTYPE.is_complex() || epilogue.is_empty() {
        return;
    }
    let (mut values, mut biases) = (vec![T::ZERO; block.rows], vec![T::ZERO; block.rows]);
    for column in 0..block.columns {
        if let Some(bias) = epilogue.bias.filter(|bias| column == 0 || !bias.per_row) {
            let all =
                Run { first: Address::of(bias.memory), increment: 1, kind }.skip::<T>(bias.offset);
            if bias.per_row {
                all.skip::<T>(top).gather(block.rows, biases.as_mut_ptr());
            } else {
                biases.fill(all.get(left + column));
            }
        }
        block.column::<T>(column).gather(block.rows, values.as_mut_ptr());
        for (value, &bias) in values.iter_mut().zip(&biases) {
            let sum = factor * *value + bias;
            *value = if epilogue.relu && sum.to_c64().re < 0.0 { T::ZERO } else { sum };
        }
        block.column::<T>(column).scatter(block.rows, values.as_ptr());
    }
}

/// `to = alpha * from` for general blocks of one shape.
pub(super) unsafe fn copy<T: Field>(isa: Isa, alpha: c64, from: Block, to: Block) {
    let (mut from, to) = if to.down == 1 { (from, to) } else { (from.transpose(), to.transpose()) };
    if is_narrow::<T>(from.kind) && from.down != 1 && !is_narrow::<T>(to.kind) {
        return widen_and_turn::<T>(isa, alpha, from, to);
    }
    if is_narrow::<T>(from.kind) || is_narrow::<T>(to.kind) {
        let operation = Operation { mapping: Mapping::Assign, alpha, beta: c64::ZERO };
        for column in 0..to.columns {
            let (x, y) = (from.column::<T>(column), to.column::<T>(column));
            map::apply::<T>(isa, &operation, to.rows, [x, y, y]);
        }
        return;
    }
    if from.down != 1 {
        transpose::<T>(isa, &from, &to);
        if alpha == c64::ONE && !from.conjugated {
            return;
        }
        from = Block { conjugated: from.conjugated, ..to };
    }
    let (from, to) = (&from, &to);
    vectorized!(isa, simd => copy_columns::<_, T>(simd, alpha, from, to));
}

/// Widens contiguous rows into a small block, and transposes that.
#[inline(never)]
unsafe fn widen_and_turn<T: Field>(isa: Isa, alpha: c64, from: Block, to: Block) {
    const ROWS: usize = 16;
    const COLUMNS: usize = 256;
    let mut spare = std::mem::MaybeUninit::<[T; ROWS * COLUMNS]>::uninit();
    let spare = spare.as_mut_ptr().cast::<T>();
    for rows in pieces(to.rows, ROWS, ROWS) {
        for columns in pieces(to.columns, COLUMNS, 16) {
            let lines = from.part(rows.clone(), columns.clone()).transpose();
            for line in 0..rows.len() {
                lines.column::<T>(line).gather(columns.len(), spare.add(line * COLUMNS));
            }
            let wide = Block::dense(spare, columns.len(), rows.len(), COLUMNS).transpose();
            copy::<T>(isa, alpha, wide, to.part(rows.clone(), columns));
        }
    }
}

#[inline(always)]
unsafe fn copy_columns<S: Instructions, T: Field>(simd: S, alpha: c64, &from: &Block, &to: &Block) {
    let alpha = Scale::<S, T>::new(simd, alpha);
    // The processor does not foresee short columns that are far apart.
    let is_sparse = to.rows * size_of::<T>() <= 1024 && from.across * size_of::<T>() >= 2048;
    for column in 0..to.columns {
        let (x, y) = (
            from.first.cast::<T>().add(column * from.across),
            to.first.cast::<T>().add(column * to.across),
        );
        if is_sparse {
            prefetch(x.wrapping_add(8 * from.across), to.rows);
        }
        for_each_pack::<S, T>(
            simd,
            to.rows,
            #[inline(always)]
            |start, mask| {
                let x = Pack::load(simd, x.add(start), mask);
                let x = if from.conjugated { x.conjugate() } else { x };
                alpha.times(x).store(y.add(start), mask);
            },
        );
    }
}

/// Copies a block whose rows are contiguous to one whose columns are.
unsafe fn transpose<T: Field>(isa: Isa, from: &Block, to: &Block) {
    /// The side of a square whose cache lines are all used before the next one's.
    const SQUARE: usize = 32;
    let (source, target, rows, columns) =
        (from.first.cast::<T>(), to.first.cast::<T>(), to.rows, to.columns);
    let (from_ld, to_ld) = (from.down, to.across);
    for left in (0..columns).step_by(SQUARE) {
        for top in (0..rows).step_by(SQUARE) {
            let (source, target) =
                (source.add(top * from_ld + left), target.add(top + left * to_ld));
            let (rows, columns) = (SQUARE.min(rows - top), SQUARE.min(columns - left));
            // The processor does not foresee short rows that are far apart.
            if to.rows > to.columns && from_ld * size_of::<T>() >= 2048 {
                (SQUARE..2 * SQUARE)
                    .for_each(|row| prefetch(source.wrapping_add(row * from_ld), SQUARE));
            }
            let (done_rows, done_columns) =
                super::transpose::tiles(isa, source, from_ld, target, to_ld, rows, columns);
            for column in 0..columns {
                for row in if column < done_columns { done_rows } else { 0 }..rows {
                    target
                        .add(row + column * to_ld)
                        .write(source.add(row * from_ld + column).read());
                }
            }
        }
    }
}
