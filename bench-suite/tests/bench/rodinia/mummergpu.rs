use super::expected::Expected;
use super::support::{data, fuzz, refusal, scratch_file, solve};

#[test]
fn matches_mummer() {
    let Some(reference) = data("mummergpu/NC_003997.20k.fna") else { return };
    let files = [reference, data("mummergpu/NC_003997_q25bp.50k.fna").unwrap()];
    let expected = Expected::read("mummergpu/expected-20k-q25.txt").unwrap();
    let expected: Vec<_> = expected.text.lines().filter(|line| !line.starts_with('#')).collect();
    for outputs in solve("mummergpu", "", &files) {
        let (matches, _) = outputs.get::<u32>("matches").unwrap().as_chunks::<4>();
        let sum = |part: usize| matches.iter().map(|it| u64::from(it[part])).sum::<u64>();
        let mut lines = vec![format!("matches {}", matches.len())];
        lines.extend(
            [("ref_pos", 1), ("query_pos", 2), ("length", 3)]
                .map(|(name, part)| format!("sum_{name} {}", sum(part))),
        );
        lines.extend(matches[..40].iter().map(|it| it.map(|it| it.to_string()).join(" ")));
        assert_eq!(lines, expected);
    }
}

#[test]
fn other_letters_match_nothing() {
    let (reference, reads) = (">genome\r\nacgtN\r\nNACGG\r\n", ">a\nTACGTNNA\n\n>b\nCGG\n");
    let files =
        [scratch_file("mummergpu/reference", reference), scratch_file("mummergpu/reads", reads)];
    for outputs in solve("mummergpu", "least=3", &files) {
        assert_eq!(outputs.get::<u32>("matches").unwrap(), [1, 1, 2, 4, 1, 7, 2, 3, 2, 8, 1, 3]);
    }
    assert!(
        refusal("mummergpu", "", &[files[1].clone(), files[0].clone()])
            .contains("one sequence, not 2")
    );
    fuzz("mummergpu", "least=3", &[reference.as_bytes(), reads.as_bytes()]);
}

#[test]
fn lines_may_end_with_a_carriage_return_alone() {
    let files = [("genome", ">g\rACGT\rACGG\r"), ("two", ">a\rGTAC\r>b\rACGG\r")]
        .map(|(name, text)| scratch_file(&format!("mummergpu/{name}"), text));
    for outputs in solve("mummergpu", "least=4", &files) {
        assert_eq!(outputs.get::<u32>("matches").unwrap(), [1, 3, 1, 4, 2, 5, 1, 4]);
    }
}
