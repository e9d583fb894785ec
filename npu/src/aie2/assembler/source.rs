//! Reads source text: comments, labels, constants, repetition and macros.

use std::collections::HashMap;

use super::expression::{Constants, evaluate, is_name};
use super::{Item, Packing, Row, error, parse};
use crate::{Generation, Result};

/// Limits far above what fits in program memory, which keep a runaway macro or `.rept` short.
const MAX_EXPANDED_BYTES: usize = 8 << 20;
const MAX_ITEMS: usize = 16_384;
const MAX_NESTING: usize = 32;

/// What `.include` can name. The assembler reads no files.
const LIBRARIES: [(&str, &str); 1] = [("\"fifo.s\"", include_str!("fifo.s"))];

#[derive(Clone)]
struct Line {
    number: usize,
    text: String,
}

#[derive(Clone)]
struct Macro {
    parameters: Vec<String>,
    body: Vec<Line>,
}

#[derive(Default)]
struct Reader {
    generation: Generation,
    constants: Constants,
    macros: HashMap<String, Macro>,
    items: Vec<Item>,
    packing: Packing,
    expanded_bytes: usize,
    macro_calls: usize,
}

pub(super) fn read(
    generation: Generation,
    source: &str,
    constants: Constants,
) -> Result<Vec<Item>> {
    let mut reader = Reader { generation, constants, ..Reader::default() };
    reader.spend(1, source.len())?;
    reader.block(&lines(source), 0)?;
    Ok(reader.items)
}

