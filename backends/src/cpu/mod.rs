//! The CPU device: the Rust bodies of kernels, on every core.

mod options;
mod pool;

use std::ops::Range;
use std::sync::Arc;

pub use options::CpuOptions;
use xpu_core::host::{Executor, HostDevice, InstructionSet};
use xpu_core::{
    Architecture, Backend, Capabilities, Device, DeviceInfo, Error, Provider, Result, Unavailable,
};

/// Provides `cpu`, set up by [`CpuOptions::from_environment`].
pub struct CpuProvider;

impl Provider for CpuProvider {
    fn backend(&self) -> Backend {
        Backend::Cpu
    }

    fn discover(&self) -> Result<Vec<DeviceInfo>, Unavailable> {
        let options = CpuOptions::from_environment().map_err(|error| {
            Unavailable::new(Backend::Cpu, error.to_string(), "correct or unset the variable")
        })?;
        Ok(vec![describe(&options)])
    }

    fn open(&self, _: DeviceInfo) -> Result<Device> {
        open(CpuOptions::from_environment()?)
    }
}

/// Opens a CPU device of its own, with its own threads.
pub fn open(options: CpuOptions) -> Result<Device> {
    let info = describe(&options);
    if !options.instruction_set.is_available() {
        let remedy = format!("its best is {:?}", InstructionSet::detect());
        return Err(Error::unsupported(
            info.selector,
            format!("{:?}", options.instruction_set),
            remedy,
        ));
    }
    let executor = CpuExecutor { pool: pool::Pool::new(options.threads.get()), options };
    Device::new(info, HostDevice::with_executor(Arc::new(executor)))
}

fn describe(options: &CpuOptions) -> DeviceInfo {
    let mut system = sysinfo::System::new();
    system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
    let brand = system.cpus().first().map(|cpu| cpu.brand().trim()).filter(|it| !it.is_empty());
    DeviceInfo {
        capabilities: Capabilities {
            kernels: true,
            f64: true,
            subgroup_width: options.instruction_set.lanes(),
            max_group_size: 4096,
            max_groups: [u32::MAX; 3],
            shared_memory: 512 << 10,
            compute_units: options.threads.get() as u32,
            architecture: Architecture::Host(options.instruction_set),
            ..Capabilities::default()
        },
        ..DeviceInfo::in_host_memory(Backend::Cpu, brand.unwrap_or(std::env::consts::ARCH))
    }
}

struct CpuExecutor {
    pool: pool::Pool,
    options: CpuOptions,
}

// SAFETY: `open` checked the instruction set, and the pool hands out each grain once.
unsafe impl Executor for CpuExecutor {
    fn threads(&self) -> usize {
        self.options.threads.get()
    }

    fn instruction_set(&self) -> InstructionSet {
        self.options.instruction_set
    }

    fn is_checked(&self) -> bool {
        self.options.checked
    }

    fn for_each(&self, count: usize, grain: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
        self.pool.for_each(count, grain, work);
    }
}
