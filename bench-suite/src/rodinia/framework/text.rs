//! The originals' text formats, in which counts say how many numbers follow.

use std::path::{Path, PathBuf};

use xpu::files::table::{is_datum, shorten};

use crate::{Error, Result, read_bytes};

/// A text file, in UTF-8 or, with a byte-order mark, UTF-16.
#[derive(Debug)]
pub struct Text {
    path: PathBuf,
    text: String,
}

impl Text {
    /// Reads `path`.
    pub fn open(path: &Path) -> Result<Self> {
        Self::decode(path, &read_bytes(path)?)
    }

    /// Takes `bytes` as the contents of `path`.
    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Self> {
        let text = xpu::files::decode_text(bytes).map_err(Error::reading(path))?.into_owned();
        Ok(Self { path: path.to_owned(), text })
    }

    /// Every field, title lines included.
    pub fn all(&self) -> Fields<'_> {
        Fields { file: self, start: 0, at: 0, end: self.text.len(), is_line: false }
    }

    /// The fields after any title lines, which are those that do not start with a number.
    pub fn data(&self) -> Fields<'_> {
        let first = self.all().lines().find(|line| { *line }.word().is_some_and(is_datum));
        let at = first.map_or(self.text.len(), |line| line.at);
        Fields { start: at, at, ..self.all() }
    }

    /// The same, for a format whose counts would show a lost or a split number. An empty cell is
    /// refused, and so are commas that may be decimal marks.
    pub fn fields(&self) -> Result<Fields<'_>> {
        let fields = self.data();
        if memchr::memchr2(b',', b';', fields.text().as_bytes()).is_none() {
            return Ok(fields);
        }
        let lines =
            || fields.lines().map(|line| (line, line.text().split('#').next().unwrap_or_default()));
        let has_gap = |text: &str| {
            let mut cells = text.trim_end_matches([',', ';', ' ', '\t', '"']).split([',', ';']);
            cells.any(|cell| cell.trim_matches([' ', '\t', '"']).is_empty())
        };
        if let Some((line, _)) = lines().find(|(_, text)| has_gap(text)) {
            return Err(line.error("a cell is empty; fill it in"));
        }
        // Pairs such as `3,4` are the edges of a graph, unless another separator stands beside them.
        let has_both = |text: &str| {
            let is_between_digits =
                |three: &[u8]| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9']);
            text.as_bytes().windows(3).any(is_between_digits)
                && text.trim().contains([' ', '\t', ';', '"'])
        };
        match lines().find(|(_, text)| has_both(text)) {
            Some((line, _)) => {
                Err(line.error("a comma here may be part of a number; write 1234.5"))
            }
            None => Ok(fields),
        }
    }

    #[cold]
    fn error_at(&self, offset: usize, problem: impl Into<String>) -> Error {
        let before = &self.text[..offset];
        let line = 1 + before.matches('\n').count();
        Error::malformed(&self.path, format!("line {line}"), problem)
    }
}

/// A position in a [`Text`] or in one of its lines.
///
/// Fields are separated by blanks, line ends, commas or semicolons, and may be quoted. A `#` at
/// the start of a field begins a comment. Each `what` names a field in errors, as in `the source`.
#[derive(Debug, Clone, Copy)]
pub struct Fields<'a> {
    file: &'a Text,
    /// Where the last field began.
    start: usize,
    at: usize,
    end: usize,
    is_line: bool,
}

static IS_SEPARATOR: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 256 {
        table[byte] = matches!(byte as u8, 0..=b' ' | b',' | b';' | b'"');
        byte += 1;
    }
    table
};

