//! Which rows are titles, and which columns are numbers.

use std::collections::HashMap;

use super::cell::{Decimal, is_datum, is_number};
use super::records::{Records, Row, Separator};
use super::{Column, Error, Options};

/// Whether a heading is that of labels, even if they are numbers. Some are only in a first column.
fn heads_labels(name: &str, is_first: bool) -> bool {
    let lower = name.to_lowercase();
    ["#", "date", "id", "idx", "index", "unnamed: 0"].contains(&&*lower)
        || is_first && ["", "label", "name", "no", "no.", "row"].contains(&&*lower)
        || ["_id", " id", "-id"].iter().any(|end| lower.ends_with(end))
        || ["ID", "Id"]
            .iter()
            .any(|end| name.strip_suffix(end).is_some_and(|it| it.ends_with(char::is_lowercase)))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Number,
    LeftOut,
    Empty,
}

pub(super) struct Layout {
    /// The rows before the data, the header included.
    pub titles: usize,
    pub has_header: bool,
    pub columns: Vec<(Column, Role)>,
}

impl Layout {
    pub fn new(records: &Records<'_>, options: &Options) -> Result<Self, Error> {
        let rows = records.sample()?;
        let mut widths = HashMap::new();
        rows.iter()
            .filter(|row| row.has_data())
            .for_each(|row| *widths.entry(row.width()).or_insert(0) += 1);
        let usual = widths.into_iter().max_by_key(|&(width, count)| (count, width));
        let (Some((width, _)), Some(last)) = (usual, rows.last()) else {
            return Err(
                records.error(&rows.first().cloned().unwrap_or_default(), "there are no numbers")
            );
        };
        let starts_with_datum = |row: &Row| row.cells().next().is_some_and(is_datum);
        let is_title = |row: &&Row| {
            !row.has_data()
                || row.width() != width && !starts_with_datum(row) && starts_with_datum(last)
        };
        let mut titles = rows.iter().take_while(is_title).count();
        let is_blank_separated =
            matches!(records.separator, Separator::Blank | Separator::BlankOrComma);
        let mut header = rows[..titles].last().filter(|row| {
            !row.has_data() && (row.width() == width || row.width() > 1 && !is_blank_separated)
        });
        // Above one column, nothing else tells a heading from a value such as `about 1.5`.
        let is_quantity = |word: &str| is_number(word) && !word.parse().is_ok_and(is_year);
        if let Some(row) = rows[..titles].last().filter(|_| width == 1 && options.header.is_none())
            && row.cells().flat_map(str::split_whitespace).any(is_quantity)
        {
            return Err(records
                .error(row, "this row may be a heading, or a damaged value")
                .set(["header=yes"]));
        }
        header = header.or(rows[..titles].last().filter(|_| width == 1));
        match (header, options.header) {
            (Some(row), Some(false)) => return Err(records.error(row, "this row has no numbers")),
            (Some(row), _) if row.width() < width => {
                let problem =
                    format!("it names {} columns, and the rows have {width}", row.width());
                return Err(records
                    .error(row, problem)
                    .set([format!("skip={}", options.skip + records.line(row))]));
            }
            (None, wish) if wish.map_or_else(|| is_header(records, &rows[titles..]), Ok)? => {
                header = rows.get(titles);
                titles += 1;
            }
            _ => {}
        }

        let mut names: Vec<_> = header.iter().flat_map(|row| row.cells()).collect();
        let data: Vec<Vec<_>> = rows.iter().skip(titles).map(|row| row.cells().collect()).collect();
        // A heading of several words is still one column's.
        let joined = names.join(" ");
        if width == 1 && is_blank_separated {
            names = vec![&joined];
        }
        names.resize(
            width.max(if is_blank_separated { 0 } else { header.map_or(0, Row::width) }),
            "",
        );
        let mut columns: Vec<(Column, Role)> = Vec::new();
        let mut is_first = true;
        for (at, &name) in names.iter().enumerate() {
            let cells =
                data.iter().filter_map(|row| row.get(at).copied()).filter(|it| !it.is_empty());
            let is_label = header.is_some() && heads_labels(name, is_first);
            let role = match cells.clone().next() {
                None => Role::Empty,
                _ if is_label => Role::LeftOut,
                _ if cells.clone().any(is_number) || cells.clone().all(is_datum) => Role::Number,
                _ => Role::LeftOut,
            };
            is_first &= role == Role::Empty;
            columns.push((Column { number: at + 1, name: name.to_owned() }, role));
        }
        // One column alone labels nothing. A named one beside it counts, even if its values are lost.
        let mut filled =
            columns.iter_mut().filter(|(it, role)| *role != Role::Empty || !it.name.is_empty());
        if let (Some((_, role @ Role::LeftOut)), None) = (filled.next(), filled.next()) {
            *role = Role::Number;
        }
        let first = header.unwrap_or(&rows[0]);
        if let Some(list) = &options.columns {
            choose(list, &mut columns).map_err(|problem| records.error(first, problem))?;
        }
        if data.is_empty() || columns.iter().all(|(_, role)| *role != Role::Number) {
            return Err(records
                .error(first, "there is no column of numbers")
                .set(["columns=LIST"]));
        }
        Ok(Self { titles, has_header: header.is_some(), columns })
    }
}

