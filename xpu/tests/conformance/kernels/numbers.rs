//! Complex numbers, arithmetic in 16-bit floats, and packed dot products.

use xpu::prelude::*;

use super::{awkward_bits, has_f64, on_npus_too};
use crate::support::random_words;

macro_rules! complex {
    ($test:ident, $kernel:ident, $complex:ident, $real:ty, $is_supported:expr) => {
        #[kernel]
        fn $kernel(
            item: Item,
            all: &[$complex],
            w: $complex,
            z: &$complex,
            results: &mut [$complex; 6],
        ) {
            let z = *z;
            results[0] = z * w + all[item.index() / 2] - z.conj();
            results[1] = -z / w;
            results[2] = 2.0 * z - 1.0 + z / 4.0 + (3.0 - z) * 0.5;
            results[3] = $complex::new(z.norm(), z.norm_sqr()) + 1.0 / w;
            results[4] = $complex::from_polar(2.0, z.arg());
            results[5].im = all[0].re;
        }

        #[test]
        fn $test() {
            on_npus_too(|device| {
                if !$is_supported(device) {
                    return Ok(());
                }
                let part = |bits: u32| (bits as i8) as $real / 16.0;
                let all: Vec<_> = random_words(14, 50)
                    .iter()
                    .map(|it| $complex::new(part(*it), part(it >> 8)))
                    .collect();
                let (w, given, mut results) =
                    ($complex::new(0.5, -3.0), device.upload(&all)?, device.zeros(50)?);
                $kernel::launch(&device.queue(), 50, &given, w, &given, &mut results)?;
                for (i, results) in results.to_vec()?.into_iter().enumerate() {
                    let z = all[i];
                    let expected = [
                        z * w + all[i / 2] - z.conj(),
                        -z / w,
                        2.0 * z - 1.0 + z / 4.0 + (3.0 - z) * 0.5,
                        $complex::new(z.norm(), z.norm_sqr()) + 1.0 / w,
                        $complex::from_polar(2.0, z.arg()),
                        $complex::new(0.0, all[0].re),
                    ];
                    for (found, expected) in results.into_iter().zip(expected) {
                        let allowed = 16.0 * <$real>::EPSILON * expected.norm().max(1.0);
                        assert!((found - expected).norm() <= allowed, "{found} is not {expected}");
                    }
                }
                Ok(())
            });
        }
    };
}

complex!(c32_is_num_complexes, with_c32, c32, f32, |_| true);
complex!(c64_is_num_complexes, with_c64, c64, f64, has_f64);

macro_rules! halves {
    ($($test:ident, $kernel:ident, $half:ident;)*) => {$(
        #[kernel]
        fn $kernel(_item: Item, a: &$half, b: &$half, results: &mut [$half; 5]) {
            let (a, b) = (*a, *b);
            let larger = if a > b || a == b { a } else { $half::from_bits(b.to_bits()) };
            *results = [a + b, $half::from_f32(a.to_f32() * b as f32) - a, -a.abs(), a.min(b), larger];
        }

        #[test]
        fn $test() {
            on_npus_too(|device| {
                let values = |seed| -> Vec<_> {
                    random_words(seed, 300).iter().map(|it| $half::from_f32(*it as i16 as f32 / 97.0)).collect()
                };
                let (a, b, mut results) = (values(15), values(16), device.zeros(300)?);
                $kernel::launch(&device.queue(), 300, &device.upload(&a)?, &device.upload(&b)?, &mut results)?;
                for ((a, b), results) in a.into_iter().zip(b).zip(results.to_vec()?) {
                    assert_eq!(results, [a + b, a * b - a, -a.max(-a), a.min(b), a.max(b)]);
                }
                Ok(())
            });
        }
    )*};
}

halves! {
    f16_rounds_after_each_operation, with_f16, f16;
    bf16_rounds_after_each_operation, with_bf16, bf16;
}

#[kernel]
fn dots(_item: Item, pair: &[u32; 2], results: &mut [i32; 2]) {
    *results = [pair[0].dot_i8(pair[1]), pair[0].dot_u8(pair[1]) as i32];
}

#[test]
fn packed_bytes_multiply_and_add() {
    on_npus_too(|device| {
        let words = awkward_bits::<u32>(17, 400);
        let (pairs, mut results) = (words.as_chunks::<2>().0, device.zeros(200)?);
        dots::launch(&device.queue(), 200, &device.upload(pairs)?, &mut results)?;
        for (pair, results) in pairs.iter().zip(results.to_vec()?) {
            let bytes = || pair[0].to_le_bytes().into_iter().zip(pair[1].to_le_bytes());
            let dot = |widen: fn(u8) -> i32| bytes().map(|(a, b)| widen(a) * widen(b)).sum::<i32>();
            assert_eq!(results, [dot(|it| (it as i8).into()), dot(i32::from)]);
        }
        Ok(())
    });
}
