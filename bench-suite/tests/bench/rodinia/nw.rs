use super::expected::Expected;
use super::support::solve;

/// The original prints the scores along a path back from cell (n - 1, n - 1) to the corner. Each
/// step goes to the neighbour that has the next score, trying the diagonal, the left, then the top.
#[test]
fn holds_the_path_that_the_original_prints() {
    for n in [64, 2048] {
        let expected = Expected::committed(&format!("nw-{n}.txt"));
        let path = expected.known_values("traceback");
        for outputs in solve("nw", &format!("n={n}"), &[]) {
            let scores = outputs.get::<i32>("scores").unwrap();
            let score = |(y, x): (usize, usize)| f64::from(scores[y * (n + 1) + x]);
            let mut cell = (n - 1, n - 1);
            assert_eq!(score(cell), path[0].1);
            for &(step, wanted) in &path[1..] {
                let back = |(up, left)| Some((cell.0.checked_sub(up)?, cell.1.checked_sub(left)?));
                let mut neighbours = [(1, 1), (0, 1), (1, 0)].into_iter().filter_map(back);
                let next = neighbours.find(|&it| score(it) == wanted);
                cell =
                    next.unwrap_or_else(|| panic!("step {step} from {cell:?} finds no {wanted}"));
            }
            assert_eq!(cell, (0, 0));
        }
    }
}
