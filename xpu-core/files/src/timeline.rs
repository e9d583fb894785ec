//! Timelines in Chrome's JSON trace format, which [Perfetto](https://ui.perfetto.dev) opens.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Map, Value, json};

/// About two million entries, and as much as Perfetto opens with ease.
const MAX_BYTES: usize = 256 << 20;

/// Named spans on tracks, which come in groups. It stops growing at 256 MiB.
#[derive(Debug, Default)]
pub struct Timeline {
    /// JSON objects, each after a comma.
    entries: String,
    left_out: u64,
    groups: HashMap<String, usize>,
    tracks: usize,
}

/// A row of a [`Timeline`].
#[derive(Clone, Copy, Debug)]
pub struct Track {
    group: usize,
    number: usize,
}

impl Timeline {
    /// Adds a track, and its group if that is new.
    pub fn track(&mut self, group_name: &str, name: &str) -> Track {
        let next = self.groups.len() + 1;
        let group = *self.groups.entry(group_name.to_owned()).or_insert(next);
        if group == next {
            self.push(&json!({"ph": "M", "name": "process_name", "pid": group, "args": {"name": group_name}}));
        }
        self.tracks += 1;
        let number = self.tracks;
        self.push(&json!({"ph": "M", "name": "thread_name", "pid": group, "tid": number, "args": {"name": name}}));
        Track { group, number }
    }

    /// Adds a span, whose start and duration are in microseconds.
    pub fn add(
        &mut self,
        track: Track,
        name: &str,
        [start, duration]: [f64; 2],
        details: Map<String, Value>,
    ) {
        if self.entries.len() > MAX_BYTES {
            self.left_out += 1;
            return;
        }
        self.push(&json!({
            "ph": "X", "name": name, "pid": track.group, "tid": track.number,
            "ts": start, "dur": duration, "args": details,
        }));
    }

    fn push(&mut self, entry: &Value) {
        self.entries += &format!(",\n{entry}");
    }

    /// Writes what it holds so far.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let entries = self.entries.trim_start_matches(',');
        writeln!(out, r#"{{"entriesLeftOut":{},"traceEvents":[{entries}]}}"#, self.left_out)
    }

    /// Writes that to a file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        if self.left_out > 0 {
            tracing::warn!(
                "the timeline is full, so its last {} entries are left out",
                self.left_out
            );
        }
        crate::write_atomically(path, |out| self.write(out))
    }
}
