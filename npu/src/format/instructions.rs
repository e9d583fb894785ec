//! The instruction stream that the firmware carries out for each run.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::{Addresses, ControlCode, HOST_APERTURE, Image, Operation, control_code, parse_words};
use crate::hardware::{
    CONTROL_PACKET_BUFFER, Channel, Direction, Generation, HOST_BUFFER_SHIFT, MOST_HOST_BUFFERS,
    ROWS, Tile, symbolic_address,
};
use crate::{Error, Result};

const FORMAT: &str = "instruction stream";

const WRITE: u32 = 0;
const BLOCK_WRITE: u32 = 1;
const MASK_WRITE: u32 = 3;
const POLL: u32 = 4;
const NO_OPERATION: u32 = 5;
const PREEMPT: u32 = 6;
const BUSY_POLL: u32 = 7;
const LOAD_PDI: u32 = 8;
const WAIT: u32 = 0x80;
const PATCH: u32 = 0x81;
const RECORD_TIMER: u32 = 0x83;
const WAIT_FOR_ANY: u32 = 0x84;

/// The firmware adds [`HOST_APERTURE`] to this many buffers. The patches of later ones hold it.
const TRANSLATED_BUFFERS: u32 = 5;

/// The layout of an instruction stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Dialect {
    /// Transactions with 64-bit addresses and a size in each operation.
    #[serde(rename = "TXN 0.1")]
    Transaction01,
    /// Compact transactions.
    #[serde(rename = "TXN 1.0")]
    Transaction10,
    /// The format before transactions, in Riallto's `.seq` files.
    #[serde(rename = "sequence")]
    Sequence,
}

/// An instruction stream.
#[derive(Clone, Debug)]
pub struct Instructions {
    words: Vec<u32>,
    dialect: Dialect,
    generation: Generation,
    operations: Vec<Operation>,
    /// A buffer that is patched without the [`HOST_APERTURE`] that it needs.
    untranslated: Option<u32>,
    /// An ELF's control code, and its control packets with symbolic addresses.
    elf: Option<Arc<(ControlCode, Vec<u32>)>>,
}

fn malformed(reason: impl Into<String>) -> Error {
    Error::Malformed { format: FORMAT, reason: reason.into() }
}

