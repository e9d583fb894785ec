//! Results as text for a terminal.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use comfy_table::{CellAlignment, Table, presets};

use super::{Record, Results, Value, units};

/// The columns of a terminal, within which the results' table keeps if it can.
const WIDTH: usize = 100;
/// How many of a long table's lowest speed-ups are listed after it.
const WORST: usize = 10;

/// Lays out rows under a header. A column of numbers is set to the right, and one with no
/// entries is left out.
pub fn table(header: &[impl AsRef<str>], rows: &[Vec<String>]) -> String {
    let shown = shown_columns(header.len(), rows);
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(shown.iter().map(|&(index, _)| header[index].as_ref()));
    for row in rows {
        table.add_row(shown.iter().map(|&(index, _)| row.get(index).map_or("", String::as_str)));
    }
    for (column, (_, is_number)) in table.column_iter_mut().zip(shown) {
        column.set_padding((0, 2));
        if is_number {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}

/// Each column that has entries, and whether most of them are numbers.
pub(crate) fn shown_columns(count: usize, rows: &[Vec<String>]) -> Vec<(usize, bool)> {
    let describe = |column: usize| {
        let entries = rows.iter().filter_map(|row| row.get(column)).filter(|it| !it.is_empty());
        let numbers = entries.clone().filter(|it| it.starts_with(|it: char| it.is_ascii_digit()));
        let (entries, numbers) = (entries.count(), numbers.count());
        (entries > 0).then_some((column, 2 * numbers > entries))
    };
    (0..count).filter_map(describe).collect()
}

impl Results {
    /// One record of each device, in order of appearance.
    pub(crate) fn devices(&self) -> Vec<&Record> {
        let mut seen = BTreeSet::new();
        self.results.iter().filter(|record| seen.insert(&record.device)).collect()
    }

    /// The records of each benchmark and set of parameters, in order of appearance.
    pub(crate) fn cases(&self) -> Vec<Vec<&Record>> {
        let mut cases: Vec<Vec<&Record>> = Vec::new();
        let (mut repeats, mut places) = (HashMap::new(), HashMap::new());
        for record in &self.results {
            // Work that a device did again starts another case.
            let repeat = repeats.entry((record.work(), &record.device)).or_insert(0);
            *repeat += 1;
            let place = *places.entry((record.work(), *repeat)).or_insert(cases.len());
            match cases.get_mut(place) {
                Some(case) => case.push(record),
                None => cases.push(vec![record]),
            }
        }
        cases
    }

    pub(crate) fn metric_names(&self) -> BTreeSet<&str> {
        self.results.iter().flat_map(|it| it.metrics.keys()).map(String::as_str).collect()
    }

    /// A row for each record, under its header.
    pub(crate) fn details(&self) -> (Vec<String>, Vec<Vec<String>>) {
        let metrics = self.metric_names();
        let peer = self.results.iter().find_map(|it| it.peer.as_deref()).unwrap_or("peer");
        let several = self.devices().len() > 1;
        let header = ["benchmark", "parameters", "type", "device", "median", "spread", "runs"];
        let header = header.into_iter().chain([
            "bandwidth",
            "arithmetic",
            "bound",
            "of limit",
            "energy",
            "power",
            peer,
            "speed-up",
        ]);
        let header = header.chain(metrics.iter().copied()).chain(["result"]);
        let row = |record: &Record| {
            let mut row = record.label_cells();
            row.extend([
                cell(several.then_some(&record.device), String::clone),
                cell(record.median_seconds, units::seconds),
                cell(record.spread(), |spread| format!("{:.1}%", 100.0 * spread)),
                cell(record.verified.then_some(record.iterations), |it| it.to_string()),
                cell(record.bandwidth(), |rate| units::si(rate, "B/s")),
                record.operation_rate_text(),
                cell(record.limit, |limit| limit.bound.name().to_owned()),
                cell(record.limit, |limit| units::percent(limit.share)),
                cell(record.energy.as_ref(), |energy| units::si(energy.joules, "J")),
                cell(record.energy.as_ref(), |energy| units::si(energy.mean_watts, "W")),
                cell(record.peer_seconds, units::seconds),
                cell(record.speedup(), ratio),
            ]);
            row.extend(metrics.iter().map(|&name| cell(record.metrics.get(name), metric)));
            row.push(if record.verified { "verified" } else { "FAILED" }.to_owned());
            row
        };
        (header.map(|it| it.replace('_', " ")).collect(), self.results.iter().map(row).collect())
    }

    /// A row for each benchmark, with each device's time and its speed against the first's.
    fn side_by_side(&self) -> (Vec<String>, Vec<Vec<String>>) {
        let devices = self.devices();
        let mut header = ["benchmark", "parameters", "type"].map(String::from).to_vec();
        for record in &devices {
            header.extend([record.device.clone(), format!("vs {}", devices[0].device)]);
            header.extend(["of limit", "energy"].map(String::from));
        }
        header.push("result".to_owned());
        let mut speedups = vec![Vec::new(); devices.len()];
        let mut rows = Vec::new();
        for case in self.cases() {
            let on = |device: &Record| case.iter().find(|it| it.device == device.device);
            let first = on(devices[0]).and_then(|it| it.median_seconds);
            let mut row = case[0].label_cells();
            for (index, device) in devices.iter().enumerate() {
                let time = on(device).map(|it| it.median_seconds);
                row.push(cell(time, |it| it.map_or("FAILED".to_owned(), units::seconds)));
                let speedup = first.zip(time.flatten()).filter(|_| index > 0).map(|(a, b)| a / b);
                speedups[index].extend(speedup);
                row.push(cell(speedup, ratio));
                row.push(cell(on(device).and_then(|it| it.limit), |it| units::percent(it.share)));
                let energy = on(device).and_then(|it| it.energy.as_ref());
                row.push(cell(energy, |energy| units::si(energy.joules, "J")));
            }
            row.push(if case.iter().all(|it| it.verified) { "verified" } else { "FAILED" }.into());
            rows.push(row);
        }
        if rows.len() > 1 {
            let mut row = vec!["geometric mean".to_owned(), String::new(), String::new()];
            for speedups in &speedups {
                row.extend([String::new(), cell(geometric_mean(speedups), ratio)]);
                row.extend([String::new(), String::new()]);
            }
            rows.push(row);
        }
        (header, rows)
    }
}

/// Leaves out what matters least until the table fits, and says whether that was anything.
fn shorten(header: &[String], rows: &mut [Vec<String>]) -> bool {
    let fits =
        |rows: &[Vec<String>]| table(header, rows).lines().all(|it| it.chars().count() <= WIDTH);
    if fits(rows) {
        return false;
    }
    keep_distinguishing_parameters(rows);
    let is_sparse = |at: &usize| {
        4 * rows.iter().filter(|row| row.get(*at).is_some_and(|it| !it.is_empty())).count()
            < rows.len()
    };
    let named = |name: &str| header.iter().position(|it| it == name);
    let metrics = named("speed-up").map_or(0..0, |last| last + 1..header.len() - 1);
    let minor = ["runs", "spread", "type"].into_iter().filter_map(named);
    let order: Vec<_> =
        metrics.clone().filter(is_sparse).chain(minor).chain(metrics.rev()).collect();
    for column in order {
        if fits(rows) {
            break;
        }
        rows.iter_mut().for_each(|row| row[column].clear());
    }
    true
}

/// Drops each parameter that all the rows of its benchmark share. Where other benchmarks have several
/// rows, a lone one keeps them all.
fn keep_distinguishing_parameters(rows: &mut [Vec<String>]) {
    let mut counts = HashMap::new();
    for row in &*rows {
        for pair in row[1].split_whitespace().chain([""]) {
            *counts.entry((row[0].clone(), pair.to_owned())).or_insert(0) += 1;
        }
    }
    let has_series = counts.values().any(|&count| count > 1);
    for row in rows {
        let count = |pair: &str| counts[&(row[0].clone(), pair.to_owned())];
        if has_series && count("") == 1 {
            continue;
        }
        let pairs = row[1].split_whitespace().filter(|pair| count(pair) < count(""));
        row[1] = pairs.collect::<Vec<_>>().join(" ");
    }
}

/// The devices, the table and the notes. Errors are left to the caller.
///
/// The table keeps to 100 columns where it can. `{:#}` gives all of it.
impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let devices = self.devices();
        for record in &devices {
            writeln!(f, "{}: {}", record.device, record.device_text())?;
        }
        // A few benchmarks' own figures are not worth a row for each device.
        let with_metrics = self.results.iter().filter(|it| !it.metrics.is_empty()).count();
        let has_metrics = with_metrics > if f.alternate() { 0 } else { self.results.len() / 2 };
        let has_peer = self.results.iter().any(|it| it.peer.is_some());
        let is_compared = devices.len() > 1 && !has_metrics && !has_peer;
        let (header, mut rows) = if is_compared { self.side_by_side() } else { self.details() };
        let is_shortened =
            !f.alternate() && shorten(&header, &mut rows) || is_compared && with_metrics > 0;
        write!(f, "\n{}", table(&header, &rows))?;
        if is_shortened {
            writeln!(f, "\n-v shows every parameter and column.")?;
        }
        let speedups: Vec<_> = self.results.iter().filter_map(Record::speedup).collect();
        if let Some(mean) = geometric_mean(&speedups).filter(|_| speedups.len() > 1) {
            writeln!(f, "\ngeometric mean of the speed-ups: {}", ratio(mean))?;
        }
        if speedups.len() > 2 * WORST {
            write!(f, "\nthe worst against the peer:\n{}", self.worst())?;
        }
        if !self.scores.is_empty() {
            writeln!(f)?;
        }
        self.scores.iter().try_for_each(|it| writeln!(f, "score of {}: {it}", it.device))?;
        let notes = self.notes();
        if !notes.is_empty() {
            writeln!(f)?;
        }
        notes.iter().try_for_each(|note| writeln!(f, "note: {note}"))
    }
}

