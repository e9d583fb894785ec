//! Listing and opening a driver's devices.

use xpu_core::{
    Capabilities, Device, DeviceInfo, DeviceKind, Language, Result, Selector, Unavailable,
};

use super::api::call;
use super::device::DriverDevice;
use super::{Card, Driver};
use crate::shared::c_text;

impl Driver {
    /// Starts the driver and describes its devices. `fix` is the advice for having none.
    pub(crate) fn discover(&'static self, fix: &str) -> Result<Vec<DeviceInfo>, Unavailable> {
        let unavailable = |reason| Unavailable::new(self.backend, reason, fix);
        let mut count = 0;
        // SAFETY: 0 is the only flag, and the count is written to a local.
        let status = unsafe {
            match (self.api.init.function)(0) {
                0 => (self.api.device_count.function)(&mut count),
                failure => failure,
            }
        };
        // ROCm 5 says "invalid device" where the others say "no device".
        if !matches!(status, 0 | 100 | 101) {
            let (path, reason) = (self.symbols.path.display(), self.vendor.explain(status));
            return Err(unavailable(format!("{path} does not start: {reason}")));
        }
        if count <= 0 {
            return Err(unavailable(format!("{} finds no device", self.symbols.path.display())));
        }
        let described = (0..count as u32).map(|index| self.card(index)?.describe());
        let (devices, failures): (Vec<_>, Vec<_>) = described.partition(Result::is_ok);
        for error in failures.into_iter().filter_map(Result::err) {
            if devices.is_empty() {
                return Err(unavailable(error.to_string()));
            }
            tracing::warn!(%error, "leaving out a device that cannot be described");
        }
        Ok(devices.into_iter().flatten().collect())
    }

    pub(crate) fn open(&'static self, info: DeviceInfo) -> Result<Device> {
        let backend = DriverDevice::open(self.card(info.selector.index)?, &info)?;
        Device::new(info, backend)
    }

    /// The version, in the driver's own encoding.
    pub(crate) fn version(&self) -> i32 {
        let mut version = 0;
        // SAFETY: it writes a local.
        unsafe { (self.api.version.function)(&mut version) };
        version
    }

    fn card(&'static self, index: u32) -> Result<Card> {
        let selector = Selector::new(self.backend, index);
        let (card, mut device) = (Card { driver: self, device: 0, selector }, 0);
        // SAFETY: it writes a local.
        unsafe { call!(card, device_get(&mut device, index as i32))? };
        Ok(Card { device, ..card })
    }
}

impl Card {
    pub(crate) fn attribute(&self, number: i32) -> Result<u32> {
        let mut value = 0;
        // SAFETY: it writes a local.
        unsafe { call!(self, device_attribute(&mut value, number, self.device))? };
        Ok(value as u32)
    }

    fn describe(&self) -> Result<DeviceInfo> {
        let (mut name, mut pci_address, mut memory) = ([0_u8; 256], [0_u8; 32], 0);
        // SAFETY: each call writes a local, of the length that it is given.
        let has_pci_address = unsafe {
            call!(self, device_name(name.as_mut_ptr().cast(), 256, self.device))?;
            call!(self, device_memory(&mut memory, self.device))?;
            call!(self, device_pci_address(pci_address.as_mut_ptr().cast(), 32, self.device))
        };
        let vendor = &self.driver.vendor;
        let numbers = vendor.attributes();
        let max_groups = |axis| self.attribute(numbers.max_groups + axis);
        let shared_memory = self.attribute(numbers.shared_memory)?;
        let mut info = DeviceInfo {
            memory: memory as u64,
            max_allocation: memory as u64,
            clock_mhz: self.attribute(numbers.clock_khz).unwrap_or(0) / 1000,
            pci_address: has_pci_address.ok().map(|()| c_text(&pci_address).to_lowercase()),
            capabilities: Capabilities {
                language: Some(Language::Cuda),
                f64: true,
                f16: true,
                subgroup_width: self.attribute(numbers.subgroup_width)?,
                max_group_size: self.attribute(numbers.max_group_size)?,
                max_groups: [max_groups(0)?, max_groups(1)?, max_groups(2)?],
                shared_memory,
                dynamic_shared_memory: shared_memory,
                compute_units: self.attribute(numbers.compute_units)?,
                ..Capabilities::default()
            },
            ..DeviceInfo::new(self.selector, DeviceKind::Gpu, c_text(&name))
        };
        vendor.complete(self, &mut info)?;
        info.note = vendor.compiler(self, &info).err();
        info.capabilities.kernels = info.note.is_none();
        Ok(info)
    }
}
