//! What every device must do. Each test runs on all of [`xpu::testing::devices`].

mod buffers;
mod copies;
mod drivers;
mod errors;
mod futures;
mod interop;
mod kernel_cache;
mod kernels;
mod primitives;
mod queues;
#[cfg(target_os = "linux")]
mod quirks;
mod recovery;
mod sequences;
mod source_text;
mod support;
mod threads;
