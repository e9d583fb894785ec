//! The vector slot: products and sums of accumulators, shaped by a configuration word.

use super::host::Simd;
use super::lanes::{Lane, array, load, store, widen, widen_nibbles};
use super::op::{Accumulate, Rows};
use super::registers::{ROW, Registers};

type Vector = [u8; 2 * ROW];

const ZERO_FIRST: u32 = 1;
const Y_SIGNED: u32 = 1 << 8;
const X_SIGNED: u32 = 1 << 9;
const SHIFT_FIRST: u32 = 1 << 10;
pub(super) const NEGATE_PRODUCT: u32 = 1 << 11;
pub(super) const NEGATE_FIRST: u32 = 1 << 12;
pub(super) const NEGATE_SECOND: u32 = 1 << 13;

/// The accumulator's lane type, the factors' widths, and which shape of that kind.
#[inline(always)]
fn mode(configuration: u32) -> (u32, u32, u32) {
    (configuration >> 1 & 3, configuration >> 3 & 3, configuration >> 5 & 7)
}

/// Refuses a configuration that `accumulate` does not know.
#[inline(always)]
pub(super) fn check(op: &Accumulate, configuration: u32) -> Result<(), String> {
    let known = match mode(configuration) {
        (lanes, ..) if op.factors.is_none() => op.float || lanes < 2,
        _ if configuration >> 16 & 255 != 0 => false,
        (2, 3, 0 | 1) => op.float,
        (0 | 1, 0, 0) | (0, 1, 0..=4) | (0 | 1, 2, 0 | 1) | (0, 3, 0 | 1) | (1, 3, 0..=3) => {
            !op.float
        }
        _ => false,
    };
    if known { Ok(()) } else { Err(unknown(configuration)) }
}

#[cold]
fn unknown(configuration: u32) -> String {
    format!(
        "configuration {configuration:#x} (accumulator mode, factor mode and variant {:?}) is no dense, \
         real multiplication of this instruction's type, and only those are emulated",
        mode(configuration)
    )
}

impl Registers {
    /// The instruction's third cycle, in which it reads its accumulators.
    /// `factors` holds the two vectors that it read in its first.
    #[inline(always)]
    pub fn accumulate(
        &mut self,
        simd: impl Simd,
        op: &Accumulate,
        configuration: u32,
        factors: &[u8; 4 * ROW],
    ) {
        let configuration = configuration ^ u32::from(op.negations);
        let first = op.first.filter(|_| configuration & ZERO_FIRST == 0);
        let to = Rows { delay: op.to.delay - 2, ..op.to };
        let ([x, y], _) = factors.as_chunks() else { return };
        let factors = op.factors.map(|_| (x, y));
        if op.float {
            simd.call(
                #[inline(always)]
                || store(self.float_sum(first, op.second, factors, configuration), self.result(to)),
            );
        } else if mode(configuration).0 == 0 {
            simd.call(
                #[inline(always)]
                || {
                    let products = match factors {
                        Some((x, y)) => products32(x, y, configuration),
                        None => [0; 32],
                    };
                    store(
                        self.integer_sum(products, first, op.second, configuration),
                        self.result(to),
                    );
                },
            );
        } else {
            simd.call(
                #[inline(always)]
                || {
                    let products = match factors {
                        Some((x, y)) => products64(x, y, configuration),
                        None => [0; 16],
                    };
                    store(
                        self.integer_sum(products, first, op.second, configuration),
                        self.result(to),
                    );
                },
            );
        }
    }

