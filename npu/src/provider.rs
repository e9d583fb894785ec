//! The emulator as a device.

use xpu_core::host::HostDevice;
use xpu_core::{Backend, Device, DeviceInfo, Provider, Unavailable};

/// Offers `npu-emu`, which holds buffers like any device and runs designs through a
/// [`Test`](crate::harness::Test).
#[derive(Clone, Copy, Debug, Default)]
pub struct EmulatorProvider;

fn info() -> DeviceInfo {
    let mut info =
        DeviceInfo::in_host_memory(Backend::NpuEmulator, "Ryzen AI npu1 (AIE2) emulator");
    info.capabilities.compute_units = 16;
    info
}

/// Opens `npu-emu` without a registry.
pub fn emulator_device() -> crate::Result<Device> {
    Ok(EmulatorProvider.open(info())?)
}

impl Provider for EmulatorProvider {
    fn backend(&self) -> Backend {
        Backend::NpuEmulator
    }

    fn discover(&self) -> Result<Vec<DeviceInfo>, Unavailable> {
        Ok(vec![info()])
    }

    fn open(&self, info: DeviceInfo) -> xpu_core::Result<Device> {
        Device::new(info, HostDevice::without_kernels(Backend::NpuEmulator))
    }
}
