//! The primitives as generated kernels.

mod level3;
