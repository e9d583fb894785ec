//! The floating-point adder.

use xpu_core::host::Simd;

use super::lanes::{array, load, store};
use super::multiply::{NEGATE_FIRST, NEGATE_PRODUCT, NEGATE_SECOND};
use super::op::Rows;
use super::registers::{ROW, Registers};
use super::{flags, on_avx512};

/// The hardware's floating-point adder, which takes all its terms at once. It rounds each to
/// 23 bits below the largest exponent among them, adds exactly, and rounds again.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct FloatSum {
    /// The two factors of each term, as the bits of floats.
    pub terms: [[[i32; 16]; 2]; 8],
    pub count: usize,
    /// Whether they are instead an integer and the sum of two exponents of block floats.
    pub is_of_blocks: bool,
    /// Whether it is known that no term is too large or too small for a float.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub is_moderate: bool,
}

/// Terms as doubles, which hold any of them exactly.
struct Terms {
    values: [[f64; 16]; 10],
    count: usize,
    /// Two to the largest exponent so far.
    unit: [f64; 16],
}

impl Terms {
    #[inline(always)]
    fn add(&mut self, values: [f64; 16], powers: [f64; 16]) {
        let unit = self.unit;
        self.unit = array(|lane| if powers[lane] > unit[lane] { powers[lane] } else { unit[lane] });
        self.values[self.count] = values;
        self.count += 1;
    }

    /// The multiplier adds the exponents, and does not normalise the product.
    #[inline(always)]
    fn add_product(&mut self, x: [i32; 16], y: [i32; 16], negate: bool) {
        let value = |bits: i32| f64::from(f32::from_bits(bits as u32));
        let power = |bits: i32| {
            let power = (bits & 0x7f80_0000).clamp(0x0080_0000, 0x7f00_0000);
            value(power & -i32::from(bits & i32::MAX != 0))
        };
        let sign = i32::from(negate) << 31;
        let values = array(|lane| value(x[lane] ^ sign) * value(y[lane]));
        self.add(values, array(|lane| power(x[lane]) * power(y[lane])));
    }

    #[inline(always)]
    fn add_blocks(&mut self, products: [i32; 16], exponents: [i32; 16], negate: bool) {
        let values: [f64; 16] = array(|lane| {
            let scale = ((exponents[lane] + 1023 - 266) as u64) << 52 | u64::from(negate) << 63;
            f64::from(products[lane]) * f64::from_bits(scale)
        });
        self.add(values, array(|lane| f64::from_bits(values[lane].to_bits() & 0x7ff << 52)));
    }

    #[inline(always)]
    fn total(&self) -> ([i32; 16], u32) {
        // A double that holds this much has no bits left below 2^-23 units.
        let rounder: [f64; 16] = array(|lane| self.unit[lane] * f64::from(3 << 28));
        let mut sum = [0.0; 16];
        let mut lost = [0.0; 16];
        for term in &self.values[..self.count] {
            let rounded: [f64; 16] = array(|lane| term[lane] + rounder[lane] - rounder[lane]);
            sum = array(|lane| sum[lane] + rounded[lane]);
            lost = array(|lane| lost[lane] + (rounded[lane] - term[lane]).abs());
        }
        let totals: [i32; 16] = array(|lane| {
            let is_tiny = sum[lane].abs() < f32::MIN_POSITIVE.into();
            let kept = (sum[lane] as f32).to_bits() as i32 & (i32::MIN | (i32::from(is_tiny) - 1));
            if kept & i32::MAX > 0x7f80_0000 { 0x7f80_0001 } else { kept }
        });
        let ordinary = |bits: i32| ((bits & i32::MAX) - 1).cast_unsigned() < 0x7f7f_ffff;
        if totals.iter().fold(true, |all, &bits| all & ordinary(bits)) {
            return (totals, 0);
        }
        let mut raised = 0;
        for lane in 0..16 {
            let is_nonzero = lost[lane] + sum[lane].abs() != 0.0;
            raised |= flags::of_float(totals[lane], is_nonzero, sum[lane].is_finite());
        }
        (totals, raised)
    }
}

impl FloatSum {
    pub const EMPTY: Self =
        Self { terms: [[[0; 16]; 2]; 8], count: 0, is_of_blocks: false, is_moderate: true };

    #[inline(always)]
    pub fn clear(&mut self) {
        self.count = 0;
        self.is_of_blocks = false;
        self.is_moderate = true;
    }

    #[inline(always)]
    pub fn add(&mut self, x: [i32; 16], y: [i32; 16]) {
        self.terms[self.count] = [x, y];
        self.count += 1;
        self.is_moderate = false;
    }

    /// The sums with two accumulators, and the flags that they raise.
    #[inline(always)]
    fn total(&self, accumulators: [&[u8; 64]; 2], configuration: u32) -> ([i32; 16], u32) {
        let mut terms = Terms { values: [[0.0; 16]; 10], count: 0, unit: [0.0; 16] };
        let negate = configuration & NEGATE_PRODUCT != 0;
        for &[x, y] in &self.terms[..self.count] {
            match self.is_of_blocks {
                true => terms.add_blocks(x, y, negate),
                false => terms.add_product(x, y, negate),
            }
        }
        for (floats, negate) in accumulators.into_iter().zip([NEGATE_FIRST, NEGATE_SECOND]) {
            if *floats != [0; 64] {
                let ones = [1.0_f32.to_bits() as i32; 16];
                terms.add_product(load(floats), ones, configuration & negate != 0);
            }
        }
        terms.total()
    }
}

impl Registers {
    /// Adds an instruction's accumulators to its products, writes the sums to `to`, and gives their flags.
    #[inline(always)]
    pub fn finish_floats<S: Simd>(
        &mut self,
        simd: S,
        sums: &[FloatSum; 4],
        [first, second]: [Rows; 2],
        configuration: u32,
        to: Rows,
    ) -> u32 {
        let mut raised = 0;
        for (part, sum) in (0..to.count / 2).zip(sums) {
            let floats = |rows: Rows| {
                if rows.count > 0 { self.stored(rows.first + 2 * part) } else { &[0; 64] }
            };
            let accumulators = [floats(first), floats(second)];
            let (totals, flags) = match on_avx512!(S, total(sum, accumulators, configuration)) {
                Some(Some(outcome)) => outcome,
                _ => simd.call(
                    #[inline(always)]
                    || sum.total(accumulators, configuration),
                ),
            };
            store(totals, &mut self.result(to)[2 * ROW * usize::from(part)..]);
            raised |= flags;
        }
        raised
    }
}
