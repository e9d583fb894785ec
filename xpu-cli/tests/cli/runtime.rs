//! `xpu bench runtime` and `--trace`.

use serde_json::Value;

use crate::support::{command, run, xpu};

#[test]
fn every_benchmark_verifies_on_every_device() {
    for device in xpu::testing::devices() {
        let selector = device.selector();
        let arguments = "--set bytes=4KiB,1000001 --set launches=10 --iters 1 --json";
        let document = xpu(&format!("bench runtime -d {selector} {arguments}")).json();
        let results = document["results"].as_array().unwrap();
        assert!(
            results.len() >= 14 && results.iter().all(|it| it["verified"] == true),
            "{document}"
        );
    }
}

#[test]
fn a_peer_is_timed_on_its_own_device_and_refused_on_another() {
    let document =
        xpu("bench runtime triad -d cpu --set bytes=1MiB --iters 1 --against rayon --json").json();
    assert!(document["results"][0]["peer_seconds"].as_f64().unwrap() > 0.0);
    xpu("bench runtime launch -d cpu --against cudarc").is_refused("-d cuda:0");
}

#[test]
fn a_trace_has_each_launch_and_its_kernel_on_a_queue() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    for device in xpu::testing::devices() {
        let arguments = format!(
            "bench runtime launch -d {} --set launches=7 --iters 1 --trace",
            device.selector()
        );
        run(command(arguments.split(' ')).arg(&path)).text();
        let trace: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let starting = |prefix: &str| -> Vec<&Value> {
            let entries = trace["traceEvents"].as_array().unwrap().iter();
            entries.filter(|it| it["name"].as_str().unwrap().starts_with(prefix)).collect()
        };
        let (launches, kernels) = (starting("launch increment"), starting("increment"));
        assert!(!launches.is_empty() && launches.len() % 7 == 0, "{device}");
        assert_eq!(kernels.len(), if device.is_host() { 0 } else { launches.len() }, "{device}");
        for (launch, kernel) in launches.iter().zip(kernels) {
            let end = kernel["ts"].as_f64().unwrap() + kernel["dur"].as_f64().unwrap();
            assert!(launch["tid"] != kernel["tid"] && end > launch["ts"].as_f64().unwrap() - 1e4);
        }
    }
}

#[test]
fn a_trace_that_cannot_be_written_stops_the_command_before_it_runs() {
    let folder = tempfile::tempdir().unwrap();
    let ran = run(command(["list-devices", "--trace"]).arg(folder.path()));
    assert!(ran.status == 1 && ran.out.is_empty() && ran.err.contains("cannot write"), "{ran:?}");
}
