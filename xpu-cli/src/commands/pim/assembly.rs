//! `xpu pim asm` and `disasm`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use xpu::pim::isa::{Instruction, Program};

use super::{SMALL_FILE, in_file, parse_file, read_file};
use crate::failure::Failure;
use crate::output;

/// Assemble a program for the PIM blocks, checking the operand rules
#[derive(Args)]
#[command(after_help = "\
Example:
  xpu pim asm gemv.s -o gemv.crf

where gemv.s has an instruction a line:
  MAC GRF_B, GRF_A, EVEN_BANK auto
  JUMP count 7 offset 2
  NOP 7
  EXIT")]
pub struct Assemble {
    /// The assembly text
    file: PathBuf,
    /// Write little-endian words here, instead of printing them in hex
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

/// Turn a program's words into assembly text, checking the operand rules
#[derive(Args)]
#[command(after_help = "\
Examples:
  xpu pim disasm gemv.crf
  xpu pim disasm --words 3B108000 E0003802")]
pub struct Disassemble {
    /// A whole program: little-endian words, or words in hex as text
    #[arg(required_unless_present = "words", conflicts_with = "words")]
    file: Option<PathBuf>,
    /// Single instructions in hex, which need not make a program
    #[arg(long, num_args = 1.., value_name = "WORD")]
    words: Vec<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

fn print_json(words: &[u32], instructions: &[Instruction]) -> Result<(), Failure> {
    let words: Vec<_> =
        words.iter().take(instructions.len()).map(|it| format!("{it:08X}")).collect();
    let instructions: Vec<_> = instructions.iter().map(Instruction::to_string).collect();
    output::json(&json!({ "words": words, "instructions": instructions }))
}

impl Assemble {
    pub fn run(self) -> Result<(), Failure> {
        let program: Program = parse_file(&self.file, SMALL_FILE, str::parse)?;
        let words = program.words();
        if let Some(path) = &self.output {
            output::file(path, |out| {
                words.iter().try_for_each(|it| out.write_all(&it.to_le_bytes()))
            })?;
        }
        match (self.json, self.output) {
            (true, _) => print_json(&words, program.instructions()),
            (false, Some(_)) => Ok(()),
            (false, None) => {
                output::with(|out| words.iter().try_for_each(|it| writeln!(out, "{it:08X}")))
            }
        }
    }
}

fn hex_words<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Vec<u32>, String> {
    let is_separator = |it: char| it.is_whitespace() || matches!(it, ',' | ';');
    let word = |(index, text): (usize, &str)| {
        u32::from_str_radix(text.to_lowercase().trim_start_matches("0x"), 16)
            .map_err(|_| format!("word {index}: `{text:.40}` is not up to eight hex digits"))
    };
    texts
        .flat_map(|it| it.split(is_separator))
        .filter(|it| !it.is_empty())
        .enumerate()
        .map(word)
        .collect()
}

fn words_in(bytes: &[u8]) -> Result<Vec<u32>, String> {
    match (xpu::files::decode_text(bytes), bytes.as_chunks()) {
        // The word of EXIT has zero bytes, so no binary program passes for text.
        (Ok(text), _) => hex_words(text.lines().filter_map(|it| it.split('#').next())),
        (_, (words, [])) => Ok(words.iter().map(|&word| u32::from_le_bytes(word)).collect()),
        _ => Err(format!("its {} bytes are not a whole number of 4-byte words", bytes.len())),
    }
}

impl Disassemble {
    pub fn run(self) -> Result<(), Failure> {
        let (words, instructions);
        if let Some(path) = &self.file {
            words = words_in(&read_file(path, SMALL_FILE)?).map_err(in_file(path))?;
            instructions =
                Program::from_words(&words).map_err(in_file(path))?.instructions().to_vec();
        } else {
            words = hex_words(self.words.iter().map(String::as_str)).map_err(Failure::usage)?;
            let decode = |(index, &word)| {
                Instruction::decode(word)
                    .map_err(|it| Failure::usage(format!("word {index}: {it}")))
            };
            instructions = words.iter().enumerate().map(decode).collect::<Result<_, _>>()?;
        }
        if self.json {
            return print_json(&words, &instructions);
        }
        output::with(|out| instructions.iter().try_for_each(|it| writeln!(out, "{it}")))
    }
}
