//! Errors, and the faults that break a job.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, with the values involved and, where there is one, a remedy.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    /// A rank broke the job. Every later call of every rank fails in the same way.
    #[error(transparent)]
    Fault(#[from] Fault),

    #[error("{0}")]
    Invalid(String),

    #[error("{what} is not available: {reason}; {remedy}")]
    Unavailable { what: String, reason: String, remedy: String },

    #[error("cannot {action}: {cause}")]
    System { action: String, cause: String },

    #[error("the ACCL engine failed a call of {call}: {status}")]
    Engine { call: String, status: crate::Status },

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

impl Error {
    /// Whether the request was at fault, rather than the system or another rank.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Invalid(_) => true,
            Self::Device(error) => error.is_bad_input(),
            _ => false,
        }
    }

    /// What the other ranks are told when this happens on `rank`.
    #[doc(hidden)]
    pub fn fault(&self, rank: usize) -> Fault {
        match self {
            Self::Fault(fault) => fault.clone(),
            other => Fault::Failed { rank, reason: other.to_string().chars().take(500).collect() },
        }
    }

    #[doc(hidden)]
    pub fn system(action: impl ToString, cause: impl ToString) -> Self {
        Self::System { action: action.to_string(), cause: cause.to_string() }
    }

    #[doc(hidden)]
    pub fn unavailable(what: &str, reason: impl ToString, remedy: &str) -> Self {
        Self::Unavailable { what: what.into(), reason: reason.to_string(), remedy: remedy.into() }
    }
}

/// Says what was being attempted when the system refused.
pub trait Attempt<T> {
    /// Makes the error an [`Error::System`] about `action`.
    fn trying_to(self, action: impl ToString) -> Result<T>;
}

impl<T, E: std::fmt::Display> Attempt<T> for Result<T, E> {
    fn trying_to(self, action: impl ToString) -> Result<T> {
        self.map_err(|cause| Error::system(action, cause))
    }
}

/// Returns an [`Error::Invalid`] unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub use crate::require;

/// How a job broke. Ranks are those of the whole job, also inside a sub-communicator.
#[derive(Debug, Clone, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant and fields")]
pub enum Fault {
    #[error("{} did not join within {seconds} s; see that every rank starts, with the same job settings", named(.ranks))]
    NeverJoined { ranks: Vec<usize>, seconds: f64 },

    #[error("rank {rank} died")]
    Died { rank: usize },

    #[error("rank {rank} left the job while others still needed it")]
    Left { rank: usize },

    #[error("{} did not answer within {seconds} s in {call}; if that is expected, raise XPU_COLLECTIVES_TIMEOUT", named(.ranks))]
    Timeout { ranks: Vec<usize>, call: String, seconds: f64 },

    #[error("{} called {call} where {} called {expected}", named(.ranks), named(.others))]
    Mismatch { ranks: Vec<usize>, call: String, others: Vec<usize>, expected: String },

    #[error("rank {rank} failed: {reason}")]
    Failed { rank: usize, reason: String },
}

impl Fault {
    /// The ranks at fault.
    pub fn ranks(&self) -> &[usize] {
        match self {
            Self::NeverJoined { ranks, .. }
            | Self::Timeout { ranks, .. }
            | Self::Mismatch { ranks, .. } => ranks,
            Self::Died { rank } | Self::Left { rank } | Self::Failed { rank, .. } => {
                std::slice::from_ref(rank)
            }
        }
    }

    #[doc(hidden)]
    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    #[doc(hidden)]
    pub fn decode(bytes: &[u8], sender: usize) -> Self {
        serde_json::from_slice(bytes).unwrap_or_else(|_| Self::malformed(sender))
    }

    #[doc(hidden)]
    pub fn malformed(rank: usize) -> Self {
        Self::Failed { rank, reason: "it sent a malformed message".into() }
    }
}

fn named(ranks: &[usize]) -> String {
    let numbers: Vec<_> = ranks.iter().map(usize::to_string).collect();
    format!("rank{} {}", if ranks.len() == 1 { "" } else { "s" }, numbers.join(", "))
}
