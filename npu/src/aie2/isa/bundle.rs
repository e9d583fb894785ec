//! Bundles: the instructions that issue in one cycle, and the formats that hold them.

use std::fmt;
use std::sync::LazyLock;

use super::{Instruction, Slot};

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

fn formats() -> &'static [Format] {
    static FORMATS: LazyLock<Vec<Format>> =
        LazyLock::new(|| include_str!("formats.txt").lines().skip(1).map(Format::read).collect());
    &FORMATS
}

impl Format {
    fn read(line: &str) -> Self {
        let mut format = Self::default();
        let mut position = 0;
        for word in line.split_whitespace().rev() {
            if let Some(slot) = Slot::named(word) {
                format.slots.push((slot, position));
                position += slot.bits();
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
pub(crate) fn bundle_bytes(first: u8) -> usize {
    [16, 2, 16, 8, 16, 6, 16, 12, 16, 4, 16, 10, 16, 6, 16, 14][usize::from(first & 15)]
}

/// The instructions of one cycle, no-ops included.
#[derive(Clone, Debug)]
pub(crate) struct Bundle {
    pub instructions: Vec<Instruction>,
    pub bytes: usize,
}

impl Bundle {
    /// The bundle that `code` starts with.
    pub fn decode(code: &[u8]) -> Option<Self> {
        let bytes = bundle_bytes(*code.first()?);
        let mut padded = [0; 16];
        padded[..bytes].copy_from_slice(code.get(..bytes)?);
        let word = u128::from_le_bytes(padded);
        let format = formats()
            .iter()
            .find(|format| format.bytes == bytes && word & format.mask == format.bits)?;
        let instructions = format.slots.iter().map(|&(slot, position)| {
            Instruction::decode(slot, (word >> position) as u64 & ((1 << slot.bits()) - 1))
        });
        Some(Self { instructions: instructions.collect::<Option<_>>()?, bytes })
    }

    /// The lengths that a bundle with these slots can have, from the shortest.
    pub fn lengths(slots: &[Slot]) -> impl Iterator<Item = usize> {
        formats().iter().filter(|format| format.holds(slots)).map(|format| format.bytes)
    }

    /// Its bytes, if its operands fit and a format of its length has its slots.
    pub fn encode(&self) -> Option<Vec<u8>> {
        let slots: Vec<_> = self.instructions.iter().map(|own| own.encoding.slot).collect();
        let format = formats()
            .iter()
            .filter(|format| format.bytes == self.bytes && format.holds(&slots))
            .min_by_key(|format| format.slots.len())?;
        let mut word = format.bits;
        for &(slot, position) in &format.slots {
            let bits = match self.instructions.iter().find(|own| own.encoding.slot == slot) {
                Some(instruction) => instruction.encode(),
                None => Instruction::nop(slot).encode(),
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
