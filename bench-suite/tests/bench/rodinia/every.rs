//! What holds for every benchmark in the build.

use xpu::Device;
use xpu_bench::rodinia::{BENCHMARKS, Entry};
use xpu_bench::{Error, Result};

use super::support::{checked_cpu, devices, load, outputs};

/// Tries each benchmark at the small size, its odd settings and its other precisions.
fn for_each_case(check: impl Fn(&Entry, &str) -> Result<()>) {
    let mut failures = Vec::new();
    for entry in BENCHMARKS {
        let precisions =
            entry.precisions.iter().skip(1).map(|it| format!("precision={}", it.name()));
        let odd = entry.odd_settings.iter().map(|it| it.to_string());
        for settings in [String::new()].into_iter().chain(odd).chain(precisions) {
            if let Err(error) = check(entry, &settings) {
                failures.push(format!("{} {settings}: {error}", entry.name));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn verify_on(devices: &[Device], runs: usize) {
    for_each_case(|entry, settings| {
        let problem = load(entry.name, settings, &[])?;
        devices.iter().try_for_each(|device| {
            let outcome = outputs(&problem, device, runs).and_then(|it| problem.verify(&it));
            outcome.map_err(|error| Error::Failed(format!("on {device}: {error}")))
        })
    });
}

#[test]
fn a_second_run_verifies_on_every_device() {
    verify_on(devices(), 2);
}

#[test]
fn a_first_run_verifies_on_the_checked_cpu() {
    verify_on(&[checked_cpu()], 1);
}

#[test]
fn verification_catches_one_wrong_element_of_any_array() {
    for entry in BENCHMARKS {
        let problem = load(entry.name, "", &[]).unwrap();
        let mut outputs = outputs(&problem, &xpu::open("cpu").unwrap(), 1).unwrap();
        assert!(!outputs.arrays().is_empty(), "{} has no outputs", entry.name);
        for which in 0..outputs.arrays().len() {
            let array = &outputs.arrays()[which];
            let (name, values) = (array.name, array.to_f64());
            assert_eq!(array.shape.iter().product::<usize>(), values.len(), "{name}'s shape");
            // One for whole numbers, else 2% of the array's range of magnitudes; towards zero.
            let largest = values.iter().fold(0.0, |largest: f64, it| largest.max(it.abs()));
            let is_whole = largest < 1e6 && values.iter().all(|it| it.fract() == 0.0);
            let step = if is_whole { 1.0 } else { 0.02 * largest };
            for index in [values.len() / 3, values.len() - 1] {
                let right = values[index];
                outputs.arrays_mut()[which]
                    .set(index, right + if right > 0.0 { -step } else { step });
                let caught = matches!(problem.verify(&outputs), Err(Error::Mismatch(_)));
                assert!(caught, "{} accepts a wrong {name}[{index}]", entry.name);
                outputs.arrays_mut()[which].set(index, right);
            }
        }
        problem.verify(&outputs).unwrap();
    }
}

/// A check may name its benchmark's types, to read the inputs. A constant, table or function that it
/// took from there would be wrong on both sides at once.
#[test]
fn no_check_imports_what_its_kernels_compute_with() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src/rodinia");
    let mut checks = 0;
    for folder in root.read_dir().unwrap().map(|it| it.unwrap().path()) {
        for name in ["check.rs", "check/mod.rs", "reference.rs", "reference/mod.rs"] {
            let Ok(text) = std::fs::read_to_string(folder.join(name)) else { continue };
            for line in text.lines().filter(|line| line.starts_with("use super::")) {
                let names = line.rsplit("::").next().unwrap().split(['{', '}', ',', ' ', ';']);
                let is_type = |name: &str| {
                    name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase)
                };
                let only_inputs = names.filter(|it| !it.is_empty()).all(is_type);
                assert!(only_inputs && !line.contains("kernels"), "{folder:?}/{name}: {line}");
            }
            checks += 1;
        }
    }
    assert!(checks >= 14, "{checks}");
}
