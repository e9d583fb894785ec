//! The multiplier's dense shapes for real integers.

use xpu_core::host::Simd;

use super::lanes::{Lane, array, store, widen, widen_nibbles};
use super::multiply::{X_SIGNED, Y_SIGNED, mode};
use super::on_avx512;
use super::op::{Multiply, Rows};
use super::registers::{ROW, Registers, WIDEST};

/// Multiplies a matrix of `INNER` columns by one of `COLUMNS` columns, in each of `CHANNELS`
/// interleaved channels. Rows of `x` start `STEP` elements apart, so a step of 1 is a convolution.
#[inline(always)]
pub(super) fn matrices<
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
    if N <= 32 {
        return lanes::<T, N, INNER, COLUMNS, CHANNELS, STEP>(x, y, 0);
    }
    // The compiler unrolls no more than 32 lanes whole, and only then finds the shuffles.
    let mut all = [T::default(); N];
    all[..N / 2].copy_from_slice(&lanes::<T, 32, INNER, COLUMNS, CHANNELS, STEP>(x, y, 0));
    all[N / 2..].copy_from_slice(&lanes::<T, 32, INNER, COLUMNS, CHANNELS, STEP>(x, y, 32));
    all
}

/// `N` lanes of [`matrices`], from `first` on.
#[inline(always)]
fn lanes<
    T: Lane,
    const N: usize,
    const INNER: usize,
    const COLUMNS: usize,
    const CHANNELS: usize,
    const STEP: usize,
>(
    x: &[T],
    y: &[T],
    first: usize,
) -> [T; N] {
    let mut sum = [T::default(); N];
    for k in 0..INNER {
        let row = |at| (first + at) / (COLUMNS * CHANNELS);
        let x: [T; N] = array(|at| x[(row(at) * STEP + k) * CHANNELS + (first + at) % CHANNELS]);
        let y: [T; N] = array(|at| y[k * COLUMNS * CHANNELS + (first + at) % (COLUMNS * CHANNELS)]);
        sum = array(|at| T::wrap(sum[at].signed() + x[at].signed() * y[at].signed()));
    }
    sum
}

/// One vector or two. Where a shape takes two and is given one, the second is zero.
#[inline(always)]
fn factor(registers: &Registers, rows: Rows) -> [u8; 4 * ROW] {
    let mut bytes = *registers.stored(rows.first);
    if rows.count < 4 {
        bytes[2 * ROW..].fill(0);
    }
    bytes
}

/// Writes the products, and says whether the configuration names one of these shapes.
#[inline(always)]
pub(super) fn multiply<S: Simd>(
    simd: S,
    registers: &Registers,
    op: &Multiply,
    configuration: u32,
    to: &mut [u8; WIDEST],
) -> bool {
    let (x_signed, y_signed) = (configuration & X_SIGNED != 0, configuration & Y_SIGNED != 0);
    // The factors' lanes and how many are used, the sums' lanes, then the parameters of `matrices`.
    macro_rules! shape {
        ($x:ty: $xs:literal, $y:tt: $ys:literal => $sum:ty: $($parameter:literal),*) => {
            simd.call(
                #[inline(always)]
                || {
                    let x = &mut widen::<$x, $sum, $xs>(&factor(registers, op.x), x_signed);
                    let y = &mut shape!(@ $y, $sum, $ys);
                    store(matrices::<$sum, $($parameter),*>(x, y), to);
                },
            )
        };
        (@ i4, $sum:ty, $ys:literal) => {
            widen::<i8, $sum, $ys>(&widen_nibbles::<$ys>(&factor(registers, op.y), y_signed), true)
        };
        (@ $y:ty, $sum:ty, $ys:literal) => {
            widen::<$y, $sum, $ys>(&factor(registers, op.y), y_signed)
        };
    }
    let is_done = on_avx512!(S, dense(registers, op, configuration, to)) == Some(true);
    match (op.rows, mode(configuration)) {
        _ if is_done => {}
        (4, (0, 0, 0)) => shape!(i8: 64, i4: 128 => i32: 32, 16, 8, 1, 16),
        (4, (0, 1, 0)) => shape!(i8: 64, i8: 64 => i32: 32, 8, 8, 1, 8),
        (4, (0, 1, 1)) => shape!(i8: 64, i8: 64 => i32: 32, 2, 1, 32, 2),
        (4, (0, 1, 2)) => shape!(i8: 64, i8: 64 => i32: 32, 4, 1, 8, 1),
        (4, (0, 1, 3)) => shape!(i8: 64, i8: 64 => i32: 32, 8, 1, 4, 1),
        (4, (0, 1, 4)) => shape!(i8: 64, i8: 64 => i32: 32, 8, 1, 1, 1),
        (4, (0, 2, 0)) => shape!(i16: 32, i8: 32 => i32: 32, 4, 8, 1, 4),
        (4, (0, 2, 1)) => shape!(i16: 32, i8: 32 => i32: 32, 4, 4, 2, 4),
        (4, (0, 3, 0)) => shape!(i16: 32, i16: 32 => i32: 32, 2, 8, 1, 2),
        (4, (0, 3, 1)) => shape!(i16: 32, i16: 32 => i32: 32, 1, 1, 32, 1),
        (4, (1, 0, 0)) => shape!(i32: 8, i16: 16 => i64: 16, 2, 4, 1, 2),
        (4, (1, 2, 0)) => shape!(i16: 32, i8: 64 => i64: 16, 8, 8, 1, 8),
        (4, (1, 2, 1)) => shape!(i16: 32, i8: 64 => i64: 16, 8, 4, 1, 8),
        (4, (1, 3, 0)) => shape!(i16: 32, i16: 32 => i64: 16, 4, 8, 1, 4),
        (4, (1, 3, 1)) => shape!(i16: 16, i16: 16 => i64: 16, 4, 4, 1, 4),
        (4, (1, 3, 2)) => shape!(i16: 32, i16: 32 => i64: 16, 2, 1, 16, 2),
        (4, (1, 3, 3)) => shape!(i16: 32, i16: 32 => i64: 16, 4, 1, 1, 1),
        (8, (0, 0, 0)) => shape!(i8: 64, i4: 256 => i32: 64, 16, 16, 1, 16),
        (8, (0, 1, 0)) => shape!(i8: 64, i8: 64 => i32: 64, 8, 8, 1, 8),
        (8, (0, 1, 1)) => shape!(i8: 128, i8: 128 => i32: 64, 2, 1, 64, 2),
        (8, (0, 2, 0)) => shape!(i16: 32, i8: 32 => i32: 64, 4, 8, 1, 4),
        (8, (0, 3, 0)) => shape!(i16: 16, i16: 16 => i32: 64, 2, 8, 1, 2),
        (8, (0, 3, 1)) => shape!(i16: 64, i16: 64 => i32: 64, 1, 1, 64, 1),
        (8, (1, 0, 0)) => shape!(i32: 8, i16: 16 => i64: 32, 2, 8, 1, 2),
        (8, (1, 2, 0)) => shape!(i16: 32, i8: 64 => i64: 32, 8, 8, 1, 8),
        (8, (1, 3, 0)) => shape!(i16: 16, i16: 32 => i64: 32, 4, 8, 1, 4),
        (8, (1, 3, 2)) => shape!(i16: 64, i16: 64 => i64: 32, 2, 1, 32, 2),
        _ => return false,
    }
    true
}
