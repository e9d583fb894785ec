//! NVIDIA cards, through the driver of CUDA 12 or 13 and NVRTC.
//!
//! Both load at run time: the driver from `XPU_CUDA` (a file) or the system, and NVRTC from
//! `XPU_NVRTC` (a file) or [wherever it is installed](library_candidates). Native handles are
//! wrapped and exposed by the functions that this module shares with [HIP](crate::driver).

mod nvrtc;
mod search;
mod vendor;

use std::path::PathBuf;
use std::sync::LazyLock;

pub use nvrtc::compile;
pub use search::library_candidates;
use xpu_core::{Backend, Device, DeviceInfo, Error, Provider, Result, Unavailable};

use crate::driver::Driver;
use crate::driver::api::Api;
use crate::driver::library::{Symbols, path_setting};
pub use crate::driver::{
    IpcHandle, adopt_stream, context, device_pointer, enqueue, entry_point, event, export, import,
    stream, wrap_buffer, wrap_stream,
};

const FIX: &str = if cfg!(target_os = "macos") {
    "macOS has no CUDA; use the CPU or an OpenCL device"
} else if cfg!(windows) {
    "on a machine with an NVIDIA card, install its driver (528 or later)"
} else {
    "on a machine with an NVIDIA card, install its driver (525 or later); in a container, pass the \
     card through, as with `--gpus all`"
};

static DRIVER: LazyLock<Result<Driver, String>> = LazyLock::new(|| {
    let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
    let symbols = Symbols::open_any(&[path_setting("XPU_CUDA").unwrap_or(PathBuf::from(name))])?;
    let api = Api::load(Backend::Cuda, &symbols)?;
    let vendor = Box::new(vendor::Nvidia::load(&symbols)?);
    Ok(Driver { backend: Backend::Cuda, api, symbols, vendor })
});

/// Provides `cuda:0`, `cuda:1` and so on, in the driver's order.
pub struct CudaProvider;

impl Provider for CudaProvider {
    fn backend(&self) -> Backend {
        Backend::Cuda
    }

    fn discover(&self) -> Result<Vec<DeviceInfo>, Unavailable> {
        DRIVER
            .as_ref()
            .map_err(|reason| Unavailable::new(Backend::Cuda, reason, FIX))?
            .discover(FIX)
    }

    fn open(&self, info: DeviceInfo) -> Result<Device> {
        DRIVER.as_ref().map_err(|reason| Error::Invalid(reason.clone()))?.open(info)
    }
}
