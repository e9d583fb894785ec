//! A real card, through XRT's C++ interface.

use xpu_xrt_sys::{self as xrt, UniquePtr};

use super::Card;
use crate::Result;
use crate::error::Attempt;
use crate::{EngineMemory, Placement, Registers};

const HOST_ONLY: u32 = 1 << 29;
const PEER_TO_PEER: u32 = 1 << 30;

/// An Alveo card.
pub struct Alveo {
    context: UniquePtr<xrt::Context>,
    xclbin: UniquePtr<xrt::Xclbin>,
    device: UniquePtr<xrt::Device>,
}

impl Alveo {
    /// Programs card `index` with the bytes of an xclbin.
    ///
    /// # Safety
    ///
    /// They are an intact build of one of ACCL's designs, which stays within the buffers that it is
    /// given.
    pub unsafe fn open(index: u32, xclbin: &[u8]) -> Result<Self> {
        let device = xrt::open_device(index).trying_to(format_args!("open xrt:{index}"))?;
        // SAFETY: the caller vouches for the file.
        let xclbin = unsafe { xrt::parse_xclbin(xclbin) }.trying_to("read the xclbin")?;
        let context = device.load(&xclbin).trying_to(format_args!("program xrt:{index}"))?;
        Ok(Self { context, xclbin, device })
    }
}

impl Card for Alveo {
    fn open(&mut self, name: &str) -> Result<Box<dyn Registers>> {
        Ok(Box::new(Block(self.context.ip(name).trying_to(format_args!("open {name}"))?)))
    }

    fn argument_offsets(&mut self, kernel: &str) -> Result<Vec<u32>> {
        let parameters = self.xclbin.parameters(kernel).trying_to(format_args!("find {kernel}"))?;
        Ok(parameters.iter().map(|parameter| parameter.offset).collect())
    }

    fn allocate(
        &mut self,
        bytes: usize,
        bank: u32,
        placement: Placement,
    ) -> Result<Box<dyn EngineMemory>> {
        let flags = match placement {
            Placement::Host => HOST_ONLY,
            Placement::PeerToPeer => PEER_TO_PEER,
            _ => 0,
        };
        let action = format!("allocate {bytes} bytes in bank {bank}");
        let buffer = self.device.allocate(bytes, flags, bank).trying_to(&action)?;
        let address = buffer.address().trying_to(&action)?;
        Ok(Box::new(BufferObject { buffer, address, is_host: placement == Placement::Host }))
    }
}

struct Block(UniquePtr<xrt::Ip>);

impl Registers for Block {
    fn read(&mut self, offset: u32) -> Result<u32> {
        self.0.read_register(offset).trying_to("read a register")
    }

    fn write(&mut self, offset: u32, value: u32) -> Result<()> {
        // SAFETY: whoever opened the card vouched for its design.
        unsafe { self.0.write_register(offset, value) }.trying_to("write a register")
    }
}

struct BufferObject {
    buffer: UniquePtr<xrt::Buffer>,
    address: u64,
    is_host: bool,
}

impl EngineMemory for BufferObject {
    fn address(&self) -> u64 {
        self.address
    }

    fn is_host(&self) -> bool {
        self.is_host
    }

    fn upload(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.buffer.write(offset, bytes).trying_to("upload to the card")
    }

    fn download(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.buffer.read(offset, bytes).trying_to("download from the card")
    }
}
