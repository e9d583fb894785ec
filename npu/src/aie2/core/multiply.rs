//! The vector slot: products and sums of accumulators, shaped by a configuration word.

use xpu_core::host::Simd;

use super::floats::FloatSum;
use super::lanes::{Lane, array, load, store, widen, widen_nibbles};
use super::op::{Accumulate, Rows};
use super::registers::{ROW, Registers};

type Vector = [u8; 2 * ROW];

const ZERO_FIRST: u32 = 1;
pub(super) const Y_SIGNED: u32 = 1 << 8;
pub(super) const X_SIGNED: u32 = 1 << 9;
const SHIFT_FIRST: u32 = 1 << 10;
pub(super) const NEGATE_PRODUCT: u32 = 1 << 11;
pub(super) const NEGATE_FIRST: u32 = 1 << 12;
pub(super) const NEGATE_SECOND: u32 = 1 << 13;

/// The accumulator's lane type, the factors' widths, and which shape of that kind.
#[inline(always)]
pub(super) fn mode(configuration: u32) -> (u32, u32, u32) {
    (configuration >> 1 & 3, configuration >> 3 & 3, configuration >> 5 & 7)
}

/// Whether `accumulate` knows a configuration: a sum, or a dense product of real numbers.
#[inline(always)]
pub(super) fn is_plain(op: &Accumulate, configuration: u32) -> bool {
    if op.shifts_floats(configuration) {
        return false;
    }
    let Some(factors) = op.factors else { return op.float || mode(configuration).0 < 2 };
    match mode(configuration) {
        _ if configuration >> 16 & 255 != 0 || factors.mask.is_some() => false,
        (2, 3, 0 | 1) => op.float,
        (0 | 1, 0, 0) | (0, 1, 0..=4) | (0 | 1, 2, 0 | 1) | (0, 3, 0 | 1) | (1, 3, 0..=3) => {
            !op.float
        }
        _ => false,
    }
}

impl Accumulate {
    /// Whether it would shift the bits of floats, which the hardware does and no intrinsic asks for.
    #[inline(always)]
    pub fn shifts_floats(&self, configuration: u32) -> bool {
        configuration & (SHIFT_FIRST | ZERO_FIRST) == SHIFT_FIRST
            && self.float
            && self.first.is_some()
    }

    /// The configuration with the mnemonic's negations, the first accumulator unless it is ignored,
    /// and the destination as seen from this cycle.
    #[inline(always)]
    pub fn in_third_cycle(&self, configuration: u32) -> (u32, Option<Rows>, Rows) {
        let first = self.first.filter(|_| configuration & ZERO_FIRST == 0);
        let to = Rows { delay: self.to.delay - 2, ..self.to };
        (configuration ^ u32::from(self.negations), first, to)
    }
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
        let (configuration, first, to) = op.in_third_cycle(configuration);
        let ([x, y], _) = factors.as_chunks() else { return };
        let factors = op.factors.map(|_| (x, y));
        if op.float {
            simd.call(
                #[inline(always)]
                || {
                    let mut sum = FloatSum::new();
                    self.add_float_accumulators(&mut sum, first, op.second, configuration);
                    if let Some((x, y)) = factors {
                        add_float_products(&mut sum, x, y, configuration);
                    }
                    self.finish_float_sum(&sum, to);
                },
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
    pub fn integer_sum<T: Lane, const N: usize>(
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
}

#[inline(always)]
fn add_float_products(sum: &mut FloatSum, x: &Vector, y: &Vector, configuration: u32) {
    let (x, y) = (load::<i16, 32>(x), load::<i16, 32>(y));
    let (x, y) = (|at: usize| i32::from(x[at]) << 16, |at: usize| i32::from(y[at]) << 16);
    let negate = configuration & NEGATE_PRODUCT != 0;
    if mode(configuration).2 == 0 {
        for k in 0..8 {
            sum.add(array(|lane| x(lane / 4 * 8 + k)), array(|lane| y(4 * k + lane % 4)), negate);
        }
    } else {
        for k in [0, 16] {
            sum.add(array(|lane| x(k + lane)), array(|lane| y(k + lane)), negate);
        }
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
