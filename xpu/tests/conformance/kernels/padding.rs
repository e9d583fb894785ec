//! Structs with padding, in buffers, parameters and shared arrays.

use xpu::prelude::*;

use super::everywhere;

#[kernel_struct]
#[derive(Debug, Clone, Copy, PartialEq)]
struct Tagged<T> {
    tag: u8,
    value: T,
}

#[kernel_struct]
#[derive(Debug, PartialEq)]
struct Record {
    kind: u8,
    key: u64,
    pair: [Tagged<i32>; 2],
    weight: f16,
    phase: c32,
    last: i8,
}

fn record(seed: u8) -> Record {
    let tagged = |tag| Tagged { tag, value: -i32::from(seed) << 20 };
    Record {
        kind: seed,
        key: u64::from(seed) << 40 | 5,
        pair: [tagged(seed), tagged(!seed)],
        weight: f16::from_f32(seed.into()),
        phase: c32::new(seed.into(), -1.0),
        last: -(seed as i8),
    }
}

#[kernel]
fn mix(item: Item, all: &[Record], given: Record, own: &mut Record) {
    own.key = all[item.index() / 2].key + given.key;
    own.pair[1] = given.pair[item.index() % 2];
    own.phase += given.phase;
    own.last += given.last + all[item.index()].pair[0].tag as i8;
}

#[test]
fn a_struct_with_padding_is_filled_passed_read_and_written() {
    everywhere(|device| {
        let (queue, all) = (device.queue(), Vec::from_iter((0..70).map(record)));
        let (given, mut mixed) = (record(9), device.zeros(70)?);
        queue.fill(&mut mixed, record(3))?;
        mix::launch(&queue, 70, &device.upload(&all)?, given, &mut mixed)?;
        for (i, mixed) in mixed.to_vec()?.into_iter().enumerate() {
            let mut expected = record(3);
            expected.key = all[i / 2].key + given.key;
            expected.pair[1] = given.pair[i % 2];
            expected.phase += given.phase;
            expected.last += given.last + i as i8;
            assert_eq!(mixed, expected);
        }
        Ok(())
    });
}

#[kernel(group_size = 8)]
fn reverse(group: Group, all: &mut [Tagged<u64>]) {
    let mut copy = group.shared::<Tagged<u64>>(8);
    for i in group.items() {
        copy[7 - i] = all[i];
    }
    group.barrier();
    for i in group.items() {
        all[i] = copy[i];
    }
}

#[test]
fn a_shared_array_holds_structs_with_padding() {
    everywhere(|device| {
        let all = Vec::from_iter((0..8).map(|tag| Tagged { tag, value: u64::MAX >> tag }));
        let mut reversed = device.upload(&all)?;
        // SAFETY: the one group has an element for each item.
        unsafe { reverse::launch(&device.queue(), 1, &mut reversed)? };
        assert!(reversed.to_vec()?.iter().eq(all.iter().rev()));
        Ok(())
    });
}
