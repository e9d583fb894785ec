//! The generated level-3 kernels, on the routes that only large or unusual problems take.

mod residues;
mod routes;
mod splitting;

use xpu::Device;

/// The devices that run generated kernels.
fn devices() -> impl Iterator<Item = &'static Device> {
    xpu::testing::devices().iter().filter(|device| !device.is_host())
}

#[track_caller]
pub(crate) fn devices_with_tensor_cores() -> Vec<&'static Device> {
    let found: Vec<_> = devices().filter(|device| device.capabilities().tensor_cores).collect();
    if found.is_empty() {
        xpu::testing::skip("cuda", "there is no device with tensor cores");
    }
    found
}
