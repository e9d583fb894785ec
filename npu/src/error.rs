//! The crate's error type.

use std::path::PathBuf;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why reading, building or running a design failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },

    /// A file is truncated, corrupt or of another kind.
    #[error("not a valid {format}: {reason}")]
    Malformed {
        /// The kind of file that was expected.
        format: &'static str,
        /// What is wrong with it.
        reason: String,
    },

    /// A core program's source has a mistake.
    #[error("line {line}: {reason}")]
    Assembly {
        /// The line, counted from 1.
        line: usize,
        /// What is wrong there.
        reason: String,
    },

    /// The caller asked for something that cannot be done; the text names the remedy.
    #[error("{0}")]
    Invalid(String),
}
