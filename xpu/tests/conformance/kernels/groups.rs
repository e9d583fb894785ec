//! Group kernels: shared memory, per-item state, operations across items, and atomics.

use xpu::prelude::*;

use super::everywhere;
use crate::support::{random_words, scaled};

const TILE: PerDevice = PerDevice::new(24, 16);

#[kernel(group_size = 64)]
fn transpose(group: Group, from: &[u32], to: &mut [u32], rows: u32, columns: u32) {
    const PITCH: u32 = TILE + 1;
    let mut tile = group.shared::<u32>(TILE * PITCH);
    let (top, left) = (group.y() * TILE, group.x() * TILE);
    let (height, width) = (TILE.min(rows - top), TILE.min(columns - left));
    for (y, x) in group.tile(0..height, 0..width) {
        tile[y * PITCH + x] = from[(top + y) * columns + left + x];
    }
    group.barrier();
    for (x, y) in group.tile(left..left + width, top..top + TILE) {
        if y >= rows {
            continue;
        }
        put(to, x * rows + y, &tile, (y - top) * PITCH + x - left);
    }
}

#[kernel_fn]
fn put(to: &mut [u32], at: u32, from: &[u32], index: u32) {
    to[at] = from[index];
}

#[test]
fn tiles_pass_through_shared_memory() {
    everywhere(|device| {
        for (rows, columns) in [(1, 1), (16, 48), (37, 53)] {
            let values = random_words(8, rows * columns);
            let (from, mut to) = (device.upload(&values)?, device.zeros(values.len())?);
            let groups = [columns, rows].map(|side| side.div_ceil(TILE.on(device) as usize));
            // SAFETY: both buffers hold the matrix, and each group writes its own tile.
            unsafe {
                transpose::launch(
                    &device.queue(),
                    groups,
                    &from,
                    &mut to,
                    rows as u32,
                    columns as u32,
                )?
            };
            let expected = (0..rows * columns).map(|i| values[i % rows * columns + i / rows]);
            assert_eq!(to.to_vec()?, expected.collect::<Vec<_>>());
        }
        Ok(())
    });
}

macro_rules! across_items {
    ($($test:ident: $kernel:ident, $ty:ty, $size:literal;)*) => {$(
        /// Sums the values dealt to each item, then combines and scans those sums.
        #[kernel(group_size = $size)]
        fn $kernel(group: Group, values: &[$ty], totals: &mut [$ty], before: &mut [$ty]) {
            let mut sum = group.per_item(0 as $ty);
            let mut extremes = group.per_item([0 as $ty; 2]);
            for i in group.items(group.index()..values.len()) {
                sum += values[i];
                extremes[0] = extremes[0].min(values[i]);
                extremes[1] = extremes[1].max(values[i]);
            }
            let all = [group.sum(sum), group.min(extremes[0]), group.max(extremes[1]), group.exclusive_sum(&mut sum)];
            for item in group.items() {
                before[group.index() * group.size() + item] = sum;
                if item >= 4 {
                    continue;
                }
                totals[group.index() * 4 + item] = all[item];
            }
        }

        #[test]
        fn $test() {
            everywhere(|device| {
                let values: Vec<$ty> = random_words(9, 700).iter().map(|it| (*it as i8) as $ty).collect();
                let (mut totals, mut before) = (device.zeros(4 * 4)?, device.zeros(4 * $size)?);
                // SAFETY: the outputs have room for four groups, and each item writes its own.
                unsafe { $kernel::launch(&device.queue(), [1, 2, 2], &device.upload(&values)?, &mut totals, &mut before)? };
                let (totals, before) = (totals.to_vec()?, before.to_vec()?);
                for group in 0..4 {
                    let dealt = || values[group..].iter().copied();
                    let extreme = |pick: fn($ty, $ty) -> $ty| dealt().reduce(pick).unwrap();
                    let sum: $ty = dealt().sum();
                    assert_eq!(totals[group * 4..][..4], [sum, extreme(<$ty>::min), extreme(<$ty>::max), sum]);
                    for item in 0..$size {
                        let earlier = dealt().enumerate().filter(|(i, _)| i % $size < item);
                        assert_eq!(before[group * $size + item], earlier.map(|(_, it)| it).sum::<$ty>());
                    }
                }
                Ok(())
            });
        }
    )*};
}

