use super::expected::Expected;
use super::support::{load, solve};

#[test]
fn matches_the_original() {
    for particles in [1000, 10_000] {
        let expected = Expected::committed(&format!("particlefilter-{particles}.txt"));
        for outputs in solve("particlefilter", &format!("particles={particles} frames=10"), &[]) {
            for array in ["xe", "ye"] {
                expected.check(array, &outputs.to_f64(array).unwrap(), 1e-6, 0.0);
            }
        }
    }
}

#[test]
fn a_long_run_in_f32_verifies_and_one_wrong_number_does_not() {
    let settings = "particles=1000 frames=100 precision=f32";
    let mut outputs = solve("particlefilter", settings, &[]).remove(0);
    let problem = load("particlefilter", settings, &[]).unwrap();
    for which in 0..3 {
        let values = outputs.arrays()[which].to_f64();
        let index = values.len() / 3;
        outputs.arrays_mut()[which].set(index, values[index] + 0.05);
        assert!(problem.verify(&outputs).is_err(), "{}", outputs.arrays()[which].name);
        outputs.arrays_mut()[which].set(index, values[index]);
    }
}
