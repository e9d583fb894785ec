use std::path::PathBuf;
use std::sync::Arc;

use xpu_core::f16;

use crate::Operation;

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and where.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    #[error(transparent)]
    Core(#[from] xpu_core::Error),

    #[error(transparent)]
    Blas(#[from] xpu_blas::Error),

    #[error("cannot write {}: {source}", .path.display())]
    Write { path: PathBuf, source: std::io::Error },

    #[error("`{key}` {problem}")]
    Key { key: String, problem: String },

    #[error("{0}")]
    Syntax(String),

    #[error("{0}")]
    Shape(String),

    #[error("{place}: {problem}")]
    Program { place: String, problem: String },

    #[error("line {line}: {problem}")]
    Trace { line: usize, problem: String },

    #[error("channel {channel}, request {request}: {problem}")]
    Stream { channel: usize, request: u64, problem: String },

    #[error(
        "the PIM heap has no room for {bytes} bytes: {free} are free, {largest} of them in one \
         piece; drop PIM buffers or weights, or use a smaller size"
    )]
    HeapExhausted { bytes: u64, free: u64, largest: u64 },

    #[error(
        "result {index} of {operation} is beyond f16, which ends at 65504; scale the operands down, \
         or run unchecked to keep the infinity"
    )]
    Overflow { operation: Operation, index: usize },

    #[error(
        "PIM's f16 sum for output {output} of vector {vector} is {actual}, but the true sum is \
         {exact}; route the product to the BLAS, which sums in f32, or run unchecked to keep it"
    )]
    LostSum { output: usize, vector: usize, actual: f16, exact: f32 },

    #[error("{what} needs {needed} {unit}, over the limit of {limit}; split it into parts")]
    TooLarge { what: String, needed: u64, unit: &'static str, limit: u64 },
}

impl From<Error> for xpu_core::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Core(error) => error,
            Error::Blas(error) => error.into(),
            error => Self::Domain { is_bad_input: error.is_bad_input(), error: Arc::new(error) },
        }
    }
}

impl Error {
    /// Whether the request was at fault, rather than a device or the run.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Core(error) => error.is_bad_input(),
            Self::Blas(error) => error.is_bad_input(),
            Self::Write { .. } | Self::Overflow { .. } | Self::LostSum { .. } => false,
            _ => true,
        }
    }

    pub(crate) fn key(key: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Key { key: key.into(), problem: problem.into() }
    }
}

pub(crate) fn check_length(what: &str, actual: usize, expected: usize) -> Result<()> {
    if actual == expected {
        return Ok(());
    }
    Err(xpu_core::Error::Length { what: what.to_owned(), expected, actual }.into())
}
