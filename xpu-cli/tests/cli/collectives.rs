use crate::support::{command, run, xpu};

const XPU: &str = env!("CARGO_BIN_EXE_xpu");

#[test]
fn every_benchmark_verifies_on_threads() {
    for buffers in ["shared", "plain"] {
        let results = xpu(&format!(
            "bench collectives --ranks 3 --iters 1 --set bytes=1MiB --set buffers={buffers} --json"
        ))
        .json();
        let results = results["results"].as_array().unwrap();
        assert_eq!(results.len(), 11);
        assert!(
            results
                .iter()
                .all(|record| record["verified"] == true && record["params"]["ranks"] == 3)
        );
        let bandwidth = |name: &str| results[0]["metrics"][name].as_f64().unwrap();
        assert!((bandwidth("busbw_GB/s") / bandwidth("algbw_GB/s") - 4.0 / 3.0).abs() < 1e-9);
    }
}

#[test]
fn launched_ranks_print_one_document() {
    let bench = "bench collectives allgather --iters 1 --set bytes=1MiB --json".split(' ');
    let results =
        run(command(["collectives", "launch", "-n", "3", "-t", "ZeroMQ", "--", XPU]).args(bench))
            .json();
    let record = &results["results"][0];
    assert_eq!(
        (&record["verified"], &record["params"]["transport"]),
        (&true.into(), &"zeromq".into())
    );
}

#[cfg(unix)]
#[test]
fn a_failed_rank_is_named_and_the_others_are_stopped() {
    let script = "[ $XPU_RANK = 1 ] && exit 7; exec sleep 600";
    let ran = run(&mut command(["collectives", "launch", "-n", "2", "--", "sh", "-c", script]));
    assert!(ran.status == 1 && ran.err.contains("rank 1 ended with exit status: 7"), "{ran:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn operands_that_do_not_fit_fail_their_benchmark_and_the_rest_goes_on() {
    let script = format!(
        "ulimit -v 1500000; exec {XPU} bench collectives allreduce --iters 1 \
             --set buffers=plain --set bytes=1GiB,64KiB --json"
    );
    let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    let results: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(results["results"][0].to_string().contains("memory is short"), "{results}");
    assert_eq!(results["results"][1]["verified"], true, "{results}");
}

#[test]
fn bad_requests_are_refused() {
    xpu("collectives launch -n 0 -- true").is_refused("1 to 4096 ranks");
    xpu("collectives launch -n 2 -- no-such-program").is_refused("cannot start no-such-program");
    xpu("collectives launch -n 2 -t pigeon -- true").is_refused("shm, zeromq");
    xpu("collectives emulate -s 2 -r 2").is_refused("no rank 2");
    xpu("collectives emulate -s 2 -p 65530").is_refused("65535");
    xpu("collectives emulate -c infiniband").is_refused("cyt_rdma");
    xpu("bench collectives --against mpi").is_refused("mpirun");
    xpu("bench collectives --set size=1").is_refused("bytes");
}
