use super::expected::Expected;
use super::support::{data, refusal, scratch_file, solve};

#[test]
fn matches_the_original_from_its_files_and_without_them() {
    let Some(expected) = Expected::read("myocyte/expected-100.txt") else { return };
    let files = ["y", "params"].map(|name| data(&format!("myocyte/{name}.txt")).unwrap());
    for outputs in [&files[..], &[]].into_iter().flat_map(|it| solve("myocyte", "steps=100", it)) {
        let y = outputs.to_f64("y").unwrap();
        for (step, tolerance) in [(1, 1e-6), (10, 1e-5), (100, 2e-3)] {
            expected.check(&format!("y[step {step}]"), &y[91 * step..][..91], 1e-20, tolerance);
        }
        // Rounding decides which of the later steps come out longer, in the original too.
        let (name, voltages) = ("y[38] at every step", y[38..].iter().copied().step_by(91));
        let voltages = Vec::from_iter(voltages);
        expected.check(name, &voltages, 0.01, 0.0);
        let known = expected.known_values(name);
        let misses = Vec::from_iter(known.iter().map(|&(step, it)| voltages[step] - it));
        assert!(misses.windows(2).filter(|it| (it[1] - it[0]).abs() < 1e-3).count() > 70);
        let miss = misses[100];
        assert!(miss.abs() <= 0.002, "the last voltage is off by {miss}");
    }
}

#[test]
fn a_short_file_is_refused() {
    let files = ["y", "params"].map(|name| scratch_file(&format!("myocyte/{name}"), "1\n2\n"));
    let error = refusal("myocyte", "", &files);
    assert!(error.contains("2 values are not a list of 91 initial values"), "{error}");
}
