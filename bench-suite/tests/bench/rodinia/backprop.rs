use super::expected::Expected;
use super::support::solve;

#[test]
fn matches_the_original() {
    for n in [4, 16, 65536] {
        let expected = Expected::committed(&format!("backprop-{n}.txt"));
        for outputs in solve("backprop", &format!("n={n} weights=original"), &[]) {
            for (original, ours) in [
                ("hidden[1..16]", "hidden"),
                ("output", "output"),
                ("output_delta", "output_delta"),
                ("hidden_delta[1..16]", "hidden_delta"),
                ("hidden_weights[0..16][1]", "hidden_weights"),
                ("input_weights[0..n][0..16]", "input_weights"),
            ] {
                expected.check(original, &outputs.to_f64(ours).unwrap(), 1e-7, 1e-5);
            }
        }
    }
}

#[test]
fn a_large_network_still_learns() {
    for outputs in solve("backprop", "n=65536", &[]) {
        let deltas = outputs.to_f64("hidden_delta").unwrap();
        assert!(deltas.iter().filter(|delta| delta.abs() > 1e-4).count() > 12, "{deltas:?}");
    }
}
