//! What must not compile. Each `//~ text` in `rejected.txt` is an error that its line must cause.

use std::path::Path;

#[test]
fn misuse_is_an_error_at_its_own_line() {
    let source =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/kernels/rejected.txt");
    let Some(mut rustc) = super::rustc::command(&source) else { return };
    let output = rustc.args(["--crate-type=lib", "--emit=metadata"]).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();

    let mut failures = Vec::new();
    for (number, line) in (1..).zip(include_str!("rejected.txt").lines()) {
        let mut errors = log.lines().filter(|it| it.contains(&format!("rejected.txt:{number}:")));
        let is_as_expected = match line.split_once("//~ ") {
            Some((_, message)) => errors.any(|error| error.contains(message)),
            None => errors.next().is_none(),
        };
        failures.extend((!is_as_expected).then_some(line));
    }
    assert!(failures.is_empty(), "{failures:#?}\n{log}");
}
