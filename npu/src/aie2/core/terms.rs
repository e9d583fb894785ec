//! AIE2's sparse and complex multiplications, worked out term by term.

use super::lanes::{Lane, array, store};
use super::multiply::{Sum, X_SIGNED, Y_SIGNED, mode};
use super::op::{Factors, Multiply};
use super::registers::{ROW, Registers};
use crate::aie2::isa::row;

/// A multiplier mode.
#[derive(Clone, Copy)]
struct Shape {
    x_bits: usize,
    y_bits: usize,
    lanes: usize,
    terms: usize,
    /// Of a sparse second factor; a complex one has none.
    columns: Option<usize>,
}

impl Shape {
    /// The mode of a multiplication that is not dense and real, or why it has none.
    fn of(op: &Multiply, configuration: u32) -> Option<Self> {
        let sparse = op.factors == Factors::Sparse;
        let (x_bits, y_bits, lanes, terms, columns) = match (mode(configuration), sparse, op.float)
        {
            ((1, 0, 1), false, false) => (32, 16, 16, 2, None),
            ((1, 3, 4), false, false) => (16, 16, 16, 4, None),
            ((0, 0, 1), true, false) => (8, 4, 32, 16, Some(8)),
            ((0, 1, 5), true, false) => (8, 8, 32, 8, Some(8)),
            ((1, 2, 2), true, false) => (16, 8, 16, 8, Some(8)),
            ((1, 3, 5), true, false) => (16, 16, 16, 4, Some(8)),
            ((2, 3, 2), true, true) => (16, 16, 16, 8, Some(4)),
            _ => return None,
        };
        let negated = configuration >> 16 & 255;
        let may_negate = match (x_bits, lanes) {
            // The two halves of a 32-bit factor have a bit each.
            (32, _) => (negated ^ negated >> 2) & 0x33 == 0,
            (_, 16) if !op.float => true,
            _ => negated == 0,
        };
        (may_negate && op.rows < 8).then_some(Self { x_bits, y_bits, lanes, terms, columns })
    }

    /// Which elements of the factors a term of a lane multiplies, unless the mask leaves it out.
    fn elements(self, mask: &[u8], lane: usize, term: usize) -> Option<(usize, usize)> {
        let Some(columns) = self.columns else {
            // A number is its real part, then its imaginary part; a second product is 16 lanes on.
            let first = term / 2 * 16 + (lane & !1);
            return Some((first + term % 2, first + (term ^ lane) % 2));
        };
        // The mask runs down the columns, and two columns of 4-bit values share theirs.
        let (row, column, inner) = (lane / columns, lane % columns, 2 * self.terms);
        let (unit, group) = (self.y_bits.div_ceil(8), term / 2 * 4);
        let bit = (column * self.y_bits.min(8) / 8 * inner + group) * unit;
        let place = kept_places(mask[bit / 8] >> (bit % 8), unit)?[term % 2]?;
        Some((row * inner + group + place, term * columns + column))
    }

    /// The configuration has four bits for the terms of even lanes, then four for odd lanes.
    fn negates(self, configuration: u32, lane: usize, term: usize) -> bool {
        configuration >> (16 + lane % 2 * 4 + term / self.terms.div_ceil(4)) & 1 == 1
    }
}

/// Which of four values, by their low mask bits, stand in the two places that a sparse vector has
/// for them. A value of `unit` bytes has a bit for each. More than two do not fit.
pub(super) fn kept_places(bits: u8, unit: usize) -> Option<[Option<usize>; 2]> {
    let mut present = (0..4).filter(|value| bits >> (unit * value) & ((1 << unit) - 1) != 0);
    match [(); 3].map(|()| present.next()) {
        [.., Some(_)] => None,
        [only @ Some(2..), None, _] => Some([None, only]),
        [first, second, _] => Some([first, second]),
    }
}

fn element(bytes: &[u8], bits: usize, index: usize, signed: bool) -> i64 {
    let own = bytes[index * bits / 8..].iter().take(bits.div_ceil(8)).rev();
    let value = own.fold(0, |value, &byte| value << 8 | i64::from(byte)) >> (index * bits % 8);
    let top = value << (64 - bits);
    if signed { top >> (64 - bits) } else { (top as u64 >> (64 - bits)) as i64 }
}

/// The factors of a multiplication.
#[derive(Clone, Copy)]
pub(super) struct Multiplication {
    shape: Shape,
    x: [u8; 4 * ROW],
    y: [u8; 2 * ROW],
    mask: [u8; ROW / 2],
}

impl Multiplication {
    /// Puts the products into `sum`, and says whether the configuration names one of these shapes.
    #[inline(never)]
    pub fn run(registers: &Registers, op: &Multiply, configuration: u32, sum: &mut Sum) -> bool {
        let Some(shape) = Shape::of(op, configuration) else { return false };
        let mut x = *registers.stored(op.x.first);
        x[usize::from(op.x.count) * ROW..].fill(0);
        let mask = *registers.stored(row::MASKS + op.y.first / 2);
        let factors = Self { shape, x, y: *registers.stored(op.y.first), mask };
        if op.float {
            for term in 0..shape.terms {
                let pairs: [_; 16] = array(|lane| factors.factors(configuration, lane, term));
                let (x, y) =
                    (pairs.map(|it| (it.0 as i32) << 16), pairs.map(|it| (it.1 as i32) << 16));
                sum.floats[0].add(x, y);
            }
        } else if shape.lanes == 32 {
            store(factors.products::<i32, 32>(configuration), &mut sum.integers.0);
        } else {
            store(factors.products::<i64, 16>(configuration), &mut sum.integers.0);
        }
        true
    }

    /// A term's two factors, the first one negated if the configuration says so.
    fn factors(&self, configuration: u32, lane: usize, term: usize) -> (i64, i64) {
        let Self { shape, x, y, mask } = self;
        let Some((x_at, y_at)) = shape.elements(mask, lane, term) else { return (0, 0) };
        let x = element(x, shape.x_bits, x_at, configuration & X_SIGNED != 0);
        let y = element(y, shape.y_bits, y_at, configuration & Y_SIGNED != 0);
        (if shape.negates(configuration, lane, term) { -x } else { x }, y)
    }

    fn products<T: Lane, const N: usize>(&self, configuration: u32) -> [T; N] {
        array(|lane| {
            let terms = (0..self.shape.terms).map(|term| self.factors(configuration, lane, term));
            T::wrap(terms.map(|(x, y)| x * y).sum())
        })
    }
}
