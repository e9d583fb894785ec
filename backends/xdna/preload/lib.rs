//! The library that `xpu npu exec` preloads. It shows a program an NPU in `/sys` and `/dev`, and
//! passes the device's ioctls to `exec`. It keeps no state, so `dup` and `fork` need no care.
//!
//! On both targets, up to six integers and pointers travel in registers, also to a variadic
//! function. So one type serves for every function that is wrapped.

#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]

mod protocol;

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_uint, c_void};
use std::fs::File;
use std::io::{self, Read};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use protocol::*;

unsafe extern "C" {
    fn dlsym(handle: isize, name: *const c_char) -> *mut c_void;
    fn dlvsym(handle: isize, name: *const c_char, version: *const c_char) -> *mut c_void;
    fn send(socket: c_int, data: *const c_void, bytes: usize, flags: c_int) -> isize;
    fn memfd_create(name: *const c_char, flags: c_uint) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
    safe fn fcntl(descriptor: c_int, command: c_int, ...) -> c_int;
    safe fn __errno_location() -> *mut c_int;
}

const RTLD_NEXT: isize = -1;
const ENODEV: c_int = 19;
const ENOSYS: c_int = 38;
const O_CLOEXEC: usize = 0x8_0000;
const MAP_SHARED: usize = 1;
const MAP_LOCKED: usize = 0x2000;
const MSG_NOSIGNAL: c_int = 0x4000;
const MFD_ALLOW_SEALING: c_uint = 2;
const F_ADD_SEALS: c_int = 1033;
const F_GET_SEALS: c_int = 1034;
const SIZE_IS_SEALED: c_int = 7;
const SYS_MMAP: c_long = if cfg!(target_arch = "x86_64") { 9 } else { 222 };
const DRM_IOCTL: usize = b'd' as usize;

type Arguments = [usize; 6];

fn fail(errno: c_int) -> usize {
    // SAFETY: it is this thread's `errno`.
    unsafe { *__errno_location() = errno };
    usize::MAX
}

fn root() -> &'static str {
    static ROOT: OnceLock<String> = OnceLock::new();
    ROOT.get_or_init(|| std::env::var(ROOT_VARIABLE).unwrap_or_default())
}

/// A function of the C library, which this one hides.
struct Hidden(&'static str, AtomicPtr<c_void>);

impl Hidden {
    /// # Safety
    ///
    /// The arguments suit the function.
    unsafe fn call(&self, [a, b, c, d, e, f]: Arguments) -> usize {
        let name = self.0.as_ptr().cast();
        let mut address = self.1.load(Relaxed);
        if address.is_null() {
            // SAFETY: each name ends with a zero. `__xstat` and its kin have only old versions now.
            address = unsafe {
                let old = [c"GLIBC_2.2.5", c"GLIBC_2.4", c"GLIBC_2.17"].into_iter();
                let old = old.map(|version| dlvsym(RTLD_NEXT, name, version.as_ptr()));
                let mut found = [dlsym(RTLD_NEXT, name)].into_iter().chain(old);
                found.find(|address| !address.is_null()).unwrap_or_default()
            };
            self.1.store(address, Relaxed);
        }
        type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> usize;
        // SAFETY: see the module's text; the caller vouches for the arguments.
        unsafe {
            let function = std::mem::transmute::<*mut c_void, Option<Function>>(address);
            function.map_or_else(|| fail(ENOSYS), |function| function(a, b, c, d, e, f))
        }
    }
}

/// Defines functions that give their arguments, and the function that they hide, to `handler`.
macro_rules! wrap {
    ($handler:expr => $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
            static HIDDEN: Hidden =
                Hidden(concat!(stringify!($name), "\0"), AtomicPtr::new(std::ptr::null_mut()));
            // SAFETY: the program has called a function of this name with these arguments.
            unsafe { $handler(&HIDDEN, [a, b, c, d, e, f]) }
        }
    )*};
}

wrap!(redirect::<0> => stat stat64 lstat lstat64 access opendir fopen fopen64 readlink scandir scandir64);
wrap!(redirect::<1> => __xstat __xstat64 __lxstat __lxstat64 fstatat fstatat64 statx faccessat readlinkat);
wrap!(open_path::<0> => open open64 __open_2 __open64_2);
wrap!(open_path::<1> => openat openat64 __openat_2 __openat64_2);
wrap!(resolve => realpath __realpath_chk);
wrap!(control => ioctl);
wrap!(map => mmap mmap64);

/// # Safety
///
/// `address` is null or a C string.
unsafe fn text<'a>(address: usize) -> &'a [u8] {
    // SAFETY: the caller vouches for it.
    if address == 0 { &[] } else { unsafe { CStr::from_ptr(address as *const c_char) }.to_bytes() }
}

