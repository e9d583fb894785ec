//! A table's text as rows of cells, and the separator that makes it so.

use std::borrow::Cow;

use csv::{ReaderBuilder, StringRecord};

use super::cell::{Decimal, is_datum, is_number};
use super::{Error, Options};

/// The rows from which a table's form is taken. Every later one is held to it.
pub(super) const SAMPLE: usize = 100;

/// What lies between cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Separator {
    /// `,`
    Comma,
    /// `;`
    Semicolon,
    /// One tab.
    Tab,
    /// `|`
    Bar,
    /// Any number of spaces and tabs.
    Blank,
    /// Any number of those and commas.
    BlankOrComma,
}

pub(super) struct Records<'a> {
    text: Cow<'a, str>,
    pub separator: Separator,
}

#[derive(Clone, Default)]
pub(super) struct Row {
    record: StringRecord,
    has_empty_cells: bool,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, separator: Separator) -> Self {
        let as_blanks: &[char] = match separator {
            Separator::Blank => &['\t'],
            Separator::BlankOrComma => &['\t', ','],
            _ => &[],
        };
        let has_any = as_blanks.iter().any(|&it| text.contains(it));
        Self {
            text: if has_any { text.replace(as_blanks, " ").into() } else { text.into() },
            separator,
        }
    }

    /// Calls `visit` for each row that is not blank, until it returns false.
    pub fn visit(&self, mut visit: impl FnMut(&Row) -> Result<bool, Error>) -> Result<(), Error> {
        let delimiter = match self.separator {
            Separator::Comma => b',',
            Separator::Semicolon => b';',
            Separator::Tab => b'\t',
            Separator::Bar => b'|',
            Separator::Blank | Separator::BlankOrComma => b' ',
        };
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        let mut reader = builder.from_reader(self.text.as_bytes());
        let mut row = Row { record: StringRecord::new(), has_empty_cells: delimiter != b' ' };
        let mut missing = None;
        // Valid text in memory, in rows of any length, has no way to fail.
        while reader.read_record(&mut row.record).unwrap_or_default() {
            let holds_rows = |cell: &str| {
                cell.contains('\n') && cell.split([char::from(delimiter), '\n']).any(is_datum)
            };
            if row.record.as_slice().contains('\n') && row.record.iter().any(holds_rows) {
                return Err(
                    self.error(&row, "a quote that opens here takes in the next lines; close it")
                );
            }
            if row.cells().all(str::is_empty) {
                // That is how a table of one column says that a value is missing.
                if self.text[self.start(&row)..].starts_with("\"\"\n") {
                    missing = missing.or_else(|| Some(row.clone()));
                }
            } else if missing.is_some() && row.has_data() {
                break;
            } else if visit(&row)? {
                missing = None;
            } else {
                return Ok(());
            }
        }
        missing.map_or(Ok(()), |row| {
            Err(self.error(&row, "the cell is empty; fill it in or remove the row"))
        })
    }

    /// The first rows that are not comments.
    pub fn sample(&self) -> Result<Vec<Row>, Error> {
        let mut rows = Vec::new();
        self.visit(|row| {
            rows.extend((!self.is_comment(row)).then(|| row.clone()));
            Ok(rows.len() < SAMPLE)
        })?;
        Ok(rows)
    }

    /// A `#` begins a comment, unless it begins a label or a fault such as `#N/A` in a row of data.
    pub fn is_comment(&self, row: &Row) -> bool {
        let line = self.text[self.start(row)..].trim_start_matches([' ', '\t']);
        line.strip_prefix('#')
            .is_some_and(|rest| rest.starts_with([' ', '\t', '#']) || !row.has_data())
    }

    fn start(&self, row: &Row) -> usize {
        let after_last_row = row.record.position().map_or(0, |it| it.byte() as usize);
        self.text.len() - self.text[after_last_row..].trim_start_matches('\n').len()
    }

    pub fn line(&self, row: &Row) -> usize {
        1 + self.text[..self.start(row)].matches('\n').count()
    }

    pub fn error(&self, row: &Row, problem: impl Into<String>) -> Error {
        Error { line: self.line(row), column: None, problem: problem.into(), settings: Vec::new() }
    }
}

impl Row {
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(str::trim).filter(|cell| self.has_empty_cells || !cell.is_empty())
    }

    /// Its cells up to the last that is not empty.
    pub fn width(&self) -> usize {
        self.cells().zip(1..).filter(|(cell, _)| !cell.is_empty()).last().map_or(0, |(_, at)| at)
    }

    pub fn has_data(&self) -> bool {
        self.cells().any(is_datum)
    }
}

/// The separator that splits most of the first lines with digits into cells with a number.
pub(super) fn separator(text: &str, options: &Options) -> Result<Separator, Error> {
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim_start().starts_with("# "));
    let lines: Vec<_> = lines.filter(|(line, _)| !line.trim().is_empty()).take(SAMPLE).collect();
    let split = |line, separator| Records::new(line, separator).sample().unwrap_or_default().pop();
    let (data, titles): (Vec<_>, Vec<_>) = lines.iter().partition(|(line, _)| {
        line.split([' ', '\t', ',', ';', '|', '"']).any(|word| word.parse::<f64>().is_ok())
    });
    let splits_most = |separator, least_filled| {
        let rows = data.iter().filter_map(|&(line, _)| split(line, separator));
        let is_split =
            |row: &Row| row.cells().count() > 1 && row.width() >= least_filled && row.has_data();
        2 * rows.filter(is_split).count() > data.len()
    };
    let candidates = [Separator::Tab, Separator::Semicolon, Separator::Bar, Separator::Comma];
    let found = [2, 1]
        .into_iter()
        .find_map(|least| candidates.into_iter().find(|&it| splits_most(it, least)));
    let (Some(separator), Some(&(last, _))) = (found, data.last()) else {
        return Ok(Separator::Blank);
    };
    let row = split(last, separator).unwrap_or_default();

    let has_header =
        titles.iter().any(|&(line, _)| split(line, separator).is_some_and(|it| it.width() > 1));
    let with_commas =
        data.iter().flat_map(|(line, _)| line.split_whitespace()).filter(|it| it.contains(','));
    if separator == Separator::Comma && !has_header && with_commas.clone().all(is_number) {
        if options.decimal == Some(Decimal::Comma) {
            return Ok(Separator::Blank);
        }
        let word = with_commas.clone().next().unwrap_or_default();
        return Err(Error {
            line: data[0].1,
            column: None,
            problem: format!("the comma in `{word}` may separate two numbers, or be part of one"),
            settings: vec!["separator=comma".into(), "separator=blank".into()],
        });
    }
    let has_several =
        |cell: &str| cell.contains(' ') && cell.split(' ').all(|it| it.is_empty() || is_number(it));
    Ok(match separator {
        _ if has_header || !row.cells().any(has_several) => separator,
        Separator::Comma => Separator::BlankOrComma,
        Separator::Tab if !last.contains(',') => Separator::Blank,
        _ => separator,
    })
}
