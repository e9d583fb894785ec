//! Writes out a block of a symmetric, Hermitian or triangular matrix in full.

use super::block::Block;
use super::copy::{copy, make_diagonal_real};
use super::scratch::{Scratch, padded};
use super::simd::{Instructions, Isa, Pack};
use crate::primitive::Structure;
use crate::{Diagonal, Field, Triangle, c64};

/// Copies any block to a general, column-major one of `T`.
#[inline(always)]
pub(super) unsafe fn expand<T: Field>(isa: Isa, from: &Block, to: &Block) {
    if from.diagonal == 0 && from.rows == from.columns && from.crosses() {
        square::<T>(isa, from, to);
    } else if from.rows > 0 && from.columns > 0 {
        by_parts::<T>(isa, from, to);
    }
}

unsafe fn by_parts<T: Field>(isa: Isa, from: &Block, to: &Block) {
    let Some((top, left)) = from.diagonal_places().next().filter(|_| from.crosses()) else {
        return rectangle::<T>(isa, *from, *to);
    };
    let order = (from.rows - top).min(from.columns - left);
    let (rows, columns, all) = (top..top + order, left..left + order, 0..from.columns);
    square::<T>(
        isa,
        &from.part(rows.clone(), columns.clone()),
        &to.part(rows.clone(), columns.clone()),
    );
    let around = [
        (0..top, all.clone()),
        (rows.end..from.rows, all),
        (rows.clone(), 0..left),
        (rows, columns.end..from.columns),
    ];
    for (rows, columns) in around.into_iter().filter(|it| !it.0.is_empty() && !it.1.is_empty()) {
        rectangle::<T>(isa, from.part(rows.clone(), columns.clone()), to.part(rows, columns));
    }
}

/// Expands a block that has none of the diagonal.
#[inline(always)]
unsafe fn rectangle<T: Field>(isa: Isa, from: Block, to: Block) {
    let from = from.resolved();
    if from.is_outside() {
        let target = to.first.cast::<T>();
        (0..to.columns).for_each(|column| target.add(column * to.across).write_bytes(0, to.rows));
    } else {
        copy::<T>(isa, c64::ONE, from, to);
    }
}

/// Expands a square on the diagonal. What must be transposed goes through a copy, so that whole
/// registers can be turned without reading the triangle that is not stored.
unsafe fn square<T: Field>(isa: Isa, from: &Block, to: &Block) {
    let (order, is_upright) = (from.rows, from.down == 1);
    let hermitian = matches!(from.structure, Structure::Hermitian(_));
    let mut stored = if is_upright { *from } else { from.transpose() };
    stored.conjugated ^= hermitian && !is_upright;
    let (stored, mut scratch) = (&stored, Scratch::new());
    if !from.is_triangular() || !is_upright {
        let ld = padded::<T>(order);
        let half = &Block::dense(scratch.reserve::<T>(ld * order), order, order, ld);
        vectorized!(isa, simd => triangle::<_, T>(simd, stored, half, true));
        copy::<T>(isa, c64::ONE, Block { conjugated: hermitian, ..half.transpose() }, *to);
    }
    if !from.is_triangular() || is_upright {
        vectorized!(isa, simd => triangle::<_, T>(simd, stored, to, stored.is_triangular()));
    }
    make_diagonal_real::<T>(Block { structure: from.structure, diagonal: 0, ..*to });
}

/// Copies the stored triangle of a square whose columns are contiguous, and zeroes the rest if asked.
#[inline(always)]
unsafe fn triangle<S: Instructions, T: Field>(simd: S, &from: &Block, &to: &Block, zeroes: bool) {
    let unit = matches!(from.structure, Structure::Triangular(_, Diagonal::Unit));
    let is_lower = from.structure.triangle() == Some(Triangle::Lower);
    let (order, one) = (from.rows, Pack::splat(simd, T::ONE));
    for column in 0..order {
        let rows = if is_lower {
            column + usize::from(unit)..order
        } else {
            0..column + usize::from(!unit)
        };
        let target = to.first.cast::<T>().add(column * to.across);
        let source = from.column::<T>(column).skip::<T>(rows.start);
        let source =
            source.stage(rows.len(), true, target.add(rows.start)).wrapping_sub(rows.start);
        let mut top = 0;
        while top < order {
            let mask = Pack::<S, T>::mask(
                simd,
                rows.start.saturating_sub(top),
                rows.end.saturating_sub(top),
            );
            let mut value = Pack::load(simd, source.wrapping_add(top), mask);
            value = if from.conjugated { value.conjugate() } else { value };
            if unit {
                let diagonal = Pack::<S, T>::mask(
                    simd,
                    column.saturating_sub(top),
                    (column + 1).saturating_sub(top),
                );
                value = one.within(diagonal, value);
            }
            value.store(
                target.add(top),
                if zeroes { Pack::<S, T>::mask(simd, 0, order - top) } else { mask },
            );
            top += Pack::<S, T>::LANES;
        }
    }
}
