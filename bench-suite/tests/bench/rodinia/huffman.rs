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

#[test]
fn rare_bytes_get_codes_that_are_too_long_to_share_a_word() {
    let (mut bytes, mut counts) = (Vec::new(), [1, 1]);
    for byte in 0..24 {
        bytes.extend(std::iter::repeat_n(byte, counts[0]));
        counts = [counts[1], counts[0] + counts[1]];
    }
    fastrand::Rng::with_seed(1).shuffle(&mut bytes[..20_000]);
    for outputs in solve("huffman", "", &[scratch_file("huffman/rare", &bytes)]) {
        assert_eq!(outputs.get::<u8>("code_lengths").unwrap()[..3], [23, 23, 22]);
    }
}
