//! Devices, buffers, queues and kernels: the vocabulary that the rest of xpu stands on.
//!
//! Programs normally depend on the `xpu` crate, which re-exports all of this and knows the
//! backends. This crate validates every request once; a [backend](backend) only translates.
//!
//! ```
//! use xpu_core::{Backend, Device, DeviceInfo, host::HostDevice};
//!
//! let memory = HostDevice::without_kernels(Backend::Cpu);
//! let device = Device::new(DeviceInfo::in_host_memory(Backend::Cpu, "memory"), memory)?;
//! let mut buffer = device.upload(&[1, 2, 3, 4])?;
//! device.queue().fill(buffer.slice_mut(1..3)?, 9)?;
//! assert_eq!(buffer.to_vec()?, [1, 9, 9, 4]);
//! # Ok::<(), xpu_core::Error>(())
//! ```

// The attributes' output names this crate, and complex arithmetic is written with them.
extern crate self as xpu_core;

mod allocation;
mod allocator;
pub mod backend;
mod board;
mod buffer;
mod copy;
mod device;
pub mod dialect;
mod error;
mod event;
pub mod host;
mod info;
mod interop;
pub mod kernel;
mod kernel_cache;
mod launch;
mod pinned;
mod plain;
mod program;
mod queue;
mod registry;
mod selector;
mod sequence;
mod staging;
pub mod testing;
mod tickets;
mod tile_map;
mod timeline;
mod view;

pub use buffer::Buffer;
#[doc(no_inline)]
pub use bytemuck::{self, Pod, Zeroable};
pub use copy::{Pitch, Rect};
pub use device::{Device, Statistics};
pub use error::{Error, Result};
pub use event::Event;
#[doc(no_inline)]
pub use half::{self, bf16, f16};
pub use info::{Architecture, Capabilities, DeviceInfo, DeviceKind, OpenClPlace};
pub use launch::{Arg, Grid};
pub use pinned::PinnedBuffer;
pub use plain::Plain;
pub use program::{Kernel, Language, Program, Source};
pub use queue::Queue;
pub use registry::{Inventory, Provider, Registry, Unavailable};
pub use selector::{Backend, Selector};
pub use sequence::{Lend, Loans, Scratch, Sequence, refuse_while_recording};
pub use tile_map::{TileLayout, TileMap};
pub use timeline::DEVICE_TIME_TARGET;
pub use view::{View, ViewMut};
pub use xpu_ir::{DType, Element, UnknownDType, c32, c64, for_dtype};
pub use xpu_macros::{
    core_kernel as kernel, core_kernel_enum as kernel_enum, core_kernel_fn as kernel_fn,
    core_kernel_impl as kernel_impl, core_kernel_struct as kernel_struct,
    core_kernel_trait as kernel_trait,
};
