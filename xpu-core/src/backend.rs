//! What a backend implements.
//!
//! Core has checked every request before it arrives here: ranges lie within their memory, objects
//! belong to the device, nothing is empty, and work on other queues has been waited for. A backend
//! translates, and reports only what no caller could foresee. It finds its own types behind these
//! traits by upcasting to [`Any`].

use std::any::Any;
use std::ptr::NonNull;
use std::time::Duration;

use crate::host::Executor;
use crate::{DType, Grid, Queue, Rect, Result, Source, TileLayout, TileMap};

/// An open device.
///
/// # Safety
///
/// Safe code reads and writes through what it returns. Memory has the size that was asked for, and
/// any host address is valid for as long as it lives. A queue touches only what a command names,
/// and not after it reports that command finished.
pub unsafe trait DeviceBackend: Any + Send + Sync {
    /// Allocates `bytes` of uninitialised memory, aligned to at least 64.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>>;

    /// Makes an in-order queue.
    fn create_queue(&self) -> Result<Box<dyn QueueBackend>>;

    /// Compiles `source`, to which [`Source::complete_text`] adds the dialect's prelude.
    /// A rejected program is an [`Error::Compile`](crate::Error::Compile) with the compiler's log.
    fn compile(&self, source: &Source) -> Result<Box<dyn ProgramBackend>>;

    /// Loads a prebuilt program.
    fn load(&self, image: &[u8]) -> Result<Box<dyn ProgramBackend>>;

    /// Compiles a `#[kernel]` itself, on a device that takes only
    /// [some kernels](crate::Capabilities::some_kernels) and no C. What it cannot do is an
    /// [`Error::Unsupported`](crate::Error::Unsupported) that names the expression and the reason.
    fn compile_ir(&self, _kernel: &xpu_ir::Kernel) -> Option<Result<Box<dyn IrKernelBackend>>> {
        None
    }

    /// What the BLAS multiplies with, on a device that cannot compile the BLAS's kernels.
    fn multiplier(&self) -> Option<&dyn Multiplier> {
        None
    }

    /// Names the compiler, its version and its target. With the source, it is the key of the
    /// kernel cache on disk; `None` keeps this device's programs out of that cache.
    fn compiler_identity(&self) -> Option<String> {
        None
    }

    /// Allocates host memory that the device copies at full speed, where it has such memory.
    fn allocate_pinned(&self, _bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        Ok(None)
    }

    /// Whether large copies of ordinary host memory are faster through pinned chunks.
    fn prefers_staging(&self) -> bool {
        false
    }

    /// Whether an upload of ordinary memory returns without waiting for the work before it.
    fn uploads_at_once(&self) -> bool {
        false
    }

    /// Allocates a word through which kernels signal the host, where they can.
    fn allocate_flag(&self) -> Option<Flag> {
        None
    }

    /// The bytes that no process is using, where the driver tells.
    fn available_memory(&self) -> Option<u64> {
        None
    }

    /// Whether buffers are host memory and every call completes before it returns.
    fn is_host(&self) -> bool {
        false
    }

    /// The threads that run the Rust bodies of kernels, on the CPU device.
    fn executor(&self) -> Option<&Executor> {
        None
    }
}

/// One allocation. Core drops it only once the work that uses it has finished.
pub trait Memory: Any + Send + Sync {
    /// Its address, if it is pinned or its device [is the host](DeviceBackend::is_host).
    fn host_address(&self) -> Option<NonNull<u8>> {
        None
    }

    /// Describes an array of `element_bytes` elements that starts after `offset` bytes, where the
    /// device has a copy engine that can read it.
    fn tile_map(&self, _offset: usize, _element_bytes: usize, _: &TileLayout) -> Option<TileMap> {
        None
    }

    /// Whether its bytes stay valid for queued work after this object is dropped, so that core
    /// need not wait for that work.
    fn outlives_work(&self) -> bool {
        false
    }
}

/// Host memory that kernels write, for the host to read once they have finished.
pub struct Flag {
    /// At least a `u32`.
    pub memory: Box<dyn Memory>,
    /// Where kernels find it.
    pub address: u64,
}

