use super::expected::Expected;
use super::support::solve;

#[test]
fn matches_the_original() {
    for (cols, rows) in [(100, 10), (100_000, 100)] {
        let name = format!("pathfinder-{cols}x{rows}.txt");
        let expected = Expected::committed(&name);
        for outputs in solve("pathfinder", &format!("cols={cols} rows={rows}"), &[]) {
            expected.check("last_row", &outputs.to_f64("last_row").unwrap(), 0.0, 0.0);
        }
    }
}