impl Results {
    /// The records with the lowest speed-ups, from the worst, with all their parameters.
    fn worst(&self) -> String {
        let mut ranked: Vec<_> =
            self.results.iter().filter_map(|it| Some((it.speedup()?, it))).collect();
        ranked.sort_by(|one, other| one.0.total_cmp(&other.0));
        let row = |&(speedup, it): &(f64, &Record)| {
            let time = cell(it.median_seconds, units::seconds);
            vec![it.name.clone(), it.params_text(), time, ratio(speedup)]
        };
        let rows: Vec<_> = ranked.iter().take(WORST).map(row).collect();
        table(&["benchmark", "parameters", "median", "speed-up"], &rows)
    }

    /// Each note once, after the benchmarks that it is about unless that is all of them.
    pub(crate) fn notes(&self) -> Vec<String> {
        let all: BTreeSet<_> = self.results.iter().map(|it| it.name.as_str()).collect();
        let mut seen = BTreeSet::new();
        let notes = self.results.iter().flat_map(|it| &it.notes).filter(|it| seen.insert(*it));
        let describe = |note: &String| {
            let about = self.results.iter().filter(|it| it.notes.contains(note));
            let names: BTreeSet<_> = about.map(|it| it.name.as_str()).collect();
            if names == all {
                return note.clone();
            }
            format!("{}: {note}", Vec::from_iter(names).join(", "))
        };
        notes.map(describe).collect()
    }
}

