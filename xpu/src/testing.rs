//! Support for tests that run on every device of a machine.
//!
//! A test that lacks something says that it skipped, and fails instead if the comma-separated list
//! in `XPU_REQUIRE` names what it lacks: `opencl`, `oclgrind`, `cuda`, `hip`, `nvrtc` or `hiprtc`.

use std::sync::LazyLock;

pub use xpu_core::testing::*;
use xpu_core::{Backend, Device, DeviceInfo, DeviceKind, Registry};

/// Every device that runs kernels, or only the one in `XPU_DEVICE`. They stay open for the process.
///
/// # Panics
///
/// If a device that was found does not open, or a required one is not among them.
pub fn devices() -> &'static [Device] {
    static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(open_all);
    &DEVICES
}

/// Those of the [`devices`] that belong to `backend`; with none, the test says that it skipped.
#[track_caller]
pub fn devices_of(backend: Backend) -> Vec<Device> {
    let found: Vec<Device> =
        devices().iter().filter(|device| device.info().backend == backend).cloned().collect();
    if found.is_empty() {
        skip(backend.name(), "there is no such device");
    }
    found
}

fn open_all() -> Vec<Device> {
    let selectors = match Registry::selector_from_environment() {
        Some(selector) => vec![selector],
        None => (crate::devices().devices.iter())
            .filter(|info| info.capabilities.kernels)
            .map(|info| info.selector.to_string())
            .collect(),
    };
    let open = |selector: &String| crate::open(selector).unwrap_or_else(|error| panic!("{error}"));
    let devices: Vec<Device> = selectors.iter().map(open).collect();
    for name in ["opencl", "oclgrind", "cuda", "hip"] {
        if !devices.iter().any(|device| requirement(device.info()) == name) {
            skip(name, "there is no such device, so every test here runs without one");
        }
    }
    devices
}

fn requirement(info: &DeviceInfo) -> &'static str {
    match (info.backend, info.kind) {
        (Backend::OpenCl, DeviceKind::Emulator) => "oclgrind",
        (backend, _) => backend.name(),
    }
}
