//! What a program finds in `/sys` and `/dev`, and the library that leads it there.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::FromRawFd;
use std::os::unix::fs::symlink;
use std::path::Path;

use xpu_npu::Generation;

use super::protocol::{DEVICE, DEVICE_LINK, DRIVER, MODULE, NODE};

/// Lays out the files of one NPU under `root`.
pub fn lay_out(root: &Path, generation: Generation) -> io::Result<()> {
    let place = |path: &str| {
        let path = root.join(path.trim_start_matches('/'));
        fs::create_dir_all(path.parent().unwrap_or(root)).map(|()| path)
    };
    let (device, revision, name) = match generation {
        Generation::Npu1 => ("0x1502", "0x00", "RyzenAI-npu1"),
        Generation::Npu2 => ("0x17f0", "0x10", "RyzenAI-npu4"),
    };
    for (file, text) in [
        ("vendor", "0x1022"),
        ("device", device),
        ("revision", revision),
        ("vbnv", name),
        ("device_type", "0"),
        ("accel/accel0/dev", "261:0"),
    ] {
        fs::write(place(&format!("{DEVICE}/{file}"))?, format!("{text}\n"))?;
    }
    let version = concat!("model in xpu ", env!("CARGO_PKG_VERSION"), "\n");
    fs::write(place(&format!("{MODULE}/version"))?, version)?;
    fs::write(place(NODE)?, "")?;
    let address = DEVICE.rsplit('/').next().unwrap_or_default();
    symlink(place(DEVICE)?, place(DEVICE_LINK)?)?;
    symlink(place(DEVICE)?, place(&format!("{DRIVER}/{address}"))?)
}

/// The library, in memory, since the folder for temporary files may not allow code.
pub fn library() -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"xpu-npu-exec".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: nothing else owns the new descriptor.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(include_bytes!(concat!(env!("OUT_DIR"), "/preload.so")))?;
    Ok(file)
}
