use std::sync::Arc;

use xpu_core::Selector;

/// The result of a BLAS call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. A bad argument is found before anything is written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A view is too short for the matrix or vector that it is said to hold.
    #[error(
        "{routine}: `{argument}` needs {needed} elements but has {actual}; check its shape and \
         strides, or pass a longer buffer"
    )]
    Short {
        /// The routine that was called.
        routine: &'static str,
        /// The argument's name.
        argument: &'static str,
        /// The number of elements from the view's start through the last one used.
        needed: u128,
        /// The view's length.
        actual: usize,
    },
    /// A matrix's rows or columns would overlap.
    #[error("{routine}: the leading dimension of `{argument}` is {ld}; make it at least {minimum}")]
    LeadingDimension {
        /// The routine that was called.
        routine: &'static str,
        /// The argument's name.
        argument: &'static str,
        /// The leading dimension that was given.
        ld: usize,
        /// The least that fits the shape.
        minimum: usize,
    },
    /// An argument does not fit the routine or the other arguments.
    #[error("{routine}: `{argument}` {problem}")]
    Argument {
        /// The routine that was called.
        routine: &'static str,
        /// The argument's name.
        argument: &'static str,
        /// What is wrong with it, and what would be right.
        problem: String,
    },
    /// The device cannot compute in double precision.
    #[error(
        "{routine}: `{argument}` needs f64 arithmetic, which {device} lacks; use single precision \
         or another device"
    )]
    NoDouble {
        /// The routine that was called.
        routine: &'static str,
        /// The first argument that needs it.
        argument: &'static str,
        /// The device.
        device: Selector,
    },
    /// A pivot of LU with partial pivoting is exactly zero.
    #[error(
        "{routine}: {} is singular, since column {column} (from 0) is zero or a combination of \
         those before it; remove that dependence",
        matrix(*.item)
    )]
    Singular {
        /// The routine that was called.
        routine: &'static str,
        /// In a batch of several, the first matrix that failed.
        item: Option<usize>,
        /// The first column without a usable pivot, from 0.
        column: usize,
    },
    /// LU without pivoting met a pivot that it cannot divide by.
    #[error(
        "{routine}: the pivot in column {column} (from 0) of {} is zero or overflows; factor it \
         with row exchanges, as `getrf` does",
        matrix(*.item)
    )]
    ZeroPivot {
        /// The routine that was called.
        routine: &'static str,
        /// In a batch of several, the first matrix that failed.
        item: Option<usize>,
        /// The first column without a usable pivot, from 0.
        column: usize,
    },
    /// A pivot of Cholesky's factorisation is not positive.
    #[error(
        "{routine}: {} is not positive definite, since the pivot in column {column} (from 0) is \
         not positive; check which triangle is stored, or use LU",
        matrix(*.item)
    )]
    NotPositiveDefinite {
        /// The routine that was called.
        routine: &'static str,
        /// In a batch of several, the first matrix that failed.
        item: Option<usize>,
        /// The first column without a usable pivot, from 0.
        column: usize,
    },
    /// The file of tuning results cannot be read or written.
    #[error(
        "cannot use the tuning results in {}: {problem}; mend or remove that file, or set \
         XPU_BLAS_TUNING to another folder",
        .path.display()
    )]
    Tuning {
        /// The file.
        path: std::path::PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The device failed, or cannot run the call.
    #[error(transparent)]
    Device(#[from] xpu_core::Error),
}

impl From<Error> for xpu_core::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Device(error) => error,
            error => Self::Domain { is_bad_input: error.is_bad_input(), error: Arc::new(error) },
        }
    }
}

fn matrix(item: Option<usize>) -> String {
    item.map_or_else(|| "the matrix".to_owned(), |item| format!("matrix {item} of the batch"))
}

impl Error {
    /// Whether the request was at fault, rather than a device or the run.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Device(error) => error.is_bad_input(),
            _ => true,
        }
    }
}