across_items! {
    reductions_and_scans_of_f32: combine_f32, f32, 128;
    reductions_and_scans_of_i64: combine_i64, i64, 64;
    reductions_and_scans_in_a_group_of_odd_size: combine_i32, i32, 37;
}

#[kernel]
fn histogram(group: Group, values: &[u32], bins: &mut [u32], summary: &mut [i32]) {
    let mut local = group.shared::<u32>(16);
    for bin in group.items(0..16) {
        local[bin] = 0;
    }
    group.barrier();
    let first = group.index() * 1000;
    for i in group.items(first..(first + 1000).min(values.len())) {
        local[values[i] % 16].atomic_add(1);
        let value = values[i] as i32;
        summary[0].atomic_min(value);
        summary[1].atomic_max(value);
        summary[2].atomic_xor(value);
        summary[3].atomic_or(value & 0x1111);
        summary[4].atomic_and(value | 0x1111);
        summary[5].atomic_sub(2);
        if summary[6].atomic_load() == 0 && summary[6].atomic_compare_swap(0, 5) == 0 {
            summary[7].atomic_store(summary[8].atomic_swap(9) + 1);
            summary[9].atomic_add(1);
        }
    }
    group.barrier();
    for bin in group.items(0..16) {
        bins[bin].atomic_add(local[bin]);
    }
}

#[test]
fn atomics_lose_no_update() {
    everywhere(|device| {
        let values = random_words(10, scaled(device, 300_001));
        let (mut bins, mut summary) =
            (device.zeros(16)?, device.upload(&[0, 0, 0, 0, -1, 0, 0, 0, 41, 0])?);
        // SAFETY: the indices are in bounds, and every shared write is atomic.
        unsafe {
            histogram::launch(
                &device.queue(),
                values.len().div_ceil(1000),
                &device.upload(&values)?,
                &mut bins,
                &mut summary,
            )?
        };
        let counts = (0..16).map(|bin| values.iter().filter(|it| *it % 16 == bin).count() as u32);
        assert_eq!(bins.to_vec()?, counts.collect::<Vec<_>>());
        let fold = |combine: fn(i32, i32) -> i32| {
            values.iter().map(|it| *it as i32).reduce(combine).unwrap()
        };
        let count = values.len() as i32;
        assert_eq!(
            summary.to_vec()?,
            [
                fold(i32::min),
                fold(i32::max),
                fold(|a, b| a ^ b),
                0x1111,
                0x1111,
                -2 * count,
                5,
                42,
                9,
                1
            ]
        );
        Ok(())
    });
}

#[kernel(group_size = 32)]
fn reverse_quads<T: Scalar>(group: Group, from: &[T], to: &mut [T]) {
    let mut staged = group.shared::<T>(128);
    if group.index() * 128 >= from.len() {
        return;
    }
    for item in group.items() {
        staged.store(item * 4, from.load::<4>(group.index() * 128 + item * 4));
    }
    group.barrier();
    for item in group.items() {
        let [a, b, c, d] = staged.load::<4>(124 - item * 4);
        to.store(group.index() * 128 + item * 4, [d, c, b, a]);
    }
}

#[test]
fn wide_accesses_move_whole_arrays() {
    fn reverses<T: Scalar>(device: &Device) -> xpu::Result<()> {
        let values: Vec<T> = (0..256u32).map(Scalar::cast).collect();
        let mut to = device.zeros(256)?;
        // SAFETY: both buffers hold two groups' elements, and each index is a multiple of four.
        unsafe { reverse_quads::launch(&device.queue(), 3, &device.upload(&values)?, &mut to)? };
        assert!(to.to_vec()?.iter().eq(values.chunks(128).flat_map(|it| it.iter().rev())));
        Ok(())
    }
    everywhere(|device| {
        reverses::<u8>(device).and(reverses::<f32>(device)).and(reverses::<i64>(device))
    });
}
