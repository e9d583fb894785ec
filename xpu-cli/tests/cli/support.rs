//! Runs the command and keeps what it printed.

use std::ffi::OsStr;
use std::process::Command;

/// How a run ended.
#[derive(Debug)]
pub struct Ran {
    /// The exit status.
    pub status: i32,
    /// Standard output.
    pub out: String,
    /// Standard error.
    pub err: String,
}

/// The command, with no device chosen by the environment.
pub fn command(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xpu"));
    command.args(arguments).env_remove("XPU_DEVICE");
    command
}

/// Runs `command`, which must end without a signal or a panic.
#[track_caller]
pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into());
    let ran = Ran { status: output.status.code().expect("a signal ended it"), out, err };
    assert!(!ran.err.contains("panicked"), "{}", ran.err);
    ran
}

/// Runs `xpu` with arguments that are separated by blanks.
#[track_caller]
pub fn xpu(arguments: &str) -> Ran {
    run(&mut command(arguments.split_whitespace()))
}

impl Ran {
    /// The standard output of a success.
    #[track_caller]
    pub fn text(self) -> String {
        assert_eq!(self.status, 0, "{}", self.err);
        self.out
    }

    /// The one JSON document that a success printed.
    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    /// Asserts exit status 2, nothing on standard output, and `message` on standard error.
    #[track_caller]
    pub fn is_refused(&self, message: &str) {
        assert!(self.status == 2 && self.out.is_empty() && self.err.contains(message), "{self:#?}");
    }
}
