//! Compiling a user's program against the build of xpu that this test stands beside.

use std::path::Path;
use std::process::Command;

/// `None` means that the test has said that it skips.
pub fn command(source: &Path) -> Option<Command> {
    if crate::support::runner().is_some() {
        xpu::testing::skip("rustc", "this test was built for another host");
        return None;
    }
    let dependencies = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    let files = dependencies.read_dir().unwrap().map(Result::unwrap);
    let builds = files.filter(|it| {
        it.file_name().to_str().is_some_and(|it| it.starts_with("libxpu-") && it.ends_with(".rlib"))
    });
    let Some(library) = builds.max_by_key(|it| it.metadata().unwrap().modified().unwrap()) else {
        xpu::testing::skip("rustc", "this test is not beside a build of xpu");
        return None;
    };
    let mut command = Command::new("rustc");
    command
        .args(["--edition=2024", "--error-format=short", "-Awarnings"])
        .args(["--out-dir", env!("CARGO_TARGET_TMPDIR"), "--extern"])
        .arg(format!("xpu={}", library.path().display()))
        .args(["-L".as_ref(), dependencies.as_os_str(), source.as_os_str()]);
    Some(command)
}

/// Builds and runs `program`, and gives what it printed.
pub fn run(name: &str, program: &str) -> Option<String> {
    let executable = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let source = executable.with_extension("rs");
    let mut rustc = command(&source)?;
    std::fs::write(&source, program).unwrap();
    let [_, ran] = [&mut rustc, &mut Command::new(executable)].map(|command| {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output
    });
    Some(String::from_utf8(ran.stdout).unwrap())
}
