//! The library's functions.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::{Error, Result};

/// A communicator, or an address on the device.
pub(super) type Pointer = usize;
pub(super) type Stream = *mut c_void;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct UniqueId(pub(super) [u8; 128]);

/// `ncclConfig_t` as version 2.14 has it. Later ones give the other fields their defaults.
#[repr(C)]
pub(super) struct Config {
    size: usize,
    magic: u32,
    version: u32,
    pub(super) blocking: c_int,
    /// Padding there, and a field of later versions.
    unset: c_int,
}

impl Config {
    pub(super) const NOT_BLOCKING: Self = Self {
        size: size_of::<Self>(),
        magic: 0xcafe_beef,
        version: 21_400,
        blocking: 0,
        unset: c_int::MIN,
    };
}

/// The status of a call that goes on in the background.
pub(super) const IN_PROGRESS: c_int = 7;

crate::library::functions! {
    pub(super) struct Functions {
        ncclGetUniqueId(*mut UniqueId);
        ncclCommInitRankConfig(*mut Pointer, c_int, UniqueId, c_int, *const Config);
        ncclCommFinalize(Pointer);
        ncclCommDestroy(Pointer);
        ncclCommAbort(Pointer);
        ncclCommGetAsyncError(Pointer, *mut c_int);
        ncclGroupStart();
        ncclGroupEnd();
        ncclSend(Pointer, usize, c_int, c_int, Pointer, Stream);
        ncclRecv(Pointer, usize, c_int, c_int, Pointer, Stream);
        ncclBroadcast(Pointer, Pointer, usize, c_int, c_int, Pointer, Stream);
        ncclAllGather(Pointer, Pointer, usize, c_int, Pointer, Stream);
        ncclReduce(Pointer, Pointer, usize, c_int, c_int, c_int, Pointer, Stream);
        ncclAllReduce(Pointer, Pointer, usize, c_int, c_int, Pointer, Stream);
        ncclReduceScatter(Pointer, Pointer, usize, c_int, c_int, Pointer, Stream);
    }
}

pub(super) struct Api {
    pub(super) functions: Functions,
    pub(super) describe: unsafe extern "C" fn(c_int) -> *const c_char,
}

/// Where RCCL, or else NCCL, may be.
pub(super) fn candidates(is_hip: bool) -> Vec<PathBuf> {
    match is_hip {
        true => xpu_backends::hip::library_candidates("librccl.so.1"),
        false => xpu_backends::cuda::library_candidates("nccl", &[2]),
    }
}

impl Api {
    pub(super) fn load(is_hip: bool) -> Result<&'static Self> {
        static LOADED: [OnceLock<Result<Api>>; 2] = [const { OnceLock::new() }; 2];
        let open = || {
            let (name, variable) = if is_hip { ("RCCL", "XPU_RCCL") } else { ("NCCL", "XPU_NCCL") };
            let remedy = format!("install version 2.14 or later, or set {variable} to its library");
            let unavailable = |reason| Error::unavailable(name, reason, &remedy);
            let library =
                crate::library::open(variable, &candidates(is_hip)).map_err(unavailable)?;
            // SAFETY: the signatures are those of NCCL 2.14 and later, which is never unloaded.
            unsafe {
                let functions = Functions::find(&library).map_err(unavailable)?;
                let describe = library.get("ncclGetErrorString");
                let describe = *describe.map_err(|error| unavailable(error.to_string()))?;
                std::mem::forget(library);
                Ok(Self { functions, describe })
            }
        };
        LOADED[usize::from(is_hip)].get_or_init(open).as_ref().map_err(Clone::clone)
    }

    pub(super) fn check(&self, action: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it returns a static string for any status.
        let text = unsafe { CStr::from_ptr((self.describe)(status)) }.to_string_lossy();
        let cause = format!("NCCL says `{text}` ({status}); NCCL_DEBUG=WARN shows why");
        Err(Error::system(action, cause))
    }
}
