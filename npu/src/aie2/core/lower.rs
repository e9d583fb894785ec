//! Turns decoded instructions into ops. It runs once for each bundle that a core reaches.

use super::multiply::{NEGATE_FIRST, NEGATE_PRODUCT, NEGATE_SECOND};
use super::op::*;
use super::registers::MASK_ROWS;
use crate::aie2::isa::{
    Addressing, Field, File, Instruction, Operand, Register, Slot, forwarding, scalar,
};

/// Adds the ops of `instruction` to `ops`, or says why it has no semantics.
/// `link` is the address that a call returns to.
pub(super) fn lower(instruction: &Instruction, link: u32, ops: &mut Vec<Op>) -> Result<(), String> {
    let encoding = instruction.encoding;
    if encoding.is_nop() {
        return Ok(());
    }
    let writes_position = |(field, register): (&Field, Register)| {
        field.written && field.mask != 0 && register == Register::scalar(scalar::DATA_POINTER)
    };
    if instruction.registers().any(writes_position) {
        return Err("no open source says what a move to dp does; a reset sets it".to_owned());
    }

    let words: Vec<_> = encoding.operation.split('.').collect();
    let operands = Operands { instruction, words: &words };
    let op = (operands.port().map(Op::Port))
        .or_else(|| operands.decompression().map(Op::Decompress))
        .or_else(|| operands.memory())
        .or_else(|| operands.jump(link, ops))
        .or_else(|| operands.arithmetic())
        .or_else(|| operands.accumulate().map(Op::Accumulate))
        .or_else(|| operands.lanewise().map(Op::Lanewise))
        .or_else(|| operands.rearrangement());
    ops.push(op.ok_or_else(|| format!("`{instruction}` is not emulated"))?);
    Ok(())
}

const fn constant(constant: u32) -> Value {
    Value { register: ZERO, constant }
}

/// An instruction's operands, found by their letters in the table.
struct Operands<'a> {
    instruction: &'a Instruction,
    /// The parts of its mnemonic.
    words: &'a [&'a str],
}

