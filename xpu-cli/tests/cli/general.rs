//! What holds for every command, and `list-devices`.

use crate::support::{command, run, xpu};

fn check_help(path: &str) {
    let help = xpu(&format!("{path} --help")).text();
    assert!(help.contains("Example"), "`xpu {path} --help` has no example");
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = listed.take_while(|line| !line.is_empty()).filter(|it| !it.starts_with("   "));
    for name in listed.filter_map(|line| line.split_whitespace().next()).filter(|it| *it != "help")
    {
        check_help(&format!("{path} {name}"));
    }
}

#[test]
fn every_help_has_an_example() {
    check_help("");
}

#[test]
fn list_devices_marks_one_default_and_gives_a_fix_for_each_absent_stack() {
    let listing = xpu("list-devices --json").json();
    let devices = listing["devices"].as_array().unwrap();
    assert!(devices.iter().any(|it| it["selector"] == "cpu" && it["backend"] == "cpu"));
    assert_eq!(devices.iter().filter(|it| it["default"] == true).count(), 1);
    let text = xpu("list-devices").text();
    for absent in listing["unavailable"].as_array().unwrap() {
        let fix = absent["fix"].as_str().unwrap();
        assert!(!fix.is_empty() && text.contains(fix));
    }
}

#[test]
fn bad_usage_is_status_2() {
    xpu("frobnicate").is_refused("frobnicate");
    run(command(["list-devices"]).env("XPU_LOG", "=nonsense=")).is_refused("XPU_LOG");
}

#[test]
fn logs_stay_off_standard_output() {
    let ran = xpu("list-devices --json -vv");
    assert!(ran.err.contains("discover"), "{}", ran.err);
    assert!(ran.json()["devices"].is_array());
}

#[test]
fn a_closed_pipe_is_quiet() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = run(command(["list-devices", "--json"]).stdout(writer));
    assert_eq!((ran.status, ran.err.as_str()), (0, ""));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_failure() {
    let ran = run(command(["list-devices"]).stdout(std::fs::File::create("/dev/full").unwrap()));
    assert!(ran.status == 1 && ran.err.contains("standard output"), "{ran:?}");
}

#[test]
fn completions_and_man_pages_cover_the_subcommands() {
    assert!(xpu("completions bash").text().contains("--threshold"));
    assert!(xpu("man").text().contains(".TH xpu 1"));
    let folder = tempfile::tempdir().unwrap();
    run(command(["man", "-o"]).arg(folder.path())).text();
    assert!(folder.path().join("xpu-bench-compare.1").is_file());
}
