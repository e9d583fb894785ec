//! Kernels written in Rust.
//!
//! `#[kernel]` makes, from one function, a vectorised body for the CPU and source text that each GPU
//! stack compiles at run time. `#[kernel_fn]` marks the helpers that kernels call, and
//! `#[kernel_struct]` the structs that they use. The manual's page on writing kernels defines the
//! subset of Rust that they accept, and what each operation means.
//!
//! A kernel called `blur` becomes a type with two functions: `blur::launch(&queue, extent, ..)`,
//! which takes the kernel's parameters after its first, and `blur::definition()`, which gives a
//! [`Definition`].

mod constant;
mod cpu;
mod definition;
mod emit;
mod extent;
pub(crate) mod fault;
pub(crate) mod launch;
mod value;

pub use constant::PerDevice;
pub use cpu::position::{Group, Item};
pub use definition::Definition;
pub use extent::Extent;
pub use value::{Float, Integer, Number, Scalar, Value};

/// What the attributes' output calls. Nothing else should.
#[doc(hidden)]
pub mod support {
    pub use super::constant::{Constant, DEFAULT_GROUP_SIZE, OnCpu, length_on};
    pub use super::cpu::cast::cast;
    pub use super::cpu::context::*;
    pub use super::cpu::loops::*;
    pub use super::cpu::operations::*;
    pub use super::cpu::place::*;
    pub use super::cpu::work::Work;
    pub use super::definition::{Parameter, Parts, Passing};
    pub use super::emit::{Handle, SliceOf, Stepping, Tracer};
    pub use super::launch::launch;
    pub use super::value::{Literal, Type, zeroed};
    pub use crate::compiled_for;
    pub use crate::host::Level;
}
