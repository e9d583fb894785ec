use super::expected::Expected;
use super::support::{data, fuzz, refusal, scratch_file, solve};

/// 3 -> 0 -> 1 -> 2, and 4 -> 1, from node 3.
const DIRECTED: &str = "5\n0 1\n1 1\n2 0\n2 1\n3 1\n\n3\n\n4\n1 7\n2 7\n0 7\n1 7\n";

#[test]
fn matches_the_original() {
    let Some(graph) = data("bfs/graph4096.txt") else { return };
    let expected = Expected::read("bfs/expected-graph4096.txt").unwrap();
    for outputs in solve("bfs", "", &[graph]) {
        expected.check("cost", &outputs.to_f64("cost").unwrap(), 0.0, 0.0);
    }
}

#[test]
fn edges_are_followed_only_forwards() {
    for outputs in solve("bfs", "", &[scratch_file("bfs/directed.txt", DIRECTED)]) {
        assert_eq!(outputs.get::<i32>("cost").unwrap(), [1, 2, 3, 0, -1]);
    }
}

#[test]
fn a_hub_and_a_long_tail_are_searched() {
    let (spokes, nodes) = (2500, 2530);
    let lists = (1..nodes).map(|node| {
        format!("{} {}\n", spokes.max(node), (node >= spokes && node < nodes - 1) as u32)
    });
    let edges = (1..nodes).map(|node| format!("{node} 1\n"));
    let text = format!(
        "{nodes}\n0 {spokes}\n{}0\n{}\n{}",
        lists.collect::<String>(),
        nodes - 1,
        edges.collect::<String>()
    );
    for outputs in solve("bfs", "", &[scratch_file("bfs/hub.txt", text)]) {
        assert_eq!(outputs.get::<i32>("cost").unwrap()[2499..2502], [1, 1, 2]);
    }
}

#[test]
fn a_bad_graph_names_its_line() {
    let refused =
        |good, bad| refusal("bfs", "", &[scratch_file("bfs/bad.txt", DIRECTED.replace(good, bad))]);
    assert!(refused("2 7", "5 7").contains("bad.txt, line 12: an edge's destination is 5"));
    assert!(refused("3 1\n", "3 2\n").contains("bad.txt, line 6: node 4's edges"));
    assert!(refused("\n4\n", "\n400\n").contains("line 10"));
    fuzz("bfs", "", &[DIRECTED.as_bytes()]);
}
