//! Bundles: the instructions that issue in one cycle, and the formats that hold them.

use std::fmt;
use std::sync::LazyLock;

use super::{Instruction, Slot};
use crate::Generation;

/// The core jumps, and returns, only to multiples of this.
pub(crate) const ALIGNMENT: usize = 16;

#[derive(Default)]
struct Format {
    bytes: usize,
    mask: u128,
    bits: u128,
    /// Each slot with its lowest bit.
    slots: Vec<(Slot, u32)>,
}

fn formats(generation: Generation) -> &'static [Format] {
    static FORMATS: [LazyLock<Vec<Format>>; 2] = [
        LazyLock::new(|| Format::read_all(Generation::Npu1, include_str!("aie2/formats.txt"))),
        LazyLock::new(|| Format::read_all(Generation::Npu2, include_str!("aie2p/formats.txt"))),
    ];
    &FORMATS[generation as usize]
}

impl Format {
    fn read_all(generation: Generation, text: &str) -> Vec<Self> {
        text.lines().skip(1).map(|line| Self::read(generation, line)).collect()
    }

    fn read(generation: Generation, line: &str) -> Self {
        let mut format = Self::default();
        let mut position = 0;
        for word in line.split_whitespace().rev() {
            if let Some(slot) = Slot::named(word) {
                format.slots.push((slot, position));
                position += slot.bits(generation);
            } else {
                format.mask |= ((1 << word.len()) - 1) << position;
                format.bits |= u128::from_str_radix(word, 2).expect("a format's bits") << position;
                position += word.len() as u32;
            }
        }
        format.slots.reverse();
        format.bytes = position as usize / 8;
        format
    }

    fn holds(&self, slots: &[Slot]) -> bool {
        slots.iter().all(|slot| self.slots.iter().any(|(own, _)| own == slot))
    }
}

/// The length of the bundle that starts with this byte.
pub(crate) fn bundle_bytes(generation: Generation, first: u8) -> usize {
    let lengths = match generation {
        Generation::Npu1 => [16, 2, 16, 8, 16, 6, 16, 12, 16, 4, 16, 10, 16, 6, 16, 14],
        Generation::Npu2 => [2, 16, 8, 16, 6, 16, 12, 16, 4, 16, 10, 16, 6, 16, 14, 16],
    };
    lengths[usize::from(first & 15)]
}

/// The instructions of one cycle, no-ops included.
#[derive(Clone, Debug)]
pub(crate) struct Bundle {
    pub instructions: Vec<Instruction>,
    pub bytes: usize,
}

impl Bundle {
    /// The bundle that `code` starts with.
    pub fn decode(generation: Generation, code: &[u8]) -> Option<Self> {
        let bytes = bundle_bytes(generation, *code.first()?);
        let mut padded = [0; 16];
        padded[..bytes].copy_from_slice(code.get(..bytes)?);
        let word = u128::from_le_bytes(padded);
        let format = formats(generation)
            .iter()
            .find(|format| format.bytes == bytes && word & format.mask == format.bits)?;
        let instructions = format.slots.iter().map(|&(slot, position)| {
            Instruction::decode(
                generation,
                slot,
                (word >> position) as u64 & ((1 << slot.bits(generation)) - 1),
            )
        });
        Some(Self { instructions: instructions.collect::<Option<_>>()?, bytes })
    }

    /// The lengths that a bundle with these slots can have, from the shortest.
    pub fn lengths(generation: Generation, slots: &[Slot]) -> impl Iterator<Item = usize> {
        formats(generation).iter().filter(|format| format.holds(slots)).map(|format| format.bytes)
    }

    /// Its bytes, if its operands fit and a format of its length has its slots.
    pub fn encode(&self, generation: Generation) -> Option<Vec<u8>> {
        let slots: Vec<_> = self.instructions.iter().map(|own| own.encoding.slot).collect();
        let format = formats(generation)
            .iter()
            .filter(|format| format.bytes == self.bytes && format.holds(&slots))
            .min_by_key(|format| format.slots.len())?;
        let mut word = format.bits;
        for &(slot, position) in &format.slots {
            let bits = match self.instructions.iter().find(|own| own.encoding.slot == slot) {
                Some(instruction) => instruction.encode(),
                None => Instruction::nop(generation, slot).encode(),
            };
            word |= u128::from(bits?) << position;
        }
        Some(word.to_le_bytes()[..self.bytes].to_vec())
    }
}

impl fmt::Display for Bundle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts: Vec<_> = self.instructions.iter().map(Instruction::to_string).collect();
        // A plain `nop` is a bundle of its own, or two bytes of padding beside a long instruction.
        if matches!((parts.len(), self.bytes), (0, _) | (1, 8)) {
            parts.insert(0, "nop".into());
        }
        out.write_str(&parts.join(" ; "))
    }
}
