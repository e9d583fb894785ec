//! Native handles of CUDA and HIP, for programs that also use cudarc, cuBLAS, NCCL or the like.

use std::ffi::c_void;

use xpu_core::{Arg, Buffer, Device, Error, Event, Pod, Queue, Result, View};

use super::api::{Handle, IpcHandle, call};
use super::device::DriverDevice;
use super::memory::{DriverMemory, Origin};
use super::queue::{self, Stream};
use crate::shared::foreign_object;

const ENABLE_PEER_ACCESS: u32 = 1;

fn own_device(device: &Device) -> Result<&DriverDevice> {
    device.backend().ok_or_else(foreign_object)
}

/// The device's `CUcontext` or `hipCtx_t`: its primary context.
pub fn context(device: &Device) -> Result<*mut c_void> {
    Ok(own_device(device)?.context.handle.0)
}

/// The queue's `CUstream` or `hipStream_t`. Use [`enqueue`] for work on xpu's buffers.
pub fn stream(queue: &Queue) -> Result<*mut c_void> {
    Ok(queue.backend::<Stream>().ok_or_else(foreign_object)?.handle.0)
}

/// The event's `CUevent` or `hipEvent_t`.
pub fn event(event: &Event) -> Result<*mut c_void> {
    Ok(event.backend::<queue::Event>().ok_or_else(foreign_object)?.handle.0)
}

/// The `CUdeviceptr` of a view's first element.
pub fn device_pointer<'a, T: Pod>(view: impl Into<View<'a, T>>) -> Result<u64> {
    let view = view.into();
    let memory = view.memory::<DriverMemory>().ok_or_else(foreign_object)?;
    Ok((memory.address + view.byte_offset()) as u64)
}

/// The address of a function of the device's driver that xpu does not wrap.
pub fn entry_point(device: &Device, name: &str) -> Result<*const c_void> {
    own_device(device)?.context.driver.symbols.address(name).ok_or_else(|| {
        Error::unsupported(device.selector(), format!("`{name}`"), "update the driver")
    })
}

/// Calls `work` with the queue's stream, and with its context current.
///
/// What `work` puts on the stream counts as a launch with `buffers` for arguments: it is ordered
/// with other queues' work on them, and they outlive it.
pub fn enqueue<R>(
    queue: &Queue,
    buffers: &[Arg<'_>],
    work: impl FnOnce(*mut c_void) -> R,
) -> Result<R> {
    let stream = queue.backend::<Stream>().ok_or_else(foreign_object)?;
    let _entered = stream.context.enter()?;
    queue.enqueue_native(buffers, || work(stream.handle.0))
}

/// Makes a queue of another library's stream; null is the default stream.
///
/// # Safety
///
/// The stream belongs to the device's primary context and outlives the queue.
pub unsafe fn wrap_stream(device: &Device, stream: *mut c_void) -> Result<Queue> {
    // SAFETY: the caller's promise is the stronger.
    unsafe { adopt_stream(device, stream, ()) }
}

/// Like [`wrap_stream`], and the queue holds `keeper` until its work has finished.
///
/// # Safety
///
/// The stream belongs to the device's primary context and outlives `keeper`.
pub unsafe fn adopt_stream(
    device: &Device,
    stream: *mut c_void,
    keeper: impl Send + Sync + 'static,
) -> Result<Queue> {
    let context = own_device(device)?.context.clone();
    let stream = Stream { context, handle: Handle(stream), keeper: Some(Box::new(keeper)) };
    // SAFETY: the caller vouches for the stream's device.
    Ok(unsafe { Queue::from_backend(device, Box::new(stream)) })
}

/// Makes a buffer of another library's memory. Dropping it neither frees nor waits.
///
/// # Safety
///
/// The device can reach `length` initialised elements at `address`, for as long as the buffer and
/// the work queued on it last. The caller orders other libraries' work on them with xpu's.
pub unsafe fn wrap_buffer<T: Pod>(
    device: &Device,
    address: u64,
    length: usize,
) -> Result<Buffer<T>> {
    // Kernels load 16 bytes at once where a view's offset in its buffer allows.
    let alignment = align_of::<T>().max(16);
    if !address.is_multiple_of(alignment as u64) {
        return Err(Error::Invalid(format!(
            "the address {address:#x} is not a multiple of {alignment}; \
             wrap the whole allocation and take a slice of it"
        )));
    }
    let context = own_device(device)?.context.clone();
    let memory = DriverMemory { context, address: address as usize, origin: Origin::Borrowed };
    // SAFETY: the caller vouches for the memory.
    Ok(unsafe { Buffer::from_memory(device, Box::new(memory), length) })
}

/// A handle by which another process on this machine can [`import`] `buffer`.
///
/// Finish the work on the buffer before that process uses it.
pub fn export<T: Pod>(buffer: &Buffer<T>) -> Result<IpcHandle> {
    let memory = buffer.view().memory::<DriverMemory>().ok_or_else(foreign_object)?;
    let _entered = memory.context.enter()?;
    let mut handle = IpcHandle([0; 64]);
    // SAFETY: the memory is alive, and it writes a local.
    unsafe { call!(memory.context, ipc_export(&mut handle, memory.address))? };
    Ok(handle)
}

/// Maps a buffer that another process [`export`]ed, from this card or from one that it can reach.
///
/// # Safety
///
/// That buffer has at least `length` elements and outlives this one. The processes order their
/// accesses themselves.
pub unsafe fn import<T: Pod>(
    device: &Device,
    handle: IpcHandle,
    length: usize,
) -> Result<Buffer<T>> {
    let context = &own_device(device)?.context;
    let _entered = context.enter()?;
    let mut address = 0;
    // SAFETY: it writes a local.
    unsafe { call!(context, ipc_open(&mut address, handle, ENABLE_PEER_ACCESS))? };
    let memory = DriverMemory { context: context.clone(), address, origin: Origin::Imported };
    // SAFETY: the caller vouches for the length and for the other process.
    Ok(unsafe { Buffer::from_memory(device, Box::new(memory), length) })
}
