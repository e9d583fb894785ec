//! Ryzen AI NPUs and Alveo cards, through XRT. It has run against XRT's no-op shim and a model of
//! the NPU's driver, and on neither an NPU nor a card.
//!
//! XRT links at build time, under the feature `xrt`. A program is an xclbin, given to
//! [`Device::load`]; a launch has a grid of one item. `XPU_XRT_TIMEOUT` limits a launch, in
//! seconds: by default 60 on an NPU and none (0) on a card.

#[cfg(feature = "xrt")]
mod device;
mod hardware;
#[cfg(feature = "xrt")]
mod memory;
#[cfg(feature = "xrt")]
mod program;
#[cfg(feature = "xrt")]
mod queue;

use std::path::Path;

#[cfg(feature = "xrt")]
pub use program::{Registers, kernel_names};
use xpu_core::{Backend, Device, DeviceInfo, Provider, Result, Unavailable};
#[cfg(feature = "xrt")]
pub use xpu_xrt_sys as sys;

const PCI_BUS: &str = "/sys/bus/pci/devices";

/// Provides `xrt:0`, `xrt:1` and so on. Without the feature `xrt` it only says what it would find.
pub struct XrtProvider;

/// Why there is no device, given what the PCI bus has.
fn unavailable(problem: Option<String>) -> Unavailable {
    hardware::explain(hardware::find(Path::new(PCI_BUS)), cfg!(feature = "xrt"), problem)
}

impl Provider for XrtProvider {
    fn backend(&self) -> Backend {
        Backend::Xrt
    }

    #[cfg(feature = "xrt")]
    fn discover(&self) -> Result<Vec<DeviceInfo>, Unavailable> {
        match device::discover() {
            Ok(devices) if !devices.is_empty() => Ok(devices),
            found => Err(unavailable(found.err().map(|error| error.to_string()))),
        }
    }

    #[cfg(not(feature = "xrt"))]
    fn discover(&self) -> Result<Vec<DeviceInfo>, Unavailable> {
        Err(unavailable(None))
    }

    #[cfg(feature = "xrt")]
    fn open(&self, info: DeviceInfo) -> Result<Device> {
        device::open(info)
    }

    #[cfg(not(feature = "xrt"))]
    fn open(&self, info: DeviceInfo) -> Result<Device> {
        Err(xpu_core::Error::unsupported(info.selector, "this build", unavailable(None).fix))
    }
}
