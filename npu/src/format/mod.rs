//! The files of a design: xclbin, PDI and CDO, which configure the array, and the instruction
//! stream, which the host sends for each run.

mod bytes;
mod cdo;
mod control_code;
mod image;
mod instructions;
mod pdi;
mod xclbin;

use std::path::Path;
use std::sync::Arc;

pub(crate) use bytes::parse_words;
pub use control_code::{Addresses, ControlCode};
pub use image::{ComputeUnit, Image};
pub use instructions::{Dialect, Instructions};
pub use xclbin::{Argument, KernelSignature};

pub use crate::hardware::Generation;
use crate::hardware::{Channel, symbolic_address};
use crate::{Error, Result};

/// The largest xclbin, PDI, ELF, instruction or trace file that is read.
pub const LARGEST_FILE: u64 = 256 << 20;

/// What is added to a host address to give the one at which a shim finds that memory.
pub const HOST_APERTURE: u64 = 0x8000_0000;

/// One step of a configuration or an instruction stream. Addresses are [array addresses].
///
/// [array addresses]: crate::Tile::address
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Operation {
    /// Writes `value` to a register.
    Write { address: u32, value: u32 },
    /// Writes the bits of `value` that are set in `mask`.
    MaskWrite { address: u32, mask: u32, value: u32 },
    /// Writes consecutive words.
    BlockWrite { address: u32, words: Vec<u32> },
    /// Waits until a register's bits under `mask` equal `value`.
    Poll { address: u32, mask: u32, value: u32 },
    /// Points a shim descriptor's address word at a byte offset in a host buffer.
    Patch { address: u32, buffer: u32, offset: u64 },
    /// Waits for a token from `channel`, and from the same channel in a rectangle of tiles.
    Wait { channel: Channel, columns: u8, rows: u8 },
    /// Waits for so many tokens from any channels of the first columns.
    WaitForAny { tokens: u8, columns: u8 },
    /// Resets the array and configures it with the PDI at `address`, unless that is the one that
    /// it has. Only a full ELF brings the PDI with it.
    LoadPdi { id: u16, address: u64, configuration: Option<Arc<[Operation]>> },
    /// Something else that only the firmware can do.
    Firmware { opcode: u8 },
}

impl Operation {
    /// The address, mask and value of each word that it writes.
    pub(crate) fn writes(&self) -> impl Iterator<Item = (u32, u32, u32)> {
        let (address, mask, words) = match self {
            Self::Write { address, value } => (*address, !0, std::slice::from_ref(value)),
            Self::MaskWrite { address, mask, value } => {
                (*address, *mask, std::slice::from_ref(value))
            }
            Self::BlockWrite { address, words } => (*address, !0, &words[..]),
            _ => (0, 0, &[][..]),
        };
        let patch = match *self {
            Self::Patch { address, buffer, offset } => {
                Some(patch_writes(address, symbolic_address(buffer as usize) | offset))
            }
            _ => None,
        };
        let words = words
            .iter()
            .zip(0..)
            .map(move |(&word, index)| (address.wrapping_add(4 * index), mask, word));
        words.chain(patch.into_iter().flatten())
    }
}

/// The writes that put a host address into the descriptor's address word at `register`.
pub(crate) fn patch_writes(register: u32, place: u64) -> [(u32, u32, u32); 2] {
    [(register, !0, place as u32), (register.wrapping_add(4), 0xFFFF, (place >> 32) as u32)]
}

/// A design ready to run: its `final.xclbin` and its instruction stream.
#[derive(Clone, Debug)]
pub struct Binary {
    /// What configures the array.
    pub image: Image,
    /// What each run does.
    pub instructions: Instructions,
}

impl Binary {
    /// Reads an xclbin or a bare PDI, and an instruction file or instruction ELF.
    pub fn read(image: impl AsRef<Path>, instructions: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { image: Image::read(image)?, instructions: Instructions::read(instructions)? })
    }

    /// Reads a full ELF, which has both parts.
    pub fn read_elf(path: impl AsRef<Path>) -> Result<Self> {
        let image = Image::read(&path)?;
        let instructions = image.instructions("")?.ok_or_else(|| {
            let path = path.as_ref().display();
            Error::Invalid(format!("{path} is no full ELF, so it needs an instruction stream"))
        })?;
        Ok(Self { image, instructions })
    }

    /// Writes `final.xclbin` and `insts.bin` into a folder.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<()> {
        write_file(folder.as_ref().join("final.xclbin"), self.image.bytes())?;
        write_file(folder.as_ref().join("insts.bin"), &bytes::from_words(self.instructions.words()))
    }
}

/// Reads a file of at most `limit` bytes.
pub fn read_file(path: impl AsRef<Path>, limit: u64) -> Result<Vec<u8>> {
    xpu_files::read_at_most(&path, limit)
        .map_err(|source| Error::Io { path: path.as_ref().into(), source })
}

/// Writes a file whole or not at all.
pub fn write_file(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    xpu_files::write_atomically(&path, |out| out.write_all(bytes))
        .map_err(|source| Error::Io { path: path.as_ref().into(), source })
}

/// Reads and parses a file, and names it if it is malformed.
pub(crate) fn parse_file<T>(path: &Path, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
    parse(read_file(path, LARGEST_FILE)?).map_err(|error| error.in_file(path))
}
