//! Expands `instructions.txt`, whose header explains its notation, into encodings.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use super::registers::{Register, select};

/// A place in a bundle. `Lng` fills both `Alu` and `Mv`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Slot {
    Lda,
    Ldb,
    St,
    Alu,
    Mv,
    Lng,
    Vec,
}

impl Slot {
    pub const ALL: [Self; 7] =
        [Self::Lda, Self::Ldb, Self::St, Self::Alu, Self::Mv, Self::Lng, Self::Vec];

    pub fn name(self) -> &'static str {
        ["lda", "ldb", "st", "alu", "mv", "lng", "vec"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|slot| slot.name() == name)
    }

    pub fn bits(self) -> u32 {
        [21, 16, 21, 20, 22, 42, 26][self as usize]
    }
}

/// What an operand field can hold.
#[derive(Clone, Debug)]
pub(crate) enum Values {
    /// The register for each code.
    Registers(Arc<[Option<Register>]>),
    /// Multiples of `step` from `lowest` on, as many as the field has codes.
    Numbers { lowest: i64, step: i64 },
}

/// An operand, or a register that an instruction touches without naming it.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    /// Its letter in the table.
    pub letter: char,
    /// The bits that code it.
    pub mask: u64,
    pub values: Values,
    pub written: bool,
    /// When it is read or written; an instruction issues in cycle 1.
    pub cycle: u8,
}

/// A part of an instruction's operand text.
#[derive(Clone, Debug)]
pub(crate) enum Piece {
    Text(String),
    Operand(usize),
}

/// How the operands from the pointer on make an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Addressing {
    /// The pointer, plus an offset if one follows.
    Offset { pointer: usize },
    /// The pointer, which then moves by the next operand.
    PostModify { pointer: usize },
}

/// One way to fill a slot.
#[derive(Debug)]
pub(crate) struct Encoding {
    pub slot: Slot,
    pub mnemonic: String,
    /// The mnemonic without `.2d` or `.3d`.
    pub operation: String,
    pub syntax: Vec<Piece>,
    pub mask: u64,
    pub bits: u64,
    pub operands: Vec<Field>,
    pub implied: Vec<Field>,
    pub addressing: Option<Addressing>,
    /// The cycles in which it reads and writes memory.
    pub loads: Option<u8>,
    pub stores: Option<u8>,
}

impl Encoding {
    pub fn is_nop(&self) -> bool {
        self.mnemonic.starts_with("nop")
    }

    /// Whether the syntax has a fixed word such as `SS`.
    pub fn mentions(&self, word: &str) -> bool {
        self.syntax.iter().any(|piece| matches!(piece, Piece::Text(text) if text.contains(word)))
    }
}

/// Every encoding, each slot's starting with its no-op.
pub(crate) fn encodings() -> &'static [Encoding] {
    static TABLE: LazyLock<Vec<Encoding>> =
        LazyLock::new(|| Table::default().read(include_str!("instructions.txt")));
    &TABLE
}

type Columns<'a> = [&'a str; 3];

#[derive(Default)]
struct Table<'a> {
    sets: HashMap<&'a str, Vec<Columns<'a>>>,
    classes: HashMap<(String, u32), Values>,
    encodings: Vec<Encoding>,
}

