//! Xclbins, their kernels and the registers of their IP blocks.

use std::sync::Arc;

use xpu_core::backend::{KernelBackend, ProgramBackend};
use xpu_core::{Error, Program, Result, Selector};
use xpu_xrt_sys::{self as sys, UniquePtr};

use super::device::{Handle, failed};
use super::memory::Bank;
use crate::shared::foreign_object;

pub const CACHEABLE: u32 = 1 << 24;
pub const HOST_ONLY: u32 = 1 << 29;

/// Whether the file, and each section that its table lists, lies within `image`.
fn is_whole(image: &[u8]) -> Option<()> {
    let number =
        |at: usize| usize::try_from(u64::from_le_bytes(*image.get(at..)?.first_chunk()?)).ok();
    let length =
        number(0x130).filter(|&length| length <= image.len() && image.starts_with(b"xclbin2\0"))?;
    let count = u32::from_le_bytes(*image.get(0x1C0..length)?.first_chunk()?) as usize;
    (0..count).try_for_each(|section| {
        let header = 0x1C8 + 40 * section;
        let end = number(header + 24)?.checked_add(number(header + 32)?)?;
        (end <= length && header + 40 <= length).then_some(())
    })
}

fn invalid(reason: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("not a valid xclbin: {reason}"))
}

fn parse(image: &[u8]) -> Result<UniquePtr<sys::Xclbin>> {
    is_whole(image).ok_or_else(|| invalid("it is cut short, corrupt or another kind of file"))?;
    // SAFETY: the file's length and its sections lie within `image`.
    unsafe { sys::parse_xclbin(image) }.map_err(invalid)
}

/// The kernels that XRT's own parser finds in an xclbin. It needs no device.
pub fn kernel_names(image: &[u8]) -> Result<Vec<String>> {
    parse(image)?.kernels().map_err(invalid)
}

pub struct XrtProgram {
    handle: Arc<Handle>,
    xclbin: UniquePtr<sys::Xclbin>,
    context: Arc<UniquePtr<sys::Context>>,
}

impl XrtProgram {
    pub fn load(handle: Arc<Handle>, image: &[u8]) -> Result<Self> {
        let xclbin = parse(image)?;
        let context = match handle.is_npu {
            true => handle
                .device
                .create_context(&xclbin)
                .map_err(failed(handle.selector, "xrt::hw_context")),
            false => handle.device.load(&xclbin).map_err(failed(handle.selector, "load_xclbin")),
        };
        Ok(Self { handle, xclbin, context: Arc::new(context?) })
    }
}

impl ProgramBackend for XrtProgram {
    fn kernel(&self, name: &str) -> Result<Box<dyn KernelBackend>> {
        let failed = failed(self.handle.selector, "xrt::kernel");
        // XRT also takes `kernel:{unit,unit}`, to choose among compute units.
        let plain = name.split(':').next().unwrap_or(name);
        let known = self.xclbin.kernels().map_err(&failed)?;
        if !known.iter().any(|kernel| kernel == plain) {
            return Err(Error::Invalid(format!(
                "the xclbin has no kernel {name:?}; it has {known:?}"
            )));
        }
        let kernel = self.context.kernel(name).map_err(&failed)?;
        let parameters = self.xclbin.parameters(plain).map_err(&failed)?;
        let stream = parameters.windows(2).position(|pair| pair[0].is_buffer && !pair[1].is_buffer);
        let parameters = parameters.into_iter().enumerate().map(|(index, parameter)| {
            // The firmware reads an NPU kernel's instructions, which come before their length.
            let flags = match self.handle.is_npu {
                true if Some(index) == stream => CACHEABLE,
                true => HOST_ONLY,
                false => 0,
            };
            let group = parameter.is_buffer.then(|| kernel.group_id(index as i32)).transpose();
            Ok((
                parameter,
                group.map_err(&failed)?.map(|group| Bank { group: group as u32, flags }),
            ))
        });
        let parameters = parameters.collect::<Result<_>>()?;
        Ok(Box::new(XrtKernel {
            kernel,
            name: name.to_owned(),
            parameters,
            _context: self.context.clone(),
        }))
    }

    fn image(&self) -> Option<Vec<u8>> {
        None
    }
}

pub struct XrtKernel {
    pub kernel: UniquePtr<sys::Kernel>,
    pub name: String,
    /// Each with the bank that it needs, if it is a buffer.
    pub parameters: Vec<(sys::Parameter, Option<Bank>)>,
    _context: Arc<UniquePtr<sys::Context>>,
}

impl KernelBackend for XrtKernel {
    fn max_group_size(&self) -> u32 {
        1
    }
}

/// The registers of an IP block on a card, for a block that the host drives itself.
pub struct Registers {
    ip: UniquePtr<sys::Ip>,
    selector: Selector,
}

impl Registers {
    /// Opens the block called `name` in a loaded xclbin, for this process alone.
    pub fn open(program: &Program, name: &str) -> Result<Self> {
        let program = program.backend::<XrtProgram>().ok_or_else(foreign_object)?;
        let selector = program.handle.selector;
        Ok(Self { ip: program.context.ip(name).map_err(failed(selector, "xrt::ip"))?, selector })
    }

    /// Reads the register at a byte offset.
    pub fn read(&self, offset: u32) -> Result<u32> {
        self.ip.read_register(offset).map_err(failed(self.selector, "read_register"))
    }

    /// Writes the register at a byte offset.
    ///
    /// # Safety
    ///
    /// What the block then does must stay within memory that is meant for it.
    pub unsafe fn write(&self, offset: u32, value: u32) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.ip.write_register(offset, value) }
            .map_err(failed(self.selector, "write_register"))
    }
}
