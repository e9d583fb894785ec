//! Timelines that Perfetto and Chrome's trace viewer open.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::Path;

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
        let mut file = xpu_files::timeline::Timeline::default();
        let groups: HashMap<_, _> = self.groups.iter().map(|(name, id)| (id, name)).collect();
        let mut tracks: Vec<_> = self.tracks.iter().collect();
        tracks.sort_by_key(|&((group, _), id)| (group, id));
        let track =
            |((group, name), id): (&(usize, String), _)| (id, file.track(groups[group], name));
        let tracks: HashMap<_, _> = tracks.into_iter().map(track).collect();
        for (_, track, name, Range { start, end }) in &self.spans {
            file.add(
                tracks[track],
                name,
                [*start as f64, (end - start) as f64],
                Default::default(),
            );
        }
        file.save(&path).map_err(|source| Error::Io { path: path.as_ref().into(), source })
    }
}
