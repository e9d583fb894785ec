//! Energy, from mock sensors and meters.

use std::path::Path;
use std::time::Duration;

use xpu_bench::power::Source;
use xpu_bench::{Case, Plan, Record, Result, Session, Workload};

/// Calls its function on each run, and claims that a run takes 10 ms.
struct Busy<F>(F);

impl<F: FnMut()> Workload for Busy<F> {
    fn run(&mut self) -> Result<()> {
        (self.0)();
        std::thread::sleep(Duration::from_millis(10));
        Ok(())
    }

    fn own_time(&self) -> Option<Duration> {
        Some(Duration::from_millis(10))
    }

    fn verify(&mut self) -> Result<()> {
        Ok(())
    }
}

fn measure(source: Source, on_run: impl FnMut()) -> Record {
    let mut session = Session::new("test", Plan::ONCE);
    session.measure_power(source);
    session.measure(Case::new("busy", &xpu::open("cpu").unwrap()), || Ok(Busy(on_run)));
    let record = session.finish().results.remove(0);
    assert_eq!(record.median_seconds, Some(0.01), "the time is kept whatever the sensor does");
    record
}

fn write(path: &Path, contents: impl std::fmt::Display) {
    xpu::files::write_atomically(path, |out| writeln!(out, "{contents}")).unwrap();
}

#[track_caller]
fn assert_void(record: &Record, reason: &str) {
    assert!(record.energy.is_none() && record.notes[0].contains(reason), "{record:#?}");
}

#[test]
fn hwmon_gives_idle_and_busy_watts_and_the_joules_of_one_run() {
    let sysfs = tempfile::tempdir().unwrap();
    let file = sysfs.path().join("class/hwmon/hwmon0/power1_input");
    write(&file, 2_000_000);
    let source = Source::Automatic { sysfs: sysfs.path().to_owned() };
    let energy = measure(source, || write(&file, 7_000_000)).energy.unwrap();
    let figures = [energy.idle_watts, energy.mean_watts, energy.joules];
    xpu_bench::verify::close("figures", &figures, &[2.0, 7.0, 0.07], 0.0, 1e-9).unwrap();
    assert!(energy.sensor.contains("hwmon0") && energy.samples.len() >= 4);
}

#[test]
fn a_rapl_counter_that_wraps_still_adds_up() {
    let sysfs = tempfile::tempdir().unwrap();
    let zone = sysfs.path().join("class/powercap/intel-rapl:0");
    write(&zone.join("name"), "package-0");
    write(&zone.join("max_energy_range_uj"), 30_000_000);
    write(&zone.join("energy_uj"), 0);
    let source = Source::Automatic { sysfs: sysfs.path().to_owned() };
    let start = std::time::Instant::now();
    let record = std::thread::scope(|scope| {
        let session = scope.spawn(|| measure(source, || {}));
        while !session.is_finished() {
            write(&zone.join("energy_uj"), start.elapsed().as_micros() * 20 % 30_000_000);
            std::thread::sleep(Duration::from_millis(2));
        }
        session.join().unwrap()
    });
    let energy = record.energy.unwrap();
    for watts in [energy.idle_watts, energy.mean_watts] {
        assert!((12.0..30.0).contains(&watts), "{watts} W from a 20 W counter");
    }
}

#[test]
fn with_no_sensor_or_an_unclear_one_it_says_why() {
    let sysfs = tempfile::tempdir().unwrap();
    let source = Source::Automatic { sysfs: sysfs.path().to_owned() };
    assert_void(&measure(source.clone(), || {}), "no RAPL counter; hwmon has no power sensor");
    write(&sysfs.path().join("class/hwmon/hwmon0/power1_input"), 1);
    write(&sysfs.path().join("class/hwmon/hwmon1/power1_input"), 1);
    assert_void(&measure(source, || {}), "choose with --hwmon");
}

#[cfg(unix)]
mod meters {
    use super::*;

    fn meter(command: &str) -> Source {
        Source::Meter { command: Some(command.to_owned()), file: None }
    }

    #[test]
    fn a_command_that_prints_once_is_repeated() {
        let energy = measure(meter("echo 1500 mW"), || {}).energy.unwrap();
        assert!((energy.mean_watts - 1.5).abs() < 1e-9);
    }

    #[test]
    fn old_rows_of_a_meters_file_do_not_count() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("log.csv");
        write(&file, "time,volts,watts\r\n0,5,900\r");
        let command = Some(format!("echo 1,5,3 >> '{}'", file.display()));
        let energy = measure(Source::Meter { command, file: Some(file) }, || {}).energy.unwrap();
        assert!((energy.idle_watts - 3.0).abs() + (energy.mean_watts - 3.0).abs() < 1e-9);
    }

    #[test]
    fn a_garbled_or_failed_meter_voids_the_energy() {
        assert_void(&measure(meter("echo 5; echo OVERLOAD"), || {}), "wrote `OVERLOAD`");
        assert_void(&measure(meter("exit 3"), || {}), "command failed");
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_hung_meter_voids_the_energy_and_leaves_no_process() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("pid");
        let command =
            format!("trap '' TERM; sleep 60 & echo $! > '{}'; echo hello; wait", file.display());
        assert_void(&measure(meter(&command), || {}), " s, only `hello`");
        let status = format!("/proc/{}/status", std::fs::read_to_string(file).unwrap().trim());
        let has_ended = || {
            std::thread::sleep(Duration::from_millis(50));
            std::fs::read_to_string(&status).map_or(true, |status| status.contains("zombie"))
        };
        assert!((0..100).any(|_| has_ended()));
    }
}
