use std::sync::Arc;

use crate::Selector;

/// The result of a call into xpu's core.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, with the values involved and, where there is one, a remedy.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    #[error("there is no device `{selector}`{}; the known devices are {}", because(.reason), .known.join(", "))]
    UnknownDevice { selector: String, reason: Option<String>, known: Vec<String> },

    #[error("{name}={value} is not valid: expected {expected}")]
    Setting { name: &'static str, value: String, expected: String },

    #[error(
        "cannot allocate {bytes} bytes on {device}, which allows {limit} in one buffer; \
         use a smaller size or a larger device"
    )]
    TooLarge { device: Selector, bytes: u128, limit: u64 },

    #[error("{device} has no room for {bytes} more bytes; drop buffers or use a smaller size")]
    OutOfMemory { device: Selector, bytes: usize },

    #[error("the range {start}..{end} does not lie within {length} elements")]
    Range { start: usize, end: usize, length: usize },

    #[error("{what} has {actual} elements where {expected} are needed")]
    Length { what: String, expected: usize, actual: usize },

    #[error("{what} is in {owner} and cannot be used on {device}; copy it to a buffer made there")]
    WrongDevice { what: String, owner: String, device: Selector },

    #[error("{device} does not support {what}; {remedy}")]
    Unsupported { device: Selector, what: String, remedy: String },

    #[error("{0}")]
    Invalid(String),

    #[error("`{program}` does not compile for {device}:\n{log}")]
    Compile { device: Selector, program: String, log: String },

    #[error("kernel `{kernel}` failed on {device}: {fault}")]
    KernelFault { device: Selector, kernel: String, fault: String },

    #[error("{call} failed on {device}: {message}")]
    Driver { device: Selector, call: &'static str, message: String },

    /// An error of the BLAS, PIM, an NPU or a collective. [`Error::downcast_ref`] gives it back.
    #[error("{error}")]
    Domain { error: Arc<dyn std::error::Error + Send + Sync>, is_bad_input: bool },
}

fn because(reason: &Option<String>) -> String {
    reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default()
}

impl Error {
    /// Whether the request was at fault, rather than the device or the run.
    pub fn is_bad_input(&self) -> bool {
        !matches!(
            self,
            Self::OutOfMemory { .. }
                | Self::Compile { .. }
                | Self::KernelFault { .. }
                | Self::Driver { .. }
                | Self::Domain { is_bad_input: false, .. }
        )
    }

    /// The domain's own error that `?` made this one from, if it is an `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        match self {
            Self::Domain { error, .. } => error.downcast_ref(),
            _ => None,
        }
    }

    /// An [`Error::Unsupported`].
    pub fn unsupported(
        device: Selector,
        what: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self::Unsupported { device, what: what.into(), remedy: remedy.into() }
    }
}
