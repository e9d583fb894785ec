//! What a kernel's Rust body stands on. All of it inlines, and is written so that LLVM vectorises it.

#![allow(missing_docs, reason = "each function is the kernel operation of the same name")]

pub mod arithmetic;
pub mod atomic;
pub mod cast;
pub mod context;
pub mod functions;
pub mod lent;
pub mod loops;
pub mod maths;
pub mod operations;
pub mod partial_sums;
pub mod place;
pub mod position;
pub mod power;
pub mod races;
pub mod subgroup;
pub mod tile;
mod tile_memory;
#[cfg(target_arch = "x86_64")]
mod tile_pairs;
pub mod tile_product;
pub mod work;
