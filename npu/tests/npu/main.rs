//! The NPU crate, used as a user would.

mod aie2p;
mod amd;
mod amd_operators;
mod array;
mod assembler;
mod builder;
mod compiler;
mod control_code;
mod designs;
mod device;
mod diagnosis;
mod encodings;
mod formats;
mod kernels;
mod packets;
mod races;
mod riallto;
mod semantics;
mod sparse;
mod support;
mod third_party;
mod third_party_npu2;
mod waiting;
mod wiring;
