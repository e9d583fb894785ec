//! A CUDA 13 driver whose one card, of capability 10.3, refuses all machine code. The conformance
//! suite builds it, and adds the other entry points as functions that only succeed.

#[no_mangle]
unsafe extern "C" fn cuDriverGetVersion(version: *mut i32) -> i32 {
    *version = 13_000;
    0
}

#[no_mangle]
unsafe extern "C" fn cuDeviceGetCount(count: *mut i32) -> i32 {
    *count = 1;
    0
}

#[no_mangle]
unsafe extern "C" fn cuDeviceGetAttribute(value: *mut i32, attribute: i32, _device: i32) -> i32 {
    const CAPABILITY_MAJOR: i32 = 75;
    const CAPABILITY_MINOR: i32 = 76;
    *value = match attribute {
        CAPABILITY_MAJOR => 10,
        CAPABILITY_MINOR => 3,
        _ => 1024,
    };
    0
}

#[no_mangle]
unsafe extern "C" fn cuModuleLoadData(_module: *mut usize, image: *const [u8; 4]) -> i32 {
    const NO_BINARY_FOR_GPU: i32 = 209;
    if *image == *b"\x7fELF" { NO_BINARY_FOR_GPU } else { 0 }
}
