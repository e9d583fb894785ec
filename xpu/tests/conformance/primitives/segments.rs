use std::cmp::Reverse;
use std::ops::Range;

use xpu::primitives;

use super::for_each_length;
use super::operators::{Compose, compositions, maps};
use crate::support::on_each_device;

/// Empty segments, short ones, and one of half the length.
fn offsets_for(words: &[u32]) -> Vec<u32> {
    let length = words.len() as u32;
    let mut offsets = vec![0, 0, length, length];
    offsets.extend(words.iter().step_by(9).map(|it| it % (length / 2 + 1)));
    offsets.sort_unstable();
    offsets
}

fn segments(offsets: &[u32]) -> impl Iterator<Item = Range<usize>> {
    offsets.windows(2).map(|it| it[0] as usize..it[1] as usize)
}

#[test]
fn each_segment_is_scanned_and_reduced_alone() {
    for_each_length(|device, words| {
        let queue = device.queue();
        let values = maps(&words);
        let offsets = offsets_for(&words);
        let expected: Vec<_> = segments(&offsets).map(|it| compositions(&values[it])).collect();
        let (offsets, values) = (device.upload(&offsets)?, device.upload(&values)?);
        let mut results = device.zeros(words.len())?;
        primitives::segmented_inclusive_scan(&queue, Compose, &offsets, &values, &mut results)?;
        assert!(results.to_vec()?.iter().eq(expected.iter().flat_map(|it| &it[1..])));
        primitives::segmented_exclusive_scan(&queue, Compose, &offsets, &values, &mut results)?;
        assert!(results.to_vec()?.iter().eq(expected.iter().flat_map(|it| &it[..it.len() - 1])));
        let mut totals = device.zeros(expected.len())?;
        primitives::segmented_reduce(&queue, Compose, &offsets, &values, &mut totals)?;
        assert!(totals.to_vec()?.iter().eq(expected.iter().flat_map(|it| it.last())));
        Ok(())
    });
}

#[test]
fn each_segment_is_sorted_alone() {
    for_each_length(|device, words| {
        let keys: Vec<i32> = words.iter().map(|&it| it as i32 >> 24).collect();
        let offsets = offsets_for(&words);
        let mut order = Vec::from_iter(0..keys.len() as u32);
        let (mut moved, mut values) = (device.upload(&keys)?, device.upload(&order)?);
        let mut alone = device.upload(&keys)?;
        segments(&offsets).for_each(|it| order[it].sort_by_key(|&at| keys[at as usize]));
        let offsets = device.upload(&offsets)?;
        primitives::segmented_sort_by_key(&device.queue(), &offsets, &mut moved, &mut values)?;
        primitives::segmented_sort(&device.queue(), &offsets, &mut alone)?;
        assert!(values.to_vec()? == order);
        let expected: Vec<_> = order.iter().map(|&at| keys[at as usize]).collect();
        assert!(moved.to_vec()? == expected && alone.to_vec()? == expected);
        Ok(())
    });
}

#[test]
fn the_greatest_keys_come_first_and_equal_ones_in_their_order() {
    for_each_length(|device, words| {
        let queue = device.queue();
        let numbers: Vec<i32> = words.iter().map(|&it| it as i32 >> 24).collect();
        let keys = device.upload(&Vec::from_iter(numbers.iter().map(|&it| it as f32)))?;
        let length = words.len() as u32;
        let wanted = words.len() / 3;
        for offsets in [vec![0, length], vec![0, length / 2, length]] {
            let mut expected = Vec::new();
            for segment in segments(&offsets) {
                let mut order = Vec::from_iter(segment);
                order.sort_by_key(|&at| Reverse(numbers[at]));
                expected.extend(order[..wanted].iter().map(|&at| (numbers[at] as f32, at as u32)));
            }
            let (mut best, mut indices) =
                (device.zeros(expected.len())?, device.zeros(expected.len())?);
            match offsets.len() {
                2 => primitives::top_k(&queue, &keys, &mut best, &mut indices)?,
                _ => primitives::segmented_top_k(
                    &queue,
                    &device.upload(&offsets)?,
                    &keys,
                    &mut best,
                    &mut indices,
                )?,
            }
            assert!(best.to_vec()?.into_iter().zip(indices.to_vec()?).eq(expected));
        }
        Ok(())
    });
}

#[test]
fn offsets_that_do_not_rise_to_the_end_are_an_error() {
    on_each_device(|device| {
        for offsets in [[0, 3, 2, 3], [1, 1, 2, 3], [0, 1, 2, 900]] {
            let queue = device.new_queue()?;
            let (offsets, mut keys) = (device.upload(&offsets)?, device.upload(&[3, 2, 1])?);
            let outcome = primitives::segmented_sort(&queue, &offsets, &mut keys);
            let error = outcome.and_then(|()| queue.finish()).unwrap_err().to_string();
            assert!(error.contains("offsets must rise from 0 to 3"), "{error}");
        }
        Ok(())
    });
}
