//! Programs as text.

use std::fmt;
use std::str::FromStr;

use super::{Arithmetic, CRF_WORDS, Instruction, Operand, Place, Program};
use crate::{Error, Result};

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.place.name())?;
        if self.index == 0 { Ok(()) } else { write!(f, "[{}]", self.index) }
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.mnemonic())?;
        for (position, operand) in self.operands().iter().enumerate() {
            write!(f, "{} {operand}", if position == 0 { "" } else { "," })?;
        }
        match self {
            Self::Compute { auto: true, .. } => f.write_str(" auto"),
            Self::Move { relu: true, .. } => f.write_str(" relu"),
            Self::Nop { count } => write!(f, " {count}"),
            Self::Jump { count, offset } => write!(f, " count {count} offset {offset}"),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.instructions().iter().try_for_each(|instruction| writeln!(f, "{instruction}"))
    }
}

impl FromStr for Program {
    type Err = Error;

    /// Reads an instruction a line, in either case. `#`, `;` and `//` start comments.
    fn from_str(text: &str) -> Result<Self> {
        let (mut instructions, mut lines) = (Vec::new(), Vec::new());
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        for (line, text) in (1..).zip(text.split(['\n', '\r'])) {
            let code = text.split(['#', ';']).flat_map(|part| part.split("//")).next();
            let code = code.unwrap_or_default().to_uppercase();
            let is_separator = |letter: char| letter.is_whitespace() || letter == ',';
            let words: Vec<_> = code.split(is_separator).filter(|it| !it.is_empty()).collect();
            if let [mnemonic, rest @ ..] = &words[..] {
                let illegal = |problem| Error::Program { place: format!("line {line}"), problem };
                instructions.push(instruction(mnemonic, rest).map_err(illegal)?);
                lines.push(line);
            }
            if instructions.len() > CRF_WORDS {
                break;
            }
        }
        Self::checked(instructions, |index| format!("line {}", lines.get(index).unwrap_or(&1)))
    }
}

fn instruction(mnemonic: &str, words: &[&str]) -> Result<Instruction, String> {
    let is_move = matches!(mnemonic, "MOV" | "FILL");
    let (words, flag) = match (words, is_move) {
        ([words @ .., "RELU"], true) | ([words @ .., "AUTO"], false) => (words, true),
        _ => (words, false),
    };
    let compute = |arithmetic, to, left, right| {
        let (to, left, right) = (operand(to)?, operand(left)?, operand(right)?);
        Ok(Instruction::Compute { arithmetic, to, left, right, auto: flag })
    };
    let expected = |form| Err(format!("expected `{mnemonic}{form}`"));
    match (mnemonic, words, flag) {
        ("ADD", [to, left, right], _) => compute(Arithmetic::Add, to, left, right),
        ("MUL", [to, left, right], _) => compute(Arithmetic::Mul, to, left, right),
        ("MAC", [to, left, right], _) => compute(Arithmetic::Mac, to, left, right),
        ("MAD", [to, left, right, addend], _) => {
            compute(Arithmetic::Mad(operand(addend)?), to, left, right)
        }
        ("MOV" | "FILL", [to, from], relu) => {
            let fill = mnemonic == "FILL";
            Ok(Instruction::Move { to: operand(to)?, from: operand(from)?, relu, fill })
        }
        ("NOP", [], false) => Ok(Instruction::Nop { count: 0 }),
        ("NOP", [count], false) => Ok(Instruction::Nop { count: number(count)? }),
        ("JUMP", ["COUNT", count, "OFFSET", offset] | [count, offset], false) => {
            Ok(Instruction::Jump { count: number(count)?, offset: number(offset)? })
        }
        ("EXIT", [], false) => Ok(Instruction::Exit),
        ("ADD" | "MUL" | "MAC", ..) => expected(" DST, SRC0, SRC1 [auto]"),
        ("MAD", ..) => expected(" DST, SRC0, SRC1, SRC2 [auto]"),
        ("MOV" | "FILL", ..) => expected(" DST, SRC [relu]"),
        ("NOP", ..) => expected(" [COUNT]"),
        ("JUMP", ..) => expected(" count COUNT offset OFFSET"),
        ("EXIT", ..) => expected(""),
        _ => Err(format!(
            "{mnemonic:.40} is not one of ADD, MUL, MAC, MAD, MOV, FILL, NOP, JUMP and EXIT"
        )),
    }
}

fn operand(word: &&str) -> Result<Operand, String> {
    let (name, index) =
        word.strip_suffix(']').and_then(|it| it.split_once('[')).unwrap_or((word, "0"));
    let Some((place, _)) = Place::ALL.into_iter().find(|&(_, known)| known == name) else {
        let known = Place::ALL.map(|(_, name)| name).join(", ");
        return Err(format!("{word:.40} is not one of the operands {known}"));
    };
    Ok(place.at(index.parse().map_err(|_| format!("{name} has no entry {index:.40}"))?))
}

fn number(word: &str) -> Result<u32, String> {
    word.parse().map_err(|_| format!("expected a decimal count, not {word:.40}"))
}
