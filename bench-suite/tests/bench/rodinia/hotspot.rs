use super::expected::Expected;
use super::support::{data, fuzz, refusal, scratch_file, solve};

#[test]
fn matches_the_original() {
    for (n, runs) in [(64, &[2, 100][..]), (512, &[2, 100]), (1024, &[2])] {
        let Some(temperature) = data(&format!("hotspot/temp_{n}")) else { return };
        let files = [temperature, data(&format!("hotspot/power_{n}")).unwrap()];
        for steps in runs {
            let expected = Expected::read(&format!("hotspot/expected-{n}-{steps}.txt")).unwrap();
            for outputs in solve("hotspot", &format!("steps={steps}"), &files) {
                expected.check("temperature", &outputs.to_f64("temperature").unwrap(), 1e-3, 0.0);
            }
        }
    }
}

#[test]
fn files_that_do_not_fit_together_are_refused() {
    let (temperature, power) = ("323\n324\n325\n326\n", "0.1\n0\n0.2\n0\n");
    let refused = |first, second| {
        refusal(
            "hotspot",
            "",
            &[scratch_file("hotspot/first", first), scratch_file("hotspot/second", second)],
        )
    };
    assert!(refused("323\n324\n325\n", power).contains("3 values are not a square"));
    assert!(
        refused("5,6,7,8,9,8,7,6.5\n5,6,7,8,9,8,7,6.5\n", power)
            .contains("2 x 8 values are not a square")
    );
    assert!(refused(temperature, "0.1\n").contains("1 cells and the temperatures have 4"));
    assert!(refused(power, temperature).contains("temperature file first"));
    assert!(refused(temperature, "0.1\n0\n0.2x\n0\n").contains("second, line 3"));
    fuzz("hotspot", "", &[temperature.as_bytes(), power.as_bytes()]);
}
