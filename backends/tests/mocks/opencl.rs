//! The system's OpenCL, with the faults of other drivers. The conformance suite builds it.
//!
//! | Variable | Effect |
//! |---|---|
//! | `MOCK_GROUP` | Every kernel takes groups of at most this many items |
//! | `MOCK_SPARES_PROBE` | Except the kernel by which xpu measures that limit |
//! | `MOCK_CLOCK` | Timestamps are `zero`, `slow` or `fast` by 42 times, or `erratic` after the first two |
//! | `MOCK_FILL` | Fills write the wrong value |
//! | `MOCK_MFMA` | The device says that it is AMD's gfx90a, and its `f32` matrix instruction adds nothing |

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::{AtomicU64, Ordering};

type Handle = *mut c_void;

extern "C" {
    fn dlopen(name: *const c_char, flags: i32) -> Handle;
    fn dlsym(library: Handle, name: *const c_char) -> *const c_void;
}

// Whatever is not defined here is found in the library that this one needs.
#[link(name = "libOpenCL.so.1", modifiers = "+verbatim")]
extern "C" {
    fn clGetKernelInfo(kernel: Handle, what: u32, size: usize, to: *mut u8, _: *mut usize) -> i32;
}

/// Defines a function in terms of the `real` one.
macro_rules! wrap {
    ($name:ident($($argument:ident: $type:ty),*), $real:ident => $body:block) => {
        #[no_mangle]
        unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            let library = dlopen(c"libOpenCL.so.1".as_ptr(), 1);
            let address = dlsym(library, concat!(stringify!($name), "\0").as_ptr().cast());
            let $real: unsafe extern "C" fn($($type),*) -> i32 = std::mem::transmute(address);
            $body
        }
    };
}

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

unsafe fn group_limit(kernel: Handle) -> Option<usize> {
    const FUNCTION_NAME: u32 = 0x1190;
    let mut name = [0; 256];
    clGetKernelInfo(kernel, FUNCTION_NAME, name.len(), name.as_mut_ptr(), std::ptr::null_mut());
    let is_probe = CStr::from_bytes_until_nul(&name) == Ok(c"demanding");
    let is_spared = is_probe && setting("MOCK_SPARES_PROBE").is_some();
    setting("MOCK_GROUP").filter(|_| !is_spared)?.parse().ok()
}

wrap!(clGetKernelWorkGroupInfo(
    kernel: Handle, device: Handle, what: u32, size: usize, to: *mut usize, written: *mut usize
), real => {
    const WORK_GROUP_SIZE: u32 = 0x11b0;
    let status = real(kernel, device, what, size, to, written);
    if what == WORK_GROUP_SIZE && !to.is_null() {
        *to = group_limit(kernel).unwrap_or(*to);
    }
    status
});

wrap!(clEnqueueNDRangeKernel(
    queue: Handle, kernel: Handle, axes: u32, offset: Handle, global: Handle, local: *const usize,
    waits: u32, events: Handle, event: Handle
), real => {
    const INVALID_WORK_GROUP_SIZE: i32 = -54;
    let items: usize = std::slice::from_raw_parts(local, axes as usize).iter().product();
    if group_limit(kernel).is_some_and(|limit| items > limit) {
        return INVALID_WORK_GROUP_SIZE;
    }
    real(queue, kernel, axes, offset, global, local, waits, events, event)
});

wrap!(clGetEventProfilingInfo(
    event: Handle, what: u32, size: usize, to: *mut u64, written: *mut usize
), real => {
    static READINGS: AtomicU64 = AtomicU64::new(0);
    let status = real(event, what, size, to, written);
    if !to.is_null() {
        let is_late = READINGS.fetch_add(1, Ordering::Relaxed) >= 2;
        *to = match setting("MOCK_CLOCK").as_deref() {
            Some("zero") => 0,
            Some("slow") => *to / 42,
            Some("fast") => (*to).wrapping_mul(42),
            Some("erratic") if is_late => u64::MAX - *to,
            _ => *to,
        };
    }
    status
});

wrap!(clEnqueueFillBuffer(
    queue: Handle, buffer: Handle, pattern: *const u8, length: usize, offset: usize, size: usize,
    waits: u32, events: Handle, event: Handle
), real => {
    let wrong = [0x5a; 128];
    let pattern = if setting("MOCK_FILL").is_some() { wrong.as_ptr() } else { pattern };
    real(queue, buffer, pattern, length, offset, size, waits, events, event)
});

wrap!(clGetDeviceInfo(device: Handle, what: u32, size: usize, to: *mut u8, written: *mut usize), real => {
    const NAME: u32 = 0x102b;
    const EXTENSIONS: u32 = 0x1030;
    const WAVEFRONT_WIDTH: u32 = 0x4043;
    let answer: &[u8] = match (setting("MOCK_MFMA"), what) {
        (Some(_), NAME) => b"gfx90a\0",
        (Some(_), EXTENSIONS) => b"cl_amd_device_attribute_query\0",
        (Some(_), WAVEFRONT_WIDTH) => &64_u32.to_ne_bytes(),
        _ => return real(device, what, size, to, written),
    };
    if !to.is_null() {
        to.copy_from(answer.as_ptr(), answer.len().min(size));
    }
    if !written.is_null() {
        *written = answer.len();
    }
    0
});

wrap!(clBuildProgram(
    program: Handle, count: u32, devices: Handle, options: *const c_char, notify: Handle, data: Handle
), real => {
    let mut all = if options.is_null() { Vec::new() } else { CStr::from_ptr(options).to_bytes().to_vec() };
    if setting("MOCK_MFMA").is_some() {
        all.extend(b" -D__builtin_amdgcn_mfma_f32_16x16x4f32(a,b,sums,x,y,z)=sums");
    }
    let all = CString::from_vec_unchecked(all);
    real(program, count, devices, all.as_ptr(), notify, data)
});
