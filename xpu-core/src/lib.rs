//! Devices, buffers, queues and kernels: the vocabulary that the rest of xpu stands on.

pub mod fs;
pub mod testing;