impl Instructions {
    /// Reads a file of raw words, of text with a hexadecimal word on each line, or an ELF.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        super::parse_file(path.as_ref(), |bytes| Self::parse(&bytes))
    }

    /// Parses the content of a file.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if control_code::is_elf(bytes) {
            return Self::from_elf(bytes, "");
        } else if Image::recognises(bytes) {
            return Err(malformed("it is an xclbin or PDI; are the two files swapped?"));
        }
        Self::from_words(parse_words(FORMAT, bytes)?)
    }

    pub(super) fn from_elf(bytes: &[u8], kernel: &str) -> Result<Self> {
        let code = ControlCode::parse(bytes, kernel)?;
        let on_host = |buffer| symbolic_address(buffer) - HOST_APERTURE;
        let [stream, packets] = code.link(Addresses {
            buffers: &Vec::from_iter((0..MOST_HOST_BUFFERS).map(on_host)),
            packets: on_host(CONTROL_PACKET_BUFFER),
            pdis: &Vec::from_iter(1..=code.pdis().len() as u64),
        })?;
        let images = code.pdis().iter().map(|pdi| Image::parse(pdi.clone()).map(Arc::new));
        let images = images.collect::<Result<Vec<_>>>()?;
        let pdi_at = |address: u64| Ok(images.get((address as usize).wrapping_sub(1)).cloned());
        let linked = Self::from_linked_words(stream, pdi_at)?;
        let mut file = bytes.to_vec();
        file.resize(bytes.len().next_multiple_of(4), 0);
        let elf = Some(Arc::new((code, packets)));
        Ok(Self { words: super::bytes::words(&file), elf, ..linked })
    }

    /// Parses a stream from an ELF once its addresses are in place, which makes its patches void.
    /// `pdi_at` finds the PDIs that it loads.
    pub fn from_linked_words(
        words: Vec<u32>,
        mut pdi_at: impl FnMut(u64) -> Result<Option<Arc<Image>>>,
    ) -> Result<Self> {
        let mut stream = Self::from_words(words)?;
        stream.untranslated = None;
        stream.operations.retain(|operation| !matches!(operation, Operation::Patch { .. }));
        for operation in &mut stream.operations {
            if let Operation::LoadPdi { address, configuration, .. } = operation
                && let Some(image) = pdi_at(*address)?
            {
                let (built_for, generation) = (image.generation(), stream.generation);
                if let Some(other) = built_for.filter(|&other| other != generation) {
                    return Err(malformed(format!(
                        "it is for {generation}, and its PDI for {other}"
                    )));
                }
                *configuration = Some(image.shared_configuration("")?.clone());
            }
        }
        Ok(stream)
    }

    /// Parses the words of a stream.
    pub fn from_words(words: Vec<u32>) -> Result<Self> {
        let first = *words.first().ok_or_else(|| malformed("it is empty"))?;
        let (dialect, generation) = match first.to_le_bytes() {
            [0, 1, generation, _] => (Dialect::Transaction01, generation),
            [1, 0, generation @ 1..=255, _] => (Dialect::Transaction10, generation),
            [1..=255, 0, 0, 0] => (Dialect::Sequence, 3),
            _ => {
                return Err(malformed(format!(
                    "its first word, {first:#010x}, is no known header"
                )));
            }
        };
        let Some(generation) = Generation::ALL.into_iter().find(|it| it.code() == generation)
        else {
            return Err(malformed(format!("it is for device generation {generation}, not an NPU")));
        };
        let mut operations = Vec::new();
        if dialect == Dialect::Sequence {
            let mut at = first as usize;
            while at < words.len() {
                at += sequence_step(&words[at..], &mut operations)
                    .ok_or_else(|| unknown(&words, at))?;
            }
            if operations.is_empty() {
                return Err(malformed(format!("nothing follows its prologue of {first} words")));
            }
        } else {
            let size = 4 * words.len();
            let &[_, _, count, bytes, ..] = &words[..] else {
                return Err(malformed("it is cut short in its header"));
            };
            if bytes as usize > size || bytes < 16 {
                return Err(malformed(format!("its header says {bytes} bytes, but it has {size}")));
            }
            let (body, mut at) = (&words[..bytes as usize / 4], 4);
            for _ in 0..count {
                at += transaction_step(dialect, &body[at..], &mut operations)
                    .ok_or_else(|| unknown(body, at))?;
            }
            if at != body.len() {
                let reason = format!("its {count} operations end at byte {} of {bytes}", 4 * at);
                return Err(malformed(reason));
            }
        }
        let mut untranslated = None;
        for operation in operations.iter_mut().filter(|_| dialect != Dialect::Sequence) {
            if let Operation::Patch { buffer: buffer @ TRANSLATED_BUFFERS.., offset, .. } =
                operation
            {
                match offset.checked_sub(HOST_APERTURE) {
                    Some(within_buffer) => *offset = within_buffer,
                    None => untranslated = Some(*buffer),
                }
            }
        }
        Ok(Self { words, dialect, generation, operations, untranslated, elf: None })
    }

    /// A TXN 0.1 stream, which is what current compilers write.
    pub fn from_operations(
        generation: Generation,
        operations: &[Operation],
        columns: u8,
    ) -> Result<Self> {
        let header = u32::from_le_bytes([0, 1, generation.code(), ROWS]);
        let mut words = vec![header, 1 << 8 | u32::from(columns), operations.len() as u32, 0];
        for operation in operations {
            match *operation {
                Operation::Write { address, value } => {
                    words.extend([WRITE, 0, address, 0, value, 24])
                }
                Operation::MaskWrite { address, mask, value } => {
                    words.extend([MASK_WRITE, 0, address, 0, value, mask, 28]);
                }
                Operation::Poll { address, mask, value } => {
                    words.extend([POLL, 0, address, 0, value, mask, 28]);
                }
                Operation::BlockWrite { address, words: ref data } => {
                    words.extend([BLOCK_WRITE, 0, address, 16 + 4 * data.len() as u32]);
                    words.extend(data);
                }
                Operation::Patch { address, buffer, offset } => {
                    let offset = offset + HOST_APERTURE * u64::from(buffer >= TRANSLATED_BUFFERS);
                    let (low, high) = (offset as u32, (offset >> 32) as u32);
                    words.extend([PATCH, 48, 0, 0, 0, 0, address, 0, buffer, 0, low, high]);
                }
                Operation::Wait { channel: Channel { tile, direction, index }, columns, rows } => {
                    let place = [direction as u8, tile.row, tile.column, 0];
                    words.extend([WAIT, 16]);
                    words.extend([place, [0, rows, columns, index]].map(u32::from_le_bytes));
                }
                Operation::WaitForAny { tokens, columns } => {
                    words.extend([
                        WAIT_FOR_ANY,
                        16,
                        u32::from_le_bytes([tokens, columns, 0, 0]),
                        0,
                    ]);
                }
                Operation::LoadPdi { id, address, .. } => {
                    let opcode = LOAD_PDI | u32::from(id) << 16;
                    words.extend([opcode, 0, address as u32, (address >> 32) as u32]);
                }
                Operation::Firmware { opcode } => {
                    return Err(Error::Invalid(format!("operation {opcode:#x} cannot be written")));
                }
            }
        }
        words[3] = 4 * words.len() as u32;
        Self::from_words(words)
    }

    /// Fails if the firmware would patch a wrong address into a descriptor.
    pub fn check_patches(&self) -> Result<()> {
        let Some(buffer) = self.untranslated else { return Ok(()) };
        Err(Error::Invalid(format!(
            "the stream patches buffer {buffer} without adding {HOST_APERTURE:#x}, which the \
             firmware does only for the first {TRANSLATED_BUFFERS}; run the full ELF that the \
             stream was made for, or rebuild it with a current compiler"
        )))
    }

    /// The control code, if the stream comes from an ELF.
    pub fn control_code(&self) -> Option<&ControlCode> {
        self.elf.as_ref().map(|elf| &elf.0)
    }

    pub(crate) fn control_packets(&self) -> &[u32] {
        self.elf.as_ref().map_or(&[], |elf| &elf.1)
    }

    /// The NPU that a stream with this first word is for, if it is a transaction stream.
    pub fn generation_in(header: u32) -> Option<Generation> {
        let ([0, 1, code, _] | [1, 0, code, _]) = header.to_le_bytes() else { return None };
        Generation::ALL.into_iter().find(|generation| generation.code() == code)
    }

    /// The words that a launch is given: the stream, or the whole of its ELF.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// Their layout.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// The NPU that they are for.
    pub fn generation(&self) -> Generation {
        self.generation
    }

    /// What they do.
    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }
}

