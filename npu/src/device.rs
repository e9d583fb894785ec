//! The emulators as devices.

use std::any::Any;
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use xpu_core::backend::{
    DeviceBackend, EventBackend, IrKernelBackend, KernelBackend, Memory, Multiplier, Place,
    ProgramBackend, QueueBackend, RawArg,
};
use xpu_core::host::HostDevice;
use xpu_core::kernel::ir;
use xpu_core::{Backend, Device, DeviceInfo, Grid, Kernel, Provider, Rect, Source, Unavailable};

use crate::emulator::{Emulator, HostMap, Settings};
use crate::format::{Image, Instructions, KernelSignature};
use crate::launch::{self, Call, RUN_TRANSACTIONS, Region, Slot};
use crate::{Error, Generation, Result, compiler};

/// Offers `npu-emu` or `npu2-emu`, which loads and launches designs as an NPU does.
#[derive(Clone, Copy, Debug, Default)]
pub struct EmulatorProvider(pub Generation);

pub(crate) fn info(generation: Generation) -> DeviceInfo {
    let name = format!("Ryzen AI {generation} ({}) emulator", generation.core_name());
    let mut info = DeviceInfo::in_host_memory(generation.emulator(), name);
    generation.describe(&mut info.capabilities);
    info
}

/// Opens `npu-emu` without a registry.
pub fn emulator_device() -> Result<Device> {
    emulator_device_of(Generation::Npu1)
}

/// Opens a generation's emulator without a registry.
pub fn emulator_device_of(generation: Generation) -> Result<Device> {
    Ok(EmulatorProvider(generation).open(info(generation))?)
}

impl Provider for EmulatorProvider {
    fn backend(&self) -> Backend {
        self.0.emulator()
    }

    fn discover(&self) -> Result<Vec<DeviceInfo>, Unavailable> {
        Ok(vec![info(self.0)])
    }

    fn open(&self, info: DeviceInfo) -> xpu_core::Result<Device> {
        let host = HostDevice::without_kernels(self.backend());
        Device::new(info, EmulatedDevice { generation: self.0, host })
    }
}

struct EmulatedDevice {
    generation: Generation,
    host: HostDevice,
}

// SAFETY: memory and copies are the host device's. A launch has ended when it returns, and the
// emulator is lent only its arguments.
unsafe impl DeviceBackend for EmulatedDevice {
    fn allocate(&self, bytes: usize) -> xpu_core::Result<Box<dyn Memory>> {
        self.host.allocate(bytes)
    }

    fn create_queue(&self) -> xpu_core::Result<Box<dyn QueueBackend>> {
        Ok(Box::new(EmulatedQueue(self.host.create_queue()?)))
    }

    fn compile(&self, source: &Source) -> xpu_core::Result<Box<dyn ProgramBackend>> {
        self.host.compile(source)
    }

    fn load(&self, image: &[u8]) -> xpu_core::Result<Box<dyn ProgramBackend>> {
        let image = launch::image_for(self.generation, image)?;
        let emulator = Emulator::blank(self.generation, image.columns(), Settings::default());
        let array = Array { emulator, latest_stream: None, logged_warnings: 0 };
        Ok(Box::new(EmulatedProgram { image, array: Arc::new(Mutex::new(array)) }))
    }

    fn compile_ir(
        &self,
        kernel: &ir::Kernel,
    ) -> Option<xpu_core::Result<Box<dyn IrKernelBackend>>> {
        let host = HostDevice::without_kernels(self.generation.emulator());
        let device = Box::new(Self { generation: self.generation, host });
        Some(compiler::for_device(device, info(self.generation).selector, self.generation, kernel))
    }

    fn multiplier(&self) -> Option<&dyn Multiplier> {
        Some(&compiler::ArrayMultiplier)
    }

    fn is_host(&self) -> bool {
        true
    }
}

/// What the kernels of one program share.
struct Array {
    emulator: Emulator,
    latest_stream: Option<Instructions>,
    logged_warnings: usize,
}

struct EmulatedProgram {
    image: Arc<Image>,
    array: Arc<Mutex<Array>>,
}

impl ProgramBackend for EmulatedProgram {
    fn kernel(&self, name: &str) -> xpu_core::Result<Box<dyn KernelBackend>> {
        Ok(Box::new(EmulatedKernel {
            signature: self.image.signature(name)?,
            own_stream: self.image.instructions(name)?,
            image: self.image.clone(),
            array: self.array.clone(),
        }))
    }

    fn image(&self) -> Option<Vec<u8>> {
        Some(self.image.bytes().to_vec())
    }
}

pub(crate) struct EmulatedKernel {
    signature: KernelSignature,
    own_stream: Option<Instructions>,
    image: Arc<Image>,
    array: Arc<Mutex<Array>>,
}

impl KernelBackend for EmulatedKernel {
    fn max_group_size(&self) -> u32 {
        1
    }

    fn takes_extents(&self) -> bool {
        true
    }
}

/// The array that runs `kernel`, if that is emulated. Launches wait while it is held.
pub fn emulator_of(kernel: &Kernel) -> Option<MappedMutexGuard<'_, Emulator>> {
    let array = kernel.backend::<EmulatedKernel>()?.array.lock();
    Some(MutexGuard::map(array, |array| &mut array.emulator))
}

/// Keeps the emulator's warnings out of the log, for a caller that reports them itself.
pub(crate) fn keep_warnings(kernel: &Kernel) {
    if let Some(kernel) = kernel.backend::<EmulatedKernel>() {
        kernel.array.lock().logged_warnings = usize::MAX;
    }
}

