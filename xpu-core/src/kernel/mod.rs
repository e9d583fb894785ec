//! Kernels written in Rust.
//!
//! `#[kernel]` makes, from one function, a vectorised body for the CPU and a body that traces into
//! the [IR](ir), from which each GPU stack gets source text at run time. `#[kernel_fn]`,
//! `#[kernel_struct]`, `#[kernel_enum]`, `#[kernel_impl]` and `#[kernel_trait]` mark what kernels
//! use. The manual's page on the kernel language defines the subset of Rust that they accept, and what
//! each operation means.
//!
//! A kernel called `blur` becomes a type with two functions: `blur::launch(&queue, extent, ..)`,
//! which takes the kernel's parameters after its first, and `blur::definition()`, which gives a
//! [`Definition`].

mod bytes;
mod caching;
mod complex;
mod constant;
mod cpu;
mod definition;
mod extent;
pub(crate) mod fault;
pub(crate) mod launch;
mod launch_shared;
mod methods;
mod operators;
pub(crate) mod prepare;
mod report;
mod strided;
mod summing;
mod tiles;
mod trace;
mod tuning;
mod value;

pub use bytes::repack;
pub use caching::prefetch;
pub use constant::PerDevice;
pub use cpu::atomic::{Atomic, AtomicNumber};
pub use cpu::lent::PerItem;
pub use cpu::position::{Group, Item, Row};
pub use cpu::tile::{Corner, Tile};
pub use cpu::tile_product::Factor;
pub use definition::Definition;
pub use extent::Extent;
pub use launch::launch_ir;
pub use report::describe_fault;
pub use strided::{Strided, StridedMut};
pub use tuning::{Variant, fastest, time_variants};
pub use value::{Float, Integer, Number, Scalar, Value};
pub use xpu_ir as ir;

/// What the attributes' output calls. Nothing else should.
///
/// That output names nothing but through this module, not even `u32` or `Some`, since the user's
/// scope may give any name another meaning.
#[doc(hidden)]
pub mod support {
    pub use core::convert::Into;
    pub use core::mem::{offset_of, size_of};
    pub use core::option::Option::{self, None, Some};
    pub use core::prelude::v1::{Clone, Copy, Sized, derive};
    pub use core::primitive::{bool, str, u8, u32, u64, usize};
    pub use core::{assert, ops};
    pub use std::borrow::Cow;
    pub use std::format;
    pub use std::vec::Vec;

    pub use xpu_ir::{
        AtomicOp, Literal, Message, Op, Passing, Position, Reduction, Shape, Site, Stepping, Type,
    };

    pub use xpu_ir::{Lane, SubgroupOp};

    pub use super::complex::ComplexMethods;
    pub use super::constant::{Constant, DEFAULT_GROUP_SIZE, DEFAULT_ROW_SIZE, OnCpu, length_on};
    pub use super::cpu::atomic::{
        atomic_add, atomic_and, atomic_compare_swap, atomic_load, atomic_max, atomic_min,
        atomic_or, atomic_store, atomic_sub, atomic_swap, atomic_xor,
    };
    pub use super::cpu::cast::{cast, widen};
    pub use super::cpu::context::*;
    pub use super::cpu::functions::*;
    pub use super::cpu::lent::*;
    pub use super::cpu::loops::*;
    pub use super::cpu::operations::*;
    pub use super::cpu::place::{
        Atomically, Contended, Place, ReadOnly, SharedArray, SharedVec, Slice, dealt_element,
        element, len, of_lane, read, write,
    };
    pub use super::cpu::position::{Group, Item, Row};
    pub use super::cpu::subgroup::*;
    pub use super::cpu::tile;
    pub use super::cpu::work::Work;
    pub use super::definition::{Parameter, Parts};
    pub use super::launch::launch;
    pub use super::methods::*;
    pub use super::operators::*;
    pub use super::strided::{OUTSIDE_SHAPE, OUTSIDE_TILE, own_tile, unpack, unpack_mut};
    pub use super::trace::{Handle, SliceOf, Tracer};
    pub use super::value::{Field, Structure, Value, blank};
    pub use crate::compiled_for;
    pub use crate::host::Level;
    pub use crate::plain::{Padding, Plain, padded_bytes};
}
