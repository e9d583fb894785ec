use super::expected::Expected;
use super::support::{data, load, outputs, solve};

#[test]
fn matches_the_original() {
    let Some(video) = data("leukocyte/last2frames.avi") else { return };
    let expected = Expected::read("leukocyte/expected-last2frames.txt").unwrap();
    for outputs in solve("leukocyte", "frames=1 iterations=500", &[video]) {
        for axis in ["x", "y"] {
            let tracked: Vec<f64> =
                outputs.to_f64(axis).unwrap().into_iter().skip(1).step_by(2).collect();
            expected.check(axis, &tracked, 0.05, 0.0);
        }
    }
}

#[test]
fn a_start_that_is_a_little_off_is_caught() {
    let problem = load("leukocyte", "frames=1", &[]).unwrap();
    let mut outputs = outputs(&problem, &xpu::open("cpu").unwrap(), 1).unwrap();
    let start = outputs.to_f64("x").unwrap()[0];
    let xs = outputs.arrays_mut().iter_mut().find(|array| array.name == "x").unwrap();
    xs.set(0, start + 0.03);
    let error = problem.verify(&outputs).unwrap_err().to_string();
    assert!(error.contains("cell 0 in frame 0"), "{error}");
}
