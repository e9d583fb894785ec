use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::{Error, Result};

/// The `KEY=VALUE` pairs of `--set`. Keys ignore case, and a later pair replaces an earlier one.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// Reads pairs such as `n=4096`.
    pub fn parse(pairs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let parse = |pair: &str| {
            let (key, value) = pair.split_once('=').ok_or_else(|| {
                Error::Invalid(format!("`--set {pair}` is not of the form KEY=VALUE"))
            })?;
            Ok((key.trim().to_lowercase(), value.trim().to_owned()))
        };
        pairs.into_iter().map(|pair| parse(pair.as_ref())).collect::<Result<_>>().map(Self)
    }

    /// Refuses a key that is not one of `known`, so that a misspelt one is not ignored.
    pub fn allow(&self, known: &[&str]) -> Result<()> {
        let Some(key) = self.0.keys().find(|key| !known.contains(&key.as_str())) else {
            return Ok(());
        };
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        Err(Error::Invalid(format!("there is no setting `{key}` here; the keys are: {known}")))
    }

    /// The value of `key` as it was typed.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// A whole number, written as `1000000`, `1_000_000`, `1e6`, `1M`, `1Mi`, `1MiB` or `2^20`.
    pub fn count(&self, key: &str, range: RangeInclusive<usize>) -> Result<Option<usize>> {
        self.text(key).map(|text| count_in(key, text, &range)).transpose()
    }

    /// Whole numbers, separated by commas, for a suite that sweeps over `key`.
    pub fn counts(&self, key: &str, range: RangeInclusive<usize>) -> Result<Option<Vec<usize>>> {
        let parse = |list: &str| {
            // As in `1,024`, which is no list.
            if list.split(',').skip(1).any(|it| it.len() > 1 && it.starts_with('0')) {
                return Err(invalid(key, list, "numbers with no commas inside them".to_owned()));
            }
            list.split(',').map(|it| count_in(key, it.trim(), &range)).collect()
        };
        self.text(key).map(parse).transpose()
    }

    /// A real number.
    pub fn real(&self, key: &str, range: RangeInclusive<f64>) -> Result<Option<f64>> {
        let parse = |text: &str| {
            let value = text.parse().ok().filter(|value| range.contains(value));
            let (low, high) = (range.start(), range.end());
            value.ok_or_else(|| invalid(key, text, format!("a number from {low} to {high}")))
        };
        self.text(key).map(parse).transpose()
    }

    /// One of `choices`, in any case.
    pub fn choice<'a>(&self, key: &str, choices: &[&'a str]) -> Result<Option<&'a str>> {
        let parse = |text: &str| {
            let choice = choices.iter().copied().find(|it| it.eq_ignore_ascii_case(text));
            choice.ok_or_else(|| invalid(key, text, format!("one of: {}", choices.join(", "))))
        };
        self.text(key).map(parse).transpose()
    }
}

fn invalid(key: &str, text: &str, expected: String) -> Error {
    Error::Invalid(format!("`--set {key}={text}` is not valid: expected {expected}"))
}

fn count_in(key: &str, text: &str, range: &RangeInclusive<usize>) -> Result<usize> {
    let (low, high) = (range.start(), range.end());
    let count = parse_count(text).filter(|count| range.contains(count));
    count.ok_or_else(|| invalid(key, text, format!("a whole number from {low} to {high}")))
}

fn parse_count(text: &str) -> Option<usize> {
    let text = text.replace('_', "").to_lowercase();
    if let Ok(count) = text.parse() {
        return Some(count);
    }
    if let Some((base, exponent)) = text.split_once('^') {
        return base.parse::<usize>().ok()?.checked_pow(exponent.parse().ok()?);
    }
    let text = text.strip_suffix('b').unwrap_or(&text);
    let (number, suffix) = text.split_at(text.find(['k', 'm', 'g']).unwrap_or(text.len()));
    let scales = [("", 1), ("k", 1_000), ("m", 1_000_000), ("g", 1_000_000_000)];
    let mut scales = scales.into_iter().chain([("ki", 1 << 10), ("mi", 1 << 20), ("gi", 1 << 30)]);
    let (_, scale) = scales.find(|(name, _)| *name == suffix)?;
    let value = number.trim().parse::<f64>().ok()? * f64::from(scale);
    let is_whole = (value - value.round()).abs() < 1e-6;
    (is_whole && (0.0..usize::MAX as f64).contains(&value)).then_some(value.round() as usize)
}
