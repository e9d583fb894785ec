//! One slot's instruction: its bits and its text.

use std::fmt;

use super::table::encodings_in;
use super::{Encoding, Field, Piece, Register, Slot, Values};
use crate::Generation;

/// The value of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Register(Register),
    Number(i64),
}

/// An encoding with its operands.
#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub encoding: &'static Encoding,
    pub operands: Vec<Operand>,
}

impl Instruction {
    /// The instruction that `bits` codes in `slot`. Patterns overlap; which registers exist
    /// tells them apart.
    pub fn decode(generation: Generation, slot: Slot, bits: u64) -> Option<Self> {
        encodings_in(generation, slot)
            .iter()
            .filter(|encoding| bits & encoding.mask == encoding.bits)
            .find_map(|encoding| {
                let operands = encoding.operands.iter().map(|field| field.decode(bits));
                Some(Self { encoding, operands: operands.collect::<Option<_>>()? })
            })
    }

    /// The slot's bits, unless an operand does not fit.
    pub fn encode(&self) -> Option<u64> {
        let fields = || self.encoding.operands.iter().zip(&self.operands);
        let bits = fields().try_fold(self.encoding.bits, |bits, (field, value)| {
            Some(bits | field.encode(*value)?)
        })?;
        // Operands that share their bits must name one register.
        fields().all(|(field, value)| field.decode(bits) == Some(*value)).then_some(bits)
    }

    /// The no-op of a slot.
    pub fn nop(generation: Generation, slot: Slot) -> Self {
        Self { encoding: &encodings_in(generation, slot)[0], operands: Vec::new() }
    }

    /// Each register that it names or implies, with the field that says when and how.
    pub fn registers(&self) -> impl Iterator<Item = (&'static Field, Register)> {
        let named = self.encoding.operands.iter().zip(self.operands.iter().copied().map(Some));
        let implied = self.encoding.implied.iter().map(|field| (field, field.decode(0)));
        named.chain(implied).filter_map(|(field, operand)| match operand {
            Some(Operand::Register(register)) => Some((field, register)),
            _ => None,
        })
    }
}

impl Field {
    pub fn decode(&self, bits: u64) -> Option<Operand> {
        let code = set_bits(self.mask).rev().fold(0, |code, bit| code << 1 | bits >> bit & 1);
        match &self.values {
            Values::Registers(registers) => registers[code as usize].map(Operand::Register),
            Values::Numbers { lowest, step } => {
                let span = step << self.mask.count_ones();
                Some(Operand::Number(lowest + (code as i64 * step - lowest).rem_euclid(span)))
            }
        }
    }

    pub fn encode(&self, operand: Operand) -> Option<u64> {
        let code = match (&self.values, operand) {
            (Values::Registers(registers), Operand::Register(register)) => {
                registers.iter().position(|known| *known == Some(register))? as u64
            }
            (Values::Numbers { step, .. }, Operand::Number(number)) => (number / step) as u64,
            _ => return None,
        };
        let spread = set_bits(self.mask).enumerate().map(|(from, to)| (code >> from & 1) << to);
        let bits = spread.sum();
        (self.decode(bits) == Some(operand)).then_some(bits)
    }
}

fn set_bits(mask: u64) -> impl DoubleEndedIterator<Item = u32> {
    (mask.trailing_zeros()..64 - mask.leading_zeros()).filter(move |bit| mask >> bit & 1 == 1)
}

impl fmt::Display for Instruction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.encoding.mnemonic)?;
        if !self.encoding.syntax.is_empty() {
            out.write_str(" ")?;
        }
        self.encoding.syntax.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => out.write_str(text),
            Piece::Operand(index) => match self.operands[*index] {
                Operand::Register(register) if self.encoding.generation == Generation::Npu2 => {
                    out.write_str(&register.to_string().to_ascii_lowercase())
                }
                Operand::Register(register) => write!(out, "{register}"),
                Operand::Number(number) => write!(out, "#{number}"),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_has_every_encoding() {
        let count = |slot| encodings_in(Generation::Npu1, slot).len();
        assert_eq!(Slot::ALL.map(count), [132, 58, 157, 46, 145, 6, 62]);
    }

    #[test]
    fn no_encoding_shadows_another() {
        let mut random = fastrand::Rng::with_seed(1);
        for encoding in Generation::ALL.into_iter().flat_map(crate::aie2::isa::encodings) {
            let mut tried = 0;
            while tried < 40 {
                let bits = random.u64(..);
                let operands = encoding.operands.iter().map(|field| field.decode(bits));
                let Some(operands) = operands.collect() else { continue };
                let written = Instruction { encoding, operands };
                let bits = written.encode().unwrap();
                let read = Instruction::decode(encoding.generation, encoding.slot, bits).unwrap();
                assert_eq!(read.to_string(), written.to_string());
                tried += 1;
            }
        }
    }
}