    #[inline(always)]
    fn integer_sum<T: Lane, const N: usize>(
        &self,
        mut sum: [T; N],
        first: Option<Rows>,
        second: Option<Rows>,
        configuration: u32,
    ) -> [T; N] {
        if configuration & NEGATE_PRODUCT != 0 {
            sum = array(|lane| T::wrap(sum[lane].signed().wrapping_neg()));
        }
        let first_shift = if configuration & SHIFT_FIRST != 0 { 16 } else { 0 };
        for (rows, negate, shift) in
            [(first, NEGATE_FIRST, first_shift), (second, NEGATE_SECOND, 0)]
        {
            let Some(rows) = rows else { continue };
            let mut term = load::<T, N>(&self.read::<{ 4 * ROW }>(rows));
            if shift != 0 {
                term = array(|lane| T::wrap(term[lane].signed() << 16));
            }
            if configuration & negate != 0 {
                term = array(|lane| T::wrap(term[lane].signed().wrapping_neg()));
            }
            sum = array(|lane| T::wrap(sum[lane].signed().wrapping_add(term[lane].signed())));
        }
        sum
    }

    #[inline(always)]
    fn float_sum(
        &self,
        first: Option<Rows>,
        second: Option<Rows>,
        factors: Option<(&Vector, &Vector)>,
        configuration: u32,
    ) -> [i32; 16] {
        let mut sum = FloatSum { terms: [[0.0; 16]; 10], count: 0, unit: [0.0; 16] };
        for (rows, negate) in [(first, NEGATE_FIRST), (second, NEGATE_SECOND)] {
            if let Some(rows) = rows {
                let one = [1.0_f32.to_bits() as i32; 16];
                sum.add(
                    load(self.stored::<{ 2 * ROW }>(rows.first)),
                    one,
                    configuration & negate != 0,
                );
            }
        }
        if let Some((x, y)) = factors {
            let (x, y) = (load::<i16, 32>(x), load::<i16, 32>(y));
            let (x, y) = (|at: usize| i32::from(x[at]) << 16, |at: usize| i32::from(y[at]) << 16);
            let negate = configuration & NEGATE_PRODUCT != 0;
            if mode(configuration).2 == 0 {
                for k in 0..8 {
                    sum.add(
                        array(|lane| x(lane / 4 * 8 + k)),
                        array(|lane| y(4 * k + lane % 4)),
                        negate,
                    );
                }
            } else {
                for k in [0, 16] {
                    sum.add(array(|lane| x(k + lane)), array(|lane| y(k + lane)), negate);
                }
            }
        }
        sum.total()
    }
}

/// The hardware's floating-point adder, which takes all its terms at once. It rounds each to
/// 23 bits below the largest exponent among them, adds exactly, and rounds again.
struct FloatSum {
    terms: [[f64; 16]; 10],
    count: usize,
    /// Two to the largest exponent so far.
    unit: [f64; 16],
}

