//! Block floats: 8-bit mantissas that share an exponent. A value is mantissa × 2^(exponent − 133).
//!
//! The conversion follows what MicroPerceptron/virtio-accel's note on bfp16ebs8 measured on an NPU.

use xpu_core::host::Simd;

use super::convert::Rounding;
use super::floats::FloatSum;
use super::lanes::{array, load, store, widen};
use super::multiply::{NEGATE_PRODUCT, X_SIGNED, Y_SIGNED};
use super::op::{Accumulate, Rows};
use super::rearrange::permute;
use super::registers::{Registers, WIDEST};
use super::shapes::matrices;

/// Rounds 64 numbers, each a significand with 23 bits of fraction and a float's exponent, to blocks.
#[inline(always)]
fn round<const BLOCK: usize>(
    significands: [i32; 64],
    exponents: [i32; 64],
    mode: u32,
    to: &mut [u8; WIDEST],
) {
    let over_blocks = |mut values: [i32; 64]| {
        let mut distance = 1;
        while distance < BLOCK {
            values = array(|lane| values[lane].max(values[lane ^ distance]));
            distance *= 2;
        }
        values
    };
    // Two bits below a mantissa's last are enough to round by: the half, and whether there is more.
    let rounding = Rounding::new(mode, 2);
    let mantissas = |shared: [i32; 64]| -> [i32; 64] {
        array(|lane| {
            let dropped = (shared[lane] - exponents[lane] + 15).min(31);
            let kept = significands[lane] >> dropped;
            rounding.apply_to_word(kept | i32::from(kept << dropped != significands[lane]))
        })
    };
    let mut shared = over_blocks(exponents);
    let mut rounded = mantissas(shared);
    let overflows: [i32; 64] = array(|lane| i32::from(rounded[lane].abs() > 127));
    if overflows.iter().fold(0, |any, overflow| any | overflow) != 0 {
        let overflows = over_blocks(overflows);
        shared = array(|lane| (shared[lane] + overflows[lane]).min(255));
        rounded = mantissas(shared);
    }
    store::<i8, 64>(array(|lane| rounded[lane].clamp(-127, 127) as i8), to);
    store::<i8, 8>(array(|block| shared[8 * block] as i8), &mut to[64..]);
}

/// Converts 64 floats. Subnormal ones count as zero.
#[inline(always)]
pub(super) fn from_floats<const BLOCK: usize>(
    from: &[u8; WIDEST],
    to: &mut [u8; WIDEST],
    mode: u32,
) {
    let floats = load::<i32, 64>(from);
    let exponents: [i32; 64] = array(|lane| floats[lane] >> 23 & 255);
    let significands = array(|lane| {
        let magnitude = if exponents[lane] == 0 { 0 } else { floats[lane] & 0x7f_ffff | 1 << 23 };
        if floats[lane] < 0 { -magnitude } else { magnitude }
    });
    round::<BLOCK>(significands, exponents, mode, to);
}

/// Joins blocks of 8 in pairs.
#[inline(always)]
pub(super) fn merge(from: &[u8; WIDEST], to: &mut [u8; WIDEST], mode: u32) {
    let significands = array(|lane| i32::from(from[lane] as i8) << 17);
    round::<16>(significands, array(|lane| from[64 + lane / 8].into()), mode, to);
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
pub(super) fn multiply(
    simd: impl Simd,
    registers: &Registers,
    op: &Accumulate,
    configuration: u32,
    sums: &mut [FloatSum],
) {
    let (x, y) = (registers.read_blocks(op.x), registers.read_blocks(op.y));
    let rows = &mut widen::<i8, i32, 64>(&x, configuration & X_SIGNED != 0);
    let y_signed = configuration & Y_SIGNED != 0;
    let (mut mantissas, mut exponents) = ([[0; 64]; 2], [[0; 64]; 2]);
    mantissas[0].copy_from_slice(&y[..64]);
    exponents[0][..8].copy_from_slice(&x[64..]);
    exponents[0][8..16].copy_from_slice(&y[64..]);
    let (products, [of_row, of_column]): ([i32; 64], _) = if op.y.count == 2 {
        let transposed = permute(simd, mantissas, &const { places(0, 8, 1, 8) });
        let columns = &mut widen::<i8, i32, 64>(&transposed, y_signed);
        let tables = &const { [places(0, 8, 1, 0), places(8, 8, 0, 1)] };
        (matrices::<_, 64, 8, 8, 1, 8>(rows, columns), tables)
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
    let sign = u64::from(configuration & NEGATE_PRODUCT != 0) << 63;
    for (sum, first) in sums.iter_mut().zip([0, 16, 32, 48]) {
        sum.add_exactly(array(|lane| {
            let scale =
                f64::from_bits(((exponents[first + lane] + 1023 - 266) as u64) << 52 | sign);
            f64::from(products[first + lane]) * scale
        }));
    }
}
