//! Helpers that take the item, the row or the group, and helpers that take closures.

use xpu::prelude::*;

use super::{everywhere, on_npus_too};
use crate::support::random_words;

#[kernel_fn]
fn total<T: Number>(row: Row, count: u32, term: impl Fn(u32) -> T) -> T {
    if count == 0 {
        return -1 as T;
    }
    row.items(0..count).map(term).sum()
}

/// The first place of the greatest value, from each item's own best.
#[kernel_fn]
fn best_place(row: Row, value: &PerItem<i32>, place: PerItem<u32>) -> u32 {
    let top = row.max(value);
    row.min(if value == top { place } else { u32::MAX })
}

#[kernel_fn]
fn search(row: Row, x: &[i32], best: &mut PerItem<i32>, place: &mut PerItem<u32>) {
    for i in row.items(0..x.len()) {
        if x[i] > best {
            best = x[i];
            *place = i;
        }
    }
}

#[kernel_fn]
fn fill(row: Row, output: &mut [i32], calls: &mut u32, value: impl Fn(u32) -> i32) {
    for i in row.items(0..output.len()) {
        output[i] += value(i);
    }
    *calls += 1;
}

#[kernel(group_size = 32)]
fn centre(row: Row, all: &[i32], centred: &mut [i32], facts: &mut [u32; 3]) {
    let x = row.of(all);
    let mean = total(row, x.len(), |i| x[i]) / x.len() as i32;
    let mut calls = 0;
    let shifted = |i: u32| x[i] - mean;
    fill(row, centred, &mut calls, shifted);
    fill(row, centred, &mut calls, |i| shifted(x.len() - 1 - i) * 1000);
    let mut best = row.per_item(i32::MIN);
    let mut place = row.per_item(0);
    search(row, x, &mut best, &mut place);
    *facts = [calls, best_place(row, &best, place), -total::<i32>(row, 0, |_| 5) as u32];
}

#[test]
fn helpers_share_their_callers_row() {
    on_npus_too(|device| {
        let values = Vec::from_iter(random_words(3, 3 * 75).iter().map(|it| (it % 50) as i32));
        let (mut centred, mut facts) = (device.zeros(values.len())?, device.zeros(3)?);
        centre::launch(&device.queue(), 3, &device.upload(&values)?, &mut centred, &mut facts)?;
        let (centred, facts) = (centred.to_vec()?, facts.to_vec()?);
        for ((x, centred), facts) in values.chunks(75).zip(centred.chunks(75)).zip(facts) {
            let mean = x.iter().sum::<i32>() / 75;
            let expected = x.iter().zip(x.iter().rev()).map(|(a, b)| a - mean + (b - mean) * 1000);
            assert_eq!(centred, Vec::from_iter(expected));
            let place = x.iter().position(|it| Some(it) == x.iter().max()).unwrap();
            assert_eq!(facts, [2, place as u32, 1]);
        }
        Ok(())
    });
}

/// Hands each item's values to the next item.
#[kernel_fn]
fn rotate<const N: usize>(group: Group, values: &mut PerItem<[u32; N]>) {
    let mut staged = group.shared::<u32>(64);
    for k in 0..N {
        for item in group.items() {
            staged[(item + 1) % group.size()] = values[k];
        }
        group.barrier();
        for item in group.items() {
            values[k] = staged[item];
        }
        group.barrier();
    }
}

#[kernel_fn]
fn for_each_item(group: Group, store: impl Fn(u32)) {
    for item in group.items() {
        store(group.index() * group.size() + item);
    }
}

#[kernel_fn]
fn write_out(group: Group, to: &mut [u32], values: &PerItem<[u32; 2]>) {
    for_each_item(group, |at| to[at] = 1_000_000);
    for item in group.items() {
        to[group.index() * group.size() + item] += values[0] + values[1];
    }
}

#[kernel(group_size = SIZE)]
fn pass_round<const SIZE: usize>(group: Group, turns: u32, results: &mut [u32]) {
    let mut values = group.per_item([0u32; 2]);
    for item in group.items() {
        values[0] = item;
        values[1] = 1000 * item;
    }
    for _ in 0..turns {
        rotate::<2>(group, &mut values);
    }
    write_out(group, results, &values);
}

#[test]
fn one_helper_serves_groups_of_any_size() {
    fn check<const SIZE: usize>(device: &Device) -> xpu::Result<()> {
        let mut results = device.zeros(2 * SIZE)?;
        // SAFETY: each item writes its own result, and the shared array has room for the group.
        unsafe { pass_round::launch::<SIZE>(&device.queue(), 2, 3, &mut results)? };
        let expected = (0..2 * SIZE).map(|at| 1_000_000 + 1001 * ((at + SIZE - 3) % SIZE) as u32);
        assert_eq!(results.to_vec()?, Vec::from_iter(expected));
        Ok(())
    }
    everywhere(|device| check::<5>(device).and(check::<64>(device)));
}

#[kernel_fn]
fn find(limit: u32, holds: impl Fn(u32, u32) -> bool) -> Option<(u32, u32)> {
    for a in 1..limit {
        let mut b = 1;
        while b <= a {
            if holds(a, b) {
                return Some((a, b));
            }
            b += 1;
        }
    }
    None
}

#[kernel_fn]
fn twice<T: Number>(x: T, step: impl Fn(T) -> T) -> T {
    step(step(x))
}

#[kernel_fn]
fn four_times(x: u32, step: impl Fn(u32) -> u32) -> u32 {
    twice(twice(x, &step), step)
}

#[kernel_fn]
fn factors(product: u32) -> u32 {
    match find(7, |a, b| a * b == product) {
        Some((a, b)) => four_times(10 * a + b, |x| x + 100),
        None => 0,
    }
}

#[kernel_fn]
fn flat_index(item: Item) -> u32 {
    item.y() * item.width() + item.x()
}

#[kernel]
fn factorise(item: Item, result: &mut u32) {
    *result = factors(flat_index(item));
}

#[test]
fn helpers_call_closures_and_return_early() {
    let expected = [0, 411, 421, 431, 422, 451, 432, 0, 442, 433, 452, 0];
    assert_eq!(Vec::from_iter((0..12).map(factors)), expected);
    assert_eq!(twice(3.0, |x: f32| x * x), 81.0);
    on_npus_too(|device| {
        let mut results = device.zeros(12)?;
        factorise::launch(&device.queue(), [4, 3], &mut results)?;
        assert_eq!(results.to_vec()?, expected);
        Ok(())
    });
}

#[kernel_fn]
fn call_as_a_group(_row: Row, action: impl Fn()) {
    action();
}

#[kernel]
fn counts_as_a_group(row: Row, counts: &[Atomic<u32>]) {
    call_as_a_group(row, || {
        counts[0].atomic_add(1);
    });
}

#[test]
fn a_whole_group_cannot_call_a_closure_that_writes() {
    everywhere(|device| {
        let launched = counts_as_a_group::launch(&device.queue(), 1, &mut device.zeros(1)?);
        let message = launched.unwrap_err().to_string();
        assert!(message.contains("inside a block over items"), "{message}");
        Ok(())
    });
}
