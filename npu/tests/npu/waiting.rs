//! Streams and kernels that synchronise as AMD's own do: by polling, and by resetting locks.

use xpu_npu::Tile;
use xpu_npu::format::Operation;
use xpu_npu::harness::{Options, Test, Tolerance};

use crate::array::{MEMORY, RECEIVE, SEND, SHIM, Script, buffered};
use crate::kernels::{add_one, one_core, sums, words};
use crate::support::{passes, run, run_with, says};

const IS_IDLE: (u32, u32) = (0x78_003C, 0);
const SUCCEEDS: (u32, u32) = (1, 1);

fn poll(stream: &mut Script, tile: Tile, offset: u32, (mask, value): (u32, u32)) {
    stream.0.push(Operation::Poll { address: tile.address(offset), mask, value });
}

fn copy_without_waiting() -> Script {
    let mut stream = Script::default();
    stream.transfer(SEND[0], 0, (0, 0), 64, 0).transfer(RECEIVE[0], 1, (1, 0), 64, 0);
    stream
}

#[test]
fn polling_a_channels_status_waits_for_it() {
    let mut stream = copy_without_waiting();
    poll(&mut stream, SHIM, 0x1_D220, IS_IDLE);
    let mut setup = buffered(0x8_0000, 64);
    says(run(&sums(64, |_| 0), &setup.with(&stream)), "polls the status of shim (0,0) S2MM 0");
    passes(&sums(64, |_| 0), &setup.set(MEMORY, 0xC_0000, &[1]).with(&stream), 2);
}

#[test]
fn the_host_releases_and_acquires_locks() {
    let (release_one, acquire_one) = (0xD_0004, 0xD_03FC);
    let mut stream = copy_without_waiting();
    poll(&mut stream, MEMORY, release_one, SUCCEEDS);
    stream.wait(0);
    poll(&mut stream, MEMORY, acquire_one, SUCCEEDS);
    // The memory tile's channel stops after one buffer, and so leaves the lock to the host.
    let mut setup = buffered(0x8_0000, 64);
    setup.set(MEMORY, 0xA_0004, &[0x2_0000]);
    passes(&sums(64, |_| 0), &setup.with(&stream), 1);
    poll(&mut stream, MEMORY, acquire_one, SUCCEEDS);
    says(
        run(&sums(64, |_| 0), &setup.with(&stream)),
        "the host waits for lock 0 of memory tile (0,1) to reach 1 (it is 0)",
    );
}

#[test]
fn an_empty_descriptor_needs_no_address() {
    let mut setup = buffered(0x8_0000, 64);
    let releases_lock_0 = [0, 0, 0, 0, 0, 0, 0, 0x8140_0000];
    setup.set(MEMORY, 0xA_0040, &releases_lock_0).set(MEMORY, 0xA_0644, &[2]);
    passes(&sums(64, |_| 0), &setup.with(copy_without_waiting().wait(0)), 2);
}

#[test]
fn dmas_act_on_a_release_before_the_core_resets_the_lock() {
    let full = 0x8_0000 + 0x1_F030;
    let reset = format!("movxm p3, #{full} \n mova r3, #0 \n st.tm r3, [p3] \n j #object");
    passes(&sums(256, |_| 1), &one_core(|source| source.replace("j #object", &reset)), 2);
}

#[test]
fn a_buffer_that_is_half_unused_is_refused_and_a_smaller_excess_is_warned_of() {
    let warnings = |test: Test| run(&test, &add_one()).unwrap().warnings;
    for (counts, buffer) in [([512, 256], "buffer 0"), ([256, 512], "buffer 1")] {
        let test = Test::new().input(&words(counts[0])).output::<u32>(counts[1]);
        let text = format!("{buffer} has 2048 bytes, but the instruction stream uses only 1024");
        says(run(&test, &add_one()), &text);
    }
    let padded = warnings(Test::new().input(&words(300)).output::<u32>(256));
    assert!(padded.len() == 1 && padded[0].contains("uses only 1024"), "{padded:?}");
    let unused = warnings(sums(256, |_| 1).input(&[0u8]).input(&words(256)));
    assert!(unused.len() == 1 && unused[0].starts_with("buffer 3"), "{unused:?}");

    let mut upper_half = Script::default();
    upper_half.transfer(SEND[0], 0, (0, 256), 64, 0).transfer(RECEIVE[0], 1, (1, 0), 64, 0).wait(0);
    let binary = buffered(0x8_0000, 64).set(MEMORY, 0xC_0000, &[1]).with(&upper_half);
    let test = Test::new().input(&words(128)).expect(&words(128)[64..], Tolerance::EXACT);
    says(run(&test, &binary), "uses only 256");
    let meant = run_with(&test, &binary, Options { partial_buffers: true, ..Options::default() });
    assert!(meant.is_ok_and(|outcome| outcome.passed() && outcome.warnings.is_empty()));
}
