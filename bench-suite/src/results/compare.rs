//! What changed between two sets of results.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;

use serde::Serialize;

use super::table::{cell, geometric_mean, ratio};
use super::{Record, Results, table, units};
use crate::{Error, Result};

/// Two sets of results, paired by benchmark, parameters, precision and device.
#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    /// One for each result of either set.
    pub changes: Vec<Change>,
    /// One for each device that has several verified pairs.
    pub scores: Vec<ScoreChange>,
}

/// A device's [score](super::Score), before and after, over the results that pair.
#[derive(Debug, Clone, Serialize)]
pub struct ScoreChange {
    /// The device, or both if they differ.
    pub device: String,
    /// How many results pair.
    pub benchmarks: usize,
    /// The geometric mean of their runs in a second, in the first set.
    pub before: f64,
    /// The same in the second.
    pub after: f64,
}

/// One result, before and after.
#[derive(Debug, Clone, Serialize)]
pub struct Change {
    /// The benchmark.
    pub name: String,
    /// Its parameters and precision.
    pub params: String,
    /// The device, or both if they differ.
    pub device: String,
    /// The first median.
    pub before_seconds: Option<f64>,
    /// The second median.
    pub after_seconds: Option<f64>,
    /// The first over the second.
    pub speedup: Option<f64>,
    /// What that amounts to.
    pub verdict: Verdict,
}

/// What became of a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Faster, beyond the noise.
    Faster,
    /// Slower, beyond the noise.
    Slower,
    /// Within the noise.
    Same,
    /// Past the threshold, but with too few runs to know the noise.
    Unsure,
    /// It fails in the second set.
    Fails,
    /// It failed only in the first set.
    Mended,
    /// It is only in the first set.
    Removed,
    /// It is only in the second set.
    Added,
}

impl Comparison {
    /// A change counts if it exceeds `threshold`, a fraction, and the ranges between the two
    /// results' quartiles do not meet. Sets of one device each are paired whatever those are.
    pub fn new(before: &Results, after: &Results, threshold: f64) -> Self {
        let any_device = before.devices().len() == 1 && after.devices().len() == 1;
        let key = |record: &Record| (record.work(), (!any_device).then(|| record.device.clone()));
        let mut unpaired: Vec<_> = after.results.iter().map(Some).collect();
        let mut places = HashMap::<_, VecDeque<_>>::new();
        for (place, new) in after.results.iter().enumerate() {
            places.entry(key(new)).or_default().push_back(place);
        }
        let mut changes = Vec::new();
        for old in &before.results {
            let place = places.get_mut(&key(old)).and_then(VecDeque::pop_front);
            let new = place.and_then(|place| unpaired[place].take());
            let verdict = new.map_or(Verdict::Removed, |new| judge(old, new, threshold));
            let mut change = Change::new(old, time(old), new, verdict);
            if let Some(new) = new.filter(|new| new.device != old.device) {
                change.device += &format!(" to {}", new.device);
            }
            changes.push(change);
        }
        for new in unpaired.into_iter().flatten() {
            let verdict = if time(new).is_some() { Verdict::Added } else { Verdict::Fails };
            changes.push(Change::new(new, None, Some(new), verdict));
        }
        Self { scores: score_changes(&changes), changes }
    }

    /// Fails if a result of the second set failed, or if no two results could be compared.
    pub fn check(&self) -> Result<()> {
        match self.changes.iter().filter(|it| it.verdict == Verdict::Fails).count() {
            0 if self.changes.iter().all(|it| it.speedup.is_none()) => Err(Error::Failed(
                "nothing was compared, since no two verified results have the same benchmark, \
                 parameters, precision and device"
                    .to_owned(),
            )),
            0 => Ok(()),
            failed => Err(Error::Failed(format!("{failed} of the later results failed"))),
        }
    }
}

impl Change {
    fn new(work: &Record, before: Option<f64>, after: Option<&Record>, verdict: Verdict) -> Self {
        let after = after.and_then(time);
        Self {
            name: work.name.clone(),
            params: work.label_cells()[1..].join(" ").trim().to_owned(),
            device: work.device.clone(),
            before_seconds: before,
            after_seconds: after,
            speedup: before.zip(after).map(|(before, after)| before / after),
            verdict,
        }
    }
}

fn score_changes(changes: &[Change]) -> Vec<ScoreChange> {
    let mut rates = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for change in changes {
        let pair = change.before_seconds.zip(change.after_seconds);
        rates.entry(&change.device).or_default().extend(pair.map(|(a, b)| (a.recip(), b.recip())));
    }
    let scores = rates.into_iter().filter_map(|(device, (before, after))| {
        Some(ScoreChange {
            device: device.clone(),
            benchmarks: before.len(),
            before: geometric_mean(&before)?,
            after: geometric_mean(&after)?,
        })
    });
    scores.filter(|score| score.benchmarks > 1).collect()
}

/// The median of a result that did not fail.
fn time(record: &Record) -> Option<f64> {
    record.median_seconds.filter(|_| record.verified)
}

fn judge(old: &Record, new: &Record, threshold: f64) -> Verdict {
    let Some(after) = time(new) else { return Verdict::Fails };
    let Some(before) = time(old) else { return Verdict::Mended };
    let range = |record: &Record| record.quartile_seconds.filter(|_| record.iterations >= 3);
    match range(old).zip(range(new)) {
        _ if before.max(after) <= before.min(after) * (1.0 + threshold) => Verdict::Same,
        None => Verdict::Unsure,
        Some(([low, _], [_, high])) if high < low => Verdict::Faster,
        Some(([_, high], [low, _])) if high < low => Verdict::Slower,
        Some(_) => Verdict::Same,
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |change: &Change| {
            let verdict = match change.verdict {
                Verdict::Faster => "faster",
                Verdict::Slower => "SLOWER",
                Verdict::Same => "within noise",
                Verdict::Unsure => "too few runs to tell",
                Verdict::Fails => "FAILS",
                Verdict::Mended => "mended",
                Verdict::Removed => "only in the first",
                Verdict::Added => "only in the second",
            };
            vec![
                change.name.clone(),
                change.params.clone(),
                change.device.clone(),
                cell(change.before_seconds, units::seconds),
                cell(change.after_seconds, units::seconds),
                cell(change.speedup, ratio),
                verdict.to_owned(),
            ]
        };
        let header = ["benchmark", "parameters", "device", "before", "after", "speed-up", "change"];
        write!(f, "{}", table(&header, &self.changes.iter().map(row).collect::<Vec<_>>()))?;
        let speedups: Vec<_> = self.changes.iter().filter_map(|change| change.speedup).collect();
        if let Some(mean) = geometric_mean(&speedups) {
            writeln!(f, "\ngeometric mean of the speed-ups: {}", ratio(mean))?;
        }
        self.scores.iter().try_for_each(|ScoreChange { device, benchmarks, before, after }| {
            let [from, to] = [*before, *after].map(units::significant);
            let change = format!("from {from} to {to} runs a second ({})", ratio(after / before));
            writeln!(f, "score of {device} over {benchmarks} benchmarks: {change}")
        })
    }
}
