//! GPU memory that the engine reaches over PCIe, with no copy through the host.

use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, Mutex, PoisonError};

use xpu_core::{Buffer, View};

use super::Shell;
use crate::{Element, Result};
use crate::{EngineBuffer, EngineMemory};

/// A GPU buffer as Linux shares it between devices.
#[derive(Debug)]
pub struct DmaBuf {
    /// The DMA-BUF.
    pub descriptor: OwnedFd,
    /// The buffer's address in this process.
    pub address: u64,
    /// Where the buffer starts within the DMA-BUF.
    pub offset: u64,
}

impl DmaBuf {
    /// Exports a buffer of a HIP device, through ROCm's HSA runtime.
    #[cfg(feature = "gpu")]
    pub fn export<T: Element>(buffer: &Buffer<T>) -> Result<Self> {
        use std::os::fd::FromRawFd;

        use crate::Error;

        crate::library::functions! {
            struct Hsa {
                hsa_amd_portable_export_dmabuf(usize, usize, *mut i32, *mut u64);
            }
        }

        let device = buffer.device().selector();
        crate::error::require!(
            device.backend == xpu_core::Backend::Hip,
            "Coyote maps the buffers of HIP devices, not of {device}"
        );
        let unavailable = |reason| {
            Error::unavailable(
                "the HSA runtime",
                reason,
                "install ROCm 5.6 or later, or set XPU_HSA to its library",
            )
        };
        let library = crate::library::open(
            "XPU_HSA",
            &["libhsa-runtime64.so.1", "/opt/rocm/lib/libhsa-runtime64.so.1"],
        )
        .map_err(unavailable)?;
        let (address, mut descriptor, mut offset) =
            (xpu_backends::driver::device_pointer(buffer)?, -1, 0);
        // SAFETY: that is the function's signature, HIP has started the runtime, the range is the
        // buffer's, and on success the descriptor is new.
        unsafe {
            let export = Hsa::find(&library).map_err(unavailable)?.hsa_amd_portable_export_dmabuf;
            match export(
                address as usize,
                buffer.len() * size_of::<T>(),
                &mut descriptor,
                &mut offset,
            ) {
                0 => Ok(Self { descriptor: OwnedFd::from_raw_fd(descriptor), address, offset }),
                status => Err(Error::system(
                    "export a GPU buffer",
                    format_args!("HSA status {status:#x}"),
                )),
            }
        }
    }

    /// Makes `buffer` an operand for the engine in `shell`. The program keeps the buffer's other
    /// handle for its kernels.
    ///
    /// # Safety
    ///
    /// This is an export of `buffer`, which is not replaced while it is attached. The GPU's work on
    /// it has finished before a call uses it, and none starts until the call has ended.
    pub unsafe fn attach<T: Element>(
        self,
        shell: Arc<dyn Shell>,
        buffer: Arc<Mutex<Buffer<T>>>,
    ) -> Result<EngineBuffer<T>> {
        let length = buffer.lock().unwrap_or_else(PoisonError::into_inner).len();
        shell.attach(self.descriptor.as_raw_fd(), self.address, self.offset)?;
        // SAFETY: the shell has mapped the whole buffer, which the memory keeps alive.
        Ok(unsafe {
            EngineBuffer::from_memory(Box::new(Attached { shell, exported: self, buffer }), length)
        })
    }
}

struct Attached<T> {
    shell: Arc<dyn Shell>,
    exported: DmaBuf,
    buffer: Arc<Mutex<Buffer<T>>>,
}

impl<T: Element> EngineMemory for Attached<T> {
    fn address(&self) -> u64 {
        self.exported.address
    }

    /// To the card, all that lies across PCIe is the host's.
    fn is_host(&self) -> bool {
        true
    }

    fn upload(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let mut buffer = self.buffer.lock().unwrap_or_else(PoisonError::into_inner);
        View::from(bytes)
            .copy_to(buffer.view_mut().into_bytes().into_slice(offset..offset + bytes.len())?)?;
        Ok(buffer.device().queue().finish()?)
    }

    fn download(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let buffer = self.buffer.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(buffer.view().into_bytes().slice(offset..offset + bytes.len())?.copy_to(bytes)?)
    }
}

impl<T> Drop for Attached<T> {
    fn drop(&mut self) {
        if let Err(error) = self.shell.detach(self.exported.descriptor.as_raw_fd()) {
            tracing::warn!(%error, "cannot detach a GPU buffer");
        }
    }
}
