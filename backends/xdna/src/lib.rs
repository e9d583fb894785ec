//! Ryzen AI NPUs through Linux's `amdxdna` driver, with no XRT, and a model of that driver.
//!
//! [`XdnaProvider`] offers `xdna:0`. [`exec`] runs any program against the model, which stands on
//! the emulators of `xpu-npu`.
//!
//! ```no_run
//! let report = xpu_xdna::exec::run(std::process::Command::new("./test"), Default::default())?;
//! assert!(report.status.success() && report.stops == 0);
//! # Ok::<(), xpu_npu::Error>(())
//! ```
//!
//! The backend has run only on the model, and the model has not been compared with an NPU.

#[cfg(has_driver)]
#[cfg_attr(not(has_preload), allow(dead_code, reason = "the model uses the rest"))]
mod abi;
#[cfg(has_driver)]
mod device;
pub mod exec;
#[cfg(has_driver)]
mod mapping;
#[cfg(has_preload)]
mod model;

use xpu_core::{Backend, Device, DeviceInfo, Provider, Result, Unavailable};

/// The backend's name in selectors.
pub const XDNA: Backend = Backend::numbered("xdna");

/// Provides `xdna:0`, on 64-bit Linux.
#[derive(Clone, Copy, Debug, Default)]
pub struct XdnaProvider;

impl Provider for XdnaProvider {
    fn backend(&self) -> Backend {
        XDNA
    }

    fn discover(&self) -> Result<Vec<DeviceInfo>, Unavailable> {
        device::discover()
    }

    fn open(&self, info: DeviceInfo) -> Result<Device> {
        device::open(info)
    }
}

#[cfg(not(has_driver))]
mod device {
    use super::*;

    const FIX: &str = "use XRT for an NPU, or npu-emu or npu2-emu";

    pub fn discover() -> Result<Vec<DeviceInfo>, Unavailable> {
        Err(Unavailable::new(XDNA, "the NPU's driver is part of 64-bit Linux", FIX))
    }

    pub fn open(info: DeviceInfo) -> Result<Device> {
        Err(xpu_core::Error::unsupported(info.selector, "this system", FIX))
    }
}
