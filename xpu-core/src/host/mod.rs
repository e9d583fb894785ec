//! The host's threads, vector instructions and memory. The CPU device, the BLAS, the emulators and
//! the collectives are built on them.

#[cfg(target_arch = "x86_64")]
mod amx;
mod executor;
mod memory;
mod options;
mod pool;
mod process;
mod queue;
mod simd;
mod threads;

#[cfg(target_arch = "x86_64")]
pub use amx::Amx;
pub use executor::Executor;
pub use memory::copy_past_caches;
pub(crate) use memory::{HostMemory, advise_huge_pages, installed_memory};
pub use options::CpuOptions;
pub use process::PerProcess;
pub use queue::HostEvent;
pub(crate) use queue::copy;
pub use simd::*;

#[doc(inline)]
pub use crate::__with_simd as with_simd;
use crate::backend::{DeviceBackend, Memory, ProgramBackend, QueueBackend};
use crate::{Backend, Error, Result, Selector, Source};

/// Gives buffers in host memory and queues that work at once.
pub struct HostDevice {
    selector: Selector,
    executor: Option<Executor>,
}

impl HostDevice {
    /// A device of `backend` that only holds buffers. An emulator wraps one and adds its kernels.
    pub fn without_kernels(backend: Backend) -> Self {
        Self { selector: Selector::new(backend, 0), executor: None }
    }

    /// The CPU device: it runs kernels, and large copies, on `executor`.
    pub fn with_executor(executor: Executor) -> Self {
        Self { selector: Selector::new(Backend::Cpu, 0), executor: Some(executor) }
    }
}

// SAFETY: each `HostMemory` owns its bytes, and a command is done when its call returns.
unsafe impl DeviceBackend for HostDevice {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        let memory = memory::HostMemory::new(bytes);
        Ok(Box::new(memory.ok_or(Error::OutOfMemory { device: self.selector, bytes })?))
    }

    fn create_queue(&self) -> Result<Box<dyn QueueBackend>> {
        Ok(Box::new(queue::HostQueue { selector: self.selector, executor: self.executor.clone() }))
    }

    fn compile(&self, _: &Source) -> Result<Box<dyn ProgramBackend>> {
        Err(no_programs(self.selector))
    }

    fn load(&self, _: &[u8]) -> Result<Box<dyn ProgramBackend>> {
        Err(no_programs(self.selector))
    }

    fn is_host(&self) -> bool {
        true
    }

    fn executor(&self) -> Option<&Executor> {
        self.executor.as_ref()
    }
}

fn no_programs(device: Selector) -> Error {
    Error::unsupported(
        device,
        "programs from source text or images",
        "choose an OpenCL, CUDA or HIP device, or write a #[kernel] for the CPU",
    )
}
