//! The matrix-matrix primitives as generated kernels.

/// What the matrix-matrix primitives keep between calls.
#[derive(Default)]
pub(crate) struct State {}
