//! What every device must do. Each test runs on all of [`xpu::testing::devices`].

mod buffers;
mod copies;
mod kernels;
mod queues;
mod sequences;
mod source_text;
mod support;
