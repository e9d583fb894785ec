//! Discovery, and the open device.

use std::sync::Arc;

use xpu_core::backend::{DeviceBackend, Memory, ProgramBackend, QueueBackend};
use xpu_core::{
    Architecture, Backend, Device, DeviceInfo, DeviceKind, Error, Result, Selector, Source,
};
use xpu_xrt_sys::{self as sys, Exception, UniquePtr};

use super::memory::XrtMemory;
use super::program::XrtProgram;
use super::queue::XrtQueue;
use super::{PCI_BUS, hardware};

const TIMEOUT: &str = "XPU_XRT_TIMEOUT";
const NPU_TIMEOUT_MILLISECONDS: u32 = 60_000;

/// What a device's programs, queues and memory share.
pub struct Handle {
    pub device: UniquePtr<sys::Device>,
    pub selector: Selector,
    pub is_npu: bool,
    pub architecture: Architecture,
    /// 0 is no limit.
    pub timeout_milliseconds: u32,
}

/// Turns an exception of an XRT call into an error.
pub fn failed(device: Selector, call: &'static str) -> impl Fn(Exception) -> Error {
    move |exception| Error::Driver { device, call, message: exception.to_string() }
}

pub fn discover() -> Result<Vec<DeviceInfo>, Exception> {
    let describe = |index| {
        let device = sys::open_device(index)?;
        let name = device.name().unwrap_or_else(|_| "XRT device".to_owned());
        let is_npu = ["npu", "ryzenai"].iter().any(|word| name.to_lowercase().contains(word));
        let kind = if is_npu { DeviceKind::Npu } else { DeviceKind::Accelerator };
        let selector = Selector::new(Backend::Xrt, index);
        // Until a launch gives a buffer its bank it is in host memory, where an NPU's stay.
        let host = DeviceInfo::in_host_memory(Backend::Cpu, "");
        let mut info = DeviceInfo::new(selector, kind, name);
        (info.memory, info.max_allocation) = (host.memory, host.max_allocation);
        info.driver = format!("XRT {}", sys::version());
        info.pci_address = device.pci_address().ok().map(|address| address.to_lowercase());
        if let Some(address) = &info.pci_address {
            info.capabilities.architecture = hardware::architecture(PCI_BUS.as_ref(), address);
        }
        (info.capabilities.max_group_size, info.capabilities.max_groups) = (1, [1; 3]);
        Ok(info)
    };
    // XRT counts only the devices on the bus, not the one of an emulation shim.
    let emulated = u32::from(std::env::var_os("XCL_EMULATION_MODE").is_some());
    (0..sys::device_count()?.max(emulated)).map(describe).collect()
}

pub fn open(info: DeviceInfo) -> Result<Device> {
    let (selector, is_npu) = (info.selector, info.kind == DeviceKind::Npu);
    let timeout_milliseconds = match std::env::var(TIMEOUT) {
        Ok(value) => match value.trim().parse::<f64>() {
            Ok(seconds @ 0.0..) => (1000.0 * seconds).ceil() as u32,
            _ => {
                let expected = "seconds, or 0 for no limit".to_owned();
                return Err(Error::Setting { name: TIMEOUT, value, expected });
            }
        },
        Err(_) if is_npu => NPU_TIMEOUT_MILLISECONDS,
        Err(_) => 0,
    };
    let device = sys::open_device(selector.index).map_err(failed(selector, "xrt::device"))?;
    let architecture = info.capabilities.architecture.clone();
    let handle = Handle { device, selector, is_npu, architecture, timeout_milliseconds };
    Device::new(info, XrtDevice(Arc::new(handle)))
}

struct XrtDevice(Arc<Handle>);

// SAFETY: its memory has no host address, and its queue waits for a kernel before it goes on.
unsafe impl DeviceBackend for XrtDevice {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(XrtMemory::new(self.0.clone(), bytes)?))
    }

    fn create_queue(&self) -> Result<Box<dyn QueueBackend>> {
        Ok(Box::new(XrtQueue::new(self.0.clone())))
    }

    fn compile(&self, _: &Source) -> Result<Box<dyn ProgramBackend>> {
        Err(Error::unsupported(self.0.selector, "source text", "load an xclbin"))
    }

    fn load(&self, image: &[u8]) -> Result<Box<dyn ProgramBackend>> {
        Ok(Box::new(XrtProgram::load(self.0.clone(), image)?))
    }
}
