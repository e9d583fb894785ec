use super::expected::Expected;
use super::support::{data, scratch_file, solve};

#[test]
fn the_originals_file_takes_the_fewest_bits() {
    let Some(file) = data("huffman/test1024_H2.206587175259.in") else { return };
    let expected = Expected::read("huffman/expected-test1024.txt").unwrap();
    for outputs in solve("huffman", "", &[file]) {
        assert!(
            expected.text.contains(&format!("optimal_bits {}\n", outputs.count("bits").unwrap()))
        );
    }
}

#[test]
fn words_are_read_and_filled_from_the_top() {
    for outputs in solve("huffman", "", &[scratch_file("huffman/five", "abaac")]) {
        // a, a, b, a, c are 0, 0, 10, 0, 11.
        assert_eq!(outputs.get::<u32>("encoded").unwrap(), [0b001_0011 << 25]);
    }
}
