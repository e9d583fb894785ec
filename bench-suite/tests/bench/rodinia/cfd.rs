use super::expected::Expected;
use super::support::{data, fuzz, refusal, scratch_file, solve};

const PAIR: &str = "2\n\
    0.001 2 0.01 0 0  -1 -0.01 0.01 0  0 0 -0.01 0.01  -1 0 0 -0.01\n\
    0.001 1 -0.01 0 0  -1 0.01 0.01 0  0 0 -0.01 0.01  -1 0 0 -0.01\n";

#[test]
fn matches_the_original() {
    let Some(expected) = Expected::read("cfd/expected-synthetic-1296.txt") else { return };
    for outputs in solve("cfd", "steps=2000", &[data("cfd/synthetic-1296.mesh").unwrap()]) {
        for array in ["density", "momentum", "density_energy"] {
            expected.check(array, &outputs.to_f64(array).unwrap(), 2e-5, 0.0);
        }
    }
}

#[test]
fn the_generated_bump_disturbs_the_flow_and_nothing_else_does() {
    let density = solve("cfd", "elements=1296 steps=100", &[])[0].to_f64("density").unwrap();
    assert!(density.iter().any(|it| (it - 1.4).abs() > 0.02));
    assert!(density.iter().all(|it| (it - 1.4).abs() < 0.3));
}

#[test]
fn inconsistent_meshes_are_refused() {
    for (from, to, message) in [
        ("0.001 1", "0.001 3", "line 3: neighbour 3 is not among the 2 elements"),
        ("0.001 2", "0 2", "line 2: an element's size is 0"),
        ("2\n", "3\n", "line 3: the file ends before an element's size"),
        ("-0.01\n0.001", "-0.01 1\n0.001", "line 3: expected a neighbour"),
    ] {
        let error = refusal("cfd", "", &[scratch_file("cfd/bad.mesh", PAIR.replacen(from, to, 1))]);
        assert!(error.contains(message), "{error}");
    }
    fuzz("cfd", "steps=2", &[PAIR.as_bytes()]);
}
