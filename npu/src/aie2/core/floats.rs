//! The floating-point adder.

use super::flags::{self, FloatUnit};
use super::lanes::{array, load, store};
use super::multiply::{NEGATE_FIRST, NEGATE_SECOND};
use super::op::Rows;
use super::registers::{ROW, Registers, Wide};

/// The hardware's floating-point adder, which takes all its terms at once. It rounds each to
/// 23 bits below the largest exponent among them, adds exactly, and rounds again.
#[derive(Clone, Copy)]
pub(super) struct FloatSum {
    terms: [[f64; 16]; 10],
    count: usize,
    /// Two to the largest exponent so far.
    unit: [f64; 16],
}

impl FloatSum {
    pub const EMPTY: Self = Self { terms: [[0.0; 16]; 10], count: 0, unit: [0.0; 16] };

    #[inline(always)]
    pub fn clear(&mut self) {
        self.count = 0;
        self.unit = [0.0; 16];
    }

    /// Adds a term whose own exponent is its place among the others.
    #[inline(always)]
    pub fn add_exactly(&mut self, term: [f64; 16]) {
        let power = |lane: usize| f64::from_bits(term[lane].to_bits() & 0x7ff << 52);
        self.unit =
            array(|lane| if power(lane) > self.unit[lane] { power(lane) } else { self.unit[lane] });
        self.terms[self.count] = term;
        self.count += 1;
    }

    /// Adds the product of two vectors of floats.
    #[inline(always)]
    pub fn add(&mut self, x: [i32; 16], y: [i32; 16], negate: bool) {
        let value = |bits: i32| f64::from(f32::from_bits(bits as u32));
        let power = |bits: i32| value((bits & 0x7f80_0000).clamp(0x0080_0000, 0x7f00_0000));
        let sign = if negate { i32::MIN } else { 0 };
        let term: [f64; 16] = array(|lane| value(x[lane] ^ sign) * value(y[lane]));
        self.unit = array(|lane| {
            let unit = power(x[lane]) * power(y[lane]);
            if term[lane] != 0.0 && unit > self.unit[lane] { unit } else { self.unit[lane] }
        });
        self.terms[self.count] = term;
        self.count += 1;
    }

    /// The sums, and the flags that they raise.
    #[inline(always)]
    fn total(&self) -> ([i32; 16], u32) {
        // A double that holds this much has no bits left below 2^-23 units.
        let rounder: [f64; 16] = array(|lane| self.unit[lane] * f64::from(3 << 28));
        let rounded = |term: &[f64; 16], lane: usize| term[lane] + rounder[lane] - rounder[lane];
        let terms = &self.terms[..self.count];
        let mut sum = [0.0; 16];
        for term in terms {
            sum = array(|lane| sum[lane] + rounded(term, lane));
        }
        let totals: [i32; 16] = array(|lane| match (sum[lane] as f32).to_bits() as i32 {
            bits if bits & i32::MAX > 0x7f80_0000 => 0x7f80_0001,
            bits if sum[lane].abs() < f32::MIN_POSITIVE.into() => bits & i32::MIN,
            bits => bits,
        });
        let ordinary = |bits: i32| ((bits & i32::MAX) - 1).cast_unsigned() < 0x7f7f_ffff;
        if totals.iter().fold(true, |all, &bits| all & ordinary(bits)) {
            return (totals, 0);
        }
        let mut lost: [f64; 16] = array(|lane| sum[lane].abs());
        for term in terms {
            lost = array(|lane| lost[lane] + (rounded(term, lane) - term[lane]).abs());
        }
        let raised: [u32; 16] =
            array(|lane| flags::of_float(totals[lane], lost[lane] != 0.0, sum[lane].is_finite()));
        (totals, raised.iter().fold(0, |all, flags| all | flags))
    }
}

impl Registers {
    /// Adds an instruction's accumulators to its products, and sends the sums to `to`.
    /// Their flags come a cycle later.
    #[inline(always)]
    pub fn finish_floats(
        &mut self,
        sums: &mut [FloatSum; 4],
        accumulators: [Rows; 2],
        configuration: u32,
        to: Rows,
    ) {
        let mut result = Wide::default();
        let mut raised = 0;
        for (part, sum) in sums.iter_mut().enumerate().take(usize::from(to.count / 2)) {
            for (rows, negate) in accumulators.into_iter().zip([NEGATE_FIRST, NEGATE_SECOND]) {
                if rows.count > 0 {
                    let floats = load(&self.accumulator(rows)[2 * ROW * part..]);
                    sum.add(floats, [1.0_f32.to_bits() as i32; 16], configuration & negate != 0);
                }
            }
            let (totals, flags) = sum.total();
            store(totals, &mut result.0[2 * ROW * part..]);
            raised |= flags;
        }
        self.write(to, &result.0);
        self.raise_float(FloatUnit::Sum, to.delay + 1, raised);
    }
}
