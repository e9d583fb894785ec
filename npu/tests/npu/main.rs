//! The NPU crate, used as a user would.

mod riallto;
mod support;
mod third_party;