/// Where some bytes start.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// In the host's address space. Every place of a host device is one of these.
    Host(*mut u8),
    /// In an allocation, after a number of bytes.
    Device(&'a dyn Memory, usize),
}

impl Place<'_> {
    /// The place `bytes` further on.
    pub fn after(self, bytes: usize) -> Self {
        match self {
            Self::Host(address) => Self::Host(address.wrapping_add(bytes)),
            Self::Device(memory, offset) => Self::Device(memory, offset + bytes),
        }
    }
}

/// An argument of a launch.
#[derive(Clone, Copy)]
pub enum RawArg<'a> {
    /// A pointer into an allocation, after a number of bytes.
    ///
    /// OpenCL has no such pointers, so there a program in the portable dialect takes the offset as
    /// one more argument, a `u64`.
    Memory(&'a dyn Memory, usize),
    /// The bytes of a value.
    Value(&'a [u8]),
    /// Bytes of shared memory, for an OpenCL `local` pointer.
    Shared(usize),
}

/// The size of the view behind an argument, and whether it may be written.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Extent {
    pub(crate) bytes: usize,
    pub(crate) is_written: usize,
}

impl Extent {
    /// The arguments of a kernel that [takes extents](KernelBackend::takes_extents), and theirs.
    pub fn split_from<'a, 'b>(
        args: &'b [RawArg<'a>],
    ) -> (&'b [RawArg<'a>], impl Iterator<Item = Self> + use<'a>) {
        let (args, extents) = match args {
            [args @ .., RawArg::Value(extents)] => (args, *extents),
            _ => (&[][..], &[][..]),
        };
        (args, extents.chunks_exact(size_of::<Self>()).map(bytemuck::pod_read_unaligned))
    }

    /// The view's size.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// Whether the kernel may write it.
    pub fn is_written(self) -> bool {
        self.is_written != 0
    }
}

/// An in-order queue. Several threads may call it at once.
pub trait QueueBackend: Any + Send + Sync {
    /// Copies `bytes`, and has finished with any host memory when it returns.
    ///
    /// # Safety
    ///
    /// Both places are valid for `bytes` and do not overlap.
    unsafe fn copy(&self, from: Place<'_>, to: Place<'_>, bytes: usize) -> Result<()>;

    /// Enqueues a copy to or from pinned memory, and need not wait for it.
    ///
    /// # Safety
    ///
    /// As for [`copy`](Self::copy), and the host leaves its bytes alone until the copy is done.
    unsafe fn start_copy(&self, from: Place<'_>, to: Place<'_>, bytes: usize) -> Result<()> {
        // SAFETY: the caller promises more than this needs.
        unsafe { self.copy(from, to, bytes) }
    }

    /// Copies a box, measured in bytes, and has finished with any host memory when it returns.
    /// Each layer's pitch is a multiple of the row's.
    ///
    /// # Safety
    ///
    /// Both places are valid for the box and do not overlap.
    unsafe fn copy_rect(&self, from: Place<'_>, to: Place<'_>, rect: &Rect) -> Result<()>;

