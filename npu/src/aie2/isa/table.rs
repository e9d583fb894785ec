//! Expands a generation's `instructions.txt` into encodings.
//!
//! A row is `syntax | bits | meaning | what else it touches`, and [`Meaning`] explains the third.
//!
//! | Notation | Stands for |
//! |---|---|
//! | `r:d>2` | an operand of register class `r`, coded in the bits `d`, written in cycle 2 |
//! | `cm:a<3` | read in cycle 3; with no mark, read in cycle 1 |
//! | `r29:i` | a fixed register, in the part that the letter names |
//! | `#s:i` | a signed number; `#u` is unsigned and `#n` always negative |
//! | `-` | a bit that is ignored; bits run from the highest down |
//! | `step=32` | the unit of the row's number |
//! | `memory<5` | memory is read in cycle 5; `memory>5`, written |
//!
//! A line that starts with `{name}` adds `text | bits | second text | third text` to a set, and a
//! row that names sets stands for every combination of their members. `{name}` is the bits in the
//! column of bits and the text elsewhere; `{name'}`, `{name''}` and `{name#}` are the second text,
//! the third text and the bits. An operand of class `d` or `d3` puts `.2d` or `.3d` into the
//! mnemonic, at its `@` or else after its first word.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use super::classes::select;
use super::meaning::Meaning;
use super::{Action, Register};
use crate::Generation;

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

    pub fn bits(self, generation: Generation) -> u32 {
        [[21, 16, 21, 20, 22, 42, 26], [20, 17, 20, 20, 22, 42, 26]][generation as usize]
            [self as usize]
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
    /// A FIFO's pointer, content and count; then, if there is one, what the pointer moves by.
    Fifo { pointer: usize },
}

/// One way to fill a slot.
#[derive(Debug)]
pub(crate) struct Encoding {
    pub generation: Generation,
    pub slot: Slot,
    pub mnemonic: String,
    /// The mnemonic without `.2d` or `.3d`.
    pub operation: String,
    pub meaning: Meaning,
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
    pub fn action(&self) -> Action {
        self.meaning.action
    }
}

/// Every encoding of a generation, slot by slot, each slot's starting with its no-op.
pub(crate) fn encodings(generation: Generation) -> &'static [Encoding] {
    static TABLES: [LazyLock<Vec<Encoding>>; 2] = [
        LazyLock::new(|| Table::read(Generation::Npu1, include_str!("aie2/instructions.txt"))),
        LazyLock::new(|| Table::read(Generation::Npu2, include_str!("aie2p/instructions.txt"))),
    ];
    &TABLES[generation as usize]
}

/// The encodings of one slot.
pub(super) fn encodings_in(generation: Generation, slot: Slot) -> &'static [Encoding] {
    let all = encodings(generation);
    &all[all.partition_point(|it| it.slot < slot)..all.partition_point(|it| it.slot <= slot)]
}

#[derive(Default)]
struct Table<'a> {
    generation: Generation,
    sets: HashMap<&'a str, Vec<[&'a str; 4]>>,
    classes: HashMap<(String, u32), Values>,
    encodings: Vec<Encoding>,
}

impl<'a> Table<'a> {
    fn read(generation: Generation, text: &'a str) -> Vec<Encoding> {
        let mut table = Self { generation, ..Self::default() };
        let mut slot = Slot::Alu;
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
            let mut parts = line.split('|').map(str::trim);
            let columns @ [syntax, bits, second, third] =
                [(); 4].map(|()| parts.next().unwrap_or(""));
            if let Some(next) = Slot::named(line.trim_matches(['[', ']'])) {
                slot = next;
            } else if let Some((name, text)) =
                syntax.strip_prefix('{').and_then(|s| s.split_once('}'))
                && !bits.contains('{')
            {
                table.sets.entry(name).or_default().push([text.trim(), bits, second, third]);
            } else {
                table.expand(slot, columns.map(str::to_owned));
            }
        }
        table.encodings.sort_by_key(|encoding| encoding.slot);
        table.encodings
    }

    fn expand(&mut self, slot: Slot, columns: [String; 4]) {
        let Some(name) = columns.iter().find_map(|column| column.split(['{', '}']).nth(1)) else {
            let [syntax, bits, meaning, extra] = &columns;
            let encoding = self.encoding(slot, syntax, &bits.replace(' ', ""), meaning, extra);
            return self.encodings.push(encoding);
        };
        let name = name.trim_end_matches(['\'', '#']);
        let marks = ["", "#", "'", "''"].map(|mark| format!("{{{name}{mark}}}"));
        for member in self.sets[name].clone() {
            let mut filled = columns.clone();
            filled[1] = filled[1].replace(&marks[0], member[1]);
            for (mark, text) in marks.iter().zip(member) {
                for column in filled.iter_mut().filter(|column| column.contains(mark)) {
                    *column = column.replace(mark, text);
                }
            }
            self.expand(slot, filled);
        }
    }

    fn encoding(
        &mut self,
        slot: Slot,
        syntax: &str,
        pattern: &str,
        meaning: &str,
        extra: &str,
    ) -> Encoding {
        assert_eq!(
            pattern.len(),
            slot.bits(self.generation) as usize,
            "the table's row for `{syntax}`"
        );
        let (operation, text) = syntax.split_once(' ').unwrap_or((syntax, ""));
        let dimensions = [(" d:", ".2d"), (" d3:", ".3d")]
            .iter()
            .find_map(|(class, suffix)| text.contains(class).then_some(*suffix));
        let after_first_word = operation.split_at(operation.find('.').unwrap_or(operation.len()));
        let (stem, rest) = operation.split_once('@').unwrap_or(after_first_word);
        let mut encoding = Encoding {
            generation: self.generation,
            slot,
            mnemonic: [stem, dimensions.unwrap_or(""), rest].concat(),
            operation: [stem, rest].concat(),
            meaning: Meaning::read(meaning).unwrap_or_else(|| panic!("the meaning of `{syntax}`")),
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
            let word = part.split(['.', '+']).next().unwrap_or(part).trim_end_matches(PUNCTUATION);
            let mut literal = part;
            if let Some(field) = self.field(word, pattern, step) {
                encoding.syntax.push(Piece::Operand(encoding.operands.len()));
                encoding.operands.push(field);
                literal = &part[word.len()..];
            } else if part == "[" {
                let pointer = encoding.operands.len();
                encoding.addressing = Some(match text.contains("],") {
                    _ if text.contains("f:") => Addressing::Fifo { pointer },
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
        let (class, letter) = name.rsplit_once(':').unwrap_or((name, " "));
        let letter = letter.chars().next()?;
        let mask = positions(pattern, letter);
        if mask == 0 {
            let values = Values::Registers([Some(Register::named(class)?)].into());
            return Some(Field { letter, mask, values, written, cycle });
        }
        let width = mask.count_ones();
        let values = match class {
            "#u" => Values::Numbers { lowest: 0, step },
            "#s" => Values::Numbers { lowest: -(step << (width - 1)), step },
            "#n" => Values::Numbers { lowest: -(step << width), step },
            _ => {
                let registers =
                    (0..1 << width).map(|code| select(self.generation, class, code, width));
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
