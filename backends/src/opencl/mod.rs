//! Any OpenCL driver, from version 1.1 on.
//!
//! The library loads at run time: the system's ICD loader, or the file in `OPENCL_DYLIB_PATH` for a
//! driver that has no ICD file. Native handles are wrapped and exposed by the functions here.

mod api;
mod device;
mod discovery;
mod event;
mod flag;
mod interop;
mod memory;
mod probes;
mod program;
mod queue;
mod transfer;

pub use interop::{
    command_queue, context, device_id, enqueue, event, memory, wrap_buffer, wrap_context,
    wrap_queue,
};
use xpu_core::{Backend, Device, DeviceInfo, Error, Provider, Result, Unavailable};

/// Provides `opencl:0`, `opencl:1` and so on: each platform's devices in turn.
pub struct OpenClProvider;

impl Provider for OpenClProvider {
    fn backend(&self) -> Backend {
        Backend::OpenCl
    }

    fn discover(&self) -> Result<Vec<DeviceInfo>, Unavailable> {
        Ok(discovery::find_all()?.into_iter().map(|found| found.info).collect())
    }

    fn open(&self, info: DeviceInfo) -> Result<Device> {
        let devices = discovery::find_all().unwrap_or_default();
        let found = devices.into_iter().find(|found| found.info.selector == info.selector);
        device::open(found.ok_or_else(|| Error::Invalid(format!("{} has gone", info.selector)))?)
    }
}
