//! Why a command did not succeed, and the exit status that says so.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

/// A message for standard error and an exit status. A domain converts its errors with `From`.
#[derive(Debug)]
pub struct Failure {
    message: String,
    status: u8,
}

impl Failure {
    /// Exit status 2 if the input was at fault, else 1.
    pub fn new(message: impl Display, is_bad_input: bool) -> Self {
        Self::with_status(message, if is_bad_input { 2 } else { 1 })
    }

    /// The exit status of another program, passed on.
    pub fn with_status(message: impl Display, status: u8) -> Self {
        Self { message: message.to_string(), status }
    }

    /// Bad usage or input: exit status 2.
    pub fn usage(message: impl Display) -> Self {
        Self::new(message, true)
    }

    /// A failed run or verification: exit status 1.
    pub fn run(message: impl Display) -> Self {
        Self::new(message, false)
    }

    /// Both messages. It is bad input only if both are.
    pub fn and(self, other: Self) -> Self {
        let message = format!("{}\nerror: {}", self.message, other.message);
        Self::with_status(message, self.status.min(other.status))
    }

    pub fn report(self) -> ExitCode {
        // With standard error closed, the status is all that can be said.
        let _ = writeln!(std::io::stderr(), "error: {}", self.message);
        ExitCode::from(self.status)
    }
}

impl From<xpu::Error> for Failure {
    fn from(error: xpu::Error) -> Self {
        Self::new(&error, error.is_bad_input())
    }
}

impl From<xpu_bench::Error> for Failure {
    fn from(error: xpu_bench::Error) -> Self {
        Self::new(&error, error.is_bad_input())
    }
}
