//! AMD cards, through the HIP runtime and hipRTC of ROCm 5 to 7. It has not run on AMD hardware.
//!
//! The runtime loads at run time, from `XPU_HIP` (a file), the system or ROCm's folders, unless the
//! `hip-link` feature links it. Native handles are wrapped and exposed by the functions that this
//! module shares with [CUDA](crate::driver).

mod hiprtc;
mod names;
mod vendor;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use hiprtc::compile;
use xpu_core::{Backend, Device, DeviceInfo, Error, Provider, Result, Unavailable};

use crate::driver::Driver;
use crate::driver::api::Api;
use crate::driver::library::{Symbols, candidates, matches_below, path_setting};
pub use crate::driver::{
    IpcHandle, adopt_stream, context, device_pointer, enqueue, entry_point, event, export, import,
    stream, wrap_buffer, wrap_stream,
};

const FIX: &str = if cfg!(target_os = "macos") {
    "macOS has no HIP; use the CPU or an OpenCL device"
} else if cfg!(windows) {
    "on a machine with an AMD card, install its driver and AMD's HIP SDK, which sets HIP_PATH"
} else {
    "on a machine with an AMD card, install ROCm (5 to 7) and join the `render` group; in a \
     container, pass /dev/kfd and /dev/dri through"
};

static DRIVER: LazyLock<Result<Driver, String>> = LazyLock::new(|| {
    let symbols = open_runtime()?;
    // With a card, starting the runtime loads its compiler.
    if Path::new("/dev/kfd").exists() {
        crate::clang_clash::check_rocm()?;
    }
    let api = Api::load(Backend::Hip, &symbols)?;
    let vendor = Box::new(vendor::Amd::load(&symbols)?);
    Ok(Driver { backend: Backend::Hip, api, symbols, vendor })
});

/// Provides `hip:0`, `hip:1` and so on, in the runtime's order.
pub struct HipProvider;

impl Provider for HipProvider {
    fn backend(&self) -> Backend {
        Backend::Hip
    }

    fn discover(&self) -> Result<Vec<DeviceInfo>, Unavailable> {
        let unavailable = |reason: &str| Unavailable::new(Backend::Hip, reason, FIX);
        // Open MPI's packages bring ROCm to machines without a card, where loading it would only
        // shut OpenCL out.
        let has_card = ["/dev/kfd", "/dev/dxg"].iter().any(|node| Path::new(node).exists());
        if cfg!(target_os = "linux") && !has_card && path_setting("XPU_HIP").is_none() {
            return Err(unavailable("there is no /dev/kfd, so no AMD card has its driver"));
        }
        DRIVER.as_ref().map_err(|reason| unavailable(reason))?.discover(FIX)
    }

    fn open(&self, info: DeviceInfo) -> Result<Device> {
        DRIVER.as_ref().map_err(|reason| Error::Invalid(reason.clone()))?.open(info)
    }
}

fn open_runtime() -> Result<Symbols, String> {
    match path_setting("XPU_HIP") {
        Some(path) => Symbols::open(&path),
        #[cfg(feature = "hip-link")]
        None => Ok(Symbols::linked()),
        #[cfg(not(feature = "hip-link"))]
        None => Symbols::open_any(&rocm_candidates(&names::runtime(cfg!(windows)), None)),
    }
}

/// What to try, in order, to load the file `name` of ROCm's, such as `librccl.so.1`.
pub fn library_candidates(name: &str) -> Vec<PathBuf> {
    rocm_candidates(&[name.to_owned()], None)
}

/// What to try, in order, to load one of ROCm's libraries: first the files `beside` another.
fn rocm_candidates(names: &[String], beside: Option<&Path>) -> Vec<PathBuf> {
    let folders: Vec<PathBuf> = (["ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"].into_iter())
        .filter_map(path_setting)
        .chain(matches_below(Path::new("/opt"), "rocm*"))
        .map(|prefix| prefix.join(if cfg!(windows) { "bin" } else { "lib" }))
        .collect();
    let neighbours = (beside.filter(|path| path.is_absolute()).into_iter())
        .flat_map(|path| names.iter().map(|name| path.with_file_name(name)))
        .filter(|path| path.is_file());
    neighbours.chain(candidates(names, &folders)).collect()
}

#[cfg(all(test, feature = "hip-link"))]
mod tests {
    #[test]
    fn the_linked_runtime_fills_the_table() {
        let driver = super::DRIVER.as_ref().unwrap_or_else(|reason| panic!("{reason}"));
        assert!(driver.version() >= 50_000_000);
    }
}
