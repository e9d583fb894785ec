use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use xpu::Device;
use xpu::files::table::{Decimal, Options, Separator};

use super::entry::check_room;
use crate::{Error, Precision, Request, Result, Settings, Size, Value};

/// The `--set` keys that say how to read an `--input`.
pub const READING_KEYS: [&str; 6] = ["columns", "decimal", "header", "round", "separator", "skip"];

/// A `--set` key.
#[derive(Debug, Clone, Copy)]
pub struct Param {
    /// The key, in lower case.
    pub key: &'static str,
    kind: Kind,
}

#[derive(Debug, Clone, Copy)]
enum Kind {
    Count { sizes: [usize; 3], least: usize, most: usize },
    Real { default: f64, least: f64, most: f64 },
    Choice(&'static [&'static str]),
}

impl Param {
    /// A whole number from 1 to 2^31 - 1, with its values at `[small, standard, large]`.
    pub const fn count(key: &'static str, sizes: [usize; 3]) -> Self {
        Self::count_within(key, sizes, 1, i32::MAX as usize)
    }

    /// A whole number from `least` to `most`.
    pub const fn count_within(
        key: &'static str,
        sizes: [usize; 3],
        least: usize,
        most: usize,
    ) -> Self {
        Self { key, kind: Kind::Count { sizes, least, most } }
    }

    /// A real number from `least` to `most`.
    pub const fn real(key: &'static str, default: f64, least: f64, most: f64) -> Self {
        Self { key, kind: Kind::Real { default, least, most } }
    }

    /// One of some words, by default the first.
    pub const fn choice(key: &'static str, choices: &'static [&'static str]) -> Self {
        Self { key, kind: Kind::Choice(choices) }
    }

    fn value(&self, size: Size, settings: &Settings) -> Result<Value> {
        Ok(match self.kind {
            Kind::Count { sizes, least, most } => {
                settings.count(self.key, least..=most)?.unwrap_or(size.pick(sizes)).into()
            }
            Kind::Real { default, least, most } => {
                settings.real(self.key, least..=most)?.unwrap_or(default).into()
            }
            Kind::Choice(choices) => {
                settings.choice(self.key, choices)?.unwrap_or(choices[0]).into()
            }
        })
    }

    /// The key and its standard value, or its choices.
    pub(super) fn usage(&self) -> String {
        match self.kind {
            Kind::Count { sizes, .. } => format!("{}={}", self.key, Size::Standard.pick(sizes)),
            Kind::Real { default, .. } => format!("{}={default}", self.key),
            Kind::Choice(choices) => format!("{}={}", self.key, choices.join("|")),
        }
    }
}

/// The values of a benchmark's parameters, all within their limits.
///
/// The getters panic on a key that the benchmark has not declared with that kind.
#[derive(Debug, Clone)]
pub struct Params {
    pub(super) values: BTreeMap<String, Value>,
    pub(super) precision: Option<Precision>,
    /// What was read, for the results.
    pub(super) notes: Vec<String>,
    /// The sizes that files gave, and the [`READING_KEYS`] that a reader has looked at.
    used: BTreeSet<String>,
    settings: Settings,
    size: Size,
    devices: Vec<Device>,
}

impl Params {
    pub(super) fn new(declared: &[Param], request: &Request) -> Result<Self> {
        let (size, settings) = (request.size, request.settings.clone());
        let value = |param: &Param| Ok((param.key.to_owned(), param.value(size, &settings)?));
        let mut values: BTreeMap<_, _> = declared.iter().map(value).collect::<Result<_>>()?;
        let names = request.inputs.iter().filter_map(|path| path.file_name());
        let names: Vec<_> = names.map(|name| name.to_string_lossy()).collect();
        if !names.is_empty() {
            values.insert("input".to_owned(), names.join(",").into());
        }
        values.extend(
            READING_KEYS.iter().filter_map(|&key| Some((key.into(), settings.text(key)?.into()))),
        );
        let devices = request.devices.clone();
        Ok(Self {
            values,
            precision: None,
            notes: Vec::new(),
            used: BTreeSet::new(),
            settings,
            size,
            devices,
        })
    }

    /// The preset size.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The precision to compute in; `F32` for integer work.
    pub fn precision(&self) -> Precision {
        self.precision.unwrap_or(Precision::F32)
    }

    /// A whole number.
    pub fn count(&self, key: &str) -> usize {
        let Some(&Value::Count(count)) = self.values.get(key) else { undeclared(key) };
        count as usize
    }

    /// The product of whole numbers, which cannot overflow, for a footprint.
    pub fn product(&self, keys: &[&str]) -> f64 {
        keys.iter().map(|key| self.count(key) as f64).product()
    }

