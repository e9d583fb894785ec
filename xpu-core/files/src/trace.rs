//! A timeline of xpu's calls, copies and kernels, in the JSON that Perfetto opens.
//!
//! ```
//! use tracing_subscriber::prelude::*;
//!
//! let tracer = xpu_files::trace::Tracer::new();
//! let subscriber = tracing_subscriber::registry().with(tracer.clone());
//! tracing::subscriber::with_default(subscriber, || tracing::info_span!("fill").in_scope(|| ()));
//! let mut json = Vec::new();
//! tracer.write(&mut json)?;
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

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use crate::timeline::{Timeline, Track};

/// A `tracing` layer that keeps each span on the track of its thread, and each command that a
/// device ran on the track of its queue. Clones share it.
#[derive(Clone)]
pub struct Tracer {
    start: Instant,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    timeline: Timeline,
    /// Each one's track, and when its last span ended.
    tracks: HashMap<Source, (Track, f64)>,
}

#[derive(PartialEq, Eq, Hash)]
enum Source {
    Thread(ThreadId),
    Queue(String),
}

#[derive(Default)]
struct Fields(Map<String, Value>);

struct OpenSpan {
    start: f64,
    fields: Fields,
}

impl Tracer {
    /// An empty timeline that starts now.
    pub fn new() -> Self {
        Self { start: Instant::now(), state: Arc::default() }
    }

    /// Writes what it holds so far.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.state().timeline.write(out)
    }

    /// Writes what it holds so far to a file.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.state().timeline.save(path)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    fn add(&self, source: Source, name: &str, [mut start, seconds]: [f64; 2], fields: Fields) {
        let State { timeline, tracks } = &mut *self.state();
        let is_queue = matches!(source, Source::Queue(_));
        let (track, end) = tracks.entry(source).or_insert_with_key(|source| {
            let thread = std::thread::current();
            let name = match source {
                Source::Thread(_) => thread.name().unwrap_or("thread"),
                Source::Queue(name) => name,
            };
            (timeline.track("xpu", name), 0.0)
        });
        if is_queue {
            // A start comes from two readings of the host's clock, which can put it a little before
            // the last command's end. Perfetto drops what overlaps, even by a rounded nanosecond.
            start = start.max(*end + 2e-9);
            *end = start + seconds;
        }
        timeline.add(*track, name, [start, seconds].map(|it| (it * 1e9).round() / 1e3), fields.0);
    }
}

impl Default for Tracer {
    fn default() -> Self {
        Self::new()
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

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Tracer {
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
        self.add(Source::Thread(std::thread::current().id()), &name, [start, end - start], fields);
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (now, mut fields) = (self.now(), Fields::default());
        event.record(&mut fields);
        if event.metadata().target() == xpu_core::DEVICE_TIME_TARGET {
            let times = [now - fields.take_seconds("seconds_ago"), fields.take_seconds("seconds")];
            let (device, queue) = (fields.text("device").unwrap_or_default(), &fields.0["queue"]);
            let track = Source::Queue(format!("{device} queue {queue}"));
            self.add(track, fields.text("command").unwrap_or_default(), times, Fields::default());
        } else {
            let name = fields.text("message").unwrap_or(event.metadata().name()).to_owned();
            self.add(Source::Thread(std::thread::current().id()), &name, [now, 0.0], fields);
        }
    }
}

#[test]
fn a_queue_s_commands_never_overlap() {
    let (timeline, mut json) = (Tracer::new(), Vec::new());
    for times in [[1.0, 0.5], [1.499_999, 0.25], [3.0, 1.0]] {
        timeline.add(Source::Queue("queue".to_owned()), "copy", times, Fields::default());
    }
    timeline.write(&mut json).unwrap();
    let trace: Value = serde_json::from_slice(&json).unwrap();
    let starts = trace["traceEvents"].as_array().unwrap().iter().filter_map(|it| it["ts"].as_f64());
    assert_eq!(starts.collect::<Vec<_>>(), [1e6, 1_500_000.002, 3e6]);
}
