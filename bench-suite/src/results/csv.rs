//! Results as CSV.

use std::io::{self, Write};

use xpu::files::table::{text_cell as text, write as write_rows};

use super::table::cell;
use super::{Record, Results, Value};

type Column = (&'static str, fn(&Record) -> String);

const COLUMNS: &[Column] = &[
    ("suite", |it| text(&it.suite)),
    ("name", |it| text(&it.name)),
    ("device", |it| text(&it.device)),
    ("device_name", |it| text(&it.device_name)),
    ("driver", |it| text(&it.driver)),
    ("threads", |it| number(it.threads)),
    ("emulated", |it| it.emulated.to_string()),
    ("precision", |it| cell(it.precision, |precision| precision.name().to_owned())),
    ("params", |it| text(&it.params_text())),
    ("verified", |it| it.verified.to_string()),
    ("iterations", |it| it.iterations.to_string()),
    ("median_seconds", |it| number(it.median_seconds)),
    ("min_seconds", |it| number(it.min_seconds)),
    ("device_seconds", |it| number(it.device_seconds)),
    ("peer", |it| cell(it.peer.as_deref(), text)),
    ("peer_seconds", |it| number(it.peer_seconds)),
    ("bytes", |it| number(it.bytes)),
    ("flops", |it| number(it.flops)),
    ("joules", |it| number(it.energy.as_ref().map(|energy| energy.joules))),
    ("mean_watts", |it| number(it.energy.as_ref().map(|energy| energy.mean_watts))),
    ("idle_watts", |it| number(it.energy.as_ref().map(|energy| energy.idle_watts))),
    ("load_seconds", |it| number(it.phases.load_seconds)),
    ("upload_seconds", |it| number(it.phases.upload_seconds)),
    ("first_run_seconds", |it| number(it.phases.first_run_seconds)),
    ("download_seconds", |it| number(it.phases.download_seconds)),
    ("verify_seconds", |it| number(it.phases.verify_seconds)),
    ("notes", |it| text(&it.notes.join("; "))),
    ("error", |it| cell(it.error.as_deref(), text)),
    ("bound", |it| cell(it.limit, |limit| limit.bound.name().to_owned())),
    ("share_of_limit", |it| number(it.limit.map(|limit| limit.share))),
];

impl Results {
    /// Writes a header and a row for each record. The suite's metrics are the last columns.
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let metrics = self.metric_names();
        let header = COLUMNS.iter().map(|(name, _)| *name).chain(metrics.iter().copied());
        let rows = self.results.iter().map(|record| {
            let own = metrics.iter().map(|&name| cell(record.metrics.get(name), value));
            COLUMNS.iter().map(|(_, show)| show(record)).chain(own).collect()
        });
        write_rows(out, std::iter::once(header.map(text).collect()).chain(rows))
    }

    /// Writes a header and a row for each reading of a power sensor.
    pub fn write_power_samples(&self, out: &mut dyn Write) -> io::Result<()> {
        let header = ["name", "device", "params", "seconds", "watts"].map(text).to_vec();
        let rows = self.results.iter().flat_map(|record| {
            let label = [&record.name, &record.device, &record.params_text()].map(|it| text(it));
            let samples = record.energy.iter().flat_map(|energy| &energy.samples);
            samples.map(move |sample| [&label[..], &sample.map(|it| format!("{it:.4}"))].concat())
        });
        write_rows(out, std::iter::once(header).chain(rows))
    }
}

fn number(value: Option<impl ToString>) -> String {
    cell(value, |value| value.to_string())
}

fn value(value: &Value) -> String {
    match value {
        Value::Text(words) => text(words),
        number => number.to_string(),
    }
}
