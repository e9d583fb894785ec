//! The registry of every backend in this build.

use std::sync::LazyLock;

use xpu_core::{Device, Inventory, Registry, Result};

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    Registry::new(vec![
        Box::new(xpu_backends::cpu::CpuProvider),
        #[cfg(feature = "cuda")]
        Box::new(xpu_backends::cuda::CudaProvider),
        #[cfg(feature = "hip")]
        Box::new(xpu_backends::hip::HipProvider),
        #[cfg(feature = "opencl")]
        Box::new(xpu_backends::opencl::OpenClProvider),
        Box::new(xpu_backends::xrt::XrtProvider),
        #[cfg(feature = "npu")]
        Box::new(xpu_npu::EmulatorProvider(xpu_npu::Generation::Npu1)),
        #[cfg(feature = "npu")]
        Box::new(xpu_npu::EmulatorProvider(xpu_npu::Generation::Npu2)),
        #[cfg(feature = "pim")]
        Box::new(xpu_pim::PimProvider),
    ])
});

/// The providers of every backend in this build.
pub fn registry() -> &'static Registry {
    &REGISTRY
}

/// Every device on this machine, and why each other backend has none.
pub fn devices() -> Inventory {
    REGISTRY.inventory()
}

/// Opens the device that `selector` names, as in `cpu`, `cuda:0` or `opencl:1`.
pub fn open(selector: &str) -> Result<Device> {
    REGISTRY.open(selector)
}

/// Opens the device in `XPU_DEVICE`, else the fastest GPU that can compile kernels, else the CPU.
pub fn default_device() -> Result<Device> {
    REGISTRY.open_default()
}

/// Opens the device in `XPU_DEVICE` if it runs NPU designs, else a real NPU, else `npu-emu`.
#[cfg(feature = "npu")]
pub fn default_npu() -> Result<Device> {
    use xpu_core::{Backend, DeviceKind, Provider};

    let named = Registry::selector_from_environment().filter(|text| {
        [Backend::Xrt, Backend::NpuEmulator, Backend::Npu2Emulator]
            .iter()
            .any(|it| text.to_lowercase().starts_with(it.name()))
    });
    let selector = named.or_else(|| {
        let devices = xpu_backends::xrt::XrtProvider.discover().ok()?;
        Some(devices.iter().find(|info| info.kind == DeviceKind::Npu)?.selector.to_string())
    });
    REGISTRY.open(selector.as_deref().unwrap_or(Backend::NpuEmulator.name()))
}
