//! Matches an instruction's text with a row of the table.

use super::Statement;
use super::expression::{Constants, evaluate, is_name};
use crate::Generation;
use crate::aie2::isa::{
    Encoding, Field, File, Instruction, Operand, Piece, Register, Values, encodings,
};

pub(super) fn statement(
    generation: Generation,
    line: usize,
    text: &str,
    constants: &Constants,
) -> Result<Statement, String> {
    let (mnemonic, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let named = || {
        encodings(generation).iter().filter(|known| known.mnemonic.eq_ignore_ascii_case(mnemonic))
    };
    let words = split(rest);
    for encoding in named() {
        let Some(texts) = operand_texts(encoding, &words) else { continue };
        let mut label = None;
        let mut operands = Vec::new();
        for (field, text) in encoding.operands.iter().zip(texts) {
            operands.push(match (register(field, text), text.trim_start_matches('#').trim()) {
                (Some(register), _) => register,
                (_, name)
                    if field.mask.count_ones() >= 20
                        && is_name(name)
                        && !constants.contains_key(name) =>
                {
                    label = Some(name.to_owned());
                    Operand::Number(0)
                }
                (_, expression) => number(field, evaluate(expression, constants)?, mnemonic)?,
            });
        }
        let instruction = Instruction { encoding, operands };
        return match instruction.encode() {
            Some(_) => Ok(Statement { line, instruction, label }),
            None if encoding.addressing.is_some() => {
                Err("a load FIFO is [p0, lf0, r24] or [p1, lf1, r25]".into())
            }
            None => Err(format!(
                "`{mnemonic}` writes the first accumulator that it reads: name it twice"
            )),
        };
    }
    let forms: Vec<_> = named().map(form).collect();
    if forms.is_empty() {
        return Err(unknown_mnemonic(generation, mnemonic));
    }
    Err(format!("`{text}` has none of the forms of `{mnemonic}`:\n    {}", forms.join("\n    ")))
}

fn unknown_mnemonic(generation: Generation, mnemonic: &str) -> String {
    let stem = |name: &str| name.split('.').next().unwrap_or("").to_ascii_lowercase();
    let mut relatives: Vec<_> =
        encodings(generation).iter().map(|known| known.operation.as_str()).collect();
    relatives.retain(|name| stem(name) == stem(mnemonic));
    relatives.sort_unstable();
    relatives.dedup();
    match relatives.is_empty() {
        true => format!("`{mnemonic}` is no {} instruction or macro", generation.core_name()),
        false => format!(
            "`{mnemonic}` is no {} instruction; there are {}",
            generation.core_name(),
            relatives.join(", ")
        ),
    }
}

/// Operands, and the commas and brackets between them.
fn split(text: &str) -> Vec<&str> {
    const MARKS: [char; 3] = [',', '[', ']'];
    let parts = text.split_inclusive(MARKS).flat_map(|part| {
        let (word, mark) = part.split_at(part.trim_end_matches(MARKS).len());
        let word = word.trim();
        // A register may have a suffix, as in `r0.fx2flt` and `r31++`.
        let suffix = word.find(['.', '+']).filter(|_| !word.starts_with('#'));
        let (word, suffix) = word.split_at(suffix.unwrap_or(word.len()));
        [word, suffix, mark]
    });
    parts.filter(|word| !word.is_empty()).collect()
}

/// The text of each operand, if the words have this encoding's shape and registers.
fn operand_texts<'a>(encoding: &Encoding, words: &[&'a str]) -> Option<Vec<&'a str>> {
    let mut words = words.iter().copied();
    let mut texts = Vec::new();
    for piece in &encoding.syntax {
        match piece {
            Piece::Text(text) => {
                for expected in split(text) {
                    words.next().filter(|word| word.eq_ignore_ascii_case(expected))?;
                }
            }
            Piece::Operand(index) => {
                let field = &encoding.operands[*index];
                texts.push(words.next().filter(|word| match field.values {
                    Values::Registers(_) => register(field, word).is_some(),
                    Values::Numbers { .. } => word.starts_with('#'),
                })?);
            }
        }
    }
    words.next().is_none().then_some(texts)
}

fn register(field: &Field, name: &str) -> Option<Operand> {
    let named = Register::named(name)?;
    // The two kinds of walk share their names.
    let alike =
        if named.file == File::Walk2 { Register { file: File::Walk3, ..named } } else { named };
    [named, alike].map(Operand::Register).into_iter().find(|own| field.encode(*own).is_some())
}

fn number(field: &Field, value: i64, mnemonic: &str) -> Result<Operand, String> {
    let whole_word = field.mask.count_ones() == 32 && u32::try_from(value).is_ok();
    let operand = Operand::Number(if whole_word { (value as i32).into() } else { value });
    if field.encode(operand).is_some() {
        return Ok(operand);
    }
    let remedy =
        if mnemonic.starts_with("mov") { "`movxm` takes 32 bits" } else { "use a register" };
    Err(format!(
        "{value} does not fit `{mnemonic}`, which takes {} here; {remedy}",
        describe(field)
    ))
}

fn form(encoding: &Encoding) -> String {
    let pieces = encoding.syntax.iter().map(|piece| match piece {
        Piece::Text(text) => text.clone(),
        Piece::Operand(index) => describe(&encoding.operands[*index]),
    });
    format!("{} {}", encoding.mnemonic, pieces.collect::<String>())
}

fn describe(field: &Field) -> String {
    match &field.values {
        Values::Numbers { lowest, step } => {
            let highest = lowest + (step << field.mask.count_ones()) - step;
            let steps = if *step > 1 { format!(" by {step}") } else { String::new() };
            format!("<#{lowest} to #{highest}{steps}>")
        }
        Values::Registers(registers) => {
            let names: Vec<_> = registers.iter().flatten().map(Register::to_string).collect();
            let mut families: Vec<_> =
                names.iter().map(|name| name.trim_end_matches(char::is_numeric)).collect();
            families.sort_unstable();
            families.dedup();
            match (names.as_slice(), families.len()) {
                ([only], _) => only.clone(),
                ([first, .., last], count) if count == 1 || first.contains(':') => {
                    format!("<{first} to {last}>")
                }
                (_, ..10) => format!("<{}>", families.join("|")),
                _ => "<scalar register>".into(),
            }
        }
    }
}
