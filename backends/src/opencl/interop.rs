//! Native handles of OpenCL, for programs that also use `opencl3` or the C interface.
//!
//! A handle that xpu gives out lives as long as the object that it came from. xpu takes a
//! reference of its own to a handle that it wraps.

use std::sync::Arc;

use cl3::command_queue::{
    CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROPERTIES,
    get_command_queue_info, release_command_queue, retain_command_queue,
};
use cl3::context::{release_context, retain_context};
use cl3::memory::{
    CL_MEM_CONTEXT, CL_MEM_SIZE, get_mem_object_info, release_mem_object, retain_mem_object,
};
use cl3::types::{cl_command_queue, cl_context, cl_device_id, cl_event, cl_mem};
use opencl3::device::Device as Native;
use opencl3::platform::Platform;
use xpu_core::{Arg, Backend, Buffer, Device, Error, Event, Pod, Queue, Result, Selector, View};

use super::api::{Owned, failure};
use super::device::{Context, OpenClDevice, open_in};
use super::discovery;
use super::event::Marker;
use super::memory::DeviceMemory;
use super::queue::{CommandQueue, Order};
use crate::shared::foreign_object;

fn own_context(device: &Device) -> Result<&Arc<Context>> {
    Ok(&device.backend::<OpenClDevice>().ok_or_else(foreign_object)?.0)
}

/// The device's `cl_context`.
pub fn context(device: &Device) -> Result<cl_context> {
    Ok(own_context(device)?.handle.get())
}

/// The device's `cl_device_id`.
pub fn device_id(device: &Device) -> Result<cl_device_id> {
    Ok(own_context(device)?.device.native.id())
}

/// The queue's `cl_command_queue`. Use [`enqueue`] for work on xpu's buffers.
pub fn command_queue(queue: &Queue) -> Result<cl_command_queue> {
    Ok(queue.backend::<CommandQueue>().ok_or_else(foreign_object)?.handle.get())
}

/// The event's `cl_event`.
pub fn event(event: &Event) -> Result<cl_event> {
    Ok(event.backend::<Marker>().ok_or_else(foreign_object)?.handle.get())
}

/// The `cl_mem` that holds a view, and the view's offset in it, in bytes.
pub fn memory<'a, T: Pod>(view: impl Into<View<'a, T>>) -> Result<(cl_mem, usize)> {
    let view = view.into();
    Ok((view.memory::<DeviceMemory>().ok_or_else(foreign_object)?.handle.get(), view.byte_offset()))
}

/// Calls `work` with the queue's `cl_command_queue`.
///
/// What `work` enqueues counts as a launch with `buffers` for arguments: it is ordered with other
/// queues' work on them, and they outlive it.
pub fn enqueue<R>(
    queue: &Queue,
    buffers: &[Arg<'_>],
    work: impl FnOnce(cl_command_queue) -> R,
) -> Result<R> {
    let handle = command_queue(queue)?;
    queue.enqueue_native(buffers, || work(handle))
}

/// Opens a device within another library's context, so that the two can share buffers and queues.
///
/// Each call makes a device of its own, with its own compiled programs, so keep the result.
///
/// # Safety
///
/// Both handles are valid, and the device is one of the context's.
pub unsafe fn wrap_context(context: cl_context, device: cl_device_id) -> Result<Device> {
    let unlisted = Selector::new(Backend::OpenCl, 0);
    let listed = discovery::find_all().unwrap_or_default();
    let found = match listed.into_iter().find(|found| found.native.id() == device) {
        Some(found) => found,
        // A sub-device.
        None => {
            let native = Native::new(device);
            (native.platform())
                .and_then(|id| discovery::describe(&Platform::new(id), native, 0, None))
                .map_err(|error| failure(unlisted, "clGetDeviceInfo")(error.0))?
        }
    };
    // SAFETY: the caller vouches for the context, and the reference taken here is ours.
    let handle = unsafe {
        retain_context(context).map_err(failure(found.info.selector, "clRetainContext"))?;
        Owned::new(context, release_context)
    };
    open_in(handle, found)
}

/// Makes a queue of another library's, in order or not. Dropping it waits for xpu's work on it,
/// and its events have times only if it has profiling enabled.
///
/// # Safety
///
/// The handle is valid.
pub unsafe fn wrap_queue(device: &Device, queue: cl_command_queue) -> Result<Queue> {
    let (context, failed) =
        (own_context(device)?, failure(device.selector(), "clGetCommandQueueInfo"));
    let query = |what| get_command_queue_info(queue, what).map_err(&failed);
    check_same(device, "the queue", query(CL_QUEUE_CONTEXT)?.into(), context.handle.get())?;
    check_same(device, "the queue", query(CL_QUEUE_DEVICE)?.into(), context.device.native.id())?;
    let order =
        match u64::from(query(CL_QUEUE_PROPERTIES)?) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE {
            0 => Order::Foreign,
            _ => Order::Unordered,
        };
    // SAFETY: the queue is valid and this device's, and the reference taken here is ours.
    unsafe {
        retain_command_queue(queue).map_err(failure(device.selector(), "clRetainCommandQueue"))?;
        let queue = CommandQueue::of(context, Owned::new(queue, release_command_queue), order);
        Ok(Queue::from_backend(device, Box::new(queue)))
    }
}

/// Makes a buffer of as many whole elements as another library's `cl_mem` holds. Dropping it does
/// not wait for the work on it.
///
/// # Safety
///
/// The handle is a valid buffer, and what xpu reads of it is initialised. The caller orders other
/// work on it, through another wrapping too, with the work on this one.
pub unsafe fn wrap_buffer<T: Pod>(device: &Device, memory: cl_mem) -> Result<Buffer<T>> {
    let (context, failed) =
        (own_context(device)?, failure(device.selector(), "clGetMemObjectInfo"));
    let query = |what| get_mem_object_info(memory, what).map_err(&failed);
    check_same(device, "the buffer", query(CL_MEM_CONTEXT)?.into(), context.handle.get())?;
    let bytes = usize::from(query(CL_MEM_SIZE)?);
    // SAFETY: the buffer is valid and this device's, and the reference taken here is ours.
    unsafe {
        retain_mem_object(memory).map_err(failure(device.selector(), "clRetainMemObject"))?;
        let memory = DeviceMemory { handle: Owned::new(memory, release_mem_object), bytes };
        Ok(Buffer::from_memory(device, Box::new(memory), bytes / size_of::<T>()))
    }
}

fn check_same(device: &Device, what: &str, actual: isize, expected: cl_context) -> Result<()> {
    if actual as usize == expected.addr() {
        return Ok(());
    }
    let owner = "another OpenCL context or device".to_owned();
    Err(Error::WrongDevice { what: what.to_owned(), owner, device: device.selector() })
}