impl<'a> Fields<'a> {
    /// The next field as it stands.
    #[inline]
    pub fn word(&mut self) -> Option<&'a str> {
        if self.is_empty() {
            return None;
        }
        self.start = self.at;
        self.skip_while(|byte| !IS_SEPARATOR[usize::from(byte)]);
        Some(&self.file.text[self.start..self.at])
    }

    /// Whether no field is left.
    #[inline]
    pub fn is_empty(&mut self) -> bool {
        loop {
            self.skip_while(|byte| IS_SEPARATOR[usize::from(byte)]);
            match self.file.text.as_bytes()[..self.end].get(self.at) {
                Some(b'#') if !self.is_at_fault() => self.skip_while(|byte| byte != b'\n'),
                next => return next.is_none(),
            }
        }
    }

    /// The next field as a number.
    #[inline]
    pub fn number<T: Number>(&mut self, what: &str) -> Result<T> {
        let word = self.word();
        word.and_then(T::parse).ok_or_else(|| self.unexpected(word, what, T::KIND))
    }

    /// The next field as a count of things that have `fields_each` fields and are yet to come.
    /// A count that the rest of the file cannot hold is refused, so it is safe to allocate.
    pub fn count(&mut self, what: &str, fields_each: usize) -> Result<usize> {
        let count = self.number::<u32>(what)? as usize;
        if count.saturating_mul(fields_each) > (self.file.text.len() - self.at) / 2 {
            return Err(self.error(format!("{what} is {count}, more than the file holds")));
        }
        Ok(count)
    }

    /// The next `count` fields as numbers.
    pub fn numbers<T: Number>(&mut self, count: usize, what: &str) -> Result<Vec<T>> {
        let mut numbers = Vec::with_capacity(count.min(self.text().len().div_ceil(2)));
        for read in 0..count {
            if self.is_empty() {
                let unit = self.unit();
                let problem =
                    format!("the {unit} ends after {read} of {count} numbers, before {what}");
                return Err(self.error(problem));
            }
            numbers.push(self.number(what)?);
        }
        Ok(numbers)
    }

    /// How many fields are left.
    pub fn remaining(mut self) -> usize {
        std::iter::from_fn(|| self.word()).count()
    }

    /// Fails if a field is left.
    pub fn finish(mut self) -> Result<()> {
        let Some(word) = self.word() else { return Ok(()) };
        Err(self.error(format!("the {} should end before `{}`", self.unit(), shorten(word))))
    }

    /// The remaining lines that have fields.
    pub fn lines(mut self) -> impl Iterator<Item = Fields<'a>> {
        std::iter::from_fn(move || {
            if self.is_empty() {
                return None;
            }
            let (at, rest) = (self.at, self.text().as_bytes());
            self.at += memchr::memchr(b'\n', rest).unwrap_or(rest.len());
            Some(Fields { start: at, at, end: self.at, is_line: true, ..self })
        })
    }

    /// The remaining text, unsplit.
    pub fn text(&self) -> &'a str {
        &self.file.text[self.at..self.end]
    }

    /// An error at the line of the last field read.
    pub fn error(&self, problem: impl Into<String>) -> Error {
        self.file.error_at(self.start, problem)
    }

    #[inline]
    fn skip_while(&mut self, skips: impl Fn(u8) -> bool) {
        let rest = &self.file.text.as_bytes()[self.at..self.end];
        self.at += rest.iter().position(|&byte| !skips(byte)).unwrap_or(rest.len());
    }

    #[cold]
    fn unexpected(&self, word: Option<&str>, what: &str, kind: &str) -> Error {
        self.error(match word {
            Some(word) => format!("expected {what} ({kind}), found `{}`", shorten(word)),
            None => format!("the {} ends before {what}", self.unit()),
        })
    }

    /// Whether a spreadsheet's `#N/A` or the like is next, which must not pass for a comment.
    fn is_at_fault(&self) -> bool {
        let word = self.text().split(|it: char| it.is_ascii() && IS_SEPARATOR[it as usize]).next();
        word.is_some_and(|word| word.contains(char::is_alphabetic) && is_datum(word))
    }

    fn unit(&self) -> &'static str {
        if self.is_line { "line" } else { "file" }
    }
}

/// A type that a field can be read as.
pub trait Number: Sized {
    /// What its values are, for an error.
    const KIND: &'static str;

    /// The value of `word`, if it has a finite one of this type.
    fn parse(word: &str) -> Option<Self>;
}

macro_rules! numbers {
    (whole: $($whole:ty = $kind:literal),*; real: $($real:ty),*) => {
        $(impl Number for $whole {
            const KIND: &'static str = $kind;

            #[inline]
            fn parse(word: &str) -> Option<Self> {
                // Spreadsheets and NumPy write whole numbers as 12.0 or 1.2e+01.
                let as_real = || word.parse().ok().filter(|&it: &f64| it == f64::from(it as Self));
                word.parse().ok().or_else(|| Some(as_real()? as Self))
            }
        })*
        $(impl Number for $real {
            const KIND: &'static str = "a finite number";

            #[inline]
            fn parse(word: &str) -> Option<Self> {
                word.parse().ok().filter(|it: &Self| it.is_finite())
            }
        })*
    };
}

numbers! {
    whole: u8 = "a whole number from 0 to 255", u32 = "a whole number, not negative",
        i32 = "a whole number";
    real: f32, f64
}
