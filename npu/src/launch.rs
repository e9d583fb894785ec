//! What every NPU's backend does with an image and with the arguments of a launch.

use std::sync::Arc;

use xpu_core::backend::{Extent, Memory, RawArg};

use crate::format::{Image, KernelSignature};
use crate::{Error, Generation, Result};

/// The opcode with which the firmware runs a transaction stream.
pub const RUN_TRANSACTIONS: u64 = 3;

/// Parses what [`Device::load`](xpu_core::Device::load) was given, unless it is another
/// generation's code.
pub fn image_for(generation: Generation, bytes: &[u8]) -> Result<Arc<Image>> {
    let image = Image::parse(bytes.to_vec())?;
    generation.check("the design", image.generation())?;
    Ok(Arc::new(image))
}

/// A view that a kernel is given.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    /// The allocation that it lies in.
    pub memory: &'a dyn Memory,
    /// Where it starts there.
    pub offset: usize,
    /// Its size.
    pub bytes: usize,
    /// Whether the kernel may write it.
    pub is_written: bool,
}

/// An argument of a launch.
#[derive(Clone, Copy)]
pub enum Slot<'a> {
    /// A buffer.
    Region(Region<'a>),
    /// An integer.
    Value(u64),
}

/// The arguments of a launch, which have been checked against its kernel's signature.
pub struct Call<'a> {
    /// All that were given, in order.
    pub slots: Vec<Slot<'a>>,
    /// The instruction stream and its position, unless the image has its own.
    pub stream: Option<(usize, Region<'a>)>,
}

impl<'a> Call<'a> {
    /// `args` are those of a kernel that [takes
    /// extents](xpu_core::backend::KernelBackend::takes_extents).
    pub fn new(kernel: &KernelSignature, args: &[RawArg<'a>]) -> Result<Self> {
        let (name, parameters) = (&kernel.name, &kernel.arguments);
        let (args, extents) = Extent::split_from(args);
        if args.len() > parameters.len() {
            let (most, given) = (parameters.len(), args.len());
            return Err(Error::Invalid(format!("`{name}` takes {most} arguments, not {given}")));
        }
        let stream_at = kernel.instruction_argument();
        let slots = args.iter().zip(extents).zip(parameters).enumerate();
        let slots = slots.map(|(position, ((arg, extent), parameter))| {
            let wrong = |need: &str| {
                Err(Error::Invalid(format!("argument `{}` of `{name}` {need}", parameter.name)))
            };
            let is_host_buffer = stream_at.is_some_and(|at| position > at + 1);
            let takes_buffer = parameter.is_buffer || is_host_buffer && parameter.bytes == 8;
            match *arg {
                RawArg::Memory(_, offset) if offset % 4 != 0 => {
                    wrong("must start at a multiple of 4 bytes")
                }
                RawArg::Memory(memory, offset) if takes_buffer => {
                    let (bytes, is_written) = (extent.bytes(), extent.is_written());
                    Ok(Slot::Region(Region { memory, offset, bytes, is_written }))
                }
                _ if parameter.is_buffer => wrong("is a buffer"),
                RawArg::Value(bytes) if bytes.len() == parameter.bytes && bytes.len() <= 8 => {
                    Ok(Slot::Value(bytes.iter().rfold(0, |sum, &it| sum << 8 | u64::from(it))))
                }
                _ => wrong(&format!("is a value of {} bytes", parameter.bytes)),
            }
        });
        let slots = slots.collect::<Result<Vec<_>>>()?;
        let stream = stream_at.map(|at| match slots.get(at..at + 2) {
            Some(&[Slot::Region(stream), _]) => Ok((at, stream)),
            _ => {
                Err(Error::Invalid(format!("`{name}` needs an instruction stream and its length")))
            }
        });
        Ok(Self { stream: stream.transpose()?, slots })
    }

    /// The arguments that a stream numbers from 0.
    pub fn buffers(&self) -> &[Slot<'a>] {
        &self.slots[self.stream.map_or(0, |(at, _)| at + 2)..]
    }
}
