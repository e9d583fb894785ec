mod operators;
mod segments;

use xpu::host::HostDevice;
use xpu::{Backend, Device, DeviceInfo, Error, primitives};

use crate::support::{on_each_device, random_words, scaled};

fn for_each_length(check: impl Fn(&Device, Vec<u32>) -> xpu::Result<()>) {
    on_each_device(|device| {
        let lengths = [0, 1, 257, scaled(device, 500_003)];
        lengths.into_iter().try_for_each(|length| check(device, random_words(11, length)))
    });
}

#[test]
fn reductions_match_a_fold() {
    for_each_length(|device, words| {
        let values: Vec<i32> = words.iter().map(|&it| it as i32).collect();
        let (queue, input, mut results) =
            (device.queue(), device.upload(&values)?, device.upload(&[7; 3])?);
        primitives::sum(&queue, &input, results.slice_mut(0..1)?)?;
        assert_eq!(
            primitives::min(&queue, &input, results.slice_mut(1..2)?).is_err(),
            values.is_empty()
        );
        assert_eq!(
            primitives::max(&queue, &input, results.slice_mut(2..3)?).is_err(),
            values.is_empty()
        );
        let sum = values.iter().fold(0, |sum: i32, it| sum.wrapping_add(*it));
        let [least, greatest] =
            [values.iter().min(), values.iter().max()].map(|it| *it.unwrap_or(&7));
        assert_eq!(results.to_vec()?, [sum, least, greatest]);
        Ok(())
    });
}

#[test]
fn prefix_sums_match_a_running_total() {
    for_each_length(|device, words| {
        let (input, mut sums) = (device.upload(&words)?, device.zeros(words.len())?);
        let mut expected = vec![0u32];
        words
            .iter()
            .for_each(|word| expected.push(word.wrapping_add(expected[expected.len() - 1])));
        primitives::exclusive_sum(&device.queue(), &input, &mut sums)?;
        assert!(sums.to_vec()? == expected[..words.len()]);
        primitives::inclusive_sum(&device.queue(), &input, &mut sums)?;
        assert!(sums.to_vec()? == expected[1..]);
        Ok(())
    });
}

#[test]
fn a_histogram_counts_only_values_that_have_a_bin() {
    for_each_length(|device, words| {
        let values: Vec<i16> = words.iter().map(|&it| it as i16).collect();
        let (mut counts, mut expected) = (device.upload(&vec![9; 20_000])?, vec![0; 20_000]);
        primitives::histogram(&device.queue(), &device.upload(&values)?, &mut counts)?;
        values
            .iter()
            .filter(|it| (0..20_000).contains(*it))
            .for_each(|&it| expected[it as usize] += 1);
        assert!(counts.to_vec()? == expected);
        Ok(())
    });
}

#[test]
fn floats_sort_in_their_total_order() {
    for_each_length(|device, words| {
        let mut floats: Vec<f32> = words.into_iter().map(f32::from_bits).collect();
        let mut keys = device.upload(&floats)?;
        primitives::sort(&device.queue(), &mut keys)?;
        floats.sort_by(f32::total_cmp);
        assert!(keys.to_vec()?.iter().zip(floats).all(|(a, b)| a.to_bits() == b.to_bits()));
        Ok(())
    });
}

#[test]
fn equal_keys_keep_their_order() {
    for_each_length(|device, words| {
        let keys: Vec<i32> = words.iter().map(|&it| it as i32 & !0x00ff_ffef).collect();
        let mut order: Vec<u32> = (0..keys.len() as u32).collect();
        let mut values = device.upload(&order)?;
        primitives::sort_by_key(&device.queue(), &mut device.upload(&keys)?, &mut values)?;
        order.sort_by_key(|&it| keys[it as usize]);
        assert!(values.to_vec()? == order);
        Ok(())
    });
}

#[test]
fn wide_keys_sort_by_all_their_bits() {
    for_each_length(|device, words| {
        let mut floats: Vec<f64> = (words.iter().zip(words.iter().rev()))
            .map(|(&high, &low)| {
                f64::from_bits(u64::from(high & 0xC0F0_0001) << 32 | u64::from(low))
            })
            .collect();
        let mut keys = device.upload(&floats)?;
        primitives::sort(&device.queue(), &mut keys)?;
        floats.sort_by(f64::total_cmp);
        assert!(keys.to_vec()? == floats);

        let integers: Vec<i64> =
            words.iter().map(|&it| i64::MAX.wrapping_add(i64::from(it % 5))).collect();
        let mut order: Vec<u32> = (0..words.len() as u32).collect();
        let mut values = device.upload(&order)?;
        primitives::sort_by_key(&device.queue(), &mut device.upload(&integers)?, &mut values)?;
        order.sort_by_key(|&it| integers[it as usize]);
        assert!(values.to_vec()? == order);
        Ok(())
    });
}

