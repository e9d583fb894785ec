use std::sync::{Arc, OnceLock};

use cl3::context::{CL_CONTEXT_PLATFORM, create_context, release_context};
use parking_lot::Mutex;
use xpu_core::backend::{DeviceBackend, Flag, Memory, ProgramBackend, QueueBackend};
use xpu_core::{Device, DeviceKind, Result, Selector, Source};

use super::api::{Owned, failure};
use super::discovery::Found;
use super::flag::Flags;
use super::memory::{DeviceMemory, PinnedMemory};
use super::probes::{self, Trust};
use super::program::Program;
use super::queue::CommandQueue;

/// A context, and the one device of it that xpu uses.
pub(super) struct Context {
    pub(super) handle: Owned,
    pub(super) device: Found,
    /// The event of the last launch, where kernels must take turns. Before version 6, PoCL aborts
    /// if one kernel runs over two grids at once.
    pub(super) last_launch: Option<Mutex<Option<Owned>>>,
    pub(super) trust: Trust,
}

impl Context {
    pub(super) fn selector(&self) -> Selector {
        self.device.info.selector
    }
}

pub(super) struct OpenClDevice(pub(super) Arc<Context>, OnceLock<Option<Flags>>);

pub(super) fn open(device: Found) -> Result<Device> {
    let selector = device.info.selector;
    let platform =
        device.native.platform().map_err(|it| failure(selector, "clGetDeviceInfo")(it.0))?;
    let properties = [CL_CONTEXT_PLATFORM, platform.expose_provenance() as isize, 0];
    let handle =
        create_context(&[device.native.id()], properties.as_ptr(), None, std::ptr::null_mut())
            .map_err(failure(selector, "clCreateContext"))?;
    // SAFETY: the new context's reference is ours.
    open_in(unsafe { Owned::new(handle, release_context) }, device)
}

pub(super) fn open_in(handle: Owned, device: Found) -> Result<Device> {
    let last_launch = matches!(device.pocl_version(), Some(..6)).then(Mutex::default);
    let mut info = device.info.clone();
    let context = Arc::new(Context { handle, device, last_launch, trust: Trust::default() });
    // NVIDIA's driver fits any kernel to the group size that it declares.
    if info.capabilities.kernels && info.kind != DeviceKind::Emulator && !context.is_nvidia() {
        let trial = Device::new(info.clone(), OpenClDevice(context.clone(), OnceLock::new()))?;
        let largest = info.capabilities.max_group_size;
        match probes::group_size(&trial) {
            Ok(limit) if limit < largest => {
                info.capabilities.max_group_size = 1 << limit.max(1).ilog2();
                info.capabilities.max_simple_group_size = Some(largest);
            }
            Ok(_) => {}
            Err(error) => tracing::debug!(%error, "the limit on groups was not measured"),
        }
    }
    Device::new(info, OpenClDevice(context, OnceLock::new()))
}

// SAFETY: the driver allocates what is asked for, and its events report completion.
unsafe impl DeviceBackend for OpenClDevice {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(DeviceMemory::allocate(&self.0, bytes)?))
    }

    fn create_queue(&self) -> Result<Box<dyn QueueBackend>> {
        Ok(Box::new(CommandQueue::new(&self.0)?))
    }

    fn compile(&self, source: &Source) -> Result<Box<dyn ProgramBackend>> {
        Ok(Box::new(Program::compile(&self.0, source)?))
    }

    fn load(&self, image: &[u8]) -> Result<Box<dyn ProgramBackend>> {
        Ok(Box::new(Program::load(&self.0, image)?))
    }

    fn compiler_identity(&self) -> Option<String> {
        let Found { info, native, .. } = &self.0.device;
        // An emulator needs the source for its reports.
        (info.kind != DeviceKind::Emulator).then_some(())?;
        Some(format!("{} {} {}", info.name, info.driver, native.version().ok()?))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        if !self.0.device.is_discrete {
            return Ok(None);
        }
        Ok(Some(Box::new(PinnedMemory::allocate(&self.0, bytes)?)))
    }

    fn allocate_flag(&self) -> Option<Flag> {
        self.1.get_or_init(|| Flags::new(&self.0)).as_ref()?.allocate(&self.0)
    }

    fn prefers_staging(&self) -> bool {
        self.0.device.is_discrete
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every device, opened as if `change` were true of it.
    fn devices_as(change: fn(Found) -> Found) -> Result<Vec<Device>> {
        let found = super::super::discovery::find_all().unwrap_or_default();
        if found.is_empty() {
            xpu_core::testing::skip("opencl", "there is no such device");
        }
        found.into_iter().map(change).map(open).collect()
    }

    #[test]
    fn copies_are_whole_when_staged_as_for_a_discrete_card() -> Result<()> {
        for device in devices_as(|device| Found { is_discrete: true, ..device })? {
            for length in [11_000_003, 1_200_007, 1001] {
                let values: Vec<u32> =
                    (0..length).map(|index: u32| index.wrapping_mul(length)).collect();
                let mut back = vec![0; values.len() + 1];
                device.queue().copy(&device.upload(&values)?, &mut back[1..])?;
                assert!(back[0] == 0 && back[1..] == values, "{length} on {device}");
            }
        }
        Ok(())
    }

    #[test]
    fn the_calls_of_opencl_1_1_are_enough() -> Result<()> {
        for device in devices_as(|device| Found { has_version_1_2: false, ..device })? {
            let (first, second) = (device.new_queue()?, device.new_queue()?);
            let (mut filled, mut copy) = (device.zeros::<u16>(100_003)?, device.zeros(100_003)?);
            first.time(|| first.fill(filled.slice_mut(1..100_002)?, 0x1234))?;
            first.fill(filled.slice_mut(..1)?, 7)?;
            second.copy(&filled, &mut copy)?;
            assert!(copy.to_vec()? == [&[7][..], &[0x1234; 100_001], &[0]].concat());
        }
        Ok(())
    }
}
