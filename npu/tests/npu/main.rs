//! The NPU crate, used as a user would.

mod array;
mod builder;
mod diagnosis;
mod formats;
mod kernels;
mod riallto;
mod support;
mod third_party;
