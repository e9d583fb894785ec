//! `xpu npu`.

use std::path::Path;

use crate::support::{Ran, command, run, xpu};

fn npu_in(folder: &Path, arguments: &str) -> Ran {
    run(command(format!("npu {arguments}").split_whitespace()).current_dir(folder))
}

/// A folder with the files of `passthrough`, an input, and the size of its buffers.
fn passthrough() -> (tempfile::TempDir, usize) {
    let folder = tempfile::tempdir().unwrap();
    npu_in(folder.path(), "build passthrough -o .").text();
    let found = npu_in(folder.path(), "inspect insts.bin final.xclbin --json").json();
    let bytes = found["buffers"][0]["read"].as_u64().unwrap() as usize;
    std::fs::write(folder.path().join("x.bin"), 1f32.to_le_bytes().repeat(bytes / 4)).unwrap();
    (folder, bytes)
}

const OWN: &str = "run -d npu-emu -x final.xclbin -i insts.bin";

#[test]
fn the_default_design_passes_on_every_bf16() {
    assert!(xpu("npu run").text().ends_with("PASS: 65536 values checked\n"));
    let report = xpu("npu run relu -d npu-emu --iters 2 --warmup 1 --json").json();
    assert_eq!((&report["status"], &report["iterations"]), (&"pass".into(), &2.into()));
    assert!(xpu("npu list --json").json()["designs"].as_array().unwrap().len() >= 8);
}

#[test]
fn npu2_designs_are_built_recognised_run_and_traced() {
    let folder = tempfile::tempdir().unwrap();
    let npu = |line: &str| npu_in(folder.path(), line).text();
    npu("build relu -d npu2-emu --set cores=8 -t 8192 -o .");
    assert!(npu("inspect final.xclbin").contains("npu2"));
    let listing = npu("disasm final.xclbin --tile 7,2");
    assert!(listing.contains("AIE2P") && listing.contains("vldb x0"), "{listing}");
    let report = npu("run relu -x final.xclbin -i insts.bin -t 8192 --timeline t.json");
    assert!(report.contains("npu2-emu") && report.contains("PASS"), "{report}");
    assert!(npu("trace trace.txt -x final.xclbin -i insts.bin").contains("LOCK_STALL"));
    npu_in(folder.path(), "run relu -d npu-emu --set cores=8").is_refused("from 1 to 4");
}

#[test]
fn the_options_of_mlir_aies_test_programs_work() {
    let (folder, _) = passthrough();
    let line = format!(
        "{OWN} passthrough -k MLIR_AIE --verify true --iters 1 --warmup 0 -t 0 --trace_file t.txt"
    );
    let with = |more: &str| npu_in(folder.path(), &format!("{line} {more}")).text();
    assert!(with("-v 1").contains("on locks") && with("-v").contains("on locks"));
    assert!(with("-v 0").contains("PASS") && !with("-v 0").contains("on locks"));
    assert!(!npu_in(folder.path(), "run relu --verify=false").text().contains("PASS"));
}

#[test]
fn a_users_binary_passes_only_when_it_is_checked_and_right() {
    let (folder, bytes) = passthrough();
    let own = |more: &str| {
        npu_in(folder.path(), &format!("{OWN} --buffer in:x.bin --buffer out:{bytes}{more}"))
    };
    assert!(!own(":y.npy --dtype f32").text().contains("PASS"));
    assert!(own(" --expect y.npy").text().contains(&format!("PASS: {} values", bytes / 4)));

    let mut near = std::fs::read(folder.path().join("x.bin")).unwrap();
    near[8..12].copy_from_slice(&1.01f32.to_le_bytes());
    std::fs::write(folder.path().join("near.bin"), near).unwrap();
    let failed = own(" --expect near.bin --dtype f32 --iters 3");
    assert!(failed.status == 1 && failed.out.contains("FAIL: 3 errors"), "{failed:?}");
    assert!(failed.out.contains("buffer 1[2] is 1, not 1.01"));
    assert!(own(" --expect near.bin --dtype f32 --tolerance 0.01").text().contains("PASS"));
    own(" --expect near.bin --tolerance 0.01").is_refused("needs --dtype");
    own(" --expect insts.bin").is_refused("insts.bin, for buffer 1, has");

    // As integers, the bits of 1 and 1.01 are well within this tolerance.
    let save = format!("{OWN} --buffer in:near.bin --buffer out:{bytes}:near.npy --dtype f32");
    npu_in(folder.path(), &save).text();
    let typed = own(" --expect near.npy --dtype i32 --tolerance 0.001");
    assert!(typed.out.contains("buffer 1[2] is 1, not 1.01"), "{typed:?}");
    own(":halves.npy --dtype u16").text();
    own(":bfloats.npy --expect halves.npy --dtype bf16").text();
    let saved = xpu::npu::harness::Values::read(folder.path().join("bfloats.npy")).unwrap();
    assert_eq!(saved.element.unwrap().name(), "bf16");
}

