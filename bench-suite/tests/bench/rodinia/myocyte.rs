use super::expected::Expected;
use super::support::{data, refusal, scratch_file, solve};

/// Rounding decides which steps come out longer, in the original too, so only most steps can agree.
#[test]
fn matches_the_original_from_its_files_and_without_them() {
    let Some(expected) = Expected::read("myocyte/expected-100.txt") else { return };
    let files = ["y", "params"].map(|name| data(&format!("myocyte/{name}.txt")).unwrap());
    for outputs in [&files[..], &[]].into_iter().flat_map(|it| solve("myocyte", "steps=100", it)) {
        let y = outputs.to_f64("y").unwrap();
        for (step, tolerance) in [(1, 1e-4), (10, 0.03), (100, 0.03)] {
            expected.check(&format!("y[step {step}]"), &y[91 * step..][..91], 1e-20, tolerance);
        }
        let voltages = expected.known_values("y[38] at every step");
        let agrees = |pair: &&[(usize, f64)]| {
            let ours = y[91 * pair[1].0 + 38] - y[91 * pair[0].0 + 38];
            (ours - (pair[1].1 - pair[0].1)).abs() < 1e-3
        };
        assert!(voltages.windows(2).filter(agrees).count() > 70);
    }
}

#[test]
fn a_short_file_is_refused() {
    let files = ["y", "params"].map(|name| scratch_file(&format!("myocyte/{name}"), "1\n2\n"));
    let error = refusal("myocyte", "", &files);
    assert!(error.contains("line 2: the file ends after 2 of 91 initial values"), "{error}");
}
