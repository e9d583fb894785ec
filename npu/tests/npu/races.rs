//! Other orders of cores and DMAs, and mistakes that a run's end shows.

use xpu_npu::builder::{Design, Fifo};
use xpu_npu::format::{Instructions, Operation};
use xpu_npu::harness::{Options, Test};
use xpu_npu::{Binary, Generation, Tile, designs, emulator_device_of};

use crate::array::{MEMORY, RECEIVE, SEND, Script, buffered};
use crate::kernels::{add_one, one_core, streams, sums, words};
use crate::support::{passes, run, run_with, says, stopped};

fn in_other_orders() -> Options {
    Options { orders: 8, ..Options::default() }
}

#[test]
fn a_release_before_the_stores_passes_in_one_order_and_not_in_all() {
    let early = one_core(|source| {
        source.replace("release output, r9", "").replace("event #0", "release output, r9")
    });
    passes(&sums(256, |_| 1), &early, 2);
    // Without a check of its own, the run is still held to the usual order's results.
    let unchecked = Test::new().input(&words(256)).output::<u32>(256);
    let verdict = run_with(&unchecked, &early, in_other_orders()).unwrap().verdict;
    assert!(verdict.errors > 0 && verdict.examples[0].contains("a race: "), "{verdict:?}");
    assert!(!run_with(&unchecked, &add_one(), in_other_orders()).unwrap().passed());
}

#[test]
fn designs_without_races_give_one_result_in_every_order() {
    for generation in Generation::ALL {
        for name in ["reduce-add", "vector-add", "matmul"] {
            let built_in = designs::find(name).unwrap();
            let is_side = |key: &&str| ["m", "k", "n"].contains(key);
            let sides = built_in.parameters.iter().map(|(key, _)| *key).filter(is_side);
            let sizes = Vec::from_iter(sides.map(|key| (key.to_owned(), 128)));
            let design = built_in.design_for(generation, &sizes).unwrap();
            let (device, test) =
                (emulator_device_of(generation).unwrap(), built_in.test(&sizes, 1));
            let outcome = test.unwrap().run(&device, &design.build().unwrap(), &in_other_orders());
            let outcome = outcome.unwrap();
            assert!(
                outcome.passed() && outcome.warnings.is_empty(),
                "{name}: {:?}",
                outcome.verdict
            );
        }
    }
}

/// `add_one`, whose core has a frame of this size while it works on an object.
fn with_frame(bytes: u32, body: &str) -> Binary {
    let push = format!("movxm sp, #STACK \n paddb [sp], #{bytes} \n {body}");
    let pop = format!("paddb [sp], #-{bytes}");
    one_core(|source| source.replace("event #0", &push).replace("event #1", &pop))
}

#[test]
fn a_stack_that_grows_into_a_buffer_is_named() {
    passes(&sums(256, |_| 1), &with_frame(1024, ""), 2);
    let text = "the stack of core (0,2) has grown to 1056 bytes, into the buffer of descriptor 0";
    let warnings = run(&sums(256, |_| 1), &with_frame(1056, "")).unwrap().warnings;
    assert!(warnings[0].starts_with(text), "{warnings:?}");
    // It returns to an address that the input has overwritten.
    let diagnosis =
        stopped(run(&sums(256, |_| 1), &with_frame(1056, "lda lr, [sp, #-28] \n ret lr")));
    assert!(diagnosis.reason.contains(text), "{diagnosis}");
}

#[test]
fn a_stream_that_is_larger_than_its_design_is_named() {
    let mut wide = Design::new();
    let (shim, memory) = (Tile::shim(2), Tile::memory(2));
    let up = wide.fifo(Fifo::new("up", 256, shim, [memory]));
    let down = wide.fifo(Fifo::new("down", 256, memory, [shim]));
    wide.forward(up, down);
    streams(&mut wide, up, down, 256);
    let instructions = wide.build().unwrap().instructions;
    let mixed = Binary { instructions, ..add_one() };
    says(run(&sums(256, |_| 1), &mixed), "uses 3 columns, and the design has 1");

    let mut long = Script::default();
    long.transfer(SEND[0], 0, (0, 0), 1024, 0).transfer(RECEIVE[0], 1, (1, 0), 64, 0).wait(0);
    let binary = buffered(0x8_0000, 64).set(MEMORY, 0xC_0000, &[1]).with(&long);
    let warnings =
        run(&Test::new().input(&words(1024)).output::<u32>(64), &binary).unwrap().warnings;
    assert!(warnings[0].starts_with("the stream sends more than the design takes"), "{warnings:?}");
}

#[test]
fn a_kernel_that_reads_past_its_buffer_is_stopped_only_if_that_changes_a_result() {
    let summing = |step: &str| {
        let read_on = format!(
            "movxm p2, #0x7f000 \n movxm r3, #512 \n far: \n lda r4, [p2], #4 \n {step}
             add r3, r3, #-1 \n jnz r3, #far \n event #0"
        );
        let binary = one_core(|source| source.replace("event #0", &read_on));
        with_a_descriptor_at(binary, 0xf000, 1024)
    };
    passes(&sums(256, |_| 1), &summing(""), 2);
    let diagnosis = stopped(run(&sums(256, |_| 1), &summing("add r2, r2, r4")));
    let text = "reads 2048 bytes from 0x7f000, where descriptor 15 has only 1024";
    assert!(diagnosis.reason.contains(text), "{diagnosis}");
}

/// Has the stream set up one more descriptor in the core's tile.
fn with_a_descriptor_at(binary: Binary, address: u32, bytes: u32) -> Binary {
    let last = 2 << 20 | 0x1_d1e0;
    let words = vec![(address / 4) << 14 | (bytes / 4), 0, 0, 0, 0, 1 << 25];
    let mut operations = vec![Operation::BlockWrite { address: last, words }];
    operations.extend_from_slice(binary.instructions.operations());
    let instructions = Instructions::from_operations(Generation::Npu1, &operations, 1).unwrap();
    Binary { instructions, ..binary }
}
