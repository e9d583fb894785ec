//! The emulators as devices.

use xpu_core::host::HostDevice;
use xpu_core::{Backend, Device, DeviceInfo, Provider, Unavailable};

use crate::Generation;

/// Offers `npu-emu` or `npu2-emu`, which holds buffers like any device and runs designs through a
/// [`Test`](crate::harness::Test).
#[derive(Clone, Copy, Debug, Default)]
pub struct EmulatorProvider(pub Generation);

fn info(generation: Generation) -> DeviceInfo {
    let name = format!("Ryzen AI {generation} ({}) emulator", generation.core_name());
    let mut info = DeviceInfo::in_host_memory(generation.emulator(), name);
    info.capabilities.compute_units = (4 * generation.usable_columns()).into();
    info
}

/// Opens `npu-emu` without a registry.
pub fn emulator_device() -> crate::Result<Device> {
    emulator_device_of(Generation::Npu1)
}

/// Opens a generation's emulator without a registry.
pub fn emulator_device_of(generation: Generation) -> crate::Result<Device> {
    Ok(EmulatorProvider(generation).open(info(generation))?)
}

impl Provider for EmulatorProvider {
    fn backend(&self) -> Backend {
        self.0.emulator()
    }

    fn discover(&self) -> Result<Vec<DeviceInfo>, Unavailable> {
        Ok(vec![info(self.0)])
    }

    fn open(&self, info: DeviceInfo) -> xpu_core::Result<Device> {
        Device::new(info, HostDevice::without_kernels(self.backend()))
    }
}
