use super::expected::Expected;
use super::support::solve;

#[test]
fn matches_the_original() {
    for particles in [1000, 10_000] {
        let Some(expected) = Expected::read(&format!("particlefilter/expected-{particles}.txt"))
        else {
            return;
        };
        for outputs in solve("particlefilter", &format!("particles={particles} frames=10"), &[]) {
            for array in ["xe", "ye"] {
                expected.check(array, &outputs.to_f64(array).unwrap(), 1e-6, 0.0);
            }
        }
    }
}
