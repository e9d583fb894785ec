//! How an operation becomes requests: its layout in the banks, its program and its streams.

mod layout;
pub(crate) mod programs;
mod stream;

pub(crate) use layout::{FeatureLayout, GemvLayout, LinearLayout, PARTIAL_SUM_ROWS};
pub(crate) use stream::{Payload, Streams};
