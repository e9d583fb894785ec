//! Safe kernels that scatter through `&[Atomic<T>]`.

use xpu::Error;
use xpu::kernel::AtomicNumber;
use xpu::prelude::*;

use super::{everywhere, has_f64};
use crate::support::{random_words, scaled};

#[kernel_fn]
fn deposit<T: AtomicNumber>(grid: &[Atomic<T>], cell: u32, amount: T) {
    grid[cell].atomic_add(amount + amount);
    grid[cell].atomic_sub(amount);
}

#[kernel]
fn scatter<T: AtomicNumber>(item: Item, cell: &u32, grid: &[Atomic<T>], facts: &[Atomic<T>]) {
    let amount = (item.index() % 7) as T;
    deposit(&grid[1..], *cell, amount);
    facts[0].atomic_min(amount + 3 as T);
    facts[1].atomic_max(amount);
    if facts[2].atomic_load() == 0 as T && facts[2].atomic_compare_swap(0 as T, 5 as T) == 0 as T {
        facts[3].atomic_store(facts[4].atomic_swap(9 as T) + 1 as T);
        facts[5].atomic_add(1 as T);
    }
}

fn scatters<T: AtomicNumber>(device: &Device) -> xpu::Result<()> {
    // The small grid gets a copy for each of the CPU's threads, and the large one does not.
    for length in [3, 70_000] {
        let words = random_words(11, scaled(device, 40_001));
        let cells: Vec<_> = words.iter().map(|it| it % length).collect();
        let mut expected = vec![100; length as usize + 1];
        for (item, cell) in (0..).zip(&cells) {
            expected[*cell as usize + 1] += item % 7;
        }
        let typed = |values: &[u32]| values.iter().map(|it| it.cast()).collect::<Vec<T>>();
        let mut grid = device.upload(&typed(&vec![100; expected.len()]))?;
        let mut facts = device.upload(&typed(&[50, 1, 0, 0, 41, 0]))?;
        scatter::launch(
            &device.queue(),
            cells.len(),
            &device.upload(&cells)?,
            &mut grid,
            &mut facts,
        )?;
        assert!(grid.to_vec()? == typed(&expected), "{}", T::DTYPE);
        assert_eq!(facts.to_vec()?, typed(&[3, 6, 5, 42, 9, 1]));
    }
    Ok(())
}

#[test]
fn no_update_is_lost_in_any_type() {
    everywhere(|device| {
        scatters::<f32>(device)?;
        scatters::<i32>(device)?;
        scatters::<i64>(device)?;
        scatters::<u64>(device)?;
        if has_f64(device) { scatters::<f64>(device) } else { Ok(()) }
    });
}

#[kernel]
fn draw_tickets(item: Item, counter: &[Atomic<u64>], bits: &[Atomic<u64>], ticket: &mut u64) {
    *ticket = counter[0].atomic_add(1 << 32);
    bits[0].atomic_or(1 << item.index() % 64);
    bits[1].atomic_and(!(1 << item.index() % 60));
    bits[2].atomic_xor(1 << 40);
}

#[test]
fn old_values_are_each_seen_once() {
    everywhere(|device| {
        let count = scaled(device, 30_000) as u64 | 1;
        let (mut counter, mut tickets) = (device.zeros(1)?, device.zeros(count as usize)?);
        let mut bits = device.upload(&[0, u64::MAX, 0])?;
        draw_tickets::launch(&device.queue(), count, &mut counter, &mut bits, &mut tickets)?;
        let mut tickets = tickets.to_vec()?;
        tickets.sort_unstable();
        assert!(tickets.into_iter().eq((0..count).map(|it| it << 32)));
        assert_eq!(bits.to_vec()?, [u64::MAX, 15 << 60, 1 << 40]);
        Ok(())
    });
}

#[kernel]
fn mark(_item: Item, cell: i32, marks: &[Atomic<f32>]) {
    marks[cell].atomic_add(1.0);
}

#[test]
fn a_bad_index_writes_nowhere() {
    everywhere(|device| {
        let (queue, mut marks) = (device.new_queue()?, device.zeros::<f32>(8)?);
        for (part, cell) in [(2..5, 3), (2..5, -1), (4..4, 0)] {
            let launched = mark::launch(&queue, 100, cell, marks.slice_mut(part)?);
            assert!(matches!(
                launched.and_then(|()| queue.finish()),
                Err(Error::KernelFault { .. })
            ));
        }
        assert_eq!(marks.to_vec()?, [0.0; 8]);
        Ok(())
    });
}

#[kernel(group_size = 32)]
fn sum_in_shared(group: Group, totals: &mut [f32]) {
    let mut sums = group.shared::<f32>(2);
    for i in group.items(0..2) {
        sums[i] = 0.0;
    }
    group.barrier();
    for i in group.items(0..100) {
        sums[i % 2].atomic_add(i as f32);
    }
    group.barrier();
    for i in group.items(0..2) {
        totals[i].atomic_add(sums[i]);
    }
}

#[test]
fn shared_arrays_have_float_atomics() {
    everywhere(|device| {
        let mut totals = device.zeros(2)?;
        // SAFETY: there are two totals, and every shared write is atomic.
        unsafe { sum_in_shared::launch(&device.queue(), 3, &mut totals)? };
        assert_eq!(totals.to_vec()?, [3.0 * 2450.0, 3.0 * 2500.0]);
        Ok(())
    });
}