impl<'a> Table<'a> {
    fn read(mut self, text: &'a str) -> Vec<Encoding> {
        let mut slot = Slot::Alu;
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
            let mut parts = line.split('|').map(str::trim);
            let [syntax, bits, extra] = [(); 3].map(|()| parts.next().unwrap_or(""));
            if let Some(next) = Slot::named(line.trim_matches(['[', ']'])) {
                slot = next;
            } else if let Some((name, text)) =
                syntax.strip_prefix('{').and_then(|s| s.split_once('}'))
                && !bits.contains('{')
            {
                self.sets.entry(name).or_default().push([text.trim(), bits, extra]);
            } else {
                self.expand(slot, syntax, bits, extra);
            }
        }
        self.encodings
    }

    fn expand(&mut self, slot: Slot, syntax: &str, bits: &str, extra: &str) {
        let Some(name) = bits.split(['{', '}']).nth(1) else {
            let encoding = self.encoding(slot, syntax, &bits.replace(' ', ""), extra);
            return self.encodings.push(encoding);
        };
        let (first, second) = (format!("{{{name}}}"), format!("{{{name}'}}"));
        for [text, code, second_text] in self.sets[name].clone() {
            let syntax = syntax.replace(&first, text).replace(&second, second_text);
            self.expand(slot, &syntax, &bits.replace(&first, code), extra);
        }
    }

    fn encoding(&mut self, slot: Slot, syntax: &str, pattern: &str, extra: &str) -> Encoding {
        assert_eq!(pattern.len(), slot.bits() as usize, "the table's row for `{syntax}`");
        let (operation, text) = syntax.split_once(' ').unwrap_or((syntax, ""));
        let dimensions = [(" d:", ".2d"), (" d3:", ".3d")]
            .iter()
            .find_map(|(class, suffix)| text.contains(class).then_some(*suffix));
        let (stem, rest) = operation.split_at(operation.find('.').unwrap_or(operation.len()));
        let mut encoding = Encoding {
            slot,
            mnemonic: [stem, dimensions.unwrap_or(""), rest].concat(),
            operation: operation.to_owned(),
            syntax: Vec::new(),
            mask: positions(pattern, '0') | positions(pattern, '1'),
            bits: positions(pattern, '1'),
            operands: Vec::new(),
            implied: Vec::new(),
            addressing: None,
            loads: None,
            stores: None,
        };

        let mut step = 1;
        for word in extra.split_whitespace() {
            match (word.strip_prefix("step="), timed(word)) {
                (Some(number), _) => step = number.parse().expect("a step is a number"),
                (_, ("memory", false, cycle)) => encoding.loads = Some(cycle),
                (_, ("memory", true, cycle)) => encoding.stores = Some(cycle),
                _ => encoding.implied.extend(self.field(word, pattern, 1)),
            }
        }

        const PUNCTUATION: [char; 4] = [' ', ',', '[', ']'];
        for part in text.split_inclusive(PUNCTUATION) {
            let word = part.trim_end_matches(PUNCTUATION);
            let mut literal = part;
            if let Some(field) = self.field(word, pattern, step) {
                encoding.syntax.push(Piece::Operand(encoding.operands.len()));
                encoding.operands.push(field);
                literal = &part[word.len()..];
            } else if part == "[" {
                let pointer = encoding.operands.len();
                encoding.addressing = Some(match text.contains("],") {
                    true => Addressing::PostModify { pointer },
                    false => Addressing::Offset { pointer },
                });
            }
            encoding.syntax.push(Piece::Text(literal.to_owned()));
        }
        encoding
    }

    fn field(&mut self, word: &str, pattern: &str, step: i64) -> Option<Field> {
        let (name, written, cycle) = timed(word);
        let Some((class, letter)) = name.split_once(':') else {
            let values = Values::Registers([Some(Register::named(name)?)].into());
            return Some(Field { letter: ' ', mask: 0, values, written, cycle });
        };
        let letter = letter.chars().next()?;
        let mask = positions(pattern, letter);
        let width = mask.count_ones();
        let values = match class {
            "#u" => Values::Numbers { lowest: 0, step },
            "#s" => Values::Numbers { lowest: -(step << (width - 1)), step },
            "#n" => Values::Numbers { lowest: -(step << width), step },
            _ => {
                let registers = (0..1 << width).map(|code| select(class, code, width));
                let known = self.classes.entry((class.to_owned(), width));
                known.or_insert_with(|| Values::Registers(registers.collect())).clone()
            }
        };
        Some(Field { letter, mask, values, written, cycle })
    }
}

/// Splits `name>2` into the name, whether it is written, and the cycle.
fn timed(word: &str) -> (&str, bool, u8) {
    match word.split_once(['<', '>']) {
        Some((name, cycle)) => (name, word.contains('>'), cycle.parse().expect("a cycle number")),
        None => (word, false, 1),
    }
}

fn positions(pattern: &str, letter: char) -> u64 {
    pattern.chars().fold(0, |mask, found| mask << 1 | u64::from(found == letter))
}
