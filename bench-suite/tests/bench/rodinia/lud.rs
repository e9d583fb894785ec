use super::expected::Expected;
use super::support::{data, devices, fuzz, load, outputs, scratch_file, solve};

#[test]
fn matches_the_original_and_factors_its_files() {
    let expected = Expected::committed("lud-s256.txt");
    for outputs in solve("lud", "n=256", &[]) {
        expected.check("lu", &outputs.to_f64("lu").unwrap(), 5e-4, 0.0);
    }
    // These are so ill-conditioned that only their residual, which `solve` checks, means anything.
    for name in ["lud/64.dat", "lud/256.dat"] {
        let Some(file) = data(name) else { return };
        solve("lud", "", &[file]);
    }
}

#[test]
fn no_damage_to_a_file_reaches_a_kernel() {
    fuzz("lud", "", &[b"2\n4 1\n2 3\n"]);
}

#[test]
fn a_zero_pivot_is_reported() {
    let file = scratch_file("lud/zero", "3\n1 2 3\n2 4 1\n0 1 0\n");
    let problem = load("lud", "", &[file]).unwrap();
    for device in devices() {
        let error = outputs(&problem, device, 1).err().unwrap();
        assert!(error.to_string().contains("the pivot in row 2 is zero"), "{error}");
    }
}
