//! Tables of numbers, as spreadsheets and scripts save them.
//!
//! A row is data, a comment, or a title or header before the data. A column is numbers or labels.
//! The [`Table`] says what it passed over, and a file that can be read in two ways is an [`Error`]
//! that names the settings which decide.
//!
//! ```
//! use xpu_files::table::{Options, Table};
//!
//! let table = Table::parse("city;x;y\nNew York;1,5;2\nRome;9,5;3\n", &Options::default())?;
//! assert_eq!(table.values, [1.5, 2.0, 9.5, 3.0]);
//! assert_eq!(table.left_out[0].name, "city");
//! # Ok::<(), xpu_files::table::Error>(())
//! ```

mod cell;
mod layout;
mod records;

use std::fmt;
use std::io::{self, Write};

pub use cell::{Decimal, is_datum};
use layout::{Layout, Role};
pub use records::Separator;
use records::{Records, Row};

/// How to read a table. What is not given is taken from the file, where that leaves no doubt.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The lines to pass over first.
    pub skip: usize,
    /// What lies between cells.
    pub separator: Option<Separator>,
    /// The mark before a fraction.
    pub decimal: Option<Decimal>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// The columns to take, by name or from 1: `x,y`, `2-5`, `2-` or `all`. They keep the file's order.
    pub columns: Option<String>,
}

/// The numbers in a file, and what else was there.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// The numbers, row by row. All are finite.
    pub values: Vec<f64>,
    /// Their columns, at least one.
    pub columns: Vec<Column>,
    /// The columns of labels, those with only a heading, and those that were not chosen.
    pub left_out: Vec<Column>,
    /// Whether a row named the columns.
    pub has_header: bool,
    /// How many lines were titles or comments.
    pub other_lines: usize,
    /// Whether fractions followed a comma.
    pub has_decimal_commas: bool,
}

/// A column of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// Its place, from 1.
    pub number: usize,
    /// Its heading, or nothing.
    pub name: String,
}

/// Why a text is not a table of numbers, or not one table only.
#[derive(Clone, Debug)]
pub struct Error {
    /// The line, from 1.
    pub line: usize,
    /// The column, from 1.
    pub column: Option<usize>,
    /// What is wrong there.
    pub problem: String,
    /// Settings of which one may settle it, such as `header=yes`.
    pub settings: Vec<String>,
}

impl Table {
    /// Reads text whose lines end in a line feed, as [`decode_text`](crate::decode_text) gives it.
    pub fn parse(text: &str, options: &Options) -> Result<Self, Error> {
        let start: usize = text.split_inclusive('\n').take(options.skip).map(str::len).sum();
        read(&text[start..], options).map_err(|it| Error { line: it.line + options.skip, ..it })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.len() / self.columns.len().max(1)
    }
}

fn read(text: &str, options: &Options) -> Result<Table, Error> {
    let separator = options.separator.map_or_else(|| records::separator(text, options), Ok)?;
    let records = Records::new(text, separator);
    let layout = Layout::new(&records, options)?;
    let may_have_commas = match separator {
        Separator::Semicolon => true,
        Separator::Comma => text.contains('"'),
        _ => text.contains(','),
    };
    let decimal = match options.decimal {
        None if may_have_commas => decimal(&records, &layout)?,
        given => given.unwrap_or(Decimal::Point),
    };
    let (taken, others): (Vec<_>, Vec<_>) =
        layout.columns.iter().partition(|it| it.1 == Role::Number);
    let others = others
        .into_iter()
        .filter(|(column, role)| *role == Role::LeftOut || !column.name.is_empty());
    let mut table = Table {
        columns: taken.into_iter().map(|it| it.0.clone()).collect(),
        left_out: others.map(|it| it.0.clone()).collect(),
        has_header: layout.has_header,
        has_decimal_commas: decimal == Decimal::Comma,
        ..Table::default()
    };
    let other_lines = visit_data(&records, &layout, |row| {
        read_row(&records, &layout, row, decimal, &mut table.values).map(|()| true)
    })?;
    table.other_lines = options.skip + other_lines - usize::from(layout.has_header);
    Ok(table)
}

/// Visits the rows of data, and counts the others.
fn visit_data(
    records: &Records<'_>,
    layout: &Layout,
    mut visit: impl FnMut(&Row) -> Result<bool, Error>,
) -> Result<usize, Error> {
    let (mut comments, mut titles) = (0, 0);
    records.visit(|row| {
        if records.is_comment(row) {
            comments += 1;
        } else if titles < layout.titles {
            titles += 1;
        } else {
            return visit(row);
        }
        Ok(true)
    })?;
    Ok(comments + titles)
}

