//! The CPU device: the Rust bodies of kernels, on every core.

pub use xpu_core::host::CpuOptions;
use xpu_core::host::{Executor, HostDevice};
use xpu_core::{
    Architecture, Backend, Capabilities, Device, DeviceInfo, Provider, Result, Unavailable,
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

/// Opens a CPU device of its own.
pub fn open(options: CpuOptions) -> Result<Device> {
    Device::new(describe(&options), HostDevice::with_executor(Executor::new(options)?))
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
