//! Integer arithmetic against the standard library's wrapping operations.

use xpu::prelude::*;

use super::{awkward_bits, is_npu, on_npus_too};
use crate::support::scaled;

const RESULTS: usize = 29;

#[kernel]
fn operate<T: Integer>(_item: Item, a: &T, b: &T, results: &mut [T; RESULTS]) {
    let (a, b) = (*a, *b);
    *results = [
        a + b,
        a - b,
        a * b,
        a / b,
        a % b,
        -a,
        !a,
        a & b | a ^ !b,
        a << b,
        a >> b,
        a << 67,
        (a + b) >> 1,
        (a * b + a) / 7 as T,
        (a - b) % 5 as T,
        a.abs(),
        a.min(b),
        a.max(b),
        a.clamp(b, T::MAX),
        a.saturating_add(b),
        a.saturating_sub(b),
        a.div_ceil(b),
        a.rotate_left(b),
        a.rotate_right(b),
        a.count_ones() as T,
        a.leading_zeros() as T,
        a.trailing_zeros() as T,
        (a + 1 as T > a) as T,
        (a * b < b) as T,
        (T::MAX + 2 as T) / 2 as T - T::MIN,
    ];
}

macro_rules! agrees_with_std {
    ($($test:ident: $ty:ty;)*) => {$(
        #[test]
        fn $test() {
            let expected = |a: $ty, b: $ty| -> [$ty; RESULTS] {
                let (wide_a, wide_b) = (i128::from(a), i128::from(b));
                let ceiling = || -(-wide_a * wide_b.signum()).div_euclid(wide_b.abs());
                [
                    a.wrapping_add(b),
                    a.wrapping_sub(b),
                    a.wrapping_mul(b),
                    if b == 0 { 0 } else { a.wrapping_div(b) },
                    if b == 0 { a } else { a.wrapping_rem(b) },
                    a.wrapping_neg(),
                    !a,
                    a & b | a ^ !b,
                    a.wrapping_shl(b as u32),
                    a.wrapping_shr(b as u32),
                    a.wrapping_shl(67),
                    a.wrapping_add(b) >> 1,
                    a.wrapping_mul(b).wrapping_add(a) / 7,
                    a.wrapping_sub(b) % 5,
                    wide_a.unsigned_abs() as $ty,
                    a.min(b),
                    a.max(b),
                    a.max(b),
                    a.saturating_add(b),
                    a.saturating_sub(b),
                    if b == 0 { 0 } else { ceiling() as $ty },
                    a.rotate_left(b as u32),
                    a.rotate_right(b as u32),
                    a.count_ones() as $ty,
                    a.leading_zeros() as $ty,
                    a.trailing_zeros() as $ty,
                    (a != <$ty>::MAX).into(),
                    (a.wrapping_mul(b) < b).into(),
                    (<$ty>::MAX.wrapping_add(2) / 2).wrapping_sub(<$ty>::MIN),
                ]
            };
            on_npus_too(|device| {
                if <$ty>::BITS == 64 && is_npu(device) {
                    return Ok(());
                }
                let count = scaled(device, 10_000);
                let (a, b) = (awkward_bits::<$ty>(1, count), awkward_bits::<$ty>(2, count));
                let mut results = device.zeros(count)?;
                operate::launch(&device.queue(), count, &device.upload(&a)?, &device.upload(&b)?, &mut results)?;
                for ((a, b), results) in a.into_iter().zip(b).zip(results.to_vec()?) {
                    assert_eq!(results, expected(a, b), "for {a} and {b}");
                }
                Ok(())
            });
        }
    )*};
}

agrees_with_std! {
    i8_arithmetic_wraps: i8;
    u8_arithmetic_wraps: u8;
    i16_arithmetic_wraps: i16;
    u16_arithmetic_wraps: u16;
    i32_arithmetic_wraps: i32;
    u32_arithmetic_wraps: u32;
    i64_arithmetic_wraps: i64;
    u64_arithmetic_wraps: u64;
}

/// Each loop's values, hashed in order.
#[kernel]
fn count<T: Integer>(_item: Item, bounds: &[T; 3], hashes: &mut [u32; 4]) {
    let [start, end, step] = *bounds;
    for i in start..end {
        hashes[0] = hashes[0] * 31 + i as u32;
    }
    for i in start..=end {
        hashes[1] = hashes[1] * 31 + i as u32;
    }
    for i in (start..end).rev() {
        hashes[2] = hashes[2] * 31 + i as u32;
    }
    for i in (start..end).step_by(step) {
        hashes[3] = hashes[3] * 31 + i as u32;
    }
}

#[test]
fn loops_reach_the_limits_of_their_type() {
    fn hash(values: impl Iterator<Item = i8>) -> u32 {
        values.fold(0, |hash: u32, i| hash.wrapping_mul(31).wrapping_add(i as u32))
    }
    on_npus_too(|device| {
        let bounds: Vec<[i8; 3]> = awkward_bits(3, 3 * scaled(device, 2000)).as_chunks().0.to_vec();
        let mut hashes = device.zeros(bounds.len())?;
        count::launch(&device.queue(), bounds.len(), &device.upload(&bounds)?, &mut hashes)?;
        for ([start, end, step], hashes) in bounds.into_iter().zip(hashes.to_vec()?) {
            let stepped = hash((start..end).step_by(step.max(1) as usize));
            let expected = [hash(start..end), hash(start..=end), hash((start..end).rev()), stepped];
            assert_eq!(hashes, expected, "for {start}..{end} by {step}");
        }
        Ok(())
    });
}
