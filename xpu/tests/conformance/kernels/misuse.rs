//! What must not compile. Each `//~ text` in `rejected.txt` is an error that its line must cause.

use std::path::Path;
use std::process::Command;

#[test]
fn misuse_is_an_error_at_its_own_line() {
    let dependencies = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    let files = dependencies.read_dir().unwrap().map(Result::unwrap);
    let builds = files.filter(|it| {
        it.file_name().to_str().is_some_and(|it| it.starts_with("libxpu-") && it.ends_with(".rlib"))
    });
    let Some(library) = builds.max_by_key(|it| it.metadata().unwrap().modified().unwrap()) else {
        return xpu::testing::skip("rustc", "this test is not beside a build of xpu");
    };
    let source =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/kernels/rejected.txt");
    let output = Command::new("rustc")
        .args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--error-format=short"])
        .args(["-Awarnings", "--out-dir", env!("CARGO_TARGET_TMPDIR"), "--extern"])
        .arg(format!("xpu={}", library.path().display()))
        .args(["-L".as_ref(), dependencies.as_os_str(), source.as_os_str()])
        .output()
        .unwrap();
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
