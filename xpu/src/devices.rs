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
        #[cfg(feature = "npu")]
        Box::new(xpu_xdna::XdnaProvider),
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
    open_npu(None)
}

/// Opens the device in `XPU_DEVICE` if it runs NPU designs, else a real NPU of this generation,
/// else its emulator.
#[cfg(feature = "npu")]
pub fn default_npu_for(generation: xpu_npu::Generation) -> Result<Device> {
    open_npu(Some(generation))
}

#[cfg(feature = "npu")]
fn open_npu(generation: Option<xpu_npu::Generation>) -> Result<Device> {
    use xpu_core::{DeviceInfo, Provider};
    use xpu_npu::Generation;

    let drivers: [&dyn Provider; 2] = [&xpu_xdna::XdnaProvider, &xpu_backends::xrt::XrtProvider];
    let backends = drivers.map(Provider::backend).into_iter();
    let mut backends = backends.chain(Generation::ALL.map(Generation::emulator));
    let named = Registry::selector_from_environment()
        .filter(|text| backends.any(|it| text.to_lowercase().starts_with(it.name())));
    let suits = |info: &DeviceInfo| {
        Generation::of(info).is_some_and(|found| generation.is_none_or(|wanted| wanted == found))
    };
    let selector = named.or_else(|| {
        let mut real = drivers.iter().flat_map(|driver| driver.discover().unwrap_or_default());
        Some(real.find(suits)?.selector.to_string())
    });
    REGISTRY.open(selector.as_deref().unwrap_or(generation.unwrap_or_default().emulator().name()))
}