fn unknown(words: &[u32], at: usize) -> Error {
    match words.get(at) {
        Some(word) => {
            malformed(format!("operation {word:#x} at word {at} is unknown or cut short"))
        }
        None => malformed("it has fewer operations than its header says"),
    }
}

fn wait(place: u32, span: u32) -> Operation {
    let ([direction, row, column, _], [_, rows, columns, index]) =
        (place.to_le_bytes(), span.to_le_bytes());
    let direction = if direction == 0 { Direction::ToMemory } else { Direction::ToStream };
    Operation::Wait {
        channel: Channel { tile: Tile { column, row }, direction, index },
        columns,
        rows,
    }
}

/// Parses the transaction at the start of `words`, and returns its length in words.
fn transaction_step(dialect: Dialect, words: &[u32], into: &mut Vec<Operation>) -> Option<usize> {
    let opcode = words.first()? & 255;
    let compact = dialect == Dialect::Transaction10;
    let sized = |at: usize| Some(*words.get(at)? as usize / 4).filter(|&length| length > at);
    let length = match (opcode, compact) {
        (WRITE, true) => 3,
        (WRITE, false) => sized(5)?,
        (MASK_WRITE | POLL | BUSY_POLL, true) | (LOAD_PDI, _) => 4,
        (MASK_WRITE | POLL | BUSY_POLL, false) => sized(6)?,
        (BLOCK_WRITE, _) => sized(if compact { 2 } else { 3 })?,
        (NO_OPERATION | PREEMPT, _) => 1,
        (WAIT.., _) => sized(1)?,
        _ => return None,
    };
    into.push(match (opcode, compact, &words.get(..length)?[1..]) {
        (WRITE, true, &[address, value]) | (WRITE, false, &[_, address, _, value, ..]) => {
            Operation::Write { address, value }
        }
        (MASK_WRITE, true, &[address, value, mask])
        | (MASK_WRITE, false, &[_, address, _, value, mask, ..]) => {
            Operation::MaskWrite { address, mask, value }
        }
        (POLL | BUSY_POLL, true, &[address, value, mask])
        | (POLL | BUSY_POLL, false, &[_, address, _, value, mask, ..]) => {
            Operation::Poll { address, mask, value }
        }
        (BLOCK_WRITE, true, &[address, _, ref data @ ..])
        | (BLOCK_WRITE, false, &[_, address, _, ref data @ ..]) => {
            Operation::BlockWrite { address, words: data.to_vec() }
        }
        (WAIT, _, &[_, place, span]) => wait(place, span),
        (
            PATCH,
            _,
            &[_, address, buffer, low, high] | &[_, _, _, _, _, address, _, buffer, _, low, high],
        ) => {
            let offset = u64::from(high) << 32 | u64::from(low);
            let fits = buffer < MOST_HOST_BUFFERS as u32 && offset >> HOST_BUFFER_SHIFT == 0;
            fits.then_some(Operation::Patch { address, buffer, offset })?
        }
        (LOAD_PDI, _, &[_, low, high]) => {
            let address = u64::from(high) << 32 | u64::from(low);
            Operation::LoadPdi { id: (words[0] >> 16) as u16, address, configuration: None }
        }
        (WAIT_FOR_ANY, _, &[_, counts, ..]) => {
            Operation::WaitForAny { tokens: counts as u8, columns: (counts >> 8) as u8 }
        }
        (WAIT | WAIT_FOR_ANY | PATCH, ..) => return None,
        (NO_OPERATION | PREEMPT | RECORD_TIMER, ..) => return Some(length),
        _ => Operation::Firmware { opcode: opcode as u8 },
    });
    Some(length)
}

