//! Each kind of mistake stops the run and is explained.

use xpu_npu::emulator::{Actor, Cause, Diagnosis};
use xpu_npu::format::Image;
use xpu_npu::harness::{Options, Test, Tolerance};
use xpu_npu::{Binary, Tile};

use crate::array::Script;
use crate::kernels::{add_one, one_core, sums, words};
use crate::support::{passes, run, run_with, says, stopped};

const CORE: Tile = Tile::core(0, 0);

fn after_replacing(old: &str, new: &str) -> Diagnosis {
    let options = Options { max_bundles: 100_000, ..Options::default() };
    stopped(run_with(&sums(256, |_| 1), &one_core(|source| source.replace(old, new)), options))
}

#[test]
fn a_missing_release_is_a_circle_that_names_the_lock() {
    let diagnosis = after_replacing("release input, r8", "");
    assert_eq!((diagnosis.cause, diagnosis.actor), (Cause::Deadlock, Actor::Core(CORE)));
    let text = diagnosis.to_string();
    for line in [
        "deadlock: core (0,2) waits in a circle with tile (0,2) S2MM 0\n",
        "the host waits for a token from shim (0,0) S2MM 0\n",
        "waits for 512 of 1024 bytes from tile (0,2) MM2S 0\n",
        "waits for lock 1 of tile (0,2) to reach 1 (it is 0), which tile (0,2) S2MM 0 releases\n",
        "waits for lock 0 of tile (0,2) to reach 1 (it is 0), which core (0,2) could release but never has",
    ] {
        assert!(text.contains(line), "{line}\n{text}");
    }
}

#[test]
fn a_core_that_ends_early_is_the_cause() {
    let text = after_replacing("j #object", "done").to_string();
    assert!(
        text.starts_with("deadlock: core (0,2) at") && text.contains("has ended its program\n"),
        "{text}"
    );
}

#[test]
fn a_runaway_core_and_a_busy_array_that_gets_nowhere_are_stopped() {
    let alone = after_replacing(
        "add r0, r0, #-1",
        "mova r0, #1 \n movxm p0, #0x70000 \n movxm p1, #0x70000",
    );
    assert_eq!((alone.cause, alone.actor), (Cause::Runaway, Actor::Core(CORE)));
    let busy = after_replacing("event #1", "spin: mova r3, #0 \n rel #60, r3 \n j #spin");
    assert_eq!((busy.cause, busy.actor), (Cause::Runaway, Actor::Host));
    assert!(busy.waiters[0].state.contains("is running"));
}

#[test]
fn a_bad_access_names_the_core_and_the_address() {
    let diagnosis = after_replacing("event #0", "movxm p0, #0x50000");
    assert_eq!((diagnosis.cause, diagnosis.actor), (Cause::CoreFault, Actor::Core(CORE)));
    assert!(diagnosis.reason.contains("0x50000"), "{diagnosis}");
    assert!(after_replacing("event #0", "rel #3, r2").reason.contains("lock 3 belongs to no"));
}

#[test]
fn a_broken_route_is_followed_to_where_it_ends() {
    let Binary { image, instructions } = add_one();
    let mut setup = Script(image.configuration("").unwrap().to_vec());
    setup.set(CORE, 0x3_F004, &[0]);
    let binary = Binary {
        image: Image::from_operations(xpu_npu::Generation::Npu1, &setup.0, 1).unwrap(),
        instructions,
    };
    let text = stopped(run(&sums(256, |_| 1), &binary)).to_string();
    assert!(
        text.starts_with("deadlock: tile (0,2) S2MM 0") && text.contains("no route feeds"),
        "{text}"
    );
}

