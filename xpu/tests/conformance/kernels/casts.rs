//! `as` against Rust's own, and the 16-bit floats against the `half` crate.

use xpu::prelude::*;

use super::{awkward_bits, everywhere, has_f64, on_npus_too};
use crate::support::scaled;

#[kernel_struct]
#[derive(Debug, PartialEq)]
struct Casts {
    wide: [i64; 2],
    middle: [u32; 2],
    single: f32,
    short: i16,
    byte: u8,
    small: i8,
}

#[kernel]
fn cast_to_each<T: Scalar>(_item: Item, value: &T, casts: &mut Casts) {
    let x = *value;
    *casts = Casts {
        small: x as i8,
        byte: x as u8,
        short: x as i16,
        single: if (x as f32).is_nan() { -1.5 } else { x as f32 },
        middle: [x as i32 as u32, x as u32],
        wide: [x as i64, x as u64 as i64],
    };
}

/// Floats at and beside the limits of every integer type.
fn near_limits() -> impl Iterator<Item = f64> {
    let near = |power| [-1.5, -1.0, -0.5, 0.0, 0.5, 1.0].map(|nudge| 2f64.powi(power) + nudge);
    let limits = [0, 7, 8, 15, 16, 31, 32, 63, 64].into_iter().flat_map(near);
    limits.chain([f64::NAN, f64::INFINITY]).flat_map(|it| [it, -it])
}

macro_rules! agrees_with_rust {
    ($($test:ident: $ty:ty;)*) => {$(
        #[test]
        #[allow(clippy::unnecessary_cast)]
        fn $test() {
            everywhere(|device| {
                if stringify!($ty) == "f64" && !has_f64(device) {
                    return Ok(());
                }
                let mut values = awkward_bits::<$ty>(4, scaled(device, 10_000));
                values.extend(near_limits().map(|it| it as $ty));
                let mut casts = device.zeros(values.len())?;
                cast_to_each::launch(&device.queue(), values.len(), &device.upload(&values)?, &mut casts)?;
                for (x, casts) in values.into_iter().zip(casts.to_vec()?) {
                    let expected = Casts {
                        small: x as i8,
                        byte: x as u8,
                        short: x as i16,
                        single: if (x as f32).is_nan() { -1.5 } else { x as f32 },
                        middle: [x as i32 as u32, x as u32],
                        wide: [x as i64, x as u64 as i64],
                    };
                    assert_eq!(casts, expected, "for {x}");
                }
                Ok(())
            });
        }
    )*};
}

agrees_with_rust! {
    casts_from_i8: i8;
    casts_from_u32: u32;
    casts_from_i64: i64;
    casts_from_u64: u64;
    casts_from_f32_saturate: f32;
    casts_from_f64_saturate: f64;
}

#[kernel]
fn convert<From: Scalar, To: Scalar>(_item: Item, from: &From, to: &mut To) {
    *to = *from as To;
}

fn converts<From: Scalar, To: Scalar>(
    device: &Device,
    values: &[From],
    reference: fn(From) -> To,
) -> xpu::Result<()> {
    let mut converted = device.zeros::<To>(values.len())?;
    convert::launch(&device.queue(), values.len(), &device.upload(values)?, &mut converted)?;
    for (value, converted) in values.iter().zip(converted.to_vec()?) {
        // The text tells -0 from 0, and is the same for every NaN.
        assert_eq!(format!("{converted:?}"), format!("{:?}", reference(*value)), "for {value:?}");
    }
    Ok(())
}

#[test]
fn sixteen_bit_floats_convert_exactly() {
    on_npus_too(|device| {
        let patterns = (0..=u16::MAX).step_by(65_536 / scaled(device, 8192) - 1);
        let halves: Vec<f16> =
            patterns.clone().chain([0x7bff, 0x7c00, 0xfc00]).map(f16::from_bits).collect();
        let brains: Vec<bf16> = patterns.chain([0x7f7f]).map(bf16::from_bits).collect();
        converts(device, &halves, f16::to_f32)?;
        converts(device, &brains, bf16::to_f32)?;

        // Halfway to the next value, and one step to either side, is where rounding goes wrong.
        let around = |bits: u32, half_step: u32| {
            [0, 1, 2].map(|it| f32::from_bits(bits.wrapping_add(half_step - 1 + it)))
        };
        let mut singles: Vec<f32> =
            halves.iter().flat_map(|it| around(it.to_f32().to_bits(), 1 << 12)).collect();
        singles.extend(brains.iter().flat_map(|it| around(it.to_f32().to_bits(), 1 << 15)));
        singles.extend((0..64).map(|halves| halves as f32 * 2f32.powi(-25)));
        converts(device, &singles, f16::from_f32)?;
        converts(device, &singles, bf16::from_f32)
    });
}

#[kernel]
fn cast_literals(_item: Item, wide: &mut [i64; 3]) {
    *wide = [3_000_000_000 as i64, -3_000_000_000 as i64, -9_223_372_036_854_775_808 as i64];
}

#[test]
fn a_cast_gives_a_literal_its_type() {
    everywhere(|device| {
        let mut wide = device.zeros(1)?;
        cast_literals::launch(&device.queue(), 1, &mut wide)?;
        assert_eq!(wide.to_vec()?, [[3_000_000_000, -3_000_000_000, i64::MIN]]);
        Ok(())
    });
}
