//! Operations within subgroups of any width, on per-item arrays, and on a value's bytes.

use xpu::kernel::repack;
use xpu::prelude::*;

use super::everywhere;
use crate::support::random_words;

const SIZE: usize = 128;

#[kernel_struct]
#[derive(Debug, PartialEq)]
struct Mixed {
    wide: i64,
    float: f32,
    short: i16,
    bytes: [u8; 2],
}

#[kernel(group_size = SIZE)]
fn exchange<const WIDTH: usize>(row: Row, words: &[u32], results: &mut [[u32; 10]]) {
    let words = row.of(words);
    let mut word = row.per_item(0u32);
    for i in row.items() {
        word = words[i];
    }
    let sum = row.subgroups(WIDTH).sum(word);
    let least = row.subgroups(WIDTH).min(word as i16);
    let greatest = row.subgroups(WIDTH).max((word >> 8) as f32);
    let before = row.subgroups(WIDTH).exclusive_sum(word as u64);
    let through = row.subgroups(WIDTH).inclusive_sum(word as u8);
    let picked = row.subgroups(WIDTH).shuffle((word as u8, !word, word > 1 << 31), word);
    let opposite = row.subgroups(WIDTH).shuffle_xor(word, 37);
    let earlier = row.subgroups(WIDTH).shuffle_up(word, word % 40);
    let later = row.subgroups(WIDTH).shuffle_down(word, 3);
    for i in row.items() {
        results[i] = [
            sum,
            least as u32,
            greatest as u32,
            (before >> 8) as u32,
            through as u32,
            picked.0 as u32 + picked.2 as u32,
            picked.1,
            opposite,
            earlier,
            later,
        ];
    }
}

fn expected_of_lane(words: &[u32], lane: usize) -> [u32; 10] {
    let (width, own) = (words.len(), words[lane] as usize);
    let sum = |words: &[u32]| words.iter().map(|&it| u64::from(it)).sum::<u64>();
    let picked = words[own % width];
    [
        sum(words) as u32,
        words.iter().map(|&it| it as i16).min().unwrap() as u32,
        words.iter().max().unwrap() >> 8,
        (sum(&words[..lane]) >> 8) as u32,
        sum(&words[..=lane]) as u32 & 255,
        (picked & 255) + u32::from(picked > 1 << 31),
        !picked,
        words[(lane ^ 37) % width],
        words[lane.checked_sub(own % 40).unwrap_or(lane)],
        *words.get(lane + 3).unwrap_or(&words[lane]),
    ]
}

fn check_exchange<const WIDTH: usize>(device: &Device) -> xpu::Result<()> {
    let words = random_words(WIDTH as u64, 2 * SIZE);
    let mut results = device.zeros(words.len())?;
    exchange::launch::<WIDTH>(&device.queue(), 2, &device.upload(&words)?, &mut results)?;
    let lanes =
        words.chunks(WIDTH).flat_map(|it| (0..WIDTH).map(|lane| expected_of_lane(it, lane)));
    assert_eq!(results.to_vec()?, lanes.collect::<Vec<_>>(), "width {WIDTH}");
    Ok(())
}

#[test]
fn lanes_exchange_values_below_at_and_above_the_hardware_s_width() {
    everywhere(|device| {
        check_exchange::<1>(device)?;
        check_exchange::<8>(device)?;
        check_exchange::<32>(device)?;
        check_exchange::<128>(device)
    });
}

/// Each item's ballot is about its neighbour's word, which it reads from shared memory.
#[kernel(group_size = ITEMS)]
fn vote<const ITEMS: usize, const WIDTH: usize>(group: Group, words: &[u32], ballots: &mut [u64]) {
    let mut near = group.shared::<u32>(ITEMS);
    let mut neighbour = group.per_item(0u32);
    for i in group.items() {
        near[i] = words[i];
        neighbour = i ^ 1;
    }
    group.subgroups(WIDTH).barrier();
    let odd = group.subgroups(WIDTH).ballot(near[neighbour] % 2 == 1);
    group.fence();
    for i in group.items() {
        ballots[i] = odd;
    }
}

