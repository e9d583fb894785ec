//! Mistakes that must cost no file and no finished result, and guesses at a command's form.

use std::fs;
use std::path::Path;

use crate::support::{Ran, command, run, xpu};

const SORT: &str = "bench rodinia hybridsort -d cpu --iters 1";

fn xpu_in(folder: &Path, line: &str) -> Ran {
    run(command(line.split_whitespace()).current_dir(folder))
}

#[test]
fn no_command_writes_over_an_input_or_another_output() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    let kept = ["a", "out/hybridsort/sorted.npy", "t/fmtd16.dat", "d/state.txt"];
    for name in kept {
        xpu::files::write_atomically(at(name), |out| out.write_all(b"2 1")).unwrap();
    }
    fs::hard_link(at("a"), at("hard")).unwrap();
    fs::write(at("list"), "a\n").unwrap();
    let own = "npu run -x x -i i";
    let mut lines = vec![
        format!("{SORT} --input a --report a"),
        format!("{SORT} --input a --report ./new/../a"),
        format!("{SORT} --input a --power-samples hard"),
        format!("{SORT} --input a --trace a"),
        format!("{SORT} --report new --trace ./new"),
        format!("{SORT} --input out/hybridsort/sorted.npy --output out"),
        "bench rodinia nn --input list --report a".into(),
        "--trace a bench compare a a".into(),
        format!("{own} --buffer out:4:a --expect a"),
        format!("{own} --buffer inout:a:a"),
        format!("{own} --buffer out:4:new --buffer out:4:new"),
        format!("{own} --buffer in:a -t 64 --trace_file a"),
        format!("{own} --buffer in:d/state.txt --dump d"),
        "npu run a --buffer out:4:a".into(),
        "npu exec --timeline a -- ./a".into(),
        "npu inspect a --svg a".into(),
        "npu trace a -o a".into(),
        "pim run relu -i a -o a".into(),
        "pim run --config a relu -i x -o y --profile a".into(),
        "pim run relu -i t/fmtd16.dat -o y --trace-dir t".into(),
        "pim replay a --save 0:1:a".into(),
        "pim asm a -o a".into(),
        "pim profile a --report a".into(),
        "pim estimate model a --profile a".into(),
    ];
    #[cfg(feature = "collectives")]
    lines.push("--trace a collectives launch -n 1 -- ./a".into());
    #[cfg(unix)]
    for (link, target) in [("link", "a"), ("dangling", "new")] {
        std::os::unix::fs::symlink(target, at(link)).unwrap();
        lines.push(format!("{SORT} --trace {target} --report {link}"));
    }
    for line in lines {
        let ran = xpu_in(folder.path(), &line);
        assert!(ran.status == 2 && ran.err.contains("would be written over"), "{line}: {ran:?}");
    }
    assert!(kept.iter().all(|name| fs::read(at(name)).unwrap() == b"2 1") && !at("new").exists());

    fs::write(at("cuda-card.json"), "{}").unwrap();
    let mut tune = command(["blas", "tune", "--trace"]);
    run(tune.arg(at("cuda-card.json")).env("XPU_BLAS_TUNING", folder.path()))
        .is_refused("stored tuning");
    let mut redirected = command(format!("{SORT} --json --report r").split_whitespace());
    run(redirected.current_dir(&folder).stdout(fs::File::create(at("r")).unwrap()))
        .is_refused("standard output");
    #[cfg(unix)]
    xpu_in(folder.path(), &format!("{SORT} --input a --trace /dev/null --power-samples new"))
        .text();
}

#[test]
fn an_output_folder_has_each_device_s_arrays_and_none_of_an_earlier_run() {
    let folder = tempfile::tempdir().unwrap();
    let has = |name: &str| folder.path().join("out/kmeans").join(name).exists();
    let kmeans = |options: &str| {
        xpu_in(
            folder.path(),
            &format!("bench rodinia kmeans --size small --iters 1 --output out {options}"),
        )
    };
    let listing = xpu("list-devices --json").json();
    let devices = listing["devices"].as_array().unwrap();
    if let Some(other) = devices.iter().find(|device| device["opencl"].is_object()) {
        let other = other["selector"].as_str().unwrap();
        kmeans(&format!("-d cpu -d {other}")).text();
        assert!(has("centres.npy") && has("cpu/centres.npy"));
        assert!(has(&format!("{}/centres.npy", other.replace(':', "-"))));
    } else {
        xpu::testing::skip("opencl", "there is no second device");
    }
    kmeans("-d cpu --set passes=1").text();
    assert!(has("previous_centres.npy") && !has("cpu"));
    fs::write(folder.path().join("out/kmeans/mine.npy"), "").unwrap();
    kmeans("-d cpu").text();
    kmeans("-d cpu --input mistyped").is_refused("mistyped");
    assert!(has("centres.npy") && has("mine.npy") && !has("previous_centres.npy"));
}

#[test]
#[cfg(unix)]
fn ctrl_c_keeps_the_finished_results() {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};

    let folder = tempfile::tempdir().unwrap();
    let line = "-v bench rodinia nw hotspot -d cpu --size small --set steps=2e9 --iters 1 --json \
                --report r.html --trace t.json";
    let mut bench = command(line.split_whitespace());
    let mut child =
        bench.current_dir(&folder).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains("hotspot on cpu")));
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(2));
    let json = |bytes: &[u8]| serde_json::from_slice::<serde_json::Value>(bytes).unwrap();
    let results = &json(&output.stdout)["results"];
    assert!(results[0]["name"] == "nw" && results[0]["verified"] == true && results[1].is_null());
    assert!(fs::read_to_string(folder.path().join("r.html")).unwrap().contains("nw"));
    assert!(json(&fs::read(folder.path().join("t.json")).unwrap())["traceEvents"][2].is_object());
}

#[test]
fn an_obvious_guess_is_answered_with_the_right_form() {
    for (guess, form) in [
        ("bench hotspot -d cpu", "xpu bench rodinia hotspot -d cpu"),
        ("bench sgemm", "xpu bench blas sgemm"),
        ("run hotspot", "xpu bench rodinia hotspot"),
        ("rodinia nw", "xpu bench rodinia nw"),
        ("devices", "xpu list-devices"),
        ("bench rodinia sgemm", "xpu bench blas sgemm"),
        ("bench rodinia kmeans points.csv", "xpu bench rodinia kmeans --input points.csv"),
        ("bench rodinia nw n=64 cpu large", "xpu bench rodinia nw --set n=64 -d cpu --size large"),
        ("blas dgemm", "xpu bench blas dgemm"),
        ("blas bench", "xpu bench blas"),
        ("npu run foo.xclbin", "xpu npu run -x foo.xclbin -i INSTRUCTIONS"),
        ("npu run insts.bin foo.xclbin", "xpu npu run -x foo.xclbin -i insts.bin"),
        ("npu matmul", "xpu npu run matmul"),
        ("npu inspect matmul", "xpu npu build matmul"),
        ("pim gemv", "xpu pim estimate gemv"),
        ("pim run relu x.npy", "xpu pim run relu --input"),
    ] {
        xpu(guess).is_refused(&format!("try `{form}"));
    }
}
