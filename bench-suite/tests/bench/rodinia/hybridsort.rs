use super::support::{fuzz, refusal, scratch_array, scratch_file, solve};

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

#[test]
fn a_column_is_sorted_without_its_heading_its_index_or_a_split_number() {
    let sorted =
        |settings, file| solve("hybridsort", settings, &[file])[0].to_f64("sorted").unwrap();
    for (settings, text) in [
        ("", "price\n\"2,400.25\"\n\"7.5\"\n"),
        ("", ",price\n0,2400.25\n1,7.5\n"),
        ("decimal=comma", "Preis\n2.400,25\n7,5\n"),
        ("header=yes", "0\n2400.25\n7.5\n"),
        ("columns=price", "weight,price\n3,2400.25\n1,7.5\n"),
    ] {
        assert_eq!(
            sorted(settings, scratch_file("hybridsort/column", text)),
            [7.5, 2400.25],
            "{text}"
        );
    }
    assert_eq!(sorted("", scratch_array("hybridsort/list.npy", &[2], &[3.5f64, 1.0])), [1.0, 3.5]);
    assert_eq!(sorted("round=yes", scratch_file("hybridsort/long", "16777217")), [16777216.0]);
    for (text, message) in [
        ("Preis\n2.400,25\n7,5\n", "--set separator="),
        ("0\n2400.25\n7.5\n", "--set header="),
        ("weight,price\n3,2400.25\n1,7.5\n", "--set columns="),
        ("0 2400.25\n1 7.5\n", "--set columns="),
        ("5\n16777217\n", "f32 would round 16777217.0 to 16777216.0"),
        ("5\n1e-50\n", "f32 would round 1e-50 to 0.0"),
        ("1.00000001\n1.00000002\n", "--set round=yes"),
    ] {
        let error = refusal("hybridsort", "", &[scratch_file("hybridsort/doubtful", text)]);
        assert!(error.contains(message), "{error}");
    }
}
