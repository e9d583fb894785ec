//! The entry points that CUDA's driver and HIP's runtime share, under two names each.

use std::ffi::{c_char, c_void};

use xpu_core::Backend;

use super::library::Symbols;

/// What every entry point returns; 0 is success.
pub(crate) type Status = i32;

pub(crate) const OUT_OF_MEMORY: Status = 2;
pub(crate) const NOT_FOUND: Status = 500;
pub(crate) const NOT_READY: Status = 600;

/// A context, stream, event, module, function or graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Handle(pub(crate) *mut c_void);

// SAFETY: both drivers take their handles from any thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    pub(crate) const NULL: Self = Self(std::ptr::null_mut());
}

/// An address in a device's memory.
pub(crate) type Address = usize;

/// Names an allocation to another process on this machine, which [`import`](super::import)s it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct IpcHandle(pub [u8; 64]);

/// A function, and its name for errors.
pub(crate) struct Entry<F> {
    pub(crate) function: F,
    pub(crate) name: &'static str,
}

macro_rules! entry_points {
    ($($field:ident: $cuda:ident | $hip:ident ($($parameter:ty),*);)*) => {
        pub(crate) struct Api {
            $(pub(crate) $field: Entry<unsafe extern "C" fn($($parameter),*) -> Status>,)*
        }

        impl Api {
            /// Fills the table, or names the entry point that is missing.
            pub(crate) fn load(backend: Backend, symbols: &Symbols) -> Result<Self, String> {
                let name = |cuda, hip| if backend == Backend::Cuda { cuda } else { hip };
                // SAFETY: each signature is the one that both vendors' headers give.
                unsafe {
                    Ok(Self { $($field: symbols.entry(name(stringify!($cuda), stringify!($hip)))?,)* })
                }
            }
        }

        /// The address that the linker gave one of the table's HIP functions.
        #[cfg(feature = "hip-link")]
        pub(crate) fn linked_address(name: &str) -> Option<*const c_void> {
            match name {
                $(stringify!($hip) => Some(hip_sys::hiprt::$hip as *const c_void),)*
                _ => None,
            }
        }
    };
}

entry_points! {
    init: cuInit | hipInit(u32);
    version: cuDriverGetVersion | hipRuntimeGetVersion(*mut i32);
    device_count: cuDeviceGetCount | hipGetDeviceCount(*mut i32);
    device_get: cuDeviceGet | hipDeviceGet(*mut i32, i32);
    device_name: cuDeviceGetName | hipDeviceGetName(*mut c_char, i32, i32);
    device_memory: cuDeviceTotalMem_v2 | hipDeviceTotalMem(*mut usize, i32);
    device_attribute: cuDeviceGetAttribute | hipDeviceGetAttribute(*mut i32, i32, i32);
    device_pci_address: cuDeviceGetPCIBusId | hipDeviceGetPCIBusId(*mut c_char, i32, i32);

    context_retain: cuDevicePrimaryCtxRetain | hipDevicePrimaryCtxRetain(*mut Handle, i32);
    context_release: cuDevicePrimaryCtxRelease_v2 | hipDevicePrimaryCtxRelease(i32);
    context_get: cuCtxGetCurrent | hipCtxGetCurrent(*mut Handle);
    context_set: cuCtxSetCurrent | hipCtxSetCurrent(Handle);
    context_finish: cuCtxSynchronize | hipDeviceSynchronize();

    memory_info: cuMemGetInfo_v2 | hipMemGetInfo(*mut usize, *mut usize);
    allocate: cuMemAlloc_v2 | hipMalloc(*mut Address, usize);
    free: cuMemFree_v2 | hipFree(Address);
    allocate_pinned: cuMemHostAlloc | hipHostMalloc(*mut *mut u8, usize, u32);
    free_pinned: cuMemFreeHost | hipHostFree(*mut u8);
    ipc_export: cuIpcGetMemHandle | hipIpcGetMemHandle(*mut IpcHandle, Address);
    ipc_open: cuIpcOpenMemHandle_v2 | hipIpcOpenMemHandle(*mut Address, IpcHandle, u32);
    ipc_close: cuIpcCloseMemHandle | hipIpcCloseMemHandle(Address);

    upload: cuMemcpyHtoDAsync_v2 | hipMemcpyHtoDAsync(Address, *const u8, usize, Handle);
    download: cuMemcpyDtoHAsync_v2 | hipMemcpyDtoHAsync(*mut u8, Address, usize, Handle);
    copy: cuMemcpyDtoDAsync_v2 | hipMemcpyDtoDAsync(Address, Address, usize, Handle);
    fill_8: cuMemsetD8Async | hipMemsetD8Async(Address, u8, usize, Handle);
    fill_16: cuMemsetD16Async | hipMemsetD16Async(Address, u16, usize, Handle);
    fill_32: cuMemsetD32Async | hipMemsetD32Async(Address, u32, usize, Handle);

    stream_create: cuStreamCreate | hipStreamCreateWithFlags(*mut Handle, u32);
    stream_destroy: cuStreamDestroy_v2 | hipStreamDestroy(Handle);
    stream_finish: cuStreamSynchronize | hipStreamSynchronize(Handle);
    stream_wait: cuStreamWaitEvent | hipStreamWaitEvent(Handle, Handle, u32);

    event_create: cuEventCreate | hipEventCreateWithFlags(*mut Handle, u32);
    event_destroy: cuEventDestroy_v2 | hipEventDestroy(Handle);
    event_record: cuEventRecord | hipEventRecord(Handle, Handle);
    event_wait: cuEventSynchronize | hipEventSynchronize(Handle);
    event_query: cuEventQuery | hipEventQuery(Handle);
    event_elapsed: cuEventElapsedTime | hipEventElapsedTime(*mut f32, Handle, Handle);

    module_load: cuModuleLoadData | hipModuleLoadData(*mut Handle, *const u8);
    module_unload: cuModuleUnload | hipModuleUnload(Handle);
    module_function: cuModuleGetFunction | hipModuleGetFunction(*mut Handle, Handle, *const c_char);
    function_attribute: cuFuncGetAttribute | hipFuncGetAttribute(*mut i32, i32, Handle);
    launch: cuLaunchKernel | hipModuleLaunchKernel(
        Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *const *const u8, *const *const u8
    );

    capture_begin: cuStreamBeginCapture_v2 | hipStreamBeginCapture(Handle, i32);
    capture_end: cuStreamEndCapture | hipStreamEndCapture(Handle, *mut Handle);
    graph_destroy: cuGraphDestroy | hipGraphDestroy(Handle);
    graph_instantiate:
        cuGraphInstantiateWithFlags | hipGraphInstantiateWithFlags(*mut Handle, Handle, u64);
    instance_launch: cuGraphLaunch | hipGraphLaunch(Handle, Handle);
    instance_destroy: cuGraphExecDestroy | hipGraphExecDestroy(Handle);
}

/// Calls an entry point of a [`Card`](super::Card)'s driver, and turns its status into a `Result`.
macro_rules! call {
    ($card:expr, $field:ident($($argument:expr),* $(,)?)) => {{
        let entry = &$card.driver.api.$field;
        $card.check(entry.name, (entry.function)($($argument),*))
    }};
}

pub(crate) use call;
