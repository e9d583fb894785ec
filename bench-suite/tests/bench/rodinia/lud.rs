use super::expected::Expected;
use super::support::{data, fuzz, solve};

#[test]
fn matches_the_original_and_factors_its_files() {
    let Some(expected) = Expected::read("lud/expected-s256.txt") else { return };
    for outputs in solve("lud", "n=256", &[]) {
        expected.check("lu", &outputs.to_f64("lu").unwrap(), 5e-4, 0.0);
    }
    // These are so ill-conditioned that only their residual, which `solve` checks, means anything.
    for name in ["lud/64.dat", "lud/256.dat"] {
        solve("lud", "", &[data(name).unwrap()]);
    }
}

#[test]
fn no_damage_to_a_file_reaches_a_kernel() {
    fuzz("lud", "", &[b"2\n4 1\n2 3\n"]);
}
