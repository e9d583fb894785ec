//! A timeline of xpu's calls, copies and kernels, in the JSON that Perfetto opens.
//!
//! ```
//! use tracing_subscriber::prelude::*;
//!
//! let timeline = xpu_bench::trace::Timeline::new();
//! let subscriber = tracing_subscriber::registry().with(timeline.clone());
//! tracing::subscriber::with_default(subscriber, || xpu::open("cpu")?.zeros::<f32>(8))?;
//! let mut json = Vec::new();
//! timeline.write(&mut json)?;
//! assert!(String::from_utf8(json)?.contains(r#""name":"fill""#));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::collections::HashMap;
use std::fmt::Debug;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::ThreadId;
use std::time::Instant;

use serde_json::{Map, Value, json};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use crate::{Error, Result};

/// About two million entries, and as much as Perfetto opens with ease.
const MAX_BYTES: usize = 256 << 20;

/// A `tracing` layer that keeps each span on the track of its thread, and each command that a
/// device ran on the track of its queue. Clones share it.
#[derive(Clone)]
pub struct Timeline {
    start: Instant,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// JSON objects, each after a comma.
    entries: String,
    left_out: u64,
    tracks: HashMap<Track, usize>,
    /// When each queue's last command ended, by the number of its track.
    queue_ends: HashMap<usize, f64>,
}

#[derive(PartialEq, Eq, Hash)]
enum Track {
    Thread(ThreadId),
    Queue(String),
}

#[derive(Default)]
struct Fields(Map<String, Value>);

struct OpenSpan {
    start: f64,
    fields: Fields,
}

impl Timeline {
    /// An empty timeline that starts now.
    pub fn new() -> Self {
        Self { start: Instant::now(), state: Arc::default() }
    }

    /// Writes what it holds so far.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let State { entries, left_out, .. } = &*self.state();
        let process = json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "xpu"}});
        writeln!(out, r#"{{"entriesLeftOut":{left_out},"traceEvents":[{process}{entries}]}}"#)
    }

    /// Writes what it holds so far to a file.
    pub fn save(&self, path: &Path) -> Result<()> {
        let left_out = self.state().left_out;
        if left_out > 0 {
            tracing::warn!("the timeline is full, so its last {left_out} entries are left out");
        }
        xpu::fs::write_atomically(path, |out| self.write(out)).map_err(Error::writing(path))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    fn add(&self, track: Track, name: &str, [mut start, seconds]: [f64; 2], fields: Fields) {
        let mut state = self.state();
        if state.entries.len() > MAX_BYTES {
            state.left_out += 1;
            return;
        }
        let is_queue = matches!(track, Track::Queue(_));
        let (track, microseconds) = (state.number(track), |it: f64| (it * 1e9).round() / 1e3);
        if is_queue {
            // A start comes from two readings of the host's clock, which can put it a little before
            // the last command's end. Perfetto drops what overlaps, even by a rounded nanosecond.
            let end = state.queue_ends.entry(track).or_default();
            start = start.max(*end + 2e-9);
            *end = start + seconds;
        }
        state.push(&json!({
            "ph": "X", "name": name, "pid": 1, "tid": track,
            "ts": microseconds(start), "dur": microseconds(seconds), "args": fields.0,
        }));
    }
}

impl Default for Timeline {
    fn default() -> Self {
        Self::new()
    }
}

impl State {
    fn push(&mut self, entry: &Value) {
        self.entries += &format!(",\n{entry}");
    }

    /// Numbers a track, and names it the first time.
    fn number(&mut self, track: Track) -> usize {
        if let Some(&number) = self.tracks.get(&track) {
            return number;
        }
        let name = match &track {
            Track::Thread(_) => std::thread::current().name().unwrap_or("thread").to_owned(),
            Track::Queue(name) => name.clone(),
        };
        let number = self.tracks.len() + 1;
        self.tracks.insert(track, number);
        self.push(
            &json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": number, "args": {"name": name}}),
        );
        number
    }
}

impl Fields {
    fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    fn take_seconds(&mut self, name: &str) -> f64 {
        self.0.remove(name).and_then(|value| value.as_f64()).unwrap_or_default()
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0.insert(field.name().to_owned(), value.into());
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Timeline {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        span.extensions_mut().insert(OpenSpan { start: self.now(), fields });
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let (end, Some(span)) = (self.now(), context.span(&id)) else { return };
        let Some(OpenSpan { start, fields }) = span.extensions_mut().remove() else { return };
        let name = match fields.text("kernel").or(fields.text("program")) {
            Some(subject) => format!("{} {subject}", span.name()),
            None => span.name().to_owned(),
        };
        self.add(Track::Thread(std::thread::current().id()), &name, [start, end - start], fields);
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (now, mut fields) = (self.now(), Fields::default());
        event.record(&mut fields);
        if event.metadata().target() == xpu::DEVICE_TIME_TARGET {
            let times = [now - fields.take_seconds("seconds_ago"), fields.take_seconds("seconds")];
            let (device, queue) = (fields.text("device").unwrap_or_default(), &fields.0["queue"]);
            let track = Track::Queue(format!("{device} queue {queue}"));
            self.add(track, fields.text("command").unwrap_or_default(), times, Fields::default());
        } else {
            let name = fields.text("message").unwrap_or(event.metadata().name()).to_owned();
            self.add(Track::Thread(std::thread::current().id()), &name, [now, 0.0], fields);
        }
    }
}

#[test]
fn a_queue_s_commands_never_overlap() {
    let (timeline, mut json) = (Timeline::new(), Vec::new());
    for times in [[1.0, 0.5], [1.499_999, 0.25], [3.0, 1.0]] {
        timeline.add(Track::Queue("queue".to_owned()), "copy", times, Fields::default());
    }
    timeline.write(&mut json).unwrap();
    let trace: Value = serde_json::from_slice(&json).unwrap();
    let starts = trace["traceEvents"].as_array().unwrap().iter().filter_map(|it| it["ts"].as_f64());
    assert_eq!(starts.collect::<Vec<_>>(), [1e6, 1_500_000.002, 3e6]);
}
