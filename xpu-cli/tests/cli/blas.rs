use crate::support::{command, run, xpu};

#[test]
fn source_follows_the_routine_its_flags_and_the_target() {
    let left = xpu("blas source ssymm --target opencl").text();
    assert!(left.contains("#define A_FORM (LEADING | MIRRORED)") && left.contains("__kernel"));
    let right = xpu("blas source SSYMM --target opencl --set side=right --set uplo=upper").text();
    assert!(right.contains("#define B_FORM (DEPTH_ADJACENT | LEADING | MIRRORED)"));

    let listing = xpu("blas source sgemm --target hopper --json").json();
    assert!(listing["programs"][1]["text"].as_str().unwrap().contains("wgmma.mma_async"));
    assert!(xpu("blas source dtbsv --target hip").text().contains("__global__"));
}

#[test]
fn bad_requests_name_their_cause() {
    xpu("blas source sgemmm").is_refused("no routine `sgemmm`");
    xpu("blas source sgemm --set size=3").is_refused("no setting `size`");
    xpu("blas source sgemm -d cpu").is_refused("runs no generated kernels");
    xpu("blas tune saxpy").is_refused("nothing to tune");
    xpu("blas tune -d cpu").is_refused("no tiles to choose");
    xpu("bench blas htrsm -d cpu").is_refused("no routine `htrsm`");
    xpu("bench blas sgemm -d cpu --set n=2000000000").is_refused("use a smaller size");
    xpu("bench blas -d cpu --against cublas").is_refused("cuda:0");
    let mut missing = command("bench blas -d cpu --against openblas".split(' '));
    run(missing.env("XPU_OPENBLAS", "no-such-library")).is_refused("cannot load no-such-library");
}

#[test]
fn the_whole_table_runs_and_verifies() {
    let results = xpu("bench blas -d cpu --size small --iters 1 --json").json();
    let results = results["results"].as_array().unwrap();
    assert_eq!(results.len(), 51);
    assert!(results.iter().all(|it| it["verified"] == true && it["metrics"]["error"].is_number()));
}

#[test]
fn a_peer_is_timed_and_checked_too() {
    let ran = xpu(
        "bench blas sgemm zher2k dtbsv cdotc -d cpu --size small --iters 1 --against openblas --json",
    );
    if ran.err.contains("cannot load") {
        return xpu::testing::skip("openblas", ran.err);
    }
    for result in ran.json()["results"].as_array().unwrap() {
        assert!(
            result["peer_seconds"].is_number() && result["metrics"]["peer_error"].is_number(),
            "{result}"
        );
    }
}

#[test]
fn the_tuner_stores_tiles_that_later_calls_use() {
    let Some(device) = xpu::testing::devices_of(xpu::Backend::OpenCl).pop() else { return };
    let folder = tempfile::tempdir().unwrap();
    let tuned = |arguments: &str| {
        let arguments = format!("{arguments} -d {}", device.selector());
        run(command(arguments.split(' ')).env("XPU_BLAS_TUNING", folder.path()))
    };
    let report = tuned("blas tune sgemm --budget 1 --json").json();
    let path = report["path"].as_str().unwrap();
    let mut stored: serde_json::Value =
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let tiles = stored["tiles"].as_array().unwrap();
    assert!(tiles.iter().any(|entry| entry["tile"] == report["outcomes"][0]["tile"]));

    let tile = serde_json::json!({"portable":
        {"rows": 8, "columns": 16, "depth": 2, "item_rows": 1, "item_columns": 2, "width": 1}});
    let entry = |size| serde_json::json!({"type": "f32", "size": size, "tile": tile});
    stored["tiles"] = ["small", "medium", "large"].map(entry).to_vec().into();
    std::fs::write(path, stored.to_string()).unwrap();
    assert!(tuned("blas source sgemm --set n=50").text().contains("#define TILE_DEPTH 2\n"));
}