/// The lines without their comments.
fn lines(source: &str) -> Vec<Line> {
    let mut in_comment = false;
    let mut lines = Vec::new();
    let texts = source.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (index, mut rest) in texts.enumerate() {
        let mut text = String::new();
        while !rest.is_empty() {
            let mark = if in_comment { "*/" } else { "/*" };
            let (before, after) = rest.split_once(mark).map_or((rest, None), |(a, b)| (a, Some(b)));
            if !in_comment {
                let remark = before.split_once("//");
                text += remark.map_or(before, |(code, _)| code);
                if remark.is_some() || before.ends_with('/') && after.is_some() {
                    text = text.trim_end_matches('/').to_owned();
                    break;
                }
            }
            in_comment ^= after.is_some();
            rest = after.unwrap_or("");
        }
        if !text.trim().is_empty() {
            lines.push(Line { number: index + 1, text: text.trim().to_owned() });
        }
    }
    lines
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

fn arguments(text: &str) -> Vec<&str> {
    text.split(',').map(str::trim).filter(|argument| !argument.is_empty()).collect()
}

/// The index of the first of `ends` that belongs to no inner block.
fn block_end(lines: &[Line], ends: &[&str]) -> Option<usize> {
    let mut depth = 0;
    lines.iter().position(|line| {
        let word = first_word(&line.text).0.to_ascii_lowercase();
        let found = depth == 0 && ends.contains(&word.as_str());
        match word.as_str() {
            ".rept" | ".irp" | ".macro" | ".if" => depth += 1,
            ".endr" | ".endm" | ".endif" => depth -= 1,
            _ => {}
        }
        found
    })
}

impl Reader {
    fn spend(&mut self, line: usize, bytes: usize) -> Result<()> {
        self.expanded_bytes = self.expanded_bytes.saturating_add(bytes).saturating_add(16);
        if self.expanded_bytes > MAX_EXPANDED_BYTES || self.items.len() > MAX_ITEMS {
            let reason = format!(
                "the source expands to more than {MAX_ITEMS} instructions or {} MiB of text, \
                 far more than a core holds; loop instead",
                MAX_EXPANDED_BYTES >> 20
            );
            return Err(error(line, reason));
        }
        Ok(())
    }

    fn block(&mut self, mut lines: &[Line], nesting: usize) -> Result<()> {
        while let Some((line, rest)) = lines.split_first() {
            lines = rest;
            self.spend(line.number, line.text.len())?;
            if nesting > MAX_NESTING {
                return Err(error(
                    line.number,
                    format!("blocks nest more than {MAX_NESTING} deep"),
                ));
            }
            let mut text = line.text.as_str();
            while let Some((label, rest)) = text.split_once(':').filter(|(label, _)| is_name(label))
            {
                self.items.push(Item::Label(line.number, label.to_owned()));
                text = rest.trim();
            }
            let (word, rest) = first_word(text);
            let directive = word.to_ascii_lowercase();
            let closing = match directive.as_str() {
                ".rept" | ".irp" => ".endr",
                ".macro" => ".endm",
                ".if" => ".endif",
                _ => {
                    self.line(line.number, text, nesting)?;
                    continue;
                }
            };
            let end = block_end(lines, &[closing])
                .ok_or_else(|| error(line.number, format!("`{word}` has no `{closing}`")))?;
            self.spend(line.number, 16 * end)?;
            self.enclosed(line.number, &directive, rest, &lines[..end], nesting + 1)?;
            lines = &lines[end + 1..];
        }
        Ok(())
    }

    fn value(&self, line: usize, text: &str) -> Result<i64> {
        evaluate(text, &self.constants).map_err(|reason| error(line, reason))
    }

    fn enclosed(
        &mut self,
        line: usize,
        directive: &str,
        rest: &str,
        body: &[Line],
        nesting: usize,
    ) -> Result<()> {
        match directive {
            ".rept" => (0..self.value(line, rest)?).try_for_each(|_| {
                self.spend(line, 0)?;
                self.block(body, nesting)
            }),
            ".irp" => {
                let words = arguments(rest);
                let (name, values) = words
                    .split_first()
                    .ok_or_else(|| error(line, "write `.irp NAME, VALUE...`"))?;
                values
                    .iter()
                    .try_for_each(|value| self.expand(line, body, vec![(name, value)], nesting))
            }
            ".macro" => {
                let (name, parameters) = first_word(rest);
                let parameters = arguments(parameters).into_iter().map(str::to_owned).collect();
                self.macros.insert(name.to_owned(), Macro { parameters, body: body.to_vec() });
                Ok(())
            }
            _ => {
                let (taken, other) =
                    body.split_at(block_end(body, &[".else"]).unwrap_or(body.len()));
                let holds = self.value(line, rest)? != 0;
                self.block(if holds { taken } else { other.get(1..).unwrap_or(&[]) }, nesting)
            }
        }
    }

    /// Reads `body` with each `\name` replaced.
    fn expand(
        &mut self,
        line: usize,
        body: &[Line],
        mut values: Vec<(&str, &str)>,
        nesting: usize,
    ) -> Result<()> {
        self.spend(line, 0)?;
        values.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        let mut lines = Vec::new();
        for Line { number, text } in body {
            let mut parts = text.split('\\');
            let mut text = parts.next().unwrap_or("").to_owned();
            for part in parts {
                let known = values
                    .iter()
                    .find_map(|(name, value)| Some((*value, part.strip_prefix(name)?)));
                let (value, rest) = known.unwrap_or(("\\", part));
                self.spend(line, value.len() + rest.len())?;
                text.extend([value, rest]);
            }
            // A library's macro has no lines of its own in the user's source.
            lines.push(Line { number: if *number == 0 { line } else { *number }, text });
        }
        self.block(&lines, nesting)
    }

    fn line(&mut self, line: usize, text: &str, nesting: usize) -> Result<()> {
        let (word, rest) = first_word(text);
        if let Some(Macro { parameters, body }) = self.macros.get(word).cloned() {
            let values = arguments(rest);
            if values.len() != parameters.len() {
                return Err(error(line, format!("write `{word} {}`", parameters.join(", "))));
            }
            self.macro_calls += 1;
            let call = self.macro_calls.to_string();
            let values =
                parameters.iter().map(String::as_str).zip(values).chain([("@", call.as_str())]);
            return self.expand(line, &body, values.collect(), nesting + 1);
        }
        match word.to_ascii_lowercase().as_str() {
            // Labels are always aligned, and there is one section.
            "" | ".text" | ".globl" | ".p2align" => {}
            ".equ" | ".set" => {
                let definition = rest.split_once(',').filter(|(name, _)| is_name(name.trim()));
                let (name, value) =
                    definition.ok_or_else(|| error(line, "write `.equ NAME, VALUE`"))?;
                self.constants.insert(name.trim().to_owned(), self.value(line, value)?);
            }
            ".include" => {
                let library = LIBRARIES.iter().find(|(name, _)| *name == rest);
                let (_, text) =
                    library.ok_or_else(|| error(line, "only \"fifo.s\" can be included"))?;
                let lines: Vec<_> =
                    lines(text).into_iter().map(|own| Line { number: 0, ..own }).collect();
                self.block(&lines, nesting + 1)?;
            }
            ".error" => return Err(error(line, rest.trim_matches('"'))),
            ".noalias" => self.items.push(Item::NoAlias),
            ".packed" => self.packing = Packing::ByHand,
            ".verbatim" => self.packing = Packing::Verbatim,
            ".end" => self.packing = Packing::Scheduled,
            ".byte" => {
                let byte = |text| {
                    u8::try_from(self.value(line, text)?)
                        .map_err(|_| error(line, "a byte is 0 to 255"))
                };
                let data = arguments(rest).into_iter().map(byte).collect::<Result<_>>()?;
                self.items.push(Item::Row(Row {
                    line,
                    packing: Packing::Verbatim,
                    data,
                    ..Row::default()
                }));
            }
            _ if word.starts_with('.') => {
                return Err(error(line, format!("`{word}` is no directive, or closes no block")));
            }
            _ => self.instructions(line, text)?,
        }
        Ok(())
    }

    fn instructions(&mut self, line: usize, text: &str) -> Result<()> {
        let mut row = Row { line, packing: self.packing, ..Row::default() };
        for part in text.split(';').map(str::trim).filter(|part| !part.is_empty()) {
            if part.eq_ignore_ascii_case("nop") {
                row.padded = true;
            } else {
                let statement = parse::statement(self.generation, line, part, &self.constants);
                row.statements.push(statement.map_err(|reason| error(line, reason))?);
            }
        }
        let item = match (self.packing, row.statements.len()) {
            (Packing::Scheduled, 1) => Item::Instruction(row.statements.remove(0)),
            (Packing::Scheduled, 2..) => {
                let reason = "this line is a bundle: put hand-packed code between `.packed` and `.end`, \
                              or write one instruction a line";
                return Err(error(line, reason));
            }
            _ => Item::Row(row),
        };
        self.items.push(item);
        Ok(())
    }
}
