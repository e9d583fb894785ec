//! The checked mode finds a missing barrier.

use xpu::prelude::*;

use super::checked_cpu;
use super::faults::message;

#[kernel_fn]
fn peek(tile: &[u32], index: u32) -> u32 {
    tile[index]
}

#[kernel(group_size = 8)]
fn rotate_twice(group: Group, to: &mut [u32], barriers: u32) {
    let mut tile = group.shared::<u32>(16);
    for round in 0..2 {
        for i in group.items(0..16) {
            tile[i] = i + round;
        }
        // An item may read what it wrote itself.
        for i in group.items(0..8) {
            to[i] = tile[i + 8];
        }
        if barriers > 0 {
            group.barrier();
        }
        for i in group.items(0..16) {
            to[i] = peek(&tile, (i + 1) % 16);
        }
        if barriers > 1 {
            group.barrier();
        }
    }
}

#[test]
fn in_a_shared_array() -> xpu::Result<()> {
    let device = checked_cpu();
    // SAFETY: on the CPU one thread runs the group, so nothing really races.
    let run = |barriers| unsafe {
        rotate_twice::launch(&device.queue(), 1, &mut device.zeros(16)?, barriers)
    };
    let read =
        "item 0 of group 0 used index 1 of `tile`, which the group's item 1 wrote with no barrier";
    assert!(message(run(0)).contains(read));
    assert!(
        message(run(1))
            .contains("index 0 of `tile`, which the group's item 7 read with no barrier")
    );
    run(2)
}

#[kernel(group_size = 8)]
fn shift_in_place(group: Group, all: &mut [u32], waits: bool) {
    let own = &mut all[group.index() * 8..];
    let mut next = group.per_item(0);
    for i in group.items() {
        next = own[(i + 1) % 8];
    }
    if waits {
        group.barrier();
    }
    for i in group.items() {
        own[i] = next;
    }
}

#[test]
fn in_a_buffer() -> xpu::Result<()> {
    let device = checked_cpu();
    // SAFETY: on the CPU one thread runs the group, so nothing really races.
    let run = |waits| unsafe {
        let mut all = device.upload(&Vec::from_iter(0..16))?;
        shift_in_place::launch(&device.queue(), 2, &mut all, waits)
    };
    assert!(
        message(run(false)).contains("of `all`, which the group's item 7 read with no barrier")
    );
    run(true)
}

#[kernel(group_size = 8)]
fn count(group: Group, total: &mut [u32], barriers: u32) {
    let mut counter = group.shared::<u32>(1);
    for i in group.items(0..1) {
        counter[i] = 0;
    }
    if barriers > 0 {
        group.barrier();
    }
    for _ in group.items() {
        counter[0].atomic_add(1);
    }
    if barriers > 1 {
        group.barrier();
    }
    for i in group.items(0..1) {
        total[i] = counter[i];
    }
}

#[test]
fn between_atomic_and_plain_accesses() -> xpu::Result<()> {
    let device = checked_cpu();
    // SAFETY: on the CPU one thread runs the group, so nothing really races.
    let run =
        |barriers| unsafe { count::launch(&device.queue(), 1, &mut device.zeros(1)?, barriers) };
    assert!(message(run(0)).contains("`counter`, which the group's item 0 wrote"));
    assert!(message(run(1)).contains("`counter`, which several items wrote"));
    run(2)
}