impl Operands<'_> {
    fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    /// The number in a word such as `s16`.
    fn bits(word: &str) -> u8 {
        word.trim_start_matches(|letter: char| !letter.is_ascii_digit()).parse().unwrap_or(0)
    }

    fn last_word(&self) -> &str {
        self.words[self.words.len() - 1]
    }

    fn lane_bytes(&self) -> u8 {
        Self::bits(self.last_word()) / 8
    }

    fn signed(&self) -> bool {
        self.last_word().starts_with('s')
    }

    fn value_of(operand: Operand) -> Value {
        match operand {
            Operand::Register(register) => Value { register: register.low(), constant: 0 },
            Operand::Number(number) => constant(number as u32),
        }
    }

    fn value(&self, letter: char) -> Option<Value> {
        let fields = &self.instruction.encoding.operands;
        let index = fields.iter().position(|field| field.letter == letter)?;
        Some(Self::value_of(self.instruction.operands[index]))
    }

    fn scalar(&self, letter: char) -> u8 {
        self.value(letter).map_or(ZERO, |value| value.register)
    }

    fn target(&self) -> Option<Target> {
        let (field, register) = self.instruction.registers().next()?;
        let scalar = matches!(register.file, File::Scalar | File::Pair) && field.written;
        scalar.then(|| Target { register: register.low(), delay: field.cycle - 1 })
    }

    fn find_rows(&self, letter: char, written: bool) -> Option<Rows> {
        let mut registers = self.instruction.registers();
        let (field, register) =
            registers.find(|(field, _)| field.letter == letter && field.written == written)?;
        let (first, count) = register.rows();
        let forwarding = forwarding(self.instruction, field, register);
        (count > 0).then_some(Rows { first, count, delay: field.cycle - 1, forwarding })
    }

    fn source(&self, letter: char) -> Option<Rows> {
        self.find_rows(letter, false)
    }

    fn to(&self) -> Option<Rows> {
        self.find_rows('d', true)
    }

    fn port(&self) -> Option<PortOp> {
        let encoding = self.instruction.encoding;
        let blocking = !self.has("nb");
        let number = |letter| self.value(letter).map_or(0, |value| value.constant as u8);
        Some(match self.words {
            [name @ ("acq" | "rel"), ..] => PortOp::Lock {
                acquire: *name == "acq",
                lock: self.value('a')?,
                value: self.scalar('b'),
                condition: self.has("cond").then_some(scalar::r(26)),
            },
            ["done"] => PortOp::Done,
            ["event"] => PortOp::Event(number('i')),
            ["lda", "tm"] => PortOp::ReadRegister { to: self.target()?, pointer: self.scalar('p') },
            ["st", "tm"] => {
                PortOp::WriteRegister { from: self.scalar('a'), pointer: self.scalar('p') }
            }
            _ if encoding.mentions("cntr") => PortOp::ReadCounter { to: self.target()? },
            _ if encoding.mentions("SS") => PortOp::ReadStream { to: self.target()?, blocking },
            _ if encoding.mentions("MCD") => PortOp::WriteCascade { from: self.source('a')?.first },
            _ if encoding.mentions("SCD") => {
                PortOp::ReadCascade { to: self.to()?, upper: self.has("hi") }
            }
            _ if encoding.mentions("ms") => {
                let id = self.scalar('a');
                let payload = if self.has("cph") {
                    let (words, operation) = (number('n'), number('o'));
                    Payload::ControlHeader { address: self.scalar('m'), words, operation, id }
                } else if self.has("ph") {
                    Payload::PacketHeader { id, kind: number('t') }
                } else {
                    Payload::Register(id)
                };
                let last = self.value(' ').unwrap_or(constant(self.has("tlast").into()));
                PortOp::WriteStream { payload, last, blocking }
            }
            _ => return None,
        })
    }

    fn address(&self) -> Option<Address> {
        let addressing = self.instruction.encoding.addressing?;
        let (Addressing::Offset { pointer } | Addressing::PostModify { pointer }) = addressing;
        let operands = &self.instruction.operands[pointer..];
        let mode = match (addressing, operands.get(1)) {
            (Addressing::Offset { .. }, _) => Mode::Offset,
            (_, Some(Operand::Register(Register { file: File::Walk2, .. }))) => Mode::Walk2,
            (_, Some(Operand::Register(Register { file: File::Walk3, .. }))) => Mode::Walk3,
            _ => Mode::PostModify,
        };
        let by = operands.get(1).copied().map_or(constant(0), Self::value_of);
        Some(Address { pointer: Self::value_of(operands[0]).register, by, mode })
    }

    fn conversion(&self) -> Option<Conversion> {
        let [.., name, to, from] = *self.words else { return None };
        let widths = |narrow: &str, wide| Widths {
            narrow: Self::bits(narrow),
            wide: Self::bits(wide),
            signed: narrow.starts_with('s'),
        };
        let shift = self.scalar('s');
        Some(match name.trim_start_matches('v') {
            "ups" => Conversion::Upshift { widths: widths(from, to), shift },
            "srs" | "srsm" => Conversion::ShiftRoundSaturate { widths: widths(to, from), shift },
            "pack" => Conversion::Pack(widths(to, from)),
            "unpack" => Conversion::Unpack(widths(from, to)),
            "conv" if to == "fp32" => Conversion::ToFloat,
            "conv" => Conversion::ToBfloat,
            "floor" => Conversion::Floor { shift },
            _ => return None,
        })
    }

    fn decompression(&self) -> Option<Decompress> {
        let (packing, step) = match *self.words {
            ["vldb", "compr", step] => (Packing::Compressed, step),
            ["vldb", "sparse", step, _] => {
                (Packing::Sparse { unit: self.lane_bytes().max(1) }, step)
            }
            _ => return None,
        };
        let step = match step {
            "reset" => Step::Reset,
            "fill" => Step::Fill,
            "peek" => Step::Peek,
            _ => Step::Pop,
        };
        let (pointer, to) = (self.scalar('p'), self.to().unwrap_or_default());
        Some(Decompress { step, packing, pointer, to })
    }

    fn memory(&self) -> Option<Op> {
        let encoding = self.instruction.encoding;
        if let ["vldb", size, side] = self.words
            && let Some(bits) = size.strip_prefix("4x")
        {
            let (to, addresses) = (self.to()?, self.source('a')?.first);
            return Some(Op::Gather {
                to,
                addresses,
                high: *side == "hi",
                bytes: Self::bits(bits) / 8,
            });
        }
        let address = self.address()?;
        // A mask register is half a row.
        let half = self.has("128") || self.words.len() == 1 && !self.words[0].starts_with('v');
        let bytes = if self.words.len() == 1 { 4 } else { self.lane_bytes() };
        Some(match (self.to(), self.source('a'), self.conversion(), encoding.stores) {
            (Some(to), _, Some(conversion), _) => Op::LoadConverted { to, address, conversion },
            (Some(to), ..) if half => Op::LoadHalfRow { to, address },
            (Some(to), ..) => Op::LoadVector { to, address },
            (_, Some(from), Some(conversion), Some(cycle)) => {
                Op::StoreConverted { from, address, conversion, delay: cycle - 5 }
            }
            (_, Some(from), ..) if half => Op::StoreHalfRow { from: from.first, address },
            (_, Some(from), ..) => Op::StoreVector { from: from.first, address },
            (.., Some(_)) if bytes == 4 => Op::Store { from: self.scalar('a'), address },
            (.., Some(_)) => Op::StorePart { from: self.scalar('a'), address, bytes },
            _ if encoding.loads.is_none() => Op::MovePointer(address),
            _ => Op::Load { to: self.target()?, address, bytes, signed: self.signed() },
        })
    }

    fn jump(&self, link: u32, ops: &mut Vec<Op>) -> Option<Op> {
        let (target, condition) = (self.value('p').or(self.value('i')), self.scalar('a'));
        Some(match self.words[0] {
            "ret" => Op::Jump { target: self.value(' ')?, condition, if_zero: true },
            "j" | "jz" => Op::Jump { target: target?, condition, if_zero: true },
            "jnz" => Op::Jump { target: target?, condition, if_zero: false },
            "jl" => {
                let to = Target { register: scalar::LINK, delay: 3 };
                ops.push(Op::Scalar {
                    arithmetic: Arithmetic::Move,
                    to,
                    a: ZERO,
                    b: constant(link),
                });
                Op::Jump { target: target?, condition, if_zero: true }
            }
            "jnzd" => {
                let (to, b) = (self.target()?, constant(u32::MAX));
                ops.push(Op::Scalar { arithmetic: Arithmetic::Add, to, a: condition, b });
                Op::Jump { target: target?, condition, if_zero: false }
            }
            _ => return None,
        })
    }

    fn arithmetic(&self) -> Option<Op> {
        use Arithmetic::*;
        let mut b = self.value('b').or(self.value('i')).unwrap_or(constant(0));
        let arithmetic = match self.words {
            ["mov" | "mova" | "movx" | "movxm", ..] => {
                b = self.value('a').unwrap_or(b);
                Move
            }
            ["extend", _] if self.signed() => {
                b = constant(8 * u32::from(self.lane_bytes()));
                SignExtend
            }
            ["extend", _] => {
                b = constant((1 << (8 * self.lane_bytes())) - 1);
                And
            }
            ["add"] => Add,
            ["add", "nc"] => AddQuietly,
            ["adc"] => AddWithCarry,
            ["sub"] => Subtract,
            ["sbc"] => SubtractWithCarry,
            ["mul"] => Multiply,
            ["and"] => And,
            ["or"] => Or,
            ["xor"] => Xor,
            ["eq" | "eqz"] => Equal,
            ["ne" | "nez"] => NotEqual,
            ["ge"] => AtLeast,
            ["lt"] => Below,
            ["geu"] => AtLeastUnsigned,
            ["ltu"] => BelowUnsigned,
            ["lshl"] => ShiftUnsigned,
            ["ashl"] => ShiftSigned,
            ["sel", "eqz"] => SelectIfZero,
            ["sel", "nez"] => SelectIfNotZero,
            ["divs"] => DivideStep,
            ["abs"] => Absolute,
            ["clb"] => LeadingSignBits,
            ["clz"] => LeadingZeros,
            _ => return None,
        };
        Some(Op::Scalar { arithmetic, to: self.target()?, a: self.scalar('a'), b })
    }

    fn accumulate(&self) -> Option<Accumulate> {
        if self.instruction.encoding.slot != Slot::Vec || self.words == ["vclr"] {
            return None;
        }
        let sparse = self.instruction.registers().find(|(_, register)| register.file == File::Qx);
        let mask = sparse.map(|(_, register)| MASK_ROWS + register.index);
        let factors = (self.source('x').zip(self.source('y'))).map(|(x, y)| Factors {
            x: x.first,
            y: y.first,
            wide: x.count == 4,
            mask,
        });
        let negations = match self.words[0] {
            "vnegmul" | "vmsc" | "vaddmsc" => NEGATE_PRODUCT,
            "vneg" | "vnegmsc" | "vnegsub" => NEGATE_FIRST,
            "vsub" | "vsubmac" => NEGATE_SECOND,
            "vnegmac" => NEGATE_FIRST | NEGATE_PRODUCT,
            "vnegadd" => NEGATE_FIRST | NEGATE_SECOND,
            "vsubmsc" => NEGATE_SECOND | NEGATE_PRODUCT,
            _ => 0,
        };
        Some(Accumulate {
            to: self.to()?,
            factors,
            first: self.source('a').or(self.source('d')),
            second: self.source('b'),
            configuration: self.scalar('c'),
            negations: negations as u16,
            float: self.to()?.count == 2,
        })
    }

    fn lanewise(&self) -> Option<LanewiseOp> {
        use Lanewise::*;
        let operation = match self.words[0].trim_end_matches(char::is_numeric) {
            "vadd" => Add,
            "vsub" => Subtract,
            "vaddsub" => AddOrSubtract,
            "vsel" => Select,
            "vband" => And,
            "vbor" => Or,
            "vsub_lt" | "vlt" => SubtractBelow,
            "vsub_ge" | "vge" => SubtractAtLeast,
            "vmaxdiff_lt" => Excess,
            "vmax_lt" => Maximum,
            "vmin_ge" => Minimum,
            "vabs_gtz" => Absolute,
            "vneg_gtz" => Negate,
            "vbneg_ltz" => Invert,
            "veqz" => IsZero,
            _ => return None,
        };
        let a = self.source('a')?;
        Some(LanewiseOp {
            operation,
            bytes: self.lane_bytes(),
            signed: self.signed() || matches!(operation, Negate),
            bfloat: self.has("bf16"),
            to: self.to(),
            mask: self.scalar('c'),
            a,
            b: self.source('b').unwrap_or(a),
        })
    }

    fn rearrangement(&self) -> Option<Op> {
        let (a, bytes, from) = (self.source('a'), self.lane_bytes(), self.scalar('b'));
        if self.words[0] == "vextract" {
            let (to, lane) = (self.target()?, self.scalar('i'));
            return Some(Op::Extract { to, from: a?, lane, bytes, signed: self.signed() });
        }
        let to = self.to()?;
        let insert = |place| Some(Op::Insert { to, into: a?, from, bytes, place });
        let control = self.scalar('c');
        match self.words {
            ["vclr"] => Some(Op::Clear(to)),
            ["vmov"] => Some(Op::MoveVector { to, from: a? }),
            ["vshuffle"] => Some(Op::Shuffle { to, a: a?, b: self.source('b')?, mode: control }),
            ["vshift", ..] => Some(Op::Shift {
                to,
                a: a?,
                b: self.source('b')?,
                by: control,
                step: self.scalar('s'),
            }),
            ["vbcst" | "vbcstshfl", _] => {
                let shuffle = self.value(' ').map(|mode| mode.register);
                Some(Op::Broadcast { to, from, bytes, shuffle })
            }
            ["vextbcst", _] => {
                Some(Op::BroadcastLane { to, from: a?, lane: self.value('i')?, bytes })
            }
            ["vinsert", _] => insert(Place::Lane(self.scalar(' '))),
            ["vpush", "lo", _] => insert(Place::PushLow),
            ["vpush", "hi", _] => insert(Place::PushHigh),
            _ => Some(Op::Convert { to, from: a?, conversion: self.conversion()? }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::aie2::isa::encodings;

    #[test]
    fn every_encoding_has_semantics() {
        assert_eq!(encodings().len(), 606);
        for encoding in encodings() {
            let first = |field: &Field| {
                field.decode(0).or(field.decode(field.mask & field.mask.wrapping_neg()))
            };
            let operands = encoding.operands.iter().map(|field| first(field).unwrap()).collect();
            lower(&Instruction { encoding, operands }, 0, &mut Vec::new()).unwrap();
        }
    }
}
