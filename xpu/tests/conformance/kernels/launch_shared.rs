//! Shared arrays that a launch sizes, and the sums that item kernels keep in such arrays.

use xpu::prelude::*;

use super::{everywhere, has_f64};
use crate::support::{random_words, scaled};

#[kernel_struct]
struct Window {
    radius: u16,
    sides: [u16; 2],
}

/// Sums each value's neighbours, and reverses the marks.
#[kernel(group_size = 32)]
fn smooth(group: Group, window: Window, values: &[i64], marks: &mut [u8], sums: &mut [i64]) {
    let (width, radius) = (u32::from(window.sides[1]), u32::from(window.radius));
    let mut reversed = group.shared::<u8>(marks.len() / group.count());
    let mut near = group.shared::<i64>(width + 2 * radius);
    let mut fixed = group.shared::<i64>(group.size());
    let own = &mut marks[group.index() * reversed.len()..];
    for i in group.items(0..near.len()) {
        near[i] = values[group.index() * width + i];
    }
    for i in group.items(0..reversed.len()) {
        reversed[reversed.len() - 1 - i] = own[i];
    }
    for item in group.items() {
        fixed[item] = 1000;
    }
    group.barrier();
    for i in group.items(0..width) {
        sums[group.index() * width + i] = near[i..=i + 2 * radius].iter().sum::<i64>() + fixed[31];
    }
    for i in group.items(0..reversed.len()) {
        own[i] = reversed[i];
    }
}

#[test]
fn one_kernel_takes_shared_arrays_of_any_length() {
    everywhere(|device| {
        for (width, radius, marked) in [(1, 0, 0), (50, 3, 7), (900, 2, 333)] {
            let window = Window { radius: radius as u16, sides: [0, width as u16] };
            let values = random_words(4, 2 * width + 2 * radius).into_iter().map(i64::from);
            let values = Vec::from_iter(values);
            let first = Vec::from_iter((0..2 * marked).map(|it| it as u8));
            let (mut marks, mut sums) = (device.upload(&first)?, device.zeros(2 * width)?);
            let given = device.upload(&values)?;
            // SAFETY: the values have a margin for the window, and each group has its own outputs.
            unsafe { smooth::launch(&device.queue(), 2, window, &given, &mut marks, &mut sums)? };
            let expected = values.windows(2 * radius + 1).map(|it| it.iter().sum::<i64>() + 1000);
            assert_eq!(sums.to_vec()?, Vec::from_iter(expected));
            let reversed = first.chunks(marked.max(1)).flat_map(|it| it.iter().rev().copied());
            assert_eq!(marks.to_vec()?, Vec::from_iter(reversed));
        }
        Ok(())
    });
}

#[kernel(group_size = 32)]
fn last_of<const ROWS: usize>(group: Group, length: u32, results: &mut [u32]) {
    let mut all = group.shared::<u32>(length);
    let mut doubled = group.shared::<u32>(2 * ROWS);
    for i in group.items(0..length) {
        all[i] = i;
    }
    for i in group.items(0..2 * ROWS) {
        doubled[i] = i;
    }
    group.barrier();
    for _ in group.items(0..1) {
        results[0] = all[length - 1] + doubled[doubled.len() - 1];
    }
}

#[kernel]
fn sized_by_data(group: Group, lengths: &[u32]) {
    let _all = group.shared::<u32>(lengths[0]);
}

#[test]
fn a_launch_may_have_all_the_shared_memory_and_no_more() {
    everywhere(|device| {
        let (queue, can, mut result) = (device.queue(), device.capabilities(), device.zeros(1)?);
        // Drivers keep a little for themselves.
        let most = (can.shared_memory.max(can.dynamic_shared_memory).min(256 << 10) - 1024) / 4;
        // SAFETY: the one group writes the one result, and the last kernel touches nothing.
        let refusals = unsafe {
            last_of::launch::<3>(&queue, 1, most, &mut result)?;
            assert_eq!(result.to_vec()?, [most - 1 + 5]);
            [
                (last_of::launch::<3>(&queue, 1, u32::MAX, &mut result), "bytes of shared memory"),
                (sized_by_data::launch(&queue, 1, &result), "must know the length of `_all`"),
            ]
        };
        for (launched, expected) in refusals {
            let message = launched.unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
        Ok(())
    });
}

#[kernel_fn]
fn add_to<T: xpu::kernel::AtomicNumber>(sums: &[Atomic<T>], place: u32, value: T) {
    sums[place].atomic_add(value);
}

/// On a GPU, `few` and `wide` are short enough for each group to have a copy, and `many` is not.
#[kernel]
fn tally(
    item: Item,
    word: &u32,
    few: &[Atomic<f32>],
    many: &[Atomic<f32>],
    wide: &[Atomic<f64>],
    index: &mut u32,
) {
    *index = item.index();
    if *word % 7 == 0 {
        return;
    }
    add_to(&few[1..], *word % 20, 0.5);
    add_to(many, *word % many.len(), 1.0);
    wide[*word % 3].atomic_sub(2.0);
}

#[test]
fn many_items_add_to_few_elements() {
    everywhere(|device| {
        if !has_f64(device) {
            return Ok(());
        }
        let (queue, mut words) =
            (device.new_queue()?, random_words(5, 16_500 + scaled(device, 99_000)));
        let (mut few, mut many) = (device.upload(&[1.0; 21])?, device.zeros(9000)?);
        let (mut wide, mut indices) = (device.zeros(3)?, device.zeros(words.len())?);
        let given = device.upload(&words)?;
        tally::launch(&queue, words.len(), &given, &mut few, &mut many, &mut wide, &mut indices)?;
        let mut expected = (vec![1.0; 21], vec![0.0; 9000], vec![0.0; 3]);
        for word in words.iter().filter(|it| *it % 7 != 0).map(|it| *it as usize) {
            expected.0[1 + word % 20] += 0.5;
            expected.1[word % 9000] += 1.0;
            expected.2[word % 3] -= 2.0;
        }
        assert!((few.to_vec()?, many.to_vec()?, wide.to_vec()?) == expected);
        assert!(indices.to_vec()?.into_iter().eq(0..words.len() as u32));

        words.fill(0);
        words[12_345] = 19;
        let (given, short) = (device.upload(&words)?, few.slice_mut(1..)?);
        let launched =
            tally::launch(&queue, words.len(), &given, short, &mut many, &mut wide, &mut indices);
        let message = launched.and_then(|()| queue.finish()).unwrap_err().to_string();
        assert!(message.contains("item 12345") && message.contains("`sums`"), "{message}");
        Ok(())
    });
}