/// Parses the `.seq` operation at the start of `words`, and returns its length in words.
fn sequence_step(words: &[u32], into: &mut Vec<Operation>) -> Option<usize> {
    let [low, row, column, opcode] = words[0].to_le_bytes();
    if column >= 128 || row >= 32 {
        return None;
    }
    match (opcode, words) {
        (0, _) => Some(1),
        (2, &[_, offset, value, ..]) => {
            into.push(Operation::Write { address: Tile { column, row }.address(offset), value });
            Some(3)
        }
        (3, &[place, span, ..]) => {
            into.push(wait(place, span));
            Some(2)
        }
        // A shim descriptor; the low byte holds the host buffer and the descriptor's number.
        (6, _) => {
            let (shim, descriptor) = (Tile::shim(column), words.get(2..10)?);
            let address = shim.address(shim.descriptor_offset(low & 15));
            into.push(Operation::BlockWrite { address, words: descriptor.to_vec() });
            let (buffer, offset) = (u32::from(low >> 4), u64::from(descriptor[1]));
            into.push(Operation::Patch { address: address + 4, buffer, offset });
            Some(10)
        }
        _ => None,
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Transaction01 => "TXN 0.1",
            Self::Transaction10 => "TXN 1.0",
            Self::Sequence => "sequence",
        })
    }
}
