//! The open device node, and its buffers.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use bytemuck::Pod;
use xpu_core::backend::Memory;
use xpu_core::{Error, Result, Selector};
use xpu_npu::Generation;

use crate::abi::{
    CloseBuffer, CreateBuffer, DescribeBuffer, HEAP_BYTES, NO_ADDRESS, PAGE, Query, Request, kind,
};
use crate::mapping::Mapping;

pub const RAISE_THE_LIMIT: &str =
    "raise `ulimit -l`: put `* - memlock unlimited` in /etc/security/limits.conf, and log in again";

/// # Safety
///
/// Every address in `request` is valid for what the driver does with it.
unsafe fn ioctl<R: Request>(file: &File, mut request: R) -> io::Result<R> {
    // SAFETY: the code holds the request's size, and the caller vouches for its addresses.
    while unsafe { libc::ioctl(file.as_raw_fd(), R::CODE as _, &raw mut request) } != 0 {
        let error = io::Error::last_os_error();
        if error.kind() != ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(request)
}

pub fn query<T: Pod>(file: &File, parameter: u32) -> io::Result<T> {
    let mut answer = T::zeroed();
    let request = Query { parameter, bytes: size_of::<T>() as u32, buffer: &raw mut answer as u64 };
    // SAFETY: the request states the size of its buffer.
    unsafe { ioctl(file, request) }.map(|_| answer)
}

/// Closing the file frees the heap.
pub struct Node {
    heap: Mapping,
    heap_address: u64,
    pub file: File,
    pub selector: Selector,
    pub generation: Generation,
}

fn failed(device: Selector, call: &'static str, error: &io::Error) -> Error {
    let message = match (call, error.kind()) {
        ("mmap", ErrorKind::WouldBlock) => format!("{error}; {RAISE_THE_LIMIT}"),
        _ => format!("{error}; `dmesg | grep amdxdna` may say why"),
    };
    Error::Driver { device, call, message }
}

/// A new buffer's handle, with where it can be mapped and where the device finds it.
fn create(file: &File, kind: u32, bytes: u64) -> io::Result<DescribeBuffer> {
    // SAFETY: neither request holds an address.
    unsafe {
        let handle = ioctl(file, CreateBuffer { kind, bytes, ..Default::default() })?.handle;
        ioctl(file, DescribeBuffer { handle, ..Default::default() })
    }
}

impl Node {
    pub fn new(file: File, selector: Selector, generation: Generation) -> Result<Self> {
        let heap = create(&file, kind::HEAP, HEAP_BYTES)
            .map_err(|error| failed(selector, CreateBuffer::NAME, &error))?;
        let bytes = HEAP_BYTES as usize;
        let mapping = Mapping::new(&file, heap.map_offset, bytes, bytes, libc::MAP_LOCKED)
            .map_err(|error| failed(selector, "mmap", &error))?;
        Ok(Self { heap: mapping, heap_address: heap.device_address, file, selector, generation })
    }

    /// # Safety
    ///
    /// Every address in `request` is valid for what the driver and the NPU do with it.
    pub unsafe fn request<R: Request>(&self, request: R) -> Result<R> {
        // SAFETY: the caller's promise is the same.
        unsafe { ioctl(&self.file, request) }.map_err(|error| self.failed(R::NAME, &error))
    }

    pub fn failed(&self, call: &'static str, error: &io::Error) -> Error {
        failed(self.selector, call, error)
    }
}

/// Memory that the host and the NPU share. The NPU does not see the host's caches.
pub struct Buffer {
    node: Arc<Node>,
    pub handle: u32,
    pub bytes: usize,
    /// Where the NPU finds it.
    pub address: u64,
    start: usize,
    /// A buffer in the heap has none of its own.
    mapping: Option<Mapping>,
}

impl Memory for Buffer {}

impl Buffer {
    pub fn new(node: &Arc<Node>, kind: u32, bytes: usize) -> Result<Self> {
        let created =
            create(&node.file, kind, bytes as u64).map_err(|error| match error.kind() {
                ErrorKind::OutOfMemory | ErrorKind::StorageFull | ErrorKind::WouldBlock => {
                    Error::OutOfMemory { device: node.selector, bytes }
                }
                _ => node.failed(CreateBuffer::NAME, &error),
            })?;
        let DescribeBuffer { handle, map_offset, device_address: address, .. } = created;
        let mut buffer =
            Self { node: node.clone(), handle, bytes, address, start: 0, mapping: None };
        if kind == kind::IN_HEAP {
            let offset = address.wrapping_sub(node.heap_address);
            if offset.saturating_add(bytes as u64) > HEAP_BYTES {
                let error = io::Error::other(format!("{address:#x} lies outside the heap"));
                return Err(node.failed(DescribeBuffer::NAME, &error));
            }
            buffer.start = node.heap.start() as usize + offset as usize;
            return Ok(buffer);
        }
        let mapping = Mapping::new(&node.file, map_offset, bytes, PAGE as usize, libc::MAP_LOCKED)
            .map_err(|error| node.failed("mmap", &error))?;
        buffer.start = mapping.start() as usize;
        buffer.mapping = Some(mapping);
        if address == NO_ADDRESS {
            // The NPU shares the process's addresses.
            buffer.address = buffer.start as u64;
        }
        Ok(buffer)
    }

    /// A buffer that holds `content`, where the NPU sees it.
    pub fn holding(node: &Arc<Node>, kind: u32, content: &[u8]) -> Result<Self> {
        let mut buffer = Self::new(node, kind, content.len().max(1))?;
        buffer.write(content);
        Ok(buffer)
    }

    /// The host's address of a byte.
    pub fn at(&self, offset: usize) -> *mut u8 {
        (self.start + offset) as *mut u8
    }

    /// Replaces the first bytes, for the NPU to see. It must not be running on them.
    pub fn write(&mut self, content: &[u8]) {
        let bytes = content.len().min(self.bytes);
        // SAFETY: the range is mapped, and this borrow is the only one.
        unsafe { self.at(0).copy_from_nonoverlapping(content.as_ptr(), bytes) };
        self.flush(0, bytes);
    }

    /// Writes a range back from the host's caches, and drops it from them.
    pub fn flush(&self, offset: usize, bytes: usize) {
        let end = offset.saturating_add(bytes).min(self.bytes);
        let lines = (offset / 64 * 64..end).step_by(64).map(|line| self.at(line));
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the lines are mapped, and every x86-64 processor has these instructions.
        unsafe {
            use std::arch::x86_64::{_mm_clflush, _mm_mfence};
            _mm_mfence();
            lines.for_each(|line| _mm_clflush(line));
            _mm_mfence();
        }
        // Only the model runs on other processors, and it shares their caches.
        #[cfg(not(target_arch = "x86_64"))]
        let _ = lines;
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        drop(self.mapping.take());
        // SAFETY: the request holds no address.
        let closed = unsafe { self.node.request(CloseBuffer { handle: self.handle, padding: 0 }) };
        if let Err(error) = closed {
            tracing::warn!("{error}");
        }
    }
}
