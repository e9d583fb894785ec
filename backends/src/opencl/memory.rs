use std::ptr::{self, NonNull};
use std::sync::Arc;

use cl3::event::release_event;
use cl3::memory::{
    CL_BUFFER_CREATE_TYPE_REGION, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR,
    CL_MEM_READ_WRITE, create_buffer, create_sub_buffer, release_mem_object,
};
use cl3::types::CL_BLOCKING;
use xpu_core::backend::{Memory, QueueBackend};
use xpu_core::{Error, Result};

use super::api::{Owned, call, failure, is_out_of_memory};
use super::device::Context;
use super::queue::CommandQueue;

pub(super) struct DeviceMemory {
    pub(super) handle: Owned,
    pub(super) bytes: usize,
}

impl DeviceMemory {
    pub(super) fn allocate(context: &Context, bytes: usize) -> Result<Self> {
        Self::with_flags(context, bytes, CL_MEM_READ_WRITE)
    }

    fn with_flags(context: &Context, bytes: usize, flags: u64) -> Result<Self> {
        let device = context.selector();
        // SAFETY: no host pointer is given, and the new buffer's reference is ours.
        let created = unsafe {
            create_buffer(context.handle.get(), flags, bytes, ptr::null_mut())
                .map(|handle| Owned::new(handle, release_mem_object))
        };
        match created {
            Ok(handle) => Ok(Self { handle, bytes }),
            Err(status) if is_out_of_memory(status) => Err(Error::OutOfMemory { device, bytes }),
            Err(status) => Err(failure(device, "clCreateBuffer")(status)),
        }
    }

    /// What follows `offset`, for a kernel in OpenCL C, which takes no offsets.
    pub(super) fn tail(&self, context: &Context, offset: usize) -> Result<Owned> {
        let alignment = context.device.alignment;
        if !offset.is_multiple_of(alignment) {
            return Err(Error::unsupported(
                context.selector(),
                format!("a view {offset} bytes into its buffer as an argument of OpenCL C"),
                format!("start it at a multiple of {alignment} bytes, or pass the offset yourself"),
            ));
        }
        let region = [offset, self.bytes - offset];
        // SAFETY: the pair is a `cl_buffer_region`, and the new buffer's reference is ours.
        unsafe {
            let kind = CL_BUFFER_CREATE_TYPE_REGION;
            let handle = create_sub_buffer(self.handle.get(), 0, kind, region.as_ptr().cast())
                .map_err(failure(context.selector(), "clCreateSubBuffer"))?;
            Ok(Owned::new(handle, release_mem_object))
        }
    }
}

impl Memory for DeviceMemory {
    fn outlives_work(&self) -> bool {
        true
    }
}

/// A buffer in host memory that stays mapped: OpenCL's way to pin.
pub(super) struct PinnedMemory {
    pub(super) buffer: DeviceMemory,
    pub(super) queue: CommandQueue,
    address: usize,
}

impl PinnedMemory {
    pub(super) fn allocate(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR;
        Self::map(context, DeviceMemory::with_flags(context, bytes, flags)?)
    }

    pub(super) fn map(context: &Arc<Context>, buffer: DeviceMemory) -> Result<Self> {
        let (queue, mut start) = (CommandQueue::new(context)?, ptr::null_mut());
        // SAFETY: the whole buffer is mapped, and the event's reference is ours.
        unsafe {
            let event = cl3::command_queue::enqueue_map_buffer(
                queue.handle.get(),
                buffer.handle.get(),
                CL_BLOCKING,
                CL_MAP_READ | CL_MAP_WRITE,
                0,
                buffer.bytes,
                &mut start,
                0,
                ptr::null(),
            );
            let event = event.map_err(failure(context.selector(), "clEnqueueMapBuffer"))?;
            drop(Owned::new(event, release_event));
        }
        Ok(Self { buffer, queue, address: start.expose_provenance() })
    }
}

impl Memory for PinnedMemory {
    fn host_address(&self) -> Option<NonNull<u8>> {
        NonNull::new(ptr::with_exposed_provenance_mut(self.address))
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        let (queue, buffer) = (self.queue.handle.get(), self.buffer.handle.get());
        let start = ptr::with_exposed_provenance_mut(self.address);
        let unmapped = call!(
            self.queue.context.selector(),
            clEnqueueUnmapMemObject(queue, buffer, start, 0, ptr::null(), ptr::null_mut())
        );
        if let Err(error) = unmapped.and_then(|()| self.queue.finish()) {
            tracing::debug!(%error, "pinned memory was not unmapped");
        }
    }
}
