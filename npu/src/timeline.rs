//! Timelines that Perfetto and Chrome's trace viewer open.

use std::collections::HashMap;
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

impl Timeline {
    pub(crate) fn add(&mut self, group: String, track: String, name: String, cycles: Range<u64>) {
        let (groups, tracks) = (self.groups.len(), self.tracks.len());
        let group = *self.groups.entry(group).or_insert(groups + 1);
        let track = *self.tracks.entry((group, track)).or_insert(tracks + 1);
        self.spans.push((group, track, name, cycles));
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