#[test]
fn a_deadlock_is_a_failed_run_with_its_diagnosis() {
    let (folder, _) = passthrough();
    npu_in(folder.path(), "build vector-add -o other").text();
    let ran = npu_in(
        folder.path(),
        "run passthrough -x other/final.xclbin -i insts.bin --json --dump state",
    );
    let report: serde_json::Value = serde_json::from_str(&ran.out).unwrap();
    assert!(ran.status == 1 && ran.err.contains("deadlock: "), "{ran:?}");
    assert_eq!(report["diagnosis"]["cause"], "deadlock");
    assert!(folder.path().join("state/state.txt").is_file());
}

#[test]
fn files_are_inspected_drawn_and_disassembled() {
    let (folder, _) = passthrough();
    assert!(
        npu_in(folder.path(), "inspect final.xclbin --svg array.svg").text().contains("MLIR_AIE")
    );
    assert!(
        std::fs::read_to_string(folder.path().join("array.svg")).unwrap().contains("<polyline")
    );
    assert!(npu_in(folder.path(), "disasm final.xclbin --tile 0,2").text().contains("acq"));
    let packet = "00220002\nf0000000\n00000000\n1510e2fe\n".to_owned() + &"fefefefe\n".repeat(4);
    std::fs::write(folder.path().join("trace.txt"), packet).unwrap();
    let events = npu_in(folder.path(), "trace trace.txt --json").json();
    assert_eq!(
        (&events["events"][0]["name"], &events["events"][0]["cycles"]),
        (&"slot 1".into(), &4.into())
    );
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let (folder, _) = passthrough();
    let image = std::fs::read(folder.path().join("final.xclbin")).unwrap();
    std::fs::write(folder.path().join("cut.xclbin"), &image[..900]).unwrap();
    std::fs::write(folder.path().join("long.bin"), [0; 20_000]).unwrap();
    for (arguments, message) in [
        ("run --iters 0", "--iters"),
        ("run nothing", "vector-exp"),
        ("run --set nothing=1", "nothing"),
        ("run -d cpu", "choose npu-emu"),
        ("run -k gemm", "MLIR_AIE"),
        (&format!("{OWN} passthrough -t 64"), "sends none"),
        ("run -x cut.xclbin -i insts.bin", "cut.xclbin: it is cut short"),
        ("run -x final.xclbin -i absent.txt", "absent.txt"),
        (OWN, "needs 2 buffers, but got 0"),
        (&format!("{OWN} --buffer in:x.bin --buffer out:4"), "buffer 1 has 4 bytes"),
        (&format!("{OWN} --buffer in:x.bin --buffer out:4000000000"), "the limit is"),
        (&format!("{OWN} --buffer x.bin"), "expected in:FILE"),
        ("inspect cut.xclbin", "cut short"),
        ("disasm final.xclbin --tile 3,3", "0,2"),
        ("disasm long.bin", "raw code has 1 to 16384 bytes"),
    ] {
        npu_in(folder.path(), arguments).is_refused(message);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_failed_run_and_not_bad_input() {
    let (folder, bytes) = passthrough();
    let line = format!("{OWN} --buffer in:x.bin --buffer out:{bytes}:/dev/full");
    let failed = npu_in(folder.path(), &line);
    assert!(failed.status == 1 && failed.err.contains("/dev/full"), "{failed:?}");
}

const COUNT: &str = include_str!("count.s");

fn words(values: impl Iterator<Item = u32>) -> Vec<u8> {
    values.flat_map(u32::to_le_bytes).collect()
}

#[test]
fn a_kernel_in_a_file_is_built_and_run() {
    let folder = tempfile::tempdir().unwrap();
    let write =
        |name: &str, content: &[u8]| std::fs::write(folder.path().join(name), content).unwrap();
    let npu = |arguments: &str| npu_in(folder.path(), arguments);
    write("count.s", COUNT.as_bytes());
    let as_windows_saves_it = format!("\u{FEFF}{}", COUNT.replace('\n', "\r\n"));
    write("From.S", as_windows_saves_it.replace("r2, #1", "r2, #STEP").as_bytes());
    write("wrong.s", b"\n  jump #nowhere");
    write("x.bin", &words(0..1024));
    write("y.bin", &words(1..1025));
    write("z.bin", &words((0..1024).map(|at| at + 5 * (1 + at % 512 / 128))));

    let checked = "--buffer in:x.bin --buffer out:4096 --expect y.bin";
    for device in ["npu-emu", "npu2-emu"] {
        assert!(npu(&format!("run count.s -d {device} {checked}")).text().contains("PASS"));
        npu(&format!("build count.s -d {device} --buffer in:4096 --buffer out:4096 -o .")).text();
        let report = npu(&format!("run -x final.xclbin -i insts.bin {checked} --json")).json();
        assert_eq!((&report["status"], &report["device"]), (&"pass".into(), &device.into()));
        let generation = if device == "npu-emu" { "npu1" } else { "npu2" };
        assert_eq!(npu("inspect final.xclbin --json").json()["generation"], generation);
        let code = npu("disasm final.xclbin").text();
        assert!(code.contains("acq") && !code.contains(".byte"), "{code}");
        assert!(
            npu(&format!("run count.s -d {device} {checked} --orders 3")).text().contains("PASS")
        );
    }
    let shared =
        "run From.S --set STEP=5 --cores 2 --objects 4 --buffer inout:x.bin --expect z.bin";
    assert!(npu(shared).text().contains("PASS"));
    npu(&format!("run wrong.s {checked}")).is_refused("wrong.s: line 2");
    npu(&format!("run count.s --objects 3 {checked}")).is_refused("do not divide into 3");
    npu(&format!("run count.s {checked} --timeline count.s")).is_refused("written over");
    npu("run count.s").is_refused("--buffer");
    npu("build count.s --buffer inout:65536 -o .").is_refused("--objects");
}

#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
mod on_the_model_of_the_driver {
    use super::*;

    /// Runs `xpu` itself as the program.
    fn exec(folder: &Path, options: &str, arguments: &str) -> Ran {
        let mut outer = command(format!("npu exec {options} --").split_whitespace());
        run(outer
            .arg(env!("CARGO_BIN_EXE_xpu"))
            .args(arguments.split_whitespace())
            .current_dir(folder))
    }

    #[test]
    fn the_backend_xdna_finds_the_npu_and_runs_designs() {
        let folder = tempfile::tempdir().unwrap();
        for device in ["npu-emu", "npu2-emu"] {
            let options = format!("-d {device} --timeline {device}.json");
            let report =
                exec(folder.path(), &options, "npu run vector-add --iters 3 --json").json();
            assert_eq!((&report["status"], &report["device"]), (&"pass".into(), &"xdna:0".into()));
            assert!(folder.path().join(format!("{device}.json")).is_file());
        }
    }

    #[test]
    fn a_strix_is_not_sent_a_phoenixs_code() {
        let (folder, _) = passthrough();
        let line = "npu run passthrough -x final.xclbin -i insts.bin";
        let refused = exec(folder.path(), "-d npu2-emu", &format!("{line} -d xdna:0"));
        refused.is_refused("is for npu1 (Phoenix, AIE2), and the device is npu2");
        assert!(exec(folder.path(), "-d npu2-emu", line).text().contains("on npu-emu"));
    }

    #[test]
    fn a_stop_is_explained_and_fails_even_a_program_that_ignores_it() {
        let (folder, _) = passthrough();
        npu_in(folder.path(), "build vector-add -o other").text();
        let script =
            "\"$0\" npu run passthrough -d xdna:0 -x other/final.xclbin -i insts.bin; exit $1";
        for (status, expected) in [("0", 1), ("7", 7)] {
            let mut outer = command("npu exec -d npu-emu --dump state -- sh -c".split(' '));
            let ran =
                run(outer.args([script, env!("CARGO_BIN_EXE_xpu"), status]).current_dir(&folder));
            assert_eq!(ran.status, expected, "{}", ran.err);
            for text in
                ["deadlock: shim (0,0) MM2S 1", "timed out in the driver; run it on npu-emu"]
            {
                assert!(ran.err.contains(text), "{}", ran.err);
            }
        }
        assert!(folder.path().join("state/state.txt").is_file());
        xpu("npu exec -- ./absent").is_refused("./absent");
    }
}
