//! `pim-emu` as an xpu device, whose buffers come from the PIM heap.

use std::ptr::NonNull;
use std::sync::Arc;

use half::slice::HalfFloatSliceExt;
use xpu_core::backend::{
    DeviceBackend, IrKernelBackend, Memory, Multiplier, ProgramBackend, QueueBackend,
};
use xpu_core::host::HostDevice;
use xpu_core::kernel::ir;
use xpu_core::{
    Backend, DType, Device, DeviceInfo, Provider, Queue, Selector, Source, Unavailable, f16,
};

use super::heap::{Heap, Lease};
use crate::compiler::{Launcher, TAKES};
use crate::driver::{Job, JobWeights, Residence};
use crate::kernel::PARTIAL_SUM_ROWS;
use crate::{Config, Estimator, WeightShape};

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
    info.capabilities.some_kernels = Some(TAKES);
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
pub(crate) struct State {
    pub(crate) estimator: Estimator,
    pub(super) heap: Arc<Heap>,
}

impl State {
    pub(crate) fn is_behind(&self, device: &Device) -> bool {
        device.backend().is_some_and(|it: &EmulatedDevice| std::ptr::eq(&*it.state, self))
    }
}

impl Multiplier for State {
    fn takes(&self) -> &'static str {
        "gemv in f16"
    }

    fn accepts(&self, factors: DType, [_, columns, _]: [usize; 3]) -> bool {
        factors == DType::F16 && columns == 1
    }

    fn multiply(
        &self,
        _: &Queue,
        _: DType,
        [outputs, _, inputs]: [usize; 3],
        [weights, input]: [&[u8]; 2],
        sums: &mut [u8],
    ) -> xpu_core::Result<()> {
        let job = Job::Gemv {
            shape: WeightShape { matrices: 1, outputs, inputs },
            batch: 1,
            weights: JobWeights::Values(bytemuck::cast_slice(weights)),
            input: bytemuck::cast_slice(input),
        };
        let mut result = vec![f16::ZERO; outputs];
        self.submit(&job, Residence::default(), &mut result)?;
        result.convert_to_f32_slice(bytemuck::cast_slice_mut(sums));
        Ok(())
    }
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

    fn compile_ir(
        &self,
        kernel: &ir::Kernel,
    ) -> Option<xpu_core::Result<Box<dyn IrKernelBackend>>> {
        Some(Launcher::new(kernel, self.state.clone()).map(|it| Box::new(it) as _))
    }

    fn multiplier(&self) -> Option<&dyn Multiplier> {
        Some(&*self.state)
    }

    fn is_host(&self) -> bool {
        true
    }
}