impl Record {
    /// A key that the records of the same work share, on whatever device.
    pub(crate) fn work(&self) -> String {
        format!("{:?}", (&self.suite, &self.name, &self.params, self.precision))
    }

    /// The distance between the quartiles, as a fraction of the median.
    pub(crate) fn spread(&self) -> Option<f64> {
        let [low, high] = self.quartile_seconds.filter(|_| self.iterations > 1)?;
        Some((high - low) / self.median_seconds?)
    }

    pub(crate) fn operation_rate_text(&self) -> String {
        let unit = if self.flops.is_some() { "FLOP/s" } else { "OP/s" };
        let work = self.operations().zip(self.median_seconds);
        cell(work, |(operations, seconds)| units::si(operations / seconds, unit))
    }

    pub(crate) fn label_cells(&self) -> Vec<String> {
        vec![self.name.clone(), self.params_text(), cell(self.precision, |it| it.name().into())]
    }

    pub(crate) fn device_text(&self) -> String {
        let threads = cell(self.threads, |count| {
            format!(", {count} thread{}", if count == 1 { "" } else { "s" })
        });
        let caveat = if self.emulated { "; times are the emulator's, not hardware's" } else { "" };
        format!("{}{threads} ({}){caveat}", self.device_name, self.driver)
    }
}

pub(crate) fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

pub(crate) fn ratio(value: f64) -> String {
    format!("{}x", units::significant(value))
}

fn metric(value: &Value) -> String {
    match value {
        Value::Real(real) => units::significant(*real),
        other => other.to_string(),
    }
}

pub(super) fn geometric_mean(values: &[f64]) -> Option<f64> {
    let logarithms: f64 = values.iter().map(|value| value.ln()).sum();
    (!values.is_empty()).then(|| (logarithms / values.len() as f64).exp())
}
