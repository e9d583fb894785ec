//! Statuses as errors, and handles that release themselves.

use std::ffi::c_void;

use cl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, DLOPEN_FUNCTION_NOT_AVAILABLE,
    error_text,
};
use xpu_core::{Error, Result, Selector};

/// Calls the library itself and checks the status. The wrappers of `cl3` make an event of every
/// command, which a launch cannot afford.
macro_rules! call {
    ($device:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let library = cl3::load_library().as_ref().ok();
        let status = match library {
            Some(library) => library.$function($($argument),*),
            None => None,
        };
        $crate::opencl::api::check($device, stringify!($function), status)
    }};
}

pub(super) use call;

#[inline]
pub(super) fn check(device: Selector, call: &'static str, status: Option<i32>) -> Result<()> {
    match status.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE) {
        0 => Ok(()),
        status => Err(failure(device, call)(status)),
    }
}

/// Turns the status of a failed `call` into an error.
pub(super) fn failure(device: Selector, call: &'static str) -> impl Fn(i32) -> Error {
    move |status| {
        let remedy =
            if is_out_of_memory(status) { "; drop buffers or use a smaller size" } else { "" };
        let message = format!("{} ({status}){remedy}", error_text(status));
        Error::Driver { device, call, message }
    }
}

pub(super) fn is_out_of_memory(status: i32) -> bool {
    matches!(status, CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY)
}

type Release = unsafe fn(*mut c_void) -> Result<(), i32>;

/// One reference to an object. The driver keeps the object for as long as queued work needs it.
pub(super) struct Owned {
    handle: *mut c_void,
    release: Release,
}

// SAFETY: from OpenCL 1.1 on every call is thread-safe, but for setting a kernel's arguments,
// which happens under a lock.
unsafe impl Send for Owned {}
// SAFETY: as above.
unsafe impl Sync for Owned {}

impl Owned {
    /// # Safety
    ///
    /// The caller gives up one reference to `handle`, and `release` suits its type.
    pub(super) unsafe fn new(handle: *mut c_void, release: Release) -> Self {
        Self { handle, release }
    }

    pub(super) fn get(&self) -> *mut c_void {
        self.handle
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: this is the reference that `new` was given.
        if let Err(status) = unsafe { (self.release)(self.handle) } {
            tracing::debug!(status, "an OpenCL object was not released");
        }
    }
}