fn address(region: &Region<'_>) -> Result<*mut u8> {
    let start = region.memory.host_address().ok_or_else(foreign)?;
    Ok(start.as_ptr().wrapping_add(region.offset))
}

fn foreign() -> Error {
    Error::Invalid("this buffer or kernel belongs to another backend".into())
}

/// # Safety
///
/// Nothing writes the region while the result lives.
unsafe fn content<'a>(region: &Region<'a>) -> Result<&'a [u8]> {
    // SAFETY: core has checked that the region lies within its memory.
    Ok(unsafe { std::slice::from_raw_parts(address(region)?, region.bytes) })
}

impl EmulatedKernel {
    /// # Safety
    ///
    /// Nothing else writes the call's regions, or reads those that are written.
    unsafe fn launch(&self, call: &Call<'_>) -> Result<()> {
        let name = &self.signature.name;
        let Array { emulator, latest_stream, logged_warnings } = &mut *self.array.lock();
        let stream = match (call.stream, &self.own_stream) {
            (Some((at, region)), _)
                if matches!(call.slots[..at], [] | [Slot::Value(RUN_TRANSACTIONS)]) =>
            {
                // SAFETY: the caller vouches for the region.
                let bytes = unsafe { content(&region) }?;
                let known = latest_stream
                    .take()
                    .filter(|it| bytemuck::cast_slice::<_, u8>(it.words()) == bytes);
                &*latest_stream.insert(known.map_or_else(|| Instructions::parse(bytes), Ok)?)
            }
            (None, Some(stream)) => stream,
            _ => {
                return Err(Error::Invalid(format!(
                    "the emulator runs `{name}` only as (3, instructions, length, buffers...)"
                )));
            }
        };
        emulator.load(&self.image, name)?;
        // SAFETY: the caller's promise is the same.
        let outcome = unsafe { run(emulator, stream, call.buffers()) };
        for warning in emulator.warnings().iter().skip(*logged_warnings) {
            tracing::warn!("{warning}");
            *logged_warnings += 1;
        }
        outcome
    }
}

/// # Safety
///
/// As for [`EmulatedKernel::launch`].
unsafe fn run(emulator: &mut Emulator, stream: &Instructions, buffers: &[Slot<'_>]) -> Result<()> {
    let mut written: Vec<&mut [u8]> = Vec::new();
    // The emulator may write whatever it is lent, so it gets copies of what is only to be read.
    let mut read: Vec<(usize, &[u8], Vec<u8>)> = Vec::new();
    let mut places = Vec::new();
    for (index, slot) in buffers.iter().enumerate() {
        let original = match slot {
            Slot::Region(region) if region.is_written && region.bytes > 0 => {
                let start = address(region)?;
                let known = written.iter().position(|it| it.as_ptr() == start);
                places.push(Ok(known.unwrap_or(written.len())));
                if known.is_none() {
                    // SAFETY: exclusive views are the same or disjoint, and each is taken once.
                    written.push(unsafe { std::slice::from_raw_parts_mut(start, region.bytes) });
                }
                continue;
            }
            // SAFETY: the caller vouches for the region.
            Slot::Region(region) => unsafe { content(region) }?,
            Slot::Value(_) => &[],
        };
        places.push(Err(read.len()));
        read.push((index, original, original.to_vec()));
    }
    let first_copy = written.len();
    let places = places.into_iter().map(|place| place.unwrap_or_else(|copy| first_copy + copy));
    let copies = read.iter_mut().map(|(_, _, copy)| copy.as_mut_slice());
    let mut memories: Vec<_> = written.into_iter().chain(copies).collect();
    emulator.run_mapped(stream, &mut memories, HostMap::of_arguments(places))?;
    match read.iter().find(|(_, original, copy)| original != copy) {
        Some((index, ..)) => Err(Error::Invalid(format!(
            "the design writes buffer {index}, which it was given only to read"
        ))),
        None => Ok(()),
    }
}

/// The host's queue, which also launches.
struct EmulatedQueue(Box<dyn QueueBackend>);

impl QueueBackend for EmulatedQueue {
    unsafe fn copy(&self, from: Place<'_>, to: Place<'_>, bytes: usize) -> xpu_core::Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.0.copy(from, to, bytes) }
    }

    unsafe fn copy_rect(
        &self,
        from: Place<'_>,
        to: Place<'_>,
        rect: &Rect,
    ) -> xpu_core::Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.0.copy_rect(from, to, rect) }
    }

    unsafe fn fill(&self, to: Place<'_>, pattern: &[u8], bytes: usize) -> xpu_core::Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.0.fill(to, pattern, bytes) }
    }

    unsafe fn launch(
        &self,
        kernel: &dyn KernelBackend,
        _: &Grid,
        args: &[RawArg<'_>],
    ) -> xpu_core::Result<()> {
        let kernel: &EmulatedKernel = (kernel as &dyn Any).downcast_ref().ok_or_else(foreign)?;
        // SAFETY: the launch borrows its views, exclusively those that are written.
        Ok(unsafe { kernel.launch(&Call::new(&kernel.signature, args)?) }?)
    }

    fn record(&self) -> xpu_core::Result<Box<dyn EventBackend>> {
        self.0.record()
    }

    fn wait_for(&self, event: &dyn EventBackend) -> xpu_core::Result<()> {
        self.0.wait_for(event)
    }

    fn finish(&self) -> xpu_core::Result<()> {
        self.0.finish()
    }
}
