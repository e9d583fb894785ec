//! Parts of a device file in this process's address space.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::null_mut;

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_PRIVATE, MAP_SHARED, PROT_NONE};

/// A shared, writable mapping.
pub struct Mapping {
    start: *mut u8,
    /// The addresses that were set aside, so that an aligned start could be chosen among them.
    reserved: (*mut libc::c_void, usize),
}

// SAFETY: it only holds addresses; those who use them answer for their accesses.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps `bytes` from `offset` on, at a multiple of `alignment`, with more `flags`.
    pub fn new(
        file: &File,
        offset: u64,
        bytes: usize,
        alignment: usize,
        flags: i32,
    ) -> io::Result<Self> {
        let room = bytes.saturating_add(alignment);
        // SAFETY: the kernel chooses free addresses.
        let base =
            unsafe { libc::mmap(null_mut(), room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) };
        if base == MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let start = base.map_addr(|address| address.next_multiple_of(alignment));
        let mapping = Self { start: start.cast(), reserved: (base, room) };
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, MAP_SHARED | MAP_FIXED | flags);
        // SAFETY: it replaces only a part of what was just reserved.
        match unsafe { libc::mmap(start, bytes, access, flags, file.as_raw_fd(), offset as i64) } {
            MAP_FAILED => Err(io::Error::last_os_error()),
            _ => Ok(mapping),
        }
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping's own.
        unsafe { libc::munmap(self.reserved.0, self.reserved.1) };
    }
}
