//! Arrays of numbers from users' tables and `.npy` files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use xpu::files::npy;
use xpu::files::table::{Column, Table};

use super::Params;
use crate::input::LARGEST_FILE;
use crate::{Error, Result, read_bytes};

/// The numbers in a file, all finite and not yet rounded.
#[derive(Debug)]
pub struct Numbers {
    path: PathBuf,
    /// Their extent along each axis. A table has rows and columns, and no extent is 0.
    pub shape: Vec<usize>,
    /// The values in row-major order and, unless they came from a `.npy` file, their columns.
    pub table: Table,
}

impl Numbers {
    /// Reads a table or a `.npy` file.
    pub fn read(path: &Path, params: &mut Params) -> Result<Self> {
        Self::decode(path, &read_bytes(path)?, params)
    }

    /// Takes `bytes` as the contents of `path`.
    pub fn decode(path: &Path, bytes: &[u8], params: &mut Params) -> Result<Self> {
        if bytes.starts_with(npy::MAGIC) {
            return Self::from_npy(path, bytes);
        }
        let text = xpu::files::decode_text(bytes).map_err(Error::reading(path))?;
        let table = Table::parse(&text, &params.table_options()?).map_err(|error| {
            let settings = error.settings.iter().map(|it| format!("`--set {it}`"));
            let settings = settings.collect::<Vec<_>>().join(" or ");
            let add = if settings.is_empty() { "" } else { "; add " };
            Error::malformed(path, error.place(), format!("{}{add}{settings}", error.problem))
        })?;
        Ok(Self { path: path.to_owned(), shape: vec![table.rows(), table.columns.len()], table })
    }

    fn from_npy(path: &Path, bytes: &[u8]) -> Result<Self> {
        let array = npy::Array::from_reader(bytes, LARGEST_FILE).map_err(Error::reading(path))?;
        if array.dtype().is_complex() {
            return Err(Error::malformed(path, "its header", "complex numbers are not taken"));
        }
        let values = array.dtype().decode(array.bytes()).map(|it| it.re).collect();
        Self::new(path, array.shape().to_vec(), values)
    }

    /// Numbers from a format of the benchmark's own, which fill `shape`.
    pub fn new(path: &Path, shape: Vec<usize>, values: Vec<f64>) -> Result<Self> {
        if values.is_empty() {
            return Err(Error::malformed(path, "the end", "there are no numbers"));
        }
        if let Some(at) = values.iter().position(|it| !it.is_finite()) {
            let problem = format!("{} is not a finite number", values[at]);
            return Err(Error::malformed(path, format!("value {}", at + 1), problem));
        }
        Ok(Self { path: path.to_owned(), shape, table: Table { values, ..Table::default() } })
    }

    /// Whether they lie along one axis at most.
    pub fn is_list(&self) -> bool {
        self.shape.contains(&self.table.values.len()) || self.shape.is_empty()
    }

    /// Their extent along the last axis.
    pub fn width(&self) -> usize {
        self.shape.last().copied().unwrap_or(1)
    }

    /// The values in one column.
    pub fn column(&self, index: usize) -> impl Iterator<Item = f64> + Clone {
        self.table.values[index..].iter().step_by(self.width()).copied()
    }

    /// Whether the first of several columns counts the rows, from 0 or 1.
    pub fn has_row_numbers(&self) -> bool {
        let counts_from = |start| self.column(0).zip(start..).all(|(it, at)| it == f64::from(at));
        self.width() > 1 && (counts_from(0u32) || counts_from(1))
    }

    /// Keeps only these columns, in this order.
    pub fn keep_columns(&mut self, kept: &[usize]) {
        let rows = self.table.values.chunks(self.width());
        self.table.values = rows.flat_map(|row| kept.iter().map(|&at| row[at])).collect();
        self.shape = vec![self.table.values.len() / kept.len(), kept.len()];
        let all = std::mem::take(&mut self.table.columns);
        self.table.columns = kept.iter().filter_map(|&at| all.get(at).cloned()).collect();
        let kept: HashSet<_> = kept.iter().collect();
        let others = all.into_iter().enumerate().filter(|(at, _)| !kept.contains(at));
        self.table.left_out.extend(others.map(|(_, column)| column));
        self.table.left_out.sort_by_key(|it| it.number);
    }

