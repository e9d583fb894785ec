//! Command packets, read as the firmware reads them.

use std::sync::Arc;

use xpu_npu::format::{HOST_APERTURE, Image, Instructions};
use xpu_npu::launch::RUN_TRANSACTIONS;
use xpu_npu::{Error, Result};

use super::buffers::Buffers;
use crate::abi::packet;

/// The PDIs of a context that stay parsed.
const MOST_KNOWN_PDIS: usize = 64;

/// What one command asks for.
pub struct Run {
    /// The PDI of its unit. A full ELF's stream loads its own.
    pub unit: Option<Arc<Image>>,
    pub stream: Instructions,
    /// The address of each buffer, as the shims see it.
    pub arguments: Vec<u64>,
}

/// The PDIs that a context has been given.
#[derive(Default)]
pub struct Pdis {
    /// The content of each unit's.
    pub units: Vec<Vec<u8>>,
    known: Vec<Arc<Image>>,
}

impl Pdis {
    fn parse(known: &mut Vec<Arc<Image>>, content: &[u8]) -> Result<Arc<Image>> {
        if let Some(image) = known.iter().find(|image| image.bytes() == content) {
            return Ok(image.clone());
        }
        let image = Arc::new(Image::parse(content.to_vec())?);
        known.truncate(MOST_KNOWN_PDIS - 1);
        known.insert(0, image.clone());
        Ok(image)
    }

    /// Reads a packet that starts a kernel: its header, and the words that the header counts.
    pub fn read(&mut self, header: u32, words: &[u32], buffers: &Buffers) -> Result<Run> {
        let invalid = |problem: String| Error::Invalid(format!("the command {problem}"));
        let (masks, payload) = words
            .split_at_checked(1 + packet::extra_masks(header))
            .ok_or_else(|| invalid("is cut short".into()))?;
        let stream_at = |address: u64| {
            let content = buffers.heap_content(address).ok_or_else(|| {
                invalid(format!(
                    "has its instructions at {address:#x}, outside the NPU's heap; \
                     their buffer must be cacheable (XCL_BO_FLAGS_CACHEABLE)"
                ))
            })?;
            let words = content.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
            Result::<_>::Ok(words.collect())
        };
        let opcode = packet::opcode(header);
        let unit = match self.units.get(masks[0].trailing_zeros() as usize) {
            _ if opcode == packet::START_ELF => None,
            Some(pdi) => Some(Self::parse(&mut self.known, pdi)?),
            None => return Err(invalid(format!("names no unit of its context: {:#x}", masks[0]))),
        };
        match (opcode, payload) {
            (packet::START_UNIT, &[function, 0, low, high, _, ref buffers @ ..])
                if u64::from(function) == RUN_TRANSACTIONS =>
            {
                let addresses = buffers.as_chunks().0.iter().map(|&[low, high]| join(low, high));
                Ok(Run {
                    unit,
                    // Programs give the length in words or in bytes, so the stream's header counts.
                    stream: Instructions::from_words(stream_at(join(low, high))?)?,
                    arguments: addresses.map(|it| it.wrapping_add(HOST_APERTURE)).collect(),
                })
            }
            (packet::START_UNIT, [function, ..]) => Err(invalid(format!(
                "calls its kernel with opcode {function}, and only {RUN_TRANSACTIONS} is emulated"
            ))),
            (
                packet::START_STREAM | packet::START_PREEMPTIBLE | packet::START_ELF,
                &[low, high, ..],
            ) => {
                let pdi_at = |address| {
                    let content = buffers.heap_content(address);
                    content.map(|content| Self::parse(&mut self.known, &content)).transpose()
                };
                let stream = Instructions::from_linked_words(stream_at(join(low, high))?, pdi_at)?;
                Ok(Run { unit, stream, arguments: Vec::new() })
            }
            _ => Err(invalid(format!("has opcode {opcode} and {} words", words.len()))),
        }
    }
}

pub fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// A packet's words in hexadecimal, with each address as what lies there.
pub fn describe(header: u32, mut words: &[u32], buffers: &Buffers) -> String {
    let mut text = format!("{header:x}");
    while let [word, rest @ ..] = words {
        let name = rest.first().and_then(|&high| buffers.name(join(*word, high)));
        words = &rest[usize::from(name.is_some())..];
        text += " ";
        text += &name.unwrap_or(format!("{word:x}"));
    }
    text
}