fn read_row(
    records: &Records<'_>,
    layout: &Layout,
    row: &Row,
    decimal: Decimal,
    values: &mut Vec<f64>,
) -> Result<(), Error> {
    let mut cells = row.cells();
    let is_first = values.is_empty() && !layout.has_header;
    let uneven = || {
        let problem = format!("this row has {} cells, not {}", row.width(), layout.columns.len());
        records.error(row, problem).set(is_first.then_some("skip=LINES"))
    };
    for (column, role) in &layout.columns {
        let cell = cells.next().or((*role == Role::Empty).then_some("")).ok_or_else(uneven)?;
        let refuse =
            |problem: String| Error { column: Some(column.number), ..records.error(row, problem) };
        let is_total = |word: &&str| cell.trim_end_matches(':').eq_ignore_ascii_case(word);
        match role {
            Role::Number if cell.is_empty() => {
                return Err(refuse("the cell is empty; fill it in or remove the row".into()));
            }
            Role::Number => values.push(decimal.parse(cell).ok_or_else(|| {
                let settings = is_first.then_some("header=yes").into_iter().chain(["columns=LIST"]);
                let settings =
                    settings.take(if layout.columns.len() > 1 { 2 } else { is_first.into() });
                refuse(format!("`{}` is not a finite number", shorten(cell))).set(settings)
            })?),
            Role::Empty if !cell.is_empty() => {
                return Err(refuse(format!(
                    "`{}` is in a column that is otherwise empty",
                    shorten(cell)
                )));
            }
            _ if ["total", "totals", "grand total"].iter().any(is_total) => {
                return Err(refuse("a row of totals would be read as data; remove it".into()));
            }
            _ => {}
        }
    }
    if cells.all(str::is_empty) { Ok(()) } else { Err(uneven()) }
}

/// The mark of the first number that has only one reading, which `1,234` has not.
fn decimal(records: &Records<'_>, layout: &Layout) -> Result<Decimal, Error> {
    let (mut found, mut doubt) = (None, None);
    visit_data(records, layout, |row| {
        for (cell, (column, _)) in
            row.cells().zip(&layout.columns).filter(|it| it.1.1 == Role::Number)
        {
            // Semicolons come from where a point groups thousands.
            let may_differ = cell.contains(',') || records.separator == Separator::Semicolon;
            match [Decimal::Point, Decimal::Comma].map(|it| it.parse(cell)) {
                [Some(_), None] => found = found.or(Some(Decimal::Point)),
                [None, Some(_)] => found = found.or(Some(Decimal::Comma)),
                [point, comma] if point != comma && may_differ && doubt.is_none() => {
                    let error =
                        records.error(row, format!("`{cell}` may be a fraction or thousands"));
                    doubt = Some(Error { column: Some(column.number), ..error });
                }
                _ => {}
            }
        }
        Ok(found.is_none())
    })?;
    match (found, doubt) {
        (None, Some(error)) => Err(error.set(["decimal=point", "decimal=comma"])),
        _ => Ok(found.unwrap_or(Decimal::Point)),
    }
}

/// The start of a cell, fit to show in a message.
pub fn shorten(cell: &str) -> String {
    cell.chars().take(40).flat_map(char::escape_debug).collect()
}

impl Error {
    fn set(self, settings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { settings: settings.into_iter().map(Into::into).collect(), ..self }
    }

    /// Its line and column, in words.
    pub fn place(&self) -> String {
        let column = self.column.map(|column| format!(", column {column}"));
        format!("line {}{}", self.line, column.unwrap_or_default())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let set = if self.settings.is_empty() { "" } else { "; set " };
        write!(f, "{}: {}{set}{}", self.place(), self.problem, self.settings.join(" or "))
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.is_empty() {
            self.number.fmt(f)
        } else {
            write!(f, "`{}`", shorten(&self.name))
        }
    }
}

/// Writes rows as CSV. Cells of text should pass through [`text_cell`].
pub fn write(out: &mut dyn Write, rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    // Through memory, because the csv crate hides the kind of an I/O error, such as a closed pipe.
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row)?;
    }
    out.write_all(&writer.into_inner().map_err(|error| error.into_error())?)
}

/// `text`, after an apostrophe if a spreadsheet would run it as a formula.
pub fn text_cell(text: &str) -> String {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}
