use super::expected::Expected;
use super::support::{fuzz, refusal, scratch_file, solve};

#[test]
fn matches_the_original_at_the_width_that_it_misreads() {
    let expected = Expected::committed("btree-mil.txt");
    for outputs in solve("b+tree", "keys=1000000 ranges=6000 width=6000 lookups=10000", &[]) {
        for array in ["range_start", "range_length", "lookup_value"] {
            expected.check(array, &outputs.to_f64(array).unwrap(), 0.0, 0.0);
        }
    }
}

#[test]
fn files_give_the_keys_and_the_queries() {
    let (keys, commands) = ("6\n4\n0\n2147483647\n4\n-3\n2\n", "k 4\r\nJ 2 9\r\n");
    let files = [scratch_file("btree/keys", keys), scratch_file("btree/commands", commands)];
    for outputs in solve("b+tree", "", &files) {
        // The first draws are 0.84, 0.39, 0.78 and 0.80 of the six keys; both ranges are -3 to 5.
        assert_eq!(outputs.get::<i32>("lookup_value").unwrap(), [-1, 2, 4, 4]);
        assert_eq!(outputs.get::<i32>("range_length").unwrap(), [4, 4]);
    }
    let files = [files[0].clone(), scratch_file("btree/other", "k 4\nd 7\n")];
    assert!(refusal("b+tree", "", &files).contains("line 2: expected `j"));
    fuzz("b+tree", "", &[keys.as_bytes(), commands.as_bytes()]);
}