/// Whether a first row with numbers names the columns. Years may, and so may a count from 0.
fn is_header(records: &Records<'_>, rows: &[Row]) -> Result<bool, Error> {
    let [first, second, ..] = rows else { return Ok(false) };
    let whole_numbers = |row: &Row| -> Option<Vec<i64>> {
        row.cells().filter(|cell| is_datum(cell)).map(|cell| cell.parse().ok()).collect()
    };
    let Some(numbers) = whole_numbers(first) else { return Ok(false) };
    let others: Vec<_> = rows[1..].iter().filter_map(whole_numbers).collect();
    let counts_from =
        |start, numbers: &[i64]| numbers.iter().copied().zip(start..).all(|(it, at)| it == at);
    let are_years = |numbers: &[i64]| numbers.iter().copied().all(is_year);
    let is_like_the_rest = others.contains(&numbers)
        || others.first().is_some_and(|it| counts_from(numbers.len() as i64, it));
    let may_be_names = counts_from(0, &numbers) && !is_like_the_rest
        || are_years(&numbers) && !others.iter().any(|it| are_years(it))
        || others.is_empty() && numbers.len() > 1 && numbers.is_sorted_by(|a, b| a < b);
    if !may_be_names {
        return Ok(false);
    }
    let heads_a_count =
        |(above, below): (&str, &str)| !is_datum(above) && Decimal::Point.parse(below).is_some();
    if first.cells().zip(second.cells()).take(1).any(heads_a_count) {
        return Ok(true);
    }
    Err(records
        .error(first, "this row may be data, or the columns' names")
        .set(["header=no", "header=yes"]))
}

fn is_year(number: i64) -> bool {
    (1800..2200).contains(&number)
}

/// Takes the columns of a list such as `x,y`, `2-5`, `2-` or `all`, and leaves out the others.
fn choose(list: &str, columns: &mut [(Column, Role)]) -> Result<(), String> {
    let count = columns.len();
    let mut chosen = vec![false; count];
    for item in list.split(',').map(str::trim) {
        let named: Vec<_> =
            columns.iter().filter(|(it, _)| it.name.eq_ignore_ascii_case(item)).collect();
        let (from, to) = item.split_once('-').unwrap_or((item, item));
        let to = if to.is_empty() { Ok(count) } else { to.parse() };
        let range = match (from.parse(), to, &named[..]) {
            (Ok(from @ 1..), Ok(to), _) if from <= to && to <= count => from - 1..to,
            (_, _, [(column, _)]) => column.number - 1..column.number,
            _ if item.eq_ignore_ascii_case("all") => 0..count,
            _ => {
                return Err(format!(
                    "`{item}` is not the name of one column, nor within 1-{count}"
                ));
            }
        };
        chosen[range].fill(true);
    }
    for ((_, role), is_chosen) in
        columns.iter_mut().zip(chosen).filter(|(it, _)| it.1 != Role::Empty)
    {
        *role = if is_chosen { Role::Number } else { Role::LeftOut };
    }
    Ok(())
}
