//! Buffers. XRT fixes a buffer's bank when it is made, and a wrong one gives stale data without an
//! error. So a buffer stays in host memory until a launch says which bank it needs.

use std::sync::Arc;

use parking_lot::Mutex;
use xpu_core::backend::Memory;
use xpu_core::{Error, Result};
use xpu_xrt_sys::{self as sys, UniquePtr};

use super::device::{Handle, failed};

/// A memory group, and XRT's flags for a buffer in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bank {
    pub group: u32,
    pub flags: u32,
}

enum Storage {
    Host(Vec<u8>),
    Device(UniquePtr<sys::Buffer>, Bank),
}

pub struct XrtMemory {
    handle: Arc<Handle>,
    bytes: usize,
    storage: Mutex<Storage>,
}

impl Memory for XrtMemory {}

pub fn zeros(handle: &Handle, bytes: usize) -> Result<Vec<u8>> {
    let mut zeros = Vec::new();
    zeros
        .try_reserve_exact(bytes)
        .map_err(|_| Error::OutOfMemory { device: handle.selector, bytes })?;
    zeros.resize(bytes, 0);
    Ok(zeros)
}

impl XrtMemory {
    pub fn new(handle: Arc<Handle>, bytes: usize) -> Result<Self> {
        Ok(Self { storage: Mutex::new(Storage::Host(zeros(&handle, bytes)?)), handle, bytes })
    }

    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        match &*self.storage.lock() {
            Storage::Host(bytes) => match bytes.get(offset..offset + into.len()) {
                Some(bytes) => into.copy_from_slice(bytes),
                None => return Err(Error::Invalid("the buffer is too short".to_owned())),
            },
            Storage::Device(buffer, _) => {
                buffer.read(offset, into).map_err(failed(self.handle.selector, "xrt::bo::read"))?;
            }
        }
        Ok(())
    }

    pub fn write(&self, offset: usize, from: &[u8]) -> Result<()> {
        match &mut *self.storage.lock() {
            Storage::Host(bytes) => bytes[offset..][..from.len()].copy_from_slice(from),
            Storage::Device(buffer, _) => {
                buffer
                    .write(offset, from)
                    .map_err(failed(self.handle.selector, "xrt::bo::write"))?;
            }
        }
        Ok(())
    }

    /// Moves the memory to `bank` if it is elsewhere, and returns its part from `offset` on.
    pub fn in_bank(&self, bank: Bank, offset: usize) -> Result<UniquePtr<sys::Buffer>> {
        let failed = failed(self.handle.selector, "xrt::bo (is `ulimit -l` high enough?)");
        let mut storage = self.storage.lock();
        let mut moved;
        let content = match &*storage {
            Storage::Device(buffer, now) if *now == bank => {
                return buffer.tail(offset).map_err(failed);
            }
            Storage::Device(buffer, _) => {
                moved = zeros(&self.handle, self.bytes)?;
                buffer.read(0, &mut moved).map_err(&failed)?;
                &moved
            }
            Storage::Host(bytes) => bytes,
        };
        let buffer =
            self.handle.device.allocate(self.bytes, bank.flags, bank.group).map_err(&failed)?;
        buffer.write(0, content).map_err(&failed)?;
        let part = buffer.tail(offset).map_err(failed)?;
        *storage = Storage::Device(buffer, bank);
        Ok(part)
    }
}
