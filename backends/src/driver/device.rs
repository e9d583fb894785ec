use std::sync::Arc;

use xpu_core::backend::{DeviceBackend, Flag, Memory, ProgramBackend, QueueBackend};
use xpu_core::{DeviceInfo, Error, Result, Source};

use super::api::call;
use super::context::Context;
use super::memory::DriverMemory;
use super::program::Program;
use super::queue::Stream;
use super::{Card, Compiler};

pub(super) struct DriverDevice {
    pub(super) context: Arc<Context>,
    compiler: Result<Box<dyn Compiler>, String>,
    is_integrated: bool,
}

impl DriverDevice {
    pub(super) fn open(card: Card, info: &DeviceInfo) -> Result<Self> {
        let vendor = &card.driver.vendor;
        Ok(Self {
            is_integrated: card.attribute(vendor.attributes().integrated)? != 0,
            compiler: vendor.compiler(&card, info),
            context: Context::retain(card)?,
        })
    }
}

// SAFETY: the driver allocates what is asked for, and its streams report completion.
unsafe impl DeviceBackend for DriverDevice {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(DriverMemory::allocate(&self.context, bytes)?))
    }

    fn create_queue(&self) -> Result<Box<dyn QueueBackend>> {
        Ok(Box::new(Stream::new(&self.context)?))
    }

    fn compile(&self, source: &Source) -> Result<Box<dyn ProgramBackend>> {
        let device = self.context.selector;
        let compiler = (self.compiler.as_ref())
            .map_err(|remedy| Error::unsupported(device, "source text", remedy))?;
        // SAFETY: each image is the compiler's.
        let load = |image: Vec<u8>| unsafe { Program::load(&self.context, &image) };
        let program = load(compiler.compile(source, device)?).or_else(|refusal| {
            tracing::debug!(%refusal, "the driver refused machine code");
            let image = compiler.compile_for_driver(source, device);
            image.and_then(|image| image.and_then(load).ok()).ok_or(refusal)
        })?;
        Ok(Box::new(program))
    }

    fn load(&self, image: &[u8]) -> Result<Box<dyn ProgramBackend>> {
        super::image::check(image)?;
        // SAFETY: it has just been checked.
        Ok(Box::new(unsafe { Program::load(&self.context, image)? }))
    }

    fn compiler_identity(&self) -> Option<String> {
        Some(self.compiler.as_ref().ok()?.identity())
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        Ok(Some(Box::new(DriverMemory::allocate_pinned(&self.context, bytes)?)))
    }

    fn prefers_staging(&self) -> bool {
        !self.is_integrated
    }

    fn uploads_at_once(&self) -> bool {
        self.context.stages_uploads
    }

    fn allocate_flag(&self) -> Option<Flag> {
        // With 64 bits, the host and the device have one address space.
        cfg!(target_pointer_width = "64").then_some(())?;
        let memory = self.allocate_pinned(size_of::<u32>()).ok()??;
        Some(Flag { address: memory.host_address()?.expose_provenance().get() as u64, memory })
    }

    fn available_memory(&self) -> Option<u64> {
        let _entered = self.context.enter().ok()?;
        let (mut available, mut total) = (0, 0);
        // SAFETY: it writes two locals.
        unsafe { call!(self.context, memory_info(&mut available, &mut total)).ok()? };
        Some(available as u64)
    }
}