#[test]
fn a_stop_still_writes_the_dump_and_the_timeline() {
    let folder = tempfile::tempdir().unwrap();
    let timeline = folder.path().join("timeline.json");
    let options = Options {
        dump: Some(folder.path().into()),
        timeline: Some(timeline.clone()),
        ..Options::default()
    };
    stopped(run_with(
        &sums(256, |_| 1),
        &one_core(|source| source.replace("j #object", "done")),
        options,
    ));
    let memory = std::fs::read(folder.path().join("memory_0_2.bin")).unwrap();
    assert_eq!(memory[0x504..0x508], words(66)[65].to_le_bytes());
    let state = std::fs::read_to_string(folder.path().join("state.txt")).unwrap();
    assert!(state.contains("has ended its program") && state.contains(" r8 "), "{state}");
    let timeline: serde_json::Value =
        serde_json::from_slice(&std::fs::read(timeline).unwrap()).unwrap();
    let events = timeline["traceEvents"].as_array().unwrap();
    let count = |name: &str| events.iter().filter(|event| event["name"] == name).count();
    assert_eq!((count("event 0"), count("waiting for lock 1 of tile (0,2)")), (1, 1));
}

#[test]
fn statistics_count_one_run() {
    let statistics = passes(&sums(256, |_| 1), &add_one(), 3).statistics.unwrap();
    assert!(statistics.channels.iter().map(|channel| channel.bytes).eq([1024; 4]));
    let core = &statistics.cores[0];
    assert!((5 * 256..30 * 256).contains(&core.bundles), "{statistics}");
    // The core waits for the first object to come in, and the host for the last to go out.
    assert!(
        core.lock_stalls.cycles >= 64 && statistics.cycles >= core.bundles + 2 * 50,
        "{statistics}"
    );
}

#[test]
fn a_wrong_result_in_any_run_counts_and_no_check_is_no_pass() {
    // Wrong for the first object of the first run only.
    let binary = one_core(|source| {
        source.replace("movxm r2, #AMOUNT", "mova r2, #5").replace("event #1", "mova r2, #1")
    });
    let options = Options { warmup: 1, iterations: 2, ..Options::default() };
    let outcome = run_with(&sums(256, |_| 1), &binary, options).unwrap();
    assert_eq!(
        (outcome.verdict.checked, outcome.verdict.errors, outcome.seconds.len()),
        (768, 64, 2)
    );
    assert_eq!(outcome.verdict.examples[0], "buffer 1[0] is 5, not 1");
    assert!(!run(&Test::new().input(&words(256)).output::<u32>(256), &add_one()).unwrap().passed());
    let unverified = Options { verify: false, ..Options::default() };
    assert!(!run_with(&sums(256, |_| 1), &add_one(), unverified).unwrap().passed());
}

#[test]
fn a_request_that_cannot_work_is_refused_before_the_run() {
    let (binary, input) = (add_one(), || Test::new().input(&words(256)));
    says(run(&input(), &binary), "needs 2 buffers, but got 1");
    says(run(&input().output::<u32>(255), &binary), "buffer 1 has 1020 bytes");
    says(run(&input().output::<u32>(usize::MAX), &binary), "the limit is");
    says(
        run(&(0..5).fold(input(), |test, _| test.output::<u32>(256)), &binary),
        "at most 5 buffers",
    );
    let with = |options| run_with(&sums(256, |_| 1), &binary, options);
    says(with(Options { iterations: 0, ..Options::default() }), "at least one iteration");
    says(
        with(Options { kernel: "gemm".into(), ..Options::default() }),
        "the xclbin has [\"MLIR_AIE\"]",
    );
}

#[test]
fn a_tolerance_scales_with_the_sum_and_never_hides_nan_or_infinity() {
    let tolerance = Tolerance::relative(0.01);
    assert!(tolerance.accepts(101.9f32, 100.0) && !tolerance.accepts(102.1f32, 100.0));
    assert!(tolerance.accepts(f32::NAN, f32::NAN) && !tolerance.accepts(f32::NAN, 1.0));
    assert!(
        tolerance.accepts(f32::INFINITY, f32::INFINITY)
            && !tolerance.accepts(f32::MAX, f32::INFINITY)
    );
    assert!(!Tolerance::EXACT.accepts(u64::MAX, u64::MAX - 1));
}
