use xpu_bench::Error;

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

/// A file in the original's format.
fn system(name: &str, n: usize, numbers: &[f64]) -> std::path::PathBuf {
    let line = |row: &[f64]| Vec::from_iter(row.iter().map(f64::to_string)).join(" ");
    let lines = Vec::from_iter(numbers.chunks(n).map(line)).join("\n");
    scratch_file(&format!("gaussian/{name}"), format!("{n}\n{lines}\n"))
}

/// Solves for a known `x`, which the file leaves out, and gives the worst error on any device.
fn worst_error(name: &str, a: &[f64], x: &[f64]) -> f64 {
    let b = a.chunks(x.len()).map(|row| row.iter().zip(x).map(|(a, x)| a * x).sum());
    let file = system(name, x.len(), &Vec::from_iter(a.iter().copied().chain(b)));
    let solutions = solve("gaussian", "", &[file]);
    let errors = solutions.iter().flat_map(|it| it.to_f64("x").unwrap().into_iter().zip(x));
    errors.map(|(actual, exact)| (actual - exact).abs()).fold(0.0, f64::max)
}

#[test]
fn a_general_matrix_is_solved_as_well_as_f32_allows() {
    let (n, mut random) = (400, fastrand::Rng::with_seed(1));
    let mut eighths =
        |count| Vec::from_iter((0..count).map(|_| f64::from(random.i8(-8..=8)) / 8.0));
    assert!(worst_error("random", &eighths(n * n), &eighths(n)) < 1e-4);
    let zero_pivot = [1.0, 2.0, 3.0, 2.0, 4.0, 1.0, 0.0, 1.0, 0.0];
    assert!(worst_error("zero-pivot", &zero_pivot, &[1.0, -2.0, 3.0]) < 1e-6);
    // Partial pivoting alone takes the first row here, and loses the first unknown.
    assert!(worst_error("uneven-rows", &[2.0, 2e9, 1.0, 1.0], &[1.0, 1.0]) < 1e-6);
}

#[test]
fn a_singular_matrix_is_refused() {
    let whole = [3.0, 1.0, 4.0, 7.0, 2.0, 9.0, 5.0, 6.0, 11.0, 1.0, 0.0, 1.0];
    let rounded = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.0, 1.0];
    for numbers in [whole, rounded, [0.0; 12]] {
        let message = refusal("gaussian", "", &[system("singular", 3, &numbers)]);
        assert!(message.contains("is singular"), "{message}");
    }
}

#[test]
fn a_solution_must_be_the_files_own() {
    let with_known = |x: f64, y: f64| [4.0, 1.0, 1.0, 3.0, 1.0, 0.0, x, y];
    solve("gaussian", "", &[system("rounded-known", 2, &with_known(0.273, -0.0909))]);
    let problem =
        load("gaussian", "", &[system("wrong-known", 2, &with_known(0.28, -0.0909))]).unwrap();
    let error = problem.verify(&outputs(&problem, &devices()[0], 1).unwrap()).unwrap_err();
    assert!(error.to_string().contains("the file's known solution"), "{error}");
}

#[test]
fn a_small_residual_does_not_excuse_a_wrong_solution() {
    let file = system("nearly-parallel", 2, &[1.0, 1.0, 1.0, 1.001, 2.0, 2.001]);
    let problem = load("gaussian", "", &[file]).unwrap();
    let mut outputs = outputs(&problem, &devices()[0], 1).unwrap();
    problem.verify(&outputs).unwrap();
    outputs.arrays_mut()[0].set(0, 1.007);
    outputs.arrays_mut()[0].set(1, 0.993);
    assert!(matches!(problem.verify(&outputs), Err(Error::Mismatch(_))));
}

#[test]
fn a_short_file_is_refused() {
    assert!(
        refusal("gaussian", "", &[scratch_file("gaussian/short", "2\n1 2\n3 4\n5\n")])
            .contains("of b")
    );
}
