use super::support::{fuzz, refusal, scratch_file, solve};

#[test]
fn a_file_of_numbers_is_sorted() {
    let numbers = "3.5 -1e30\r\n0\r\n-2 3.5\r\n";
    for outputs in solve("hybridsort", "", &[scratch_file("hybridsort/numbers", numbers)]) {
        assert_eq!(outputs.get::<f32>("sorted").unwrap(), [-1e30, -2.0, 0.0, 3.5, 3.5]);
    }
    assert!(
        refusal("hybridsort", "", &[scratch_file("hybridsort/bad", "1\n2\nx3\n")])
            .contains("line 3")
    );
    fuzz("hybridsort", "", &[numbers.as_bytes()]);
}
