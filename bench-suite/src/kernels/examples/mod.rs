//! The kernels that `xpu bench kernels` times. Each file is ordinary code for every device, which
//! needs only `xpu`, so it can be copied into a program.

pub mod attention;
pub mod decode;
pub mod matmul;
pub mod rms_norm;
pub mod scatter_add;
pub mod softmax;