#[test]
fn selections_keep_the_order_and_leave_the_rest() {
    for_each_length(|device, words| {
        let queue = device.queue();
        let values: Vec<u32> = words.iter().map(|it| it % 3).collect();
        let flags: Vec<u8> = words.iter().map(|it| (it >> 8) as u8 & 0x82).collect();
        let input = device.upload(&values)?;
        let flagged = values.iter().zip(&flags).filter(|it| *it.1 != 0).map(|it| *it.0).collect();
        let mut firsts = values.clone();
        firsts.dedup();
        for (mut expected, flags) in [(flagged, Some(&flags)), (firsts, None)] {
            let mut kept = device.upload(&vec![9; values.len()])?;
            let mut count = device.upload(&[7])?;
            match flags {
                Some(flags) => primitives::select(
                    &queue,
                    &input,
                    &device.upload(flags)?,
                    &mut kept,
                    &mut count,
                )?,
                None => primitives::unique(&queue, &input, &mut kept, &mut count)?,
            }
            assert_eq!(count.to_vec()?, [Vec::len(&expected) as u32]);
            expected.resize(values.len(), 9);
            assert!(kept.to_vec()? == expected);
        }
        Ok(())
    });
}

#[test]
fn the_first_extreme_is_found_past_any_nan() {
    for_each_length(|device, words| {
        let queue = device.queue();
        let number = |(index, word): (usize, &u32)| match index < words.len() / 2 || word % 7 == 0 {
            true => f32::NAN,
            false => (word % 1000) as f32,
        };
        for values in [words.iter().enumerate().map(number).collect(), vec![f32::NAN; words.len()]]
        {
            let input = device.upload(&values)?;
            let mut found = device.zeros(2)?;
            if values.is_empty() {
                assert!(primitives::argmax(&queue, &input, found.slice_mut(..1)?).is_err());
                continue;
            }
            primitives::argmin(&queue, &input, found.slice_mut(..1)?)?;
            primitives::argmax(&queue, &input, found.slice_mut(1..)?)?;
            let expected = [f32::min, f32::max].map(|better| {
                let best = values.iter().copied().fold(f32::NAN, better);
                values.iter().position(|&it| it == best).unwrap_or(0) as u32
            });
            assert_eq!(found.to_vec()?, expected);
        }
        Ok(())
    });
}

#[test]
fn conversion_is_rust_s_cast() {
    on_each_device(|device| {
        let values = [-1e9, -2.7, f32::NAN, 300.5];
        let mut converted = device.zeros::<i16>(4)?;
        primitives::convert(&device.queue(), &device.upload(&values)?, &mut converted)?;
        assert_eq!(converted.to_vec()?, values.map(|it| it as i16));
        Ok(())
    });
}

/// The known answers of the Random123 library.
#[test]
fn philox_gives_the_published_words() {
    assert_eq!(primitives::philox([0; 4], 0), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
    let digits_of_pi = [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344];
    let words = primitives::philox(digits_of_pi, 0x299f31d0_a4093822);
    assert_eq!(words, [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]);
}

#[test]
fn random_numbers_depend_only_on_the_seed_the_stream_and_the_index() {
    for_each_length(|device, words| {
        let queue = device.queue();
        let mut random = primitives::Random::new(77);
        let mut bits = device.zeros(words.len())?;
        let mut uniform = device.zeros(words.len())?;
        let mut normal = device.zeros(words.len())?;
        random.bits(&queue, &mut bits)?;
        random.uniform(&queue, &mut uniform)?;
        random.normal(&queue, &mut normal)?;
        let word = |stream, i: usize| primitives::philox([i as u32 / 4, 0, stream, 0], 77)[i % 4];
        assert!(bits.to_vec()?.into_iter().eq((0..words.len()).map(|i| word(0, i))));
        let fraction = |stream, i| f64::from(word(stream, i) >> 8) / f64::from(1 << 24);
        assert!(uniform.to_vec()?.into_iter().eq((0..words.len()).map(|i| fraction(1, i) as f32)));

        let normal = normal.to_vec()?;
        for (i, &actual) in normal.iter().enumerate() {
            let share = (f64::from(word(2, i & !1) as f32) + 0.5) as f32 / 2f32.powi(32);
            let (sine, cosine) = ((fraction(2, i | 1) - 0.5) * std::f64::consts::TAU).sin_cos();
            let expected = (-2.0 * f64::from(share).ln()).sqrt() * [cosine, sine][i % 2];
            assert!((f64::from(actual) - expected).abs() < 1e-5, "{actual} for {expected}");
        }
        let squares: f64 = normal.iter().map(|&it| f64::from(it * it)).sum();
        let count = normal.len() as f64;
        assert!((squares - count).abs() <= 5.0 * (2.0 * count).sqrt());
        Ok(())
    });
}

#[test]
fn a_device_without_kernels_refuses_them() -> xpu::Result<()> {
    let info = DeviceInfo::in_host_memory(Backend::PimEmulator, "memory");
    let device = Device::new(info, HostDevice::without_kernels(Backend::PimEmulator))?;
    let (queue, mut output) = (device.queue(), [0_u32]);
    for outcome in [
        primitives::sum(&queue, &[1], &mut output),
        primitives::inclusive_sum(&queue, &[1], &mut output),
        primitives::histogram(&queue, &[1], &mut output),
        primitives::sort(&queue, &mut output),
    ] {
        assert!(matches!(outcome, Err(Error::Unsupported { .. })), "{outcome:?}");
    }
    Ok(())
}
