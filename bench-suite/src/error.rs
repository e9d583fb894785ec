use std::path::{Path, PathBuf};

/// The result of a call into the benchmarks.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a benchmark has no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    #[error(transparent)]
    Core(#[from] xpu::Error),

    #[cfg(feature = "pim")]
    #[error(transparent)]
    Pim(#[from] xpu::pim::Error),

    #[cfg(any(feature = "blas", feature = "gaussian", feature = "lud"))]
    #[error(transparent)]
    Blas(#[from] xpu::blas::Error),

    /// The request cannot be met as it stands.
    #[error("{0}")]
    Invalid(String),

    #[error("cannot read {}: {source}", .path.display())]
    Read { path: PathBuf, source: std::io::Error },

    #[error("cannot write {}: {source}", .path.display())]
    Write { path: PathBuf, source: std::io::Error },

    #[error("{}, {place}: {problem}", .path.display())]
    Malformed { path: PathBuf, place: String, problem: String },

    #[error("verification failed: {0}")]
    Mismatch(String),

    /// The run went wrong, through no fault of the request.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether the request or its files were at fault, rather than the device or the run.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Core(error) => error.is_bad_input(),
            #[cfg(feature = "pim")]
            Self::Pim(error) => error.is_bad_input(),
            #[cfg(any(feature = "blas", feature = "gaussian", feature = "lud"))]
            Self::Blas(error) => error.is_bad_input(),
            Self::Invalid(_) | Self::Read { .. } | Self::Malformed { .. } => true,
            Self::Write { .. } | Self::Mismatch(_) | Self::Failed(_) => false,
        }
    }

    /// A fault in a file, at a `place` such as `line 3` or `byte 54`.
    pub fn malformed(path: &Path, place: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Malformed { path: path.to_owned(), place: place.into(), problem: problem.into() }
    }

    /// Makes an [`Error::Read`] of `path`, for `map_err`.
    pub fn reading(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Read { path: path.to_owned(), source }
    }

    /// Makes an [`Error::Write`] of `path`, for `map_err`.
    pub fn writing(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Write { path: path.to_owned(), source }
    }
}
