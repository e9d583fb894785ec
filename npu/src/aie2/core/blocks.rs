//! Block floats: 8-bit mantissas that share an exponent. A value is mantissa × 2^(exponent − 133).
//!
//! The conversion follows what MicroPerceptron/virtio-accel's note on bfp16ebs8 measured on an NPU.

use xpu_core::host::Simd;

use super::convert::Rounding;
use super::floats::FloatSum;
use super::lanes::{array, load, store, widen};
use super::multiply::{X_SIGNED, Y_SIGNED};
use super::on_avx512;
use super::op::{Multiply, Rows};
use super::rearrange::permute;
use super::registers::{Registers, WIDEST};
use super::shapes::matrices;

/// Gives each lane the largest value in its block.
#[inline(always)]
fn over_blocks<const BLOCK: usize>(mut values: [i32; 16]) -> [i32; 16] {
    values = array(|lane| values[lane].max(values[lane ^ 1]));
    values = array(|lane| values[lane].max(values[lane ^ 2]));
    values = array(|lane| values[lane].max(values[lane ^ 4]));
    array(|lane| values[lane].max(values[lane ^ (BLOCK - 8)]))
}

#[inline(always)]
fn mantissas(
    significands: [i32; 16],
    exponents: [i32; 16],
    shared: [i32; 16],
    mode: u32,
) -> [i32; 16] {
    // Two bits below a mantissa's last are enough to round by: the half, and whether there is more.
    let rounding = Rounding::new(mode, 2);
    array(|lane| {
        let dropped = (shared[lane] - exponents[lane] + 15).min(31);
        let kept = significands[lane] >> dropped;
        rounding.apply_to_word(kept | i32::from(kept << dropped != significands[lane]))
    })
}

/// Rounds a quarter of a vector to blocks. Each number is a significand with 23 bits of fraction,
/// and a float's exponent.
#[inline(always)]
fn round<const BLOCK: usize>(
    significands: [i32; 16],
    exponents: [i32; 16],
    mode: u32,
    quarter: usize,
    to: &mut [u8; WIDEST],
) {
    let mut shared = over_blocks::<BLOCK>(exponents);
    let mut rounded = mantissas(significands, exponents, shared, mode);
    let overflows: [i32; 16] = array(|lane| i32::from(rounded[lane].abs() > 127));
    if overflows != [0; 16] {
        let overflows = over_blocks::<BLOCK>(overflows);
        shared = array(|lane| (shared[lane] + overflows[lane]).min(255));
        rounded = mantissas(significands, exponents, shared, mode);
    }
    store::<i8, 16>(array(|lane| rounded[lane].clamp(-127, 127) as i8), &mut to[16 * quarter..]);
    store([shared[0] as i8, shared[8] as i8], &mut to[64 + 2 * quarter..]);
}

/// Converts 64 floats. Subnormal ones count as zero.
#[inline(always)]
pub(super) fn from_floats<const BLOCK: usize>(
    from: &[u8; WIDEST],
    to: &mut [u8; WIDEST],
    mode: u32,
) {
    for quarter in 0..4 {
        let floats = load::<i32, 16>(&from[64 * quarter..]);
        let exponents: [i32; 16] = array(|lane| floats[lane] >> 23 & 255);
        let significands = array(|lane| {
            let magnitude =
                if exponents[lane] == 0 { 0 } else { floats[lane] & 0x7f_ffff | 1 << 23 };
            if floats[lane] < 0 { -magnitude } else { magnitude }
        });
        round::<BLOCK>(significands, exponents, mode, quarter, to);
    }
}

/// Joins blocks of 8 in pairs.
#[inline(always)]
pub(super) fn merge(from: &[u8; WIDEST], to: &mut [u8; WIDEST], mode: u32) {
    for quarter in 0..4 {
        let significands = array(|lane| i32::from(from[16 * quarter + lane] as i8) << 17);
        let exponents = array(|lane| from[64 + 2 * quarter + lane / 8].into());
        round::<16>(significands, exponents, mode, quarter, to);
    }
}

/// The table that gives each of 64 lanes byte `first + lane / columns * by_row + lane % columns * by_column`.
const fn places(first: usize, columns: usize, by_row: usize, by_column: usize) -> [u8; 64] {
    let (mut places, mut lane) = ([0; 64], 0);
    while lane < 64 {
        places[lane] = (first + lane / columns * by_row + lane % columns * by_column) as u8;
        lane += 1;
    }
    places
}

/// Adds the products of rows of 8 with as many of `y`'s rows as fill the 64 lanes: 8 by 8, or 4 by 16.
#[inline(always)]
pub(super) fn multiply<S: Simd>(
    simd: S,
    registers: &Registers,
    op: &Multiply,
    configuration: u32,
    sums: &mut [FloatSum],
) {
    let (x, y) = (registers.read_blocks(op.x), registers.read_blocks(op.y));
    if op.y.count == 2 && on_avx512!(S, blocks(&x, &y, configuration, sums)) == Some(true) {
        return;
    }
    let x_signed = configuration & X_SIGNED != 0;
    let rows = &mut widen::<i8, i32, 64>(&x, x_signed);
    let y_signed = configuration & Y_SIGNED != 0;
    let (mut mantissas, mut exponents) = ([[0; 64]; 2], [[0; 64]; 2]);
    mantissas[0].copy_from_slice(&y[..64]);
    exponents[0][..8].copy_from_slice(&x[64..]);
    exponents[0][8..16].copy_from_slice(&y[64..]);
    let (products, [of_row, of_column]): ([i32; 64], _) = if op.y.count == 2 {
        let transposed = permute(simd, mantissas, &const { places(0, 8, 1, 8) });
        let columns = &mut widen::<i8, i32, 64>(&transposed, y_signed);
        let products = matrices::<_, 64, 8, 8, 1, 8>(rows, columns);
        (products, &const { [places(0, 8, 1, 0), places(8, 8, 0, 1)] })
    } else {
        let more = registers.read_blocks(Rows { first: op.y.first + 2, ..op.y });
        mantissas[1].copy_from_slice(&more[..64]);
        exponents[0][16..24].copy_from_slice(&more[64..]);
        let transposed = [
            permute(simd, mantissas, &const { places(0, 16, 1, 8) }),
            permute(simd, mantissas, &const { places(4, 16, 1, 8) }),
        ];
        let columns = &mut widen::<i8, i32, 128>(transposed.as_flattened(), y_signed);
        let tables = &const { [places(0, 16, 1, 0), places(8, 16, 0, 1)] };
        (matrices::<_, 64, 8, 16, 1, 8>(rows, columns), tables)
    };
    let (of_row, of_column) =
        (permute(simd, exponents, of_row), permute(simd, exponents, of_column));
    let exponents: [i32; 64] = array(|lane| i32::from(of_row[lane]) + i32::from(of_column[lane]));
    for (sum, first) in sums.iter_mut().zip([0, 16, 32, 48]) {
        sum.clear();
        sum.add(array(|lane| products[first + lane]), array(|lane| exponents[first + lane]));
        sum.is_of_blocks = true;
    }
}
