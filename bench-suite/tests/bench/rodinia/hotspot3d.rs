use super::expected::Expected;
use super::support::{data, fuzz, refusal, scratch_file, solve};

#[test]
fn matches_the_original() {
    let Some(expected) = Expected::read("hotspot3D/expected-64x8-99.txt") else { return };
    let files = ["power", "temp"].map(|it| data(&format!("hotspot3D/{it}_64x8")).unwrap());
    for outputs in solve("hotspot3D", "steps=99", &files) {
        expected.check("temperature", &outputs.to_f64("temperature").unwrap(), 1e-3, 0.0);
    }
}

#[test]
fn a_grid_too_fine_for_the_originals_step_stays_stable() {
    let problem = super::support::load("hotspot3D", "n=1600 layers=1 steps=12", &[]).unwrap();
    let outputs = super::support::outputs(&problem, &xpu::open("cpu").unwrap(), 1).unwrap();
    assert!(outputs.to_f64("temperature").unwrap().iter().all(|it| (319.0..350.0).contains(it)));
}

#[test]
fn inconsistent_files_are_refused() {
    let file = |name: &str, text: &str| scratch_file(&format!("hotspot3D/{name}"), text);
    let (power, hot, short) =
        (file("p", "1 1 1 1"), file("t", "320 320 320 320"), file("s", "320"));
    for (settings, files, message) in [
        ("layers=3", [&power, &hot], "4 values are not 3 square layers"),
        ("layers=1", [&power, &short], "it has 1 values, and the power has 4"),
        ("layers=1", [&hot, &power], "give the power file first"),
    ] {
        assert!(refusal("hotspot3D", settings, &files.map(Clone::clone)).contains(message));
    }
    fuzz("hotspot3D", "layers=1", &[b"0.5\n0.1\n0.2\n0.3\n", b"320.5\n321\n322\n323\n"]);
}

#[test]
fn a_side_that_is_set_or_in_the_name_gives_the_layers() {
    for (ending, settings, shape) in
        [("_4x2", "", [4, 2]), ("", "n=4", [4, 2]), ("", "", [2, 8]), ("_4x2", "layers=8", [2, 8])]
    {
        let files = [("power", "1\n"), ("temp", "320\n")].map(|(name, line)| {
            scratch_file(&format!("hotspot3D/{name}{ending}"), line.repeat(32))
        });
        let params = super::support::load("hotspot3D", settings, &files).unwrap().params;
        assert_eq!(["n", "layers"].map(|key| params.count(key)), shape, "{ending} {settings}");
    }
}

/// A lone cell without power cools towards 80 by the same fraction in each step.
#[test]
fn the_check_follows_the_heat_equation_and_not_the_kernels_rounding() {
    let files = [("lone-power", "0\n"), ("lone-temp", "330\n")]
        .map(|(name, text)| scratch_file(&format!("hotspot3D/{name}"), text));
    let problem = super::support::load("hotspot3D", "layers=1 steps=1500", &files).unwrap();
    let mut outputs = super::support::outputs(&problem, &xpu::open("cpu").unwrap(), 1).unwrap();
    problem.verify(&outputs).unwrap();
    let fraction: f64 = 0.001 / 3e6 * 100.0 / 0.0005;
    let exact = 80.0 + 250.0 * (1.0 - fraction).powi(1500);
    for (error, is_right) in [(-0.045, true), (0.045, true), (-0.047, false), (0.047, false)] {
        outputs.arrays_mut()[0].set(0, exact + error);
        assert_eq!(problem.verify(&outputs).is_ok(), is_right, "{error}");
    }
}