    /// The refusal of a shape that is not `wanted`.
    pub fn misshapen(&self, wanted: &str) -> Error {
        let remedy = if self.table.columns.len() > 1 {
            "; `--set columns=LIST` chooses columns"
        } else {
            ""
        };
        self.error(format!("{} values are not {wanted}{remedy}", self.shape_text()))
    }

    /// An error about the numbers as a whole.
    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error::malformed(&self.path, "as a whole", problem)
    }

    /// Refuses numbers of which `f32` would lose the differences, unless rounding was asked for.
    pub fn check_differences(&self, params: &mut Params) -> Result<()> {
        let width = if self.is_list() { 1 } else { self.width() };
        let (mut ranges, mut worst) = (vec![[f64::MAX, f64::MIN]; width], (0.0, 0.0));
        for row in self.table.values.chunks(width) {
            for (&value, [least, most]) in row.iter().zip(&mut ranges) {
                (*least, *most) = (least.min(value), most.max(value));
                let error = (value - f64::from(value as f32)).abs();
                worst = if error > worst.0 { (error, value) } else { worst };
            }
        }
        let spread =
            ranges.iter().fold(0.0, |spread, [least, most]| f64::max(spread, most - least));
        self.check_rounding((spread > 0.0 && worst.0 > 1e-3 * spread).then_some(worst.1), params)
    }

    /// Refuses a number that `f32` would change before its point, or turn to 0, unless rounding was asked for.
    pub fn check_each(&self, params: &mut Params) -> Result<()> {
        let is_changed = |&value: &f64| {
            let is_usual = (f64::from(f32::MIN_POSITIVE)..16_777_216.0).contains(&value.abs());
            let rounded = value as f32;
            !is_usual && f64::from(rounded) != value && rounded.to_string().parse() != Ok(value)
        };
        self.check_rounding(self.table.values.iter().copied().find(is_changed), params)
    }

    fn check_rounding(&self, changed: Option<f64>, params: &mut Params) -> Result<()> {
        match (changed, params.may_round()?) {
            (Some(value), false) if (value as f32).is_finite() => Err(self.error(format!(
                "f32 would round {value:?} to {:?}; shift or scale the numbers, or add `--set round=yes`",
                f64::from(value as f32)
            ))),
            _ => Ok(()),
        }
    }

    /// The nearest `f32`s. The results will say what was read, and as `what`.
    pub fn into_f32(self, what: &str, params: &mut Params) -> Result<Vec<f32>> {
        let Table { values, columns, left_out, has_header, other_lines, has_decimal_commas } =
            &self.table;
        let rounded: Vec<_> = values.iter().map(|&it| it as f32).collect();
        if let Some(at) = rounded.iter().position(|it| it.is_infinite()) {
            return Err(self.error(format!("{:e} is too large for f32", values[at])));
        }
        if values.iter().all(|it| it.abs() < f64::from(f32::MIN_POSITIVE)) {
            self.check_each(params)?;
        }
        let is_exact = values.iter().zip(&rounded).all(|(&a, &b)| a == f64::from(b));
        let remarks = [
            Some(format!("{} {what}", self.shape_text())),
            (*has_header || !left_out.is_empty()).then(|| format!("from {}", listed(columns))),
            (!left_out.is_empty()).then(|| format!("without {}", listed(left_out))),
            has_header.then(|| "under a header".to_owned()),
            (*other_lines > 0).then(|| format!("past {other_lines} line(s) of titles or comments")),
            has_decimal_commas.then(|| "with decimal commas".to_owned()),
            (!is_exact).then(|| "rounded to f32".to_owned()),
        ];
        params.say_read(&self.path, &remarks.into_iter().flatten().collect::<Vec<_>>().join(", "));
        Ok(rounded)
    }

    fn shape_text(&self) -> String {
        let extents = self.shape.iter().map(usize::to_string);
        if self.is_list() {
            self.table.values.len().to_string()
        } else {
            extents.collect::<Vec<_>>().join(" x ")
        }
    }
}

fn listed(columns: &[Column]) -> String {
    let all = || columns.iter().map(Column::to_string).collect::<Vec<_>>().join(" ");
    match columns {
        [one] => format!("column {one}"),
        [first, _, _, _, _, _, _, _, .., last] => {
            format!("{} columns, {first} to {last}", columns.len())
        }
        _ => format!("columns {}", all()),
    }
}
