//! The matrix-matrix primitives as generated kernels.
