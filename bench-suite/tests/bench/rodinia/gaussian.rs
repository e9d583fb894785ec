use super::expected::Expected;
use super::support::{
    data, devices, fuzz, load, outputs, refusal, scratch_array, scratch_file, solve,
};

#[test]
fn matches_the_original() {
    // The original prints three digits, and its own error on the largest is 0.002.
    for (n, tolerance) in [(3, 1e-3), (4, 1e-3), (16, 1e-3), (208, 1e-2)] {
        let Some(system) = data(&format!("gaussian/matrix{n}.txt")) else { return };
        let expected = Expected::read(&format!("gaussian/expected-matrix{n}.txt")).unwrap();
        for outputs in solve("gaussian", "", &[system]) {
            expected.check("x", &outputs.to_f64("x").unwrap(), tolerance, 0.0);
        }
    }
}

#[test]
fn b_may_follow_the_matrix_or_be_its_last_column() {
    let texts =
        ["2\n2 1\n1 4\n7 7\n", "2 2 1 1 4 7 7", "2\n2 1 7\n1 4 7\n", "x,y,b\n2,1,7\n1,4,7\n"];
    let files =
        (0..).zip(texts).map(|(at, text)| scratch_file(&format!("gaussian/form{at}"), text));
    for file in files.chain([scratch_array("gaussian/form.npy", &[2, 3], &[2, 1, 7, 1, 4, 7])]) {
        let x = solve("gaussian", "", &[file])[0].to_f64("x").unwrap();
        assert!((x[0] - 3.0).abs() + (x[1] - 1.0).abs() < 1e-5, "{x:?}");
    }
    let shifted = scratch_file("gaussian/shifted", "3\n1 2 3\n4 5\n6 7 8 9\n1 1 1\n");
    assert!(refusal("gaussian", "", &[shifted]).contains("line 3: this row has 2 values"));
}

#[test]
fn damaged_files_never_reach_a_kernel() {
    fuzz("gaussian", "", &[b"2\n4 1\n2 3\n5 5\n1 1\n"]);
}

#[test]
fn a_zero_pivot_is_reported() {
    let problem =
        load("gaussian", "", &[scratch_file("gaussian/zero", "3\n1 2 3\n2 4 1\n0 1 0\n1 1 1\n")])
            .unwrap();
    for device in devices() {
        let error = outputs(&problem, device, 1).err().unwrap();
        assert!(error.to_string().contains("the pivot in row 2 is zero"), "{error}");
    }
    assert!(
        refusal("gaussian", "", &[scratch_file("gaussian/short", "2\n1 2\n3 4\n5\n")])
            .contains("of b")
    );
}