/// Calls `hidden` with argument `PATH` led into the model's folder, if it belongs there.
unsafe fn redirect<const PATH: usize>(hidden: &Hidden, mut arguments: Arguments) -> usize {
    // SAFETY: the argument is a path.
    let path = unsafe { text(arguments[PATH]) };
    let is_modelled = [NODES, DRIVER, MODULE, DEVICE_LINK, DEVICE]
        .iter()
        .any(|folder| matches!(path.strip_prefix(folder.as_bytes()), Some([] | [b'/', ..])));
    let moved = is_modelled.then(|| CString::new([root().as_bytes(), path].concat()));
    if let Some(Ok(moved)) = &moved {
        arguments[PATH] = moved.as_ptr() as usize;
    }
    // SAFETY: the arguments are the program's, or a path that lives until the call returns.
    unsafe { hidden.call(arguments) }
}

unsafe fn resolve(hidden: &Hidden, arguments: Arguments) -> usize {
    // SAFETY: `realpath` returns null or a C string that it has written, which is only shortened.
    unsafe {
        let resolved = redirect::<0>(hidden, arguments);
        let rest = text(resolved).strip_prefix(root().as_bytes());
        if let Some(rest) = rest.filter(|rest| rest.starts_with(b"/")) {
            (resolved as *mut u8).copy_from(rest.as_ptr(), rest.len() + 1);
        }
        resolved
    }
}

unsafe fn open_path<const PATH: usize>(hidden: &Hidden, arguments: Arguments) -> usize {
    // SAFETY: the argument is a path.
    if unsafe { text(arguments[PATH]) } != NODE.as_bytes() {
        // SAFETY: as above.
        return unsafe { redirect::<PATH>(hidden, arguments) };
    }
    let closes_on_exec = arguments[PATH + 1] & O_CLOEXEC != 0;
    answer(open_device(closes_on_exec).map(|file| file.into_raw_fd() as usize))
}

fn answer(outcome: io::Result<usize>) -> usize {
    outcome.unwrap_or_else(|error| fail(error.raw_os_error().unwrap_or(ENODEV)))
}

fn open_device(closes_on_exec: bool) -> io::Result<File> {
    let flags = MFD_ALLOW_SEALING | c_uint::from(closes_on_exec);
    // SAFETY: the name is a C string, and nothing else owns the new descriptor.
    let file = match unsafe { memfd_create(c"amdxdna".as_ptr(), flags) } {
        // SAFETY: as above.
        descriptor @ 0.. => unsafe { File::from_raw_fd(descriptor) },
        _ => return Err(io::Error::last_os_error()),
    };
    file.set_len(DEVICE_BYTES)?;
    fcntl(file.as_raw_fd(), F_ADD_SEALS, SIZE_IS_SEALED);
    // The lock ends with the last descriptor and mapping, which tells `exec` to clean up.
    file.lock_shared()?;
    request([OPEN, file.metadata()?.ino(), file.as_raw_fd() as u64, 0])?;
    Ok(file)
}

/// The inode of an open device, if `descriptor` is one.
fn device(descriptor: usize) -> Option<u64> {
    if fcntl(descriptor as c_int, F_GET_SEALS) != SIZE_IS_SEALED {
        return None;
    }
    // SAFETY: the descriptor is open, and is not closed here.
    let file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor as c_int) });
    file.metadata().ok().filter(|it| it.len() == DEVICE_BYTES).map(|it| it.ino())
}

fn request(words: [u64; 4]) -> io::Result<()> {
    let exchange = || {
        let mut socket = UnixStream::connect(format!("{}/{SOCKET}", root()))?;
        let bytes = size_of_val(&words);
        // SAFETY: the words are that long. A new connection has room for them.
        if unsafe { send(socket.as_raw_fd(), words.as_ptr().cast(), bytes, MSG_NOSIGNAL) } < 0 {
            return Err(io::Error::last_os_error());
        }
        let mut reply = [0; 8];
        socket.read_exact(&mut reply).map(|()| u64::from_ne_bytes(reply) as c_int)
    };
    match exchange().unwrap_or(ENODEV) {
        0 => Ok(()),
        errno => Err(io::Error::from_raw_os_error(errno)),
    }
}

unsafe fn control(hidden: &Hidden, arguments: Arguments) -> usize {
    let [descriptor, number, argument, ..] = arguments;
    match (number >> 8 & 255 == DRM_IOCTL).then(|| device(descriptor)).flatten() {
        Some(inode) => {
            answer(request([IOCTL, inode, (number as u32).into(), argument as u64]).map(|()| 0))
        }
        // SAFETY: the arguments are the program's.
        None => unsafe { hidden.call(arguments) },
    }
}

/// Allocators call this while they start, so it must not look anything up.
unsafe fn map(_: &Hidden, arguments: Arguments) -> usize {
    let [address, bytes, protection, flags, descriptor, offset] = arguments;
    let inode = (flags & MAP_SHARED != 0).then(|| device(descriptor)).flatten();
    // An ordinary user may not lock as much as the device's heap, and the model needs no lock.
    let flags = if inode.is_some() { flags & !MAP_LOCKED } else { flags };
    // SAFETY: the arguments are the program's.
    let mapped =
        unsafe { syscall(SYS_MMAP, address, bytes, protection, flags, descriptor, offset) };
    match inode {
        Some(inode) if mapped != -1 => {
            answer(request([MAP, inode, offset as u64, mapped as u64]).map(|()| mapped as usize))
        }
        _ => mapped as usize,
    }
}
