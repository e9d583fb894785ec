//! The crate's error type.

use std::path::PathBuf;
use std::sync::Arc;

use crate::Tile;
use crate::emulator::Diagnosis;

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

    /// A design needs more of something than a tile has.
    #[error("{tile} has run out of {resource}: {detail}")]
    Exhausted {
        /// The tile.
        tile: Tile,
        /// `memory`, `locks`, `descriptors`, `DMA channels` or `switch ports`.
        resource: &'static str,
        /// What needed it, and how much is left.
        detail: String,
    },

    /// A design's kernel does not assemble.
    #[error("the kernel on {tile}: {source}")]
    Kernel {
        /// Its tile.
        tile: Tile,
        /// What the assembler said.
        source: Box<Error>,
    },

    /// The emulator found a deadlock, a runaway or a bad access.
    #[error("{0}")]
    Stopped(Box<Diagnosis>),

    /// The device refused or failed.
    #[error(transparent)]
    Device(xpu_core::Error),
}

impl From<xpu_core::Error> for Error {
    /// A diagnosis that has come through a queue is one again.
    fn from(error: xpu_core::Error) -> Self {
        match error.downcast_ref() {
            Some(Self::Stopped(diagnosis)) => Self::Stopped(diagnosis.clone()),
            _ => Self::Device(error),
        }
    }
}

impl From<Error> for xpu_core::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Device(error) => error,
            error => Self::Domain { is_bad_input: error.is_bad_input(), error: Arc::new(error) },
        }
    }
}

impl Error {
    /// Names the file in an error that says that it is malformed.
    pub fn in_file(self, path: &std::path::Path) -> Self {
        match self {
            Self::Malformed { format, reason } => {
                Self::Malformed { format, reason: format!("{}: {reason}", path.display()) }
            }
            other => other,
        }
    }

    /// Whether the request was at fault, rather than the run.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Stopped(_) => false,
            Self::Io { source, .. } => source.kind() != std::io::ErrorKind::StorageFull,
            Self::Device(error) => error.is_bad_input(),
            _ => true,
        }
    }
}