    /// Repeats `pattern` over `bytes`. The pattern has 1, 2 or 4 bytes, a length that divides both
    /// the offset and `bytes`.
    ///
    /// # Safety
    ///
    /// The place is valid for `bytes`.
    unsafe fn fill(&self, to: Place<'_>, pattern: &[u8], bytes: usize) -> Result<()>;

    /// Enqueues a kernel.
    ///
    /// # Safety
    ///
    /// The arguments match the kernel's, and it stays within them.
    unsafe fn launch(
        &self,
        kernel: &dyn KernelBackend,
        grid: &Grid,
        args: &[RawArg<'_>],
    ) -> Result<()>;

    /// Marks the end of the work enqueued so far.
    fn record(&self) -> Result<Box<dyn EventBackend>>;

    /// The same, for an event whose time will be asked for. Where the device's clock cannot be
    /// trusted, it may wait for the work so far.
    fn record_timed(&self) -> Result<Box<dyn EventBackend>> {
        self.record()
    }

    /// Makes later work wait for an event of the same device.
    fn wait_for(&self, event: &dyn EventBackend) -> Result<()>;

    /// Blocks until the work enqueued so far has finished.
    fn finish(&self) -> Result<()>;

    /// Makes a graph of what `enqueue` puts on the queue that it is given, without running it,
    /// where the stack has graphs. The work touches no host memory.
    fn capture(&self, _enqueue: &Enqueue<'_>) -> Result<Option<Box<dyn GraphBackend>>> {
        Ok(None)
    }
}

/// Puts some work on a queue.
pub type Enqueue<'a> = dyn Fn(&dyn QueueBackend) -> Result<()> + 'a;

/// Captured work. Core drops it only once its launches have finished.
pub trait GraphBackend: Send + Sync {
    /// Enqueues all of it.
    ///
    /// # Safety
    ///
    /// Its kernels and memory are alive, and running each of its commands now would be sound.
    unsafe fn launch(&self, queue: &dyn QueueBackend) -> Result<()>;
}

/// A point in a queue.
pub trait EventBackend: Any + Send + Sync {
    /// Blocks until the point is reached.
    fn wait(&self) -> Result<()>;

    /// Whether the point has been reached.
    fn is_complete(&self) -> Result<bool>;

    /// The device's time since `earlier`. Both are complete.
    fn elapsed_since(&self, earlier: &dyn EventBackend) -> Result<Duration>;
}

/// A compiled program.
pub trait ProgramBackend: Any + Send + Sync {
    /// Finds a kernel, which keeps the program loaded for as long as it and its launches need it.
    fn kernel(&self, name: &str) -> Result<Box<dyn KernelBackend>>;

    /// An image from which [`DeviceBackend::load`] makes this program again.
    fn image(&self) -> Option<Vec<u8>>;
}

/// An entry point of a program.
pub trait KernelBackend: Any + Send + Sync {
    /// The most items in one of its groups, given the registers that it uses.
    fn max_group_size(&self) -> u32;

    /// Whether its launches end with one more value, for [`Extent::split_from`].
    fn takes_extents(&self) -> bool {
        false
    }
}

/// A `#[kernel]` from [`DeviceBackend::compile_ir`].
pub trait IrKernelBackend: Any + Send + Sync {
    /// Enqueues it for the items or rows of a box with these sides, none of which is 0. An index
    /// out of bounds is an [`Error::KernelFault`](crate::Error::KernelFault).
    ///
    /// # Safety
    ///
    /// `args` match the entry's parameters and have passed a launch's checks.
    unsafe fn launch(
        &self,
        queue: &dyn QueueBackend,
        sides: [u32; 3],
        args: &[IrArg<'_>],
    ) -> Result<()>;
}

/// An argument of an [`IrKernelBackend`].
#[derive(Clone, Copy)]
pub enum IrArg<'a> {
    /// A view, which overlaps no other argument that is written.
    Buffer {
        /// Where it starts.
        place: Place<'a>,
        /// Its size.
        bytes: usize,
        /// The bytes of its buffer that lie before it, or `None` for a host slice.
        offset: Option<usize>,
    },
    /// The bytes of a value.
    Value(&'a [u8]),
}

/// A device's own way to multiply matrices. The BLAS brings operands into its one layout, and does
/// the scaling and any epilogue on the host.
pub trait Multiplier: Send + Sync {
    /// The routines that it serves, in words, such as "gemv in f16".
    fn takes(&self) -> &'static str;

    /// Whether it multiplies `factors` in the shape `[m, n, k]`. A gemv has an `n` of 1.
    fn accepts(&self, factors: DType, shape: [usize; 3]) -> bool;

    /// Finishes `sums = a * b`, for a shape that it accepts and that has no 0. Each matrix is in host
    /// memory, aligned to its elements, row after row with no gaps. The sums are `i32` for integer
    /// factors, and else `f32`.
    fn multiply(
        &self,
        queue: &Queue,
        factors: DType,
        shape: [usize; 3],
        a_and_b: [&[u8]; 2],
        sums: &mut [u8],
    ) -> Result<()>;
}
