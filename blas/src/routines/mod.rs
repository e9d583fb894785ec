//! The routines: each checks its arguments and describes a primitive.

mod level1;
mod level2;
mod level3;
mod mixed;
mod reductions;
mod rotations;
mod solvers;

use std::fmt;

use xpu_core::{Device, DeviceInfo, Language, Queue, Source};

pub use self::level3::Side;
pub use self::mixed::Epilogue;
pub use self::reductions::Index;
use crate::check::Call;
use crate::cpu::{Cpu, Shortcut};
use crate::gpu::Gpu;
use crate::multiplier::{self, Multiplying};
use crate::primitive::Engine;
use crate::recording::Queued;
use crate::{Entry, Result, Stored};

/// The BLAS on one queue.
///
/// A call checks its arguments and enqueues its work; on the CPU it has also finished. Only the
/// reductions that return their result wait. Keep one `Blas` for many calls: it holds the kernels
/// that it has compiled, and scratch memory. Threads may share it.
///
/// While its queue [is recorded](Queue::record_sequence), the calls that only enqueue join the
/// sequence, and those that return a result fail.
pub struct Blas {
    queue: Queue,
    engine: Box<dyn Engine>,
    shortcut: Option<Shortcut>,
    has_f64: bool,
    /// Whether the device has only a multiplier.
    only_multiplies: bool,
}

impl Blas {
    /// The BLAS on `queue`. The CPU and GPUs have every routine. An NPU has gemm and gemv in `bf16`
    /// and `i8`, and PIM has gemv in `f16`.
    pub fn new(queue: &Queue) -> Result<Self> {
        let device = queue.device();
        let cpu = Cpu::new(device);
        let shortcut = cpu.as_ref().map(Cpu::shortcut);
        let only_multiplies = device.multiplier().is_some();
        let engine: Box<dyn Engine> = match cpu {
            Some(engine) => Box::new(Queued { engine, queue: queue.clone() }),
            None if only_multiplies && device.is_host() => {
                Box::new(Queued { engine: Multiplying::new(queue), queue: queue.clone() })
            }
            None if only_multiplies => Box::new(Multiplying::new(queue)),
            None if device.compiles(Language::Portable) => Box::new(Gpu::new(queue)),
            None => {
                let remedy = device.info().note.as_deref();
                let remedy = remedy.unwrap_or("choose the CPU or an OpenCL, CUDA or HIP device");
                return Err(xpu_core::Error::unsupported(device.selector(), "BLAS", remedy).into());
            }
        };
        let has_f64 = device.capabilities().f64;
        Ok(Self { queue: queue.clone(), engine, shortcut, has_f64, only_multiplies })
    }

    /// The programs that `calls` would compile on `target`, in order. Nothing is compiled or run,
    /// so `target` need not be present; the arguments are on `queue`'s device, such as the CPU.
    pub fn sources(
        queue: &Queue,
        target: &DeviceInfo,
        calls: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Vec<Source>> {
        let engine = Box::new(Gpu::dry_run(queue, target.clone()));
        let has_f64 = target.capabilities.f64;
        let blas =
            Self { queue: queue.clone(), engine, shortcut: None, has_f64, only_multiplies: false };
        calls(&blas)?;
        Ok(blas.gpu().map(Gpu::sources).unwrap_or_default())
    }

    /// The queue that takes the work.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// The device that does the work.
    #[inline]
    pub fn device(&self) -> &Device {
        self.queue.device()
    }

    /// Frees the device memory that was kept for intermediate results, once queued work is done
    /// with it.
    pub fn release_scratch(&self) {
        self.gpu().inspect(|gpu| gpu.release_scratch());
    }

    pub(crate) fn gpu(&self) -> Option<&Gpu> {
        self.engine.gpu()
    }

    /// The CPU's way past the engine for small calls, unless they must be recorded.
    #[inline(always)]
    fn shortcut(&self) -> Option<Shortcut> {
        self.shortcut.filter(|_| !self.queue.is_watched())
    }

    #[inline(always)]
    fn call<T: Entry>(&self, routine: &'static str) -> Call<'_> {
        self.call_on::<T>(routine)
    }

    #[inline(always)]
    fn call_on<T: Stored>(&self, routine: &'static str) -> Call<'_> {
        let kind = T::FORMAT.dtype();
        let has_type = self.has_f64 || !kind.is_double();
        let supported = has_type && (!self.only_multiplies || multiplier::serves(routine));
        Call { routine, kind, device: self.device(), supported, batch: 1 }
    }
}

impl fmt::Debug for Blas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blas({})", self.device().selector())
    }
}
