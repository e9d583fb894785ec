//! `pim-emu` as an xpu device, whose buffers come from the PIM heap.

use std::ptr::NonNull;
use std::sync::Arc;

use xpu_core::backend::{DeviceBackend, Memory, ProgramBackend, QueueBackend};
use xpu_core::host::HostDevice;
use xpu_core::{Backend, Device, DeviceInfo, Provider, Selector, Source, Unavailable};

use super::heap::{Heap, Lease};
use crate::kernel::PARTIAL_SUM_ROWS;
use crate::{Config, Estimator};

/// Supplies `pim-emu`, in the default configuration, to a registry.
pub struct PimProvider;

impl Provider for PimProvider {
    fn backend(&self) -> Backend {
        Backend::PimEmulator
    }

    fn discover(&self) -> Result<Vec<DeviceInfo>, Unavailable> {
        Ok(vec![describe(&Config::default())])
    }

    fn open(&self, _: DeviceInfo) -> xpu_core::Result<Device> {
        open(Config::default()).map_err(|error| xpu_core::Error::Invalid(error.to_string()))
    }
}

/// What is left for buffers after the partial sums have had their share, of at most 16 MiB.
pub(crate) fn heap_bytes(config: &Config) -> u64 {
    let partial_sums = (PARTIAL_SUM_ROWS as u64 * config.row_bytes()).min(16 << 20);
    (u64::from(config.heap_mib) << 20).min(config.capacity()) - partial_sums
}

fn describe(config: &Config) -> DeviceInfo {
    let name = format!("HBM-PIM emulator, {} channels", config.channels);
    let mut info = DeviceInfo::in_host_memory(Backend::PimEmulator, name);
    info.memory = heap_bytes(config);
    info.max_allocation = info.max_allocation.min(info.memory);
    info.clock_mhz = 1000;
    info.capabilities.f16 = true;
    info.capabilities.compute_units = config.channels * config.blocks() as u32;
    info
}

pub(super) fn open(config: Config) -> crate::Result<Device> {
    let estimator = Estimator::new(config)?;
    let (info, heap) = (describe(estimator.config()), Heap::new(heap_bytes(estimator.config())));
    let host = HostDevice::without_kernels(Backend::PimEmulator);
    Ok(Device::new(info, EmulatedDevice { state: Arc::new(State { estimator, heap }), host })?)
}

/// What every runtime on one device shares.
pub(super) struct State {
    pub(super) estimator: Estimator,
    pub(super) heap: Arc<Heap>,
}

pub(super) struct EmulatedDevice {
    pub(super) state: Arc<State>,
    host: HostDevice,
}

struct PimMemory {
    bytes: Box<dyn Memory>,
    _lease: Lease,
}

impl Memory for PimMemory {
    fn host_address(&self) -> Option<NonNull<u8>> {
        self.bytes.host_address()
    }
}

// SAFETY: its memory and queues are those of a `HostDevice`.
unsafe impl DeviceBackend for EmulatedDevice {
    fn allocate(&self, bytes: usize) -> xpu_core::Result<Box<dyn Memory>> {
        let full =
            xpu_core::Error::OutOfMemory { device: Selector::new(Backend::PimEmulator, 0), bytes };
        let _lease = self.state.heap.lease(bytes as u64).map_err(|_| full)?;
        Ok(Box::new(PimMemory { bytes: self.host.allocate(bytes)?, _lease }))
    }

    fn create_queue(&self) -> xpu_core::Result<Box<dyn QueueBackend>> {
        self.host.create_queue()
    }

    fn compile(&self, source: &Source) -> xpu_core::Result<Box<dyn ProgramBackend>> {
        self.host.compile(source)
    }

    fn load(&self, image: &[u8]) -> xpu_core::Result<Box<dyn ProgramBackend>> {
        self.host.load(image)
    }

    fn is_host(&self) -> bool {
        true
    }
}
