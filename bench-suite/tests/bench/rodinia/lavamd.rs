use super::expected::Expected;
use super::support::solve;

#[test]
fn matches_the_original() {
    for boxes in [1, 3] {
        let expected = Expected::committed(&format!("lavaMD-{boxes}.txt"));
        for outputs in solve("lavamd", &format!("boxes={boxes}"), &[]) {
            expected.check("force", &outputs.to_f64("force").unwrap(), 1e-6, 5e-9);
        }
    }
}