    /// A real number.
    pub fn real(&self, key: &str) -> f64 {
        let Some(&Value::Real(real)) = self.values.get(key) else { undeclared(key) };
        real
    }

    /// A choice, spelt as it was declared.
    pub fn choice(&self, key: &str) -> &str {
        let Some(Value::Text(choice)) = self.values.get(key) else { undeclared(key) };
        choice
    }

    /// Whether the user set `key`.
    pub fn is_set(&self, key: &str) -> bool {
        self.settings.text(key).is_some()
    }

    /// Whether the user set `key`, or a file gave it.
    pub fn is_known(&self, key: &str) -> bool {
        self.is_set(key) || self.used.contains(key)
    }

    /// Changes `key`, unless the user set it.
    pub fn set_default(&mut self, key: &str, value: impl Into<Value>) {
        if !self.is_set(key) {
            self.values.insert(key.to_owned(), value.into());
        }
    }

    /// Records a size that a file gives, and refuses a `--set` that says otherwise.
    pub fn found(&mut self, key: &str, count: usize) -> Result<()> {
        if self.is_set(key) && self.count(key) != count {
            let set = self.count(key);
            return Err(Error::Invalid(format!(
                "the input has {key}={count}, not {set}; leave out `--set {key}`"
            )));
        }
        self.values.insert(key.to_owned(), count.into());
        self.used.insert(key.to_owned());
        Ok(())
    }

    /// Adds what a file held to the results' notes.
    pub fn say_read(&mut self, path: &Path, contents: &str) {
        self.notes
            .push(format!("read {}: {contents}", path.file_name().unwrap_or_default().display()));
    }

    /// What was read, as the results say it.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// How the user said to read tables.
    pub(super) fn table_options(&mut self) -> Result<Options> {
        self.used.extend(READING_KEYS.into_iter().filter(|&key| key != "round").map(String::from));
        let separators = [
            ("comma", Separator::Comma),
            ("semicolon", Separator::Semicolon),
            ("tab", Separator::Tab),
            ("bar", Separator::Bar),
            ("blank", Separator::Blank),
        ];
        Ok(Options {
            skip: self.settings.count("skip", 0..=i32::MAX as usize)?.unwrap_or(0),
            separator: self.one_of("separator", separators)?,
            decimal: self
                .one_of("decimal", [("point", Decimal::Point), ("comma", Decimal::Comma)])?,
            header: self.one_of("header", [("yes", true), ("no", false)])?,
            columns: self.settings.text("columns").map(String::from),
        })
    }

    /// Whether the user accepts rounding that would otherwise be refused.
    pub(super) fn may_round(&mut self) -> Result<bool> {
        self.used.insert("round".to_owned());
        Ok(self.one_of("round", [("yes", true), ("no", false)])? == Some(true))
    }

    fn one_of<T, const N: usize>(&self, key: &str, choices: [(&str, T); N]) -> Result<Option<T>> {
        let chosen = self.settings.choice(key, &choices.each_ref().map(|(name, _)| *name))?;
        Ok(choices.into_iter().find(|(name, _)| Some(*name) == chosen).map(|(_, value)| value))
    }

    /// Refuses a way of reading that no reader took notice of, and says what was read if none has.
    pub(super) fn finish_reading(&mut self) -> Result<()> {
        if let Some(key) =
            READING_KEYS.iter().find(|&&key| self.is_set(key) && !self.used.contains(key))
        {
            return Err(Error::Invalid(format!(
                "`--set {key}` has no effect on this kind of input"
            )));
        }
        if let Some(names) = self.values.get("input").filter(|_| self.notes.is_empty()) {
            let sizes = self.values.iter().filter(|(key, _)| self.used.contains(*key));
            let sizes: Vec<_> = sizes.map(|(key, value)| format!("{key}={value}")).collect();
            self.notes.push(format!("read {names}: {}", sizes.join(" ")));
        }
        Ok(())
    }

    /// Refuses a footprint that none of the devices has room for.
    pub fn check_room(&self, footprint: f64) -> Result<()> {
        let rooms = self.devices.iter().map(|device| check_room(footprint, device));
        rooms.reduce(Result::or).unwrap_or(Ok(()))
    }

    /// Refuses `elements` that a kernel's 32-bit indices cannot reach.
    pub fn check_indexable(elements: f64) -> Result<()> {
        if elements <= f64::from(i32::MAX) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "this size needs an array of {elements} elements and the limit is {}; \
             choose a smaller one",
            i32::MAX
        )))
    }
}

#[track_caller]
fn undeclared(key: &str) -> ! {
    panic!("the benchmark has not declared a parameter `{key}` of this kind")
}
