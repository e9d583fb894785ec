use std::cmp::Reverse;
use std::collections::HashMap;

use parking_lot::Mutex;
use serde::Serialize;

use crate::device::WeakDevice;
use crate::{Backend, Device, DeviceInfo, DeviceKind, Error, Result, Selector};

/// Finds and opens the devices of one backend.
pub trait Provider: Send + Sync {
    /// The backend that it serves.
    fn backend(&self) -> Backend;

    /// Describes the devices present, or says why there are none.
    fn discover(&self) -> Result<Vec<DeviceInfo>, Unavailable>;

    /// Opens a device that [`discover`](Self::discover) described.
    fn open(&self, info: DeviceInfo) -> Result<Device>;
}

/// Why a backend has no device.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Unavailable {
    /// The backend.
    pub backend: Backend,
    /// What is missing or broken.
    pub reason: String,
    /// What to do about it.
    pub fix: String,
}

impl Unavailable {
    /// A reason and its fix.
    pub fn new(backend: Backend, reason: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { backend, reason: reason.into(), fix: fix.into() }
    }
}

/// All that discovery found.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Inventory {
    /// The devices, in the order of their providers.
    pub devices: Vec<DeviceInfo>,
    /// The backends that have none.
    pub unavailable: Vec<Unavailable>,
}

impl Inventory {
    /// The fastest GPU that runs kernels, else the CPU.
    pub fn fastest(&self) -> Option<&DeviceInfo> {
        let gpus = self
            .devices
            .iter()
            .filter(|info| info.kind == DeviceKind::Gpu && info.capabilities.kernels)
            .filter(|info| info.backend != Backend::OpenCl || !self.has_native_twin(info));
        gpus.min_by_key(|info| (Reverse(info.estimated_speed()), info.selector))
            .or_else(|| self.devices.iter().find(|info| info.backend == Backend::Cpu))
    }

    /// The other entries that are the same card, seen through another stack.
    pub fn same_card<'a>(&'a self, info: &'a DeviceInfo) -> impl Iterator<Item = &'a DeviceInfo> {
        self.devices.iter().filter(move |other| {
            other.backend != info.backend
                && other.pci_address.is_some()
                && other.pci_address == info.pci_address
        })
    }

    fn has_native_twin(&self, info: &DeviceInfo) -> bool {
        self.same_card(info).any(|twin| twin.capabilities.kernels)
    }
}

/// A set of providers, and the devices that are open through them.
///
/// A backend's driver is loaded only when one of its devices, or the whole inventory, is asked for.
pub struct Registry {
    providers: Vec<Box<dyn Provider>>,
    open: Mutex<HashMap<Selector, WeakDevice>>,
}

impl Registry {
    /// A registry of `providers`.
    pub fn new(providers: Vec<Box<dyn Provider>>) -> Self {
        Self { providers, open: Mutex::default() }
    }

    /// Asks every provider what it has.
    pub fn inventory(&self) -> Inventory {
        let mut inventory = Inventory::default();
        for provider in &self.providers {
            match discover(provider.as_ref()) {
                Ok(devices) => inventory.devices.extend(devices),
                Err(unavailable) => inventory.unavailable.push(unavailable),
            }
        }
        inventory
    }

    /// Opens the device that `selector` names, or returns the one already open under that name.
    pub fn open(&self, selector: &str) -> Result<Device> {
        let named = self.providers.iter().find_map(|provider| {
            Some((provider.as_ref(), Selector::parse(provider.backend(), selector)?))
        });
        let Some((provider, parsed)) = named else { return Err(self.unknown(selector, None)) };
        let mut open = self.open.lock();
        if let Some(device) = open.get(&parsed).and_then(WeakDevice::upgrade) {
            return Ok(device);
        }
        let info = discover(provider)
            .map_err(|absent| {
                self.unknown(selector, Some(format!("{}; {}", absent.reason, absent.fix)))
            })?
            .into_iter()
            .find(|info| info.selector == parsed)
            .ok_or_else(|| self.unknown(selector, None))?;
        let _span = tracing::debug_span!("open", device = %parsed).entered();
        let device = provider.open(info)?;
        open.insert(parsed, device.downgrade());
        Ok(device)
    }

    /// The selector in `XPU_DEVICE`, if that is set.
    pub fn selector_from_environment() -> Option<String> {
        let selector = std::env::var_os("XPU_DEVICE")?.to_string_lossy().trim().to_owned();
        (!selector.is_empty()).then_some(selector)
    }

    /// Opens the device in `XPU_DEVICE`, else the [fastest](Inventory::fastest) one.
    pub fn open_default(&self) -> Result<Device> {
        let selector = Self::selector_from_environment()
            .or_else(|| Some(self.inventory().fastest()?.selector.to_string()));
        self.open(selector.as_deref().unwrap_or(Backend::Cpu.name()))
    }

    /// The entry of `inventory` that [`open_default`](Self::open_default) would open.
    pub fn default_in(inventory: &Inventory) -> Option<&DeviceInfo> {
        let Some(text) = Self::selector_from_environment() else { return inventory.fastest() };
        let is_named =
            |info: &&DeviceInfo| Selector::parse(info.backend, &text) == Some(info.selector);
        inventory.devices.iter().find(is_named)
    }

    fn unknown(&self, selector: &str, reason: Option<String>) -> Error {
        let known = self.inventory().devices.iter().map(|info| info.selector.to_string()).collect();
        Error::UnknownDevice { selector: selector.to_owned(), reason, known }
    }
}

fn discover(provider: &dyn Provider) -> Result<Vec<DeviceInfo>, Unavailable> {
    let _span = tracing::debug_span!("discover", backend = %provider.backend()).entered();
    provider.discover()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu(backend: Backend, units: u32, pci: &str, kernels: bool) -> DeviceInfo {
        let mut info = DeviceInfo::new(Selector::new(backend, units), DeviceKind::Gpu, "card");
        info.pci_address = Some(pci.to_owned());
        info.capabilities.compute_units = units;
        info.capabilities.kernels = kernels;
        info
    }

    fn fastest(mut devices: Vec<DeviceInfo>) -> String {
        devices.push(DeviceInfo::in_host_memory(Backend::Cpu, "host"));
        Inventory { devices, unavailable: Vec::new() }.fastest().unwrap().selector.to_string()
    }

    #[test]
    fn the_default_is_the_fastest_card_through_a_stack_that_compiles() {
        let opencl = gpu(Backend::OpenCl, 81, "a", true);
        let small = gpu(Backend::Cuda, 8, "b", true);
        let cuda = |kernels| gpu(Backend::Cuda, 80, "a", kernels);
        assert_eq!(fastest(vec![opencl.clone(), small.clone(), cuda(true)]), "cuda:80");
        assert_eq!(fastest(vec![opencl, small, cuda(false)]), "opencl:81");
        assert_eq!(fastest(vec![cuda(false)]), "cpu");
    }
}
