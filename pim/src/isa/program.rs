//! A checked program.

use super::Instruction;
use crate::{Error, Result};

/// Words in the command register file.
pub const CRF_WORDS: usize = 32;

/// Legal instructions that fit the command register file and end with `EXIT`.
///
/// It is parsed from and displayed as assembly text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Program(Vec<Instruction>);

impl Program {
    /// Checks `instructions`.
    pub fn new(instructions: Vec<Instruction>) -> Result<Self> {
        Self::checked(instructions, word_number)
    }

    /// Decodes words up to the first `EXIT`, as the hardware does.
    pub fn from_words(words: &[u32]) -> Result<Self> {
        let mut instructions = Vec::new();
        for (index, &word) in words.iter().enumerate().take(CRF_WORDS + 1) {
            let illegal = |problem| Error::Program { place: word_number(index), problem };
            instructions.push(Instruction::decode(word).map_err(illegal)?);
            if instructions.last() == Some(&Instruction::Exit) {
                break;
            }
        }
        Self::new(instructions)
    }

    /// Its instructions.
    pub fn instructions(&self) -> &[Instruction] {
        &self.0
    }

    /// Its words.
    pub fn words(&self) -> Vec<u32> {
        self.0.iter().map(|instruction| instruction.encode()).collect()
    }

    pub(super) fn checked(
        instructions: Vec<Instruction>,
        place: impl Fn(usize) -> String,
    ) -> Result<Self> {
        let illegal = |index, problem| Error::Program { place: place(index), problem };
        for (index, &instruction) in instructions.iter().enumerate() {
            let fits =
                instruction.check().and_then(|()| follows(instruction, &instructions[..index]));
            fits.map_err(|problem| illegal(index, problem))?;
        }
        if instructions.last() != Some(&Instruction::Exit) {
            let last = instructions.len().saturating_sub(1);
            return Err(illegal(last, "the program ends here without EXIT".to_owned()));
        }
        Ok(Self(instructions))
    }
}

fn word_number(index: usize) -> String {
    format!("word {index}")
}

fn follows(instruction: Instruction, earlier: &[Instruction]) -> Result<(), String> {
    if earlier.len() == CRF_WORDS {
        return Err(format!("the CRF holds {CRF_WORDS} words, and EXIT must be among them"));
    }
    if earlier.last() == Some(&Instruction::Exit) {
        return Err("nothing after EXIT can run".to_owned());
    }
    let Instruction::Jump { count, offset } = instruction else { return Ok(()) };
    let Some(target) = (earlier.len() + 1).checked_sub(offset as usize) else {
        let most = earlier.len() + 1;
        return Err(format!(
            "JUMP's offset {offset} lands before the start; here the most is {most}"
        ));
    };
    let mut body = earlier.iter().skip(target);
    if count > 0 && body.any(|inner| matches!(inner, Instruction::Jump { .. })) {
        return Err("loops cannot nest: every JUMP reloads the one loop counter".to_owned());
    }
    Ok(())
}
