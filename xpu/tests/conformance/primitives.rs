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
