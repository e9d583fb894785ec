use super::expected::Expected;
use super::support::{data, solve};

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