fn check_vote<const ITEMS: usize, const WIDTH: usize>(device: &Device) -> xpu::Result<()> {
    let words = random_words(3, ITEMS);
    let mut ballots = device.zeros(ITEMS)?;
    // SAFETY: each item has a word and a ballot, and its neighbour is in its subgroup.
    unsafe {
        vote::launch::<ITEMS, WIDTH>(&device.queue(), 1, &device.upload(&words)?, &mut ballots)?
    };
    let bit = |first: usize, lane: usize| u64::from(words[(first + lane) ^ 1] % 2) << lane;
    let ballot = |item: usize| (0..WIDTH).map(|lane| bit(item - item % WIDTH, lane)).sum::<u64>();
    assert_eq!(ballots.to_vec()?, (0..ITEMS).map(ballot).collect::<Vec<_>>(), "width {WIDTH}");
    Ok(())
}

#[test]
fn a_ballot_has_a_bit_for_each_lane() {
    everywhere(|device| {
        check_vote::<64, 4>(device)?;
        check_vote::<48, 16>(device)?;
        check_vote::<128, 32>(device)?;
        check_vote::<128, 64>(device)
    });
}

#[test]
fn a_width_that_does_not_fit_is_refused() {
    everywhere(|device| {
        let uneven = vote::definition::<48, 32>().compile(device).unwrap_err();
        assert!(uneven.to_string().contains("48 items has no subgroups of 32"), "{uneven}");
        let wide = vote::definition::<128, 128>().compile(device).unwrap_err();
        assert!(wide.to_string().contains("a ballot has 64 bits"), "{wide}");
        Ok(())
    });
}

#[kernel(group_size = 64)]
fn columns<const N: usize>(row: Row, table: &[[i32; N]], results: &mut [[i32; N]; 2]) {
    let mut own = row.per_item([0i32; N]);
    for i in row.items() {
        for k in 0..N {
            own[k] = table[i][k];
        }
    }
    *results = [row.sum(own), row.max(own)];
}

fn check_columns<const N: usize>(device: &Device) -> xpu::Result<()> {
    let words = random_words(5, 64 * N);
    let table: &[[i32; N]] = xpu::bytemuck::cast_slice::<_, i32>(&words).as_chunks().0;
    let mut results = device.zeros(1)?;
    columns::launch::<N>(&device.queue(), 1, &device.upload(table)?, &mut results)?;
    let fold = |combine: fn(i32, i32) -> i32| {
        std::array::from_fn(|k| table.iter().map(|it| it[k]).reduce(combine).unwrap())
    };
    assert_eq!(results.to_vec()?, [[fold(i32::wrapping_add), fold(i32::max)]]);
    Ok(())
}

#[test]
fn per_item_arrays_combine_element_by_element() {
    everywhere(|device| check_columns::<12>(device).and(check_columns::<64>(device)));
}

#[kernel]
fn repacked(_item: Item, mixed: &Mixed, words: &mut [u32; 5], cut: &mut Mixed) {
    *words = repack::<Mixed, [u32; 5]>(*mixed);
    *cut = repack::<[u16; 7], Mixed>(repack::<[u32; 5], [u16; 7]>(*words));
}

#[test]
fn repacking_keeps_the_bytes() {
    everywhere(|device| {
        let mixed = Mixed { wide: -2, float: 1.5, short: -3, bytes: [1, 2] };
        let (mut words, mut cut) = (device.zeros(1)?, device.zeros(1)?);
        repacked::launch(&device.queue(), 1, &device.upload(&[mixed])?, &mut words, &mut cut)?;
        assert_eq!(words.to_vec()?, [[!1, !0, 0x3fc0_0000, 0x0201_fffd, 0]]);
        assert_eq!(cut.to_vec()?, [Mixed { bytes: [0, 0], ..mixed }]);
        Ok(())
    });
}
