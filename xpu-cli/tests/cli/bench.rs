//! `xpu bench`, through one quick benchmark.

use crate::support::{command, run, xpu};

const QUICK: &str = "bench rodinia HOTSPOT3d --size small --iters 3";

#[test]
fn json_follows_the_contract() {
    let document = xpu(&format!("{QUICK} -d cpu --set n=9 --json")).json();
    let result = &document["results"][0];
    assert!(document["schema"] == 1 && result["name"] == "hotspot3D" && result["device"] == "cpu");
    assert!(result["params"]["n"] == 9 && result["verified"] == true && result["iterations"] == 3);
    assert!(result["median_seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn the_table_and_csv_have_a_row_for_the_result() {
    assert!(xpu(&format!("{QUICK} -d cpu")).text().contains("verified"));
    let csv = xpu(&format!("{QUICK} -d cpu --csv")).text();
    assert!(csv.lines().nth(1).unwrap().starts_with("rodinia,hotspot3D,cpu,"), "{csv}");
}

#[test]
fn bad_requests_are_refused_with_their_cause() {
    for (options, message) in [
        ("-d abacus", "the known devices are cpu"),
        ("nonesuch -d cpu", "there is no benchmark `nonesuch`; choose from:"),
        ("-d cpu --set m=3", "there is no setting `m` here; the keys are: layers, n"),
        ("-d cpu --set n", "not of the form KEY=VALUE"),
        ("-d cpu --set n=0", "expected a whole number from 1"),
        ("-d cpu --set n=2e9", "choose a smaller one"),
        ("-d cpu --input absent --input absent", "cannot read absent"),
        ("-d cpu --input absent", "takes POWER TEMPERATURE"),
        ("-d cpu --ranks 2", "takes no --ranks"),
        ("-d cpu --cpus 1023", "1023"),
        ("-d cpu --json --csv", "--csv"),
        ("-p 99", "OpenCL platform 99 has no device 0"),
        ("-p 0 -d cpu", "-d takes an index"),
    ] {
        xpu(&format!("{QUICK} {options}")).is_refused(message);
    }
}

#[test]
fn an_opencl_device_can_be_chosen_by_its_place_and_compared() {
    let listing = xpu("list-devices --json").json();
    let mut devices = listing["devices"].as_array().unwrap().iter();
    let Some(device) = devices.find(|device| device["opencl"].is_object()) else {
        return xpu::testing::skip("opencl", "there is no OpenCL device");
    };
    let (place, selector) = (&device["opencl"], device["selector"].as_str().unwrap());
    let options = format!("-p {} -d {} --json", place["platform"], place["device"]);
    assert_eq!(xpu(&format!("{QUICK} {options}")).json()["results"][0]["device"], selector);
    assert!(xpu(&format!("{QUICK} -d cpu -d {selector}")).text().contains("vs cpu"));
}

#[test]
fn files_are_written_and_results_compare_with_themselves() {
    let folder = tempfile::tempdir().unwrap();
    let in_folder = |line: &str| run(command(line.split_whitespace()).current_dir(&folder)).text();
    let json = in_folder(&format!("{QUICK} -d cpu --output out --report r.html --json"));
    let read = |name: &str| std::fs::read(folder.path().join(name)).unwrap();
    assert!(read("out/hotspot3d/temperature.npy").starts_with(b"\x93NUMPY"));
    let page = String::from_utf8(read("r.html")).unwrap();
    assert!(page.contains("Peak of cpu") && page.contains("image/png"));
    std::fs::write(folder.path().join("a.json"), json).unwrap();
    assert!(in_folder("bench compare a.json a.json").contains("within noise"));
    std::fs::write(
        folder.path().join("b.json"),
        in_folder(&format!("{QUICK} -d cpu --set n=9 --json")),
    )
    .unwrap();
    let unpaired = run(command(["bench", "compare", "a.json", "b.json"]).current_dir(&folder));
    assert!(unpaired.status == 1 && unpaired.err.contains("nothing was compared"), "{unpaired:?}");
    xpu("bench compare absent.json absent.json").is_refused("absent.json");
}

#[test]
#[cfg(target_os = "linux")]
fn cpus_sets_the_threads() {
    let machine = &xpu(&format!("{QUICK} -d cpu --json")).json()["machine"];
    let first = machine["cpu_list"].as_str().unwrap().split([',', '-']).next().unwrap();
    let mut pinned = command(format!("{QUICK} -d cpu --json --cpus {first}").split_whitespace());
    let document = run(pinned.env_remove("XPU_CPU_THREADS")).json();
    assert!(document["results"][0]["threads"] == 1 && document["machine"]["cpu_list"] == first);
}

#[test]
#[cfg(target_os = "linux")]
fn a_meter_gives_energy_and_does_not_outlive_a_killed_run() {
    let folder = tempfile::tempdir().unwrap();
    let with_meter = |meter: &str| {
        let mut command = command(QUICK.split_whitespace());
        command.args(["-d", "cpu", "--json", "--power-samples", "samples.csv", "--meter", meter]);
        command.current_dir(&folder);
        command
    };
    let energy = &run(&mut with_meter("echo 4")).json()["results"][0]["energy"];
    assert!((energy["mean_watts"].as_f64().unwrap() - 4.0).abs() < 1e-9, "{energy}");
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap_or_default();
    assert!(read("samples.csv").ends_with(",4.0000\n"));

    let eventually = |holds: &dyn Fn() -> bool| {
        let pause = || std::thread::sleep(std::time::Duration::from_millis(20));
        assert!((0..500).inspect(|_| pause()).any(|_| holds()));
    };
    let mut child = with_meter("echo $$ > pid; exec sleep 60").spawn().unwrap();
    eventually(&|| read("pid").ends_with('\n'));
    child.kill().unwrap();
    child.wait().unwrap();
    let status = format!("/proc/{}/status", read("pid").trim());
    eventually(&|| std::fs::read_to_string(&status).map_or(true, |it| it.contains("zombie")));
}

#[test]
#[cfg(target_os = "linux")]
fn a_size_past_the_limit_of_the_process_is_refused() {
    let script = r#"ulimit -v 4000000 && exec "$0" bench rodinia hotspot -d cpu --set n=20000"#;
    let mut shell = std::process::Command::new("sh");
    run(shell.args(["-c", script, env!("CARGO_BIN_EXE_xpu")])).is_refused("choose a smaller one");
}

#[test]
fn the_table_fits_a_terminal_and_v_shows_the_rest() {
    let line = "bench rodinia dwt2d kmeans nn nw srad -d cpu --size small --iters 2";
    let brief = xpu(line).text();
    assert!(brief.lines().skip(1).all(|line| line.chars().count() <= 100), "{brief}");
    assert_eq!(brief.matches("verified").count(), 5);
    assert!(
        !brief.contains("wavelet=5/3") && xpu(&format!("{line} -v")).text().contains("wavelet=5/3")
    );
}