impl FloatSum {
    /// Adds the product of two vectors of floats.
    #[inline(always)]
    fn add(&mut self, x: [i32; 16], y: [i32; 16], negate: bool) {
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

    #[inline(always)]
    fn total(&self) -> [i32; 16] {
        // A double that holds this much has no bits left below 2^-23 units.
        let rounder: [f64; 16] = array(|lane| self.unit[lane] * f64::from(3 << 28));
        let mut sum = [0.0; 16];
        for term in &self.terms[..self.count] {
            sum = array(|lane| sum[lane] + (term[lane] + rounder[lane] - rounder[lane]));
        }
        array(|lane| match (sum[lane] as f32).to_bits() as i32 {
            bits if bits & i32::MAX > 0x7f80_0000 => 0x7f80_0001,
            bits if bits & 0x7f80_0000 == 0 => bits & i32::MIN,
            bits => bits,
        })
    }
}

/// Multiplies a matrix of `INNER` columns by one of `COLUMNS` columns, in each of `CHANNELS`
/// interleaved channels. Rows of `x` start `STEP` elements apart, so a step of 1 is a convolution.
#[inline(always)]
fn matrices<
    T: Lane,
    const N: usize,
    const INNER: usize,
    const COLUMNS: usize,
    const CHANNELS: usize,
    const STEP: usize,
>(
    x: &mut [T],
    y: &mut [T],
) -> [T; N] {
    // Seen through the widening, the compiler would pick lanes out one at a time.
    std::hint::black_box((&mut *x, &mut *y));
    let mut sum = [T::default(); N];
    for k in 0..INNER {
        let row = |lane| lane / (COLUMNS * CHANNELS);
        let x: [T; N] = array(|lane| x[(row(lane) * STEP + k) * CHANNELS + lane % CHANNELS]);
        let y: [T; N] = array(|lane| y[k * COLUMNS * CHANNELS + lane % (COLUMNS * CHANNELS)]);
        sum = array(|lane| T::wrap(sum[lane].signed() + x[lane].signed() * y[lane].signed()));
    }
    sum
}

#[inline(always)]
fn products32(x: &Vector, y: &Vector, configuration: u32) -> [i32; 32] {
    let (x_signed, y_signed) = (configuration & X_SIGNED != 0, configuration & Y_SIGNED != 0);
    match mode(configuration) {
        (_, 0, _) => {
            let mut y = widen::<i8, i32, 128>(&widen_nibbles::<128>(y, y_signed), true);
            matrices::<_, 32, 16, 8, 1, 16>(&mut widen::<i8, i32, 64>(x, x_signed), &mut y)
        }
        (_, 1, variant) => {
            let (x, y) =
                (&mut widen::<i8, i32, 64>(x, x_signed), &mut widen::<i8, i32, 64>(y, y_signed));
            match variant {
                0 => matrices::<_, 32, 8, 8, 1, 8>(x, y),
                1 => matrices::<_, 32, 2, 1, 32, 2>(x, y),
                2 => matrices::<_, 32, 4, 1, 8, 1>(x, y),
                3 => matrices::<_, 32, 8, 1, 4, 1>(x, y),
                _ => matrices::<_, 32, 8, 1, 1, 1>(x, y),
            }
        }
        (_, 2, variant) => {
            let (x, y) =
                (&mut widen::<i16, i32, 32>(x, x_signed), &mut widen::<i8, i32, 32>(y, y_signed));
            match variant {
                0 => matrices::<_, 32, 4, 8, 1, 4>(x, y),
                _ => matrices::<_, 32, 4, 4, 2, 4>(x, y),
            }
        }
        (.., variant) => {
            let (x, y) =
                (&mut widen::<i16, i32, 32>(x, x_signed), &mut widen::<i16, i32, 32>(y, y_signed));
            match variant {
                0 => matrices::<_, 32, 2, 8, 1, 2>(x, y),
                _ => matrices::<_, 32, 1, 1, 32, 1>(x, y),
            }
        }
    }
}

#[inline(always)]
fn products64(x: &Vector, y: &Vector, configuration: u32) -> [i64; 16] {
    let (x_signed, y_signed) = (configuration & X_SIGNED != 0, configuration & Y_SIGNED != 0);
    let short = |bytes: &Vector, signed| widen::<i16, i64, 16>(bytes, signed);
    match mode(configuration) {
        (_, 0, _) => matrices::<_, 16, 2, 4, 1, 2>(
            &mut widen::<i32, i64, 8>(x, x_signed),
            &mut short(y, y_signed),
        ),
        (_, 2, variant) => {
            let (x, y) =
                (&mut widen::<i16, i64, 32>(x, x_signed), &mut widen::<i8, i64, 64>(y, y_signed));
            match variant {
                0 => matrices::<_, 16, 8, 8, 1, 8>(x, y),
                _ => matrices::<_, 16, 8, 4, 1, 8>(x, y),
            }
        }
        (.., 1) => matrices::<_, 16, 4, 4, 1, 4>(&mut short(x, x_signed), &mut short(y, y_signed)),
        (.., variant) => {
            let (x, y) =
                (&mut widen::<i16, i64, 32>(x, x_signed), &mut widen::<i16, i64, 32>(y, y_signed));
            match variant {
                0 => matrices::<_, 16, 4, 8, 1, 4>(x, y),
                2 => matrices::<_, 16, 2, 1, 16, 2>(x, y),
                _ => matrices::<_, 16, 4, 1, 1, 1>(x, y),
            }
        }
    }
}
