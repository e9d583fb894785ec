//! Timelines that Perfetto and Chrome's trace viewer open.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use serde_json::json;

use crate::{Error, Result};

/// Named stretches of cycles on tracks, which come in groups.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    groups: HashMap<String, usize>,
    tracks: HashMap<(usize, String), usize>,
    /// Group, track, name and cycles.
    spans: Vec<(usize, usize, String, Range<u64>)>,
}

/// All the stretches of one name in one group of a [`Timeline`].
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Total {
    /// The tile or trace unit.
    pub group: String,
    /// What happened.
    pub name: String,
    /// How often.
    pub count: u64,
    /// For how long, in all.
    pub cycles: u64,
}

impl Timeline {
    pub(crate) fn add(&mut self, group: String, track: String, name: String, cycles: Range<u64>) {
        let (groups, tracks) = (self.groups.len(), self.tracks.len());
        let group = *self.groups.entry(group).or_insert(groups + 1);
        let track = *self.tracks.entry((group, track)).or_insert(tracks + 1);
        self.spans.push((group, track, name, cycles));
    }

    /// The sum of each kind of stretch in each group.
    pub fn totals(&self) -> Vec<Total> {
        let mut sums = BTreeMap::<_, (u64, u64)>::new();
        for (group, _, name, cycles) in &self.spans {
            let sum = sums.entry((*group, name)).or_default();
            *sum = (sum.0 + 1, sum.1 + (cycles.end - cycles.start));
        }
        let groups: HashMap<_, _> = self.groups.iter().map(|(name, id)| (id, name)).collect();
        let totals = sums.into_iter().map(|((group, name), (count, cycles))| Total {
            group: groups[&group].clone(),
            name: name.clone(),
            count,
            cycles,
        });
        totals.collect()
    }

    /// Writes Chrome's JSON trace format. A viewer shows a cycle as a microsecond.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let groups = self.groups.iter().map(|(name, &group)| (group, 0, "process_name", name));
        let tracks =
            self.tracks.iter().map(|((group, name), &id)| (*group, id, "thread_name", name));
        let mut names: Vec<_> = groups.chain(tracks).collect();
        names.sort();
        let names = names.into_iter().map(|(group, track, kind, name)| {
            json!({"ph": "M", "name": kind, "pid": group, "tid": track, "args": {"name": name}})
        });
        let spans = self.spans.iter().map(|(group, track, name, Range { start, end })| {
            json!({"ph": "X", "name": name, "pid": group, "tid": track, "ts": start, "dur": end - start})
        });
        let write = |out: &mut dyn Write| {
            out.write_all(b"[")?;
            for (index, event) in names.chain(spans).enumerate() {
                write!(out, "{}\n{event}", if index == 0 { "" } else { "," })?;
            }
            out.write_all(b"\n]\n")
        };
        xpu_core::fs::write_atomically(&path, write)
            .map_err(|source| Error::Io { path: path.as_ref().into(), source })
    }
}
