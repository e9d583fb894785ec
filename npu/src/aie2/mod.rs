//! The AIE2 core.
