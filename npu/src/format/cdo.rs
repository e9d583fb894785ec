//! The configuration data object: the register writes that set the array up.

use super::Operation;
use super::bytes::Bytes;
use crate::Result;

const MAGIC: u32 = u32::from_le_bytes(*b"CDO\0");
const VERSION: u32 = 0x200;
const HEADER_WORDS: usize = 5;

const END: u32 = 0x100;
const MASK_POLL: u32 = 0x101;
const MASK_WRITE: u32 = 0x102;
const WRITE: u32 = 0x103;
const DELAY: u32 = 0x104;
const BLOCK_WRITE: u32 = 0x105;
const MASK_POLL_64: u32 = 0x106;
const MASK_WRITE_64: u32 = 0x107;
const WRITE_64: u32 = 0x108;
const NO_OPERATION: u32 = 0x111;
const MARKER: u32 = 0x119;

/// A command's length field holds this when the length is in the next word.
const LONG: u32 = 255;

/// What a CDO or PDI header ends with.
pub fn checksum(words: &[u32]) -> u32 {
    !words.iter().fold(0u32, |sum, &word| sum.wrapping_add(word))
}

pub fn is_cdo(data: &[u8]) -> bool {
    data.get(4..8) == Some(&MAGIC.to_le_bytes())
}

pub fn parse(data: &[u8]) -> Result<Vec<Operation>> {
    let bytes = Bytes { format: "CDO", data };
    let header = bytes.part("the header", 0, 4 * HEADER_WORDS as u64)?.words();
    if !is_cdo(data) || checksum(&header[..4]) != header[4] {
        return Err(bytes.malformed("its header has the wrong magic number or checksum"));
    }
    let commands = bytes.part("the commands", 4 * HEADER_WORDS as u64, 4 * u64::from(header[3]))?;
    let mut operations = Vec::new();
    let mut at = 0;
    while at < commands.data.len() as u64 {
        let command = commands.u32(at)?;
        let (start, length) = match command >> 16 & 255 {
            LONG => (at + 8, commands.u32(at + 4)?),
            length => (at + 4, length),
        };
        let payload = commands.part("a command", start, 4 * u64::from(length))?.words();
        match command & 0xFFFF {
            NO_OPERATION | DELAY | MARKER => {}
            END => break,
            opcode => operations.push(operation(opcode, &payload).ok_or_else(|| {
                bytes.malformed(format!(
                    "unknown command {opcode:#x} of {length} words at byte {at}"
                ))
            })?),
        }
        at = start + 4 * u64::from(length);
    }
    Ok(operations)
}

fn operation(opcode: u32, payload: &[u32]) -> Option<Operation> {
    Some(match (opcode, payload) {
        (WRITE, &[address, value]) | (WRITE_64, &[_, address, value]) => {
            Operation::Write { address, value }
        }
        (MASK_WRITE, &[address, mask, value]) | (MASK_WRITE_64, &[_, address, mask, value]) => {
            Operation::MaskWrite { address, mask, value }
        }
        (MASK_POLL, &[address, mask, value, ..])
        | (MASK_POLL_64, &[_, address, mask, value, ..]) => {
            Operation::Poll { address, mask, value }
        }
        (BLOCK_WRITE, &[_, address, ref words @ ..]) => {
            Operation::BlockWrite { address, words: words.to_vec() }
        }
        _ => return None,
    })
}

/// Parses a CDO that AMD's tools have transformed: runs of commands with one opcode fill its first
/// `command_bytes`, and the data of its block writes follows.
pub fn parse_transformed(data: &[u8], command_bytes: u64) -> Result<Vec<Operation>> {
    // Older tools forgot the header when they measured the file, and so cut that much off its end.
    let data = &[data, &[0; 4 * HEADER_WORDS]].concat();
    let bytes = Bytes { format: "transformed CDO", data };
    let commands = bytes.part("the commands", 4 * HEADER_WORDS as u64, command_bytes)?;
    let mut next_block = 4 * HEADER_WORDS as u64 + command_bytes;
    let mut operations = Vec::new();
    let mut at = 0;
    while at < command_bytes {
        let (opcode, count) = (END | commands.u32(at)?, u64::from(commands.u32(at + 4)?));
        let unknown = || bytes.malformed(format!("unknown command {opcode:#x} at byte {at}"));
        let length = match opcode {
            WRITE => 2,
            WRITE_64 | MASK_WRITE => 3,
            MASK_WRITE_64 | BLOCK_WRITE => 4,
            _ => return Err(unknown()),
        };
        let run = commands.part("a run of commands", at + 8, 4 * length * count)?;
        for payload in run.words().chunks(length as usize) {
            operations.push(match (opcode, payload) {
                // The blocks lie in order, and a bit above the length marks one of zeros.
                (BLOCK_WRITE, &[_, address, _, length]) => {
                    let block = bytes.part("a block", next_block, 4 * u64::from(length as u16))?;
                    next_block += block.data.len() as u64;
                    Operation::BlockWrite { address, words: block.words() }
                }
                _ => operation(opcode, payload).ok_or_else(unknown)?,
            });
        }
        at += 8 + run.data.len() as u64;
    }
    Ok(operations)
}

/// Encodes the writes among `operations`.
pub fn encode(operations: &[Operation]) -> Vec<u32> {
    let mut words = vec![4, MAGIC, VERSION, 0, 0];
    for operation in operations {
        match *operation {
            Operation::Write { address, value } => words.extend([2 << 16 | WRITE, address, value]),
            Operation::MaskWrite { address, mask, value } => {
                words.extend([3 << 16 | MASK_WRITE, address, mask, value]);
            }
            Operation::BlockWrite { address, words: ref data } => {
                let length = data.len() as u32 + 2;
                let mut command = vec![length.min(LONG) << 16 | BLOCK_WRITE];
                command.extend((length >= LONG).then_some(length));
                command.extend([0, address]);
                // The loader's DMA needs source and destination equally aligned within 16 bytes.
                while (words.len() + command.len()) % 4 != address as usize / 4 % 4 {
                    words.push(NO_OPERATION);
                }
                words.extend(command.iter().chain(data));
            }
            _ => {}
        }
    }
    words[3] = (words.len() - HEADER_WORDS) as u32;
    words[4] = checksum(&words[..4]);
    words
}
