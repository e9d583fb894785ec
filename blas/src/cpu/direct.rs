//! Small products of general matrices, which are read where they are and need no plan.

use std::ops::Range;

use super::Address;
use super::block::Block;
use super::product::{THREAD_WORK, work};
use super::simd::{Isa, prefetch};
use super::tile::{self, Strip};
use crate::primitive::{Operand, Product, Structure};
use crate::{DType, Field, c64};

/// The largest size of a product that needs no blocking.
pub(super) const SMALL: usize = 64;

/// A product as a strip of any height.
#[derive(Clone, Copy)]
pub(super) struct Direct {
    strip: Strip,
    columns: usize,
}

impl Direct {
    /// The first item of a product of `T`, if it is such a product.
    #[inline(always)]
    pub(super) fn of<T: Field>([alpha, beta]: [c64; 2], [a, b, c]: [&Operand; 3]) -> Option<Self> {
        let (m, n, k) = (c.rows, c.columns, a.columns);
        let is_general = |it: &Operand| it.structure == Structure::General;
        let is_small = (m.wrapping_sub(1) | n.wrapping_sub(1) | k.wrapping_sub(1)) < SMALL
            && work::<T>(m, n, k) < 2 * THREAD_WORK;
        let is_ready = !a.transposed && !a.conjugated && !c.transposed;
        if !(is_small && is_ready && is_general(a) && is_general(b) && is_general(c)) {
            return None;
        }
        let (b_down, b_across) = b.strides();
        let strip = Strip {
            rows: m,
            depth: k,
            alpha,
            a: first::<T>(a, 0),
            a_across: a.ld,
            b: first::<T>(b, 0),
            b_down,
            b_across,
            b_conjugated: b.conjugated,
            b_ahead: 0,
            beta,
            c: first::<T>(c, 0),
            c_across: c.ld,
            triangle: None,
        };
        Some(Self { strip, columns: n })
    }

    /// It is not generic, so that callers in other crates do not compile the tiles again.
    pub(super) unsafe fn run(&self, isa: Isa, kind: DType) {
        with_type!(kind, T => self.strips::<T>(isa));
    }

    /// Computes some items of the batch that it is the first of.
    pub(super) unsafe fn run_items<T: Field>(
        mut self,
        isa: Isa,
        problem: &Product,
        items: Range<usize>,
    ) {
        let operands = [&problem.a, &problem.b, &problem.c];
        // The processor foresees a larger item by itself, and asking for one delays other loads.
        let spans = operands.map(|it| it.stored_shape().1.saturating_mul(it.ld));
        let is_tiny = spans.iter().all(|&span| span <= 640 / size_of::<T>());
        for item in items {
            if is_tiny && item + 8 < problem.batch {
                for (operand, span) in operands.into_iter().zip(spans) {
                    prefetch(first::<T>(operand, item + 8).cast::<T>(), span);
                }
            }
            [self.strip.a, self.strip.b, self.strip.c] = operands.map(|it| first::<T>(it, item));
            self.strips::<T>(isa);
        }
    }

    #[inline(always)]
    unsafe fn strips<T: Field>(&self, isa: Isa) {
        let (Strip { rows, a, c, .. }, height) = (self.strip, tile::height::<T>(isa));
        if rows <= height {
            return self.strip.run::<T>(isa, 0..self.columns);
        }
        for top in (0..rows).step_by(height) {
            let [a, c] = [a, c].map(|it| Address::new(it.cast::<T>().add(top)));
            Strip { rows: height.min(rows - top), a, c, ..self.strip }
                .run::<T>(isa, 0..self.columns);
        }
    }
}

#[inline(always)]
fn first<T: Field>(operand: &Operand, item: usize) -> Address {
    Block::of(operand, T::DTYPE, item).first
}
