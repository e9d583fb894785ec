//! The page that `--report` writes.

use std::collections::BTreeSet;

use super::{Chart, Page, roofline};
use crate::results::units::{self, percent};
use crate::{Picture, Record, Results};

impl Results {
    /// A page with the machine, charts of time and energy, the table, and the pictures.
    pub fn report(&self) -> Page {
        let suite = self.results.first().map_or("", |record| &record.suite);
        let mut page = Page::new(&format!("xpu bench {suite}"));
        let verified = self.results.iter().filter(|record| record.verified).count();
        page.paragraph(&format!("{verified} of {} results are verified.", self.results.len()));
        page.facts(&self.facts());
        let errors = self.results.iter().filter_map(Record::failure);
        for remark in errors.chain(self.notes()) {
            page.paragraph(&remark);
        }
        let charts = [
            ("Time", TIME, self.time_chart()),
            ("Energy", ENERGY, self.energy_chart()),
            ("Transfer and compute", SPLIT, self.split_chart()),
            ("Against the device's peak", PEAK, self.peak_chart()),
        ];
        for (heading, explanation, chart) in charts.iter().filter(|(.., it)| !it.is_empty()) {
            page.heading(heading).paragraph(explanation).chart(chart);
        }
        let rooflines = self.peaks.iter().filter_map(|peak| roofline::svg(peak, &self.results));
        let rooflines: String = rooflines.collect();
        if !rooflines.is_empty() {
            page.heading("Roofline").paragraph(ROOFLINE).push(rooflines);
        }
        let pictures = self.pictures();
        if !pictures.is_empty() {
            page.heading("Pictures").pictures(&pictures);
        }
        let (header, rows) = self.details();
        page.heading("All results").table(&header, &rows);
        page
    }

    fn facts(&self) -> Vec<(String, String)> {
        let machine = &self.machine;
        let (cpu, memory) = (&machine.cpu, units::bytes(machine.memory as f64));
        let cpus = machine.cpu_list.as_ref().map(|list| format!(" ({list})")).unwrap_or_default();
        let mut facts = vec![
            ("Host".to_owned(), format!("{cpu}, {} cores{cpus}, {memory}", machine.cores)),
            ("System".to_owned(), format!("{}, xpu {}", machine.system, machine.xpu)),
        ];
        facts.extend(self.devices().iter().map(|it| (it.device.clone(), it.device_text())));
        facts
            .extend(self.peaks.iter().map(|it| (format!("Peak of {}", it.device), it.to_string())));
        facts.extend(
            self.scores.iter().map(|it| (format!("Score of {}", it.device), it.to_string())),
        );
        facts
    }

    /// A chart with the rows that `add` makes of each record, given its label.
    fn chart(
        &self,
        mut chart: Chart,
        add: impl Fn(&mut Chart, &str, &Record) -> Option<()>,
    ) -> Chart {
        let cases = self.cases();
        for case in &cases {
            let Record { name, precision, .. } = case[0];
            let mut label = name.clone();
            let namesakes = cases.iter().map(|it| it[0]).filter(|it| it.name == *name);
            for (key, value) in &case[0].params {
                if namesakes.clone().any(|other| other.params.get(key) != Some(value)) {
                    label += &format!(" {key}={value}");
                }
            }
            if let Some(precision) = precision
                && namesakes.clone().any(|other| other.precision != Some(*precision))
            {
                label += &format!(" {}", precision.name());
            }
            for record in case {
                add(&mut chart, &label, record);
            }
        }
        chart
    }

    fn coloured_by_device(&self, mut chart: Chart) -> Chart {
        for record in self.devices() {
            chart.series(&record.device);
        }
        chart
    }

    fn time_chart(&self) -> Chart {
        let chart = Chart::logarithmic(|it| units::round(it, "s"));
        self.chart(self.coloured_by_device(chart), |chart, label, record| {
            let seconds = record.median_seconds?;
            chart.bar(label, &record.device, seconds, &units::seconds(seconds));
            let (peer, seconds) = (record.peer.as_ref()?, record.peer_seconds?);
            chart.bar(label, peer, seconds, &units::seconds(seconds));
            Some(())
        })
    }

    fn energy_chart(&self) -> Chart {
        let chart = Chart::logarithmic(|it| units::round(it, "J"));
        self.chart(self.coloured_by_device(chart), |chart, label, record| {
            let energy = record.energy.as_ref()?;
            let (joules, watts) =
                (units::si(energy.joules, "J"), units::si(energy.mean_watts, "W"));
            chart.bar(label, &record.device, energy.joules, &format!("{joules} at {watts}"));
            Some(())
        })
    }

    fn split_chart(&self) -> Chart {
        self.chart(Chart::linear(percent), |chart, label, record| {
            let (upload, compute) = (record.phases.upload_seconds?, record.median_seconds?);
            let total = upload + compute + record.phases.download_seconds?;
            let [first, second] = [upload / total, (upload + compute) / total];
            let parts =
                [("upload", 0.0, first), ("compute", first, second), ("download", second, 1.0)];
            chart.spans(label, parts, &format!("{} on {}", units::seconds(total), record.device));
            Some(())
        })
    }

    fn peak_chart(&self) -> Chart {
        self.chart(self.coloured_by_device(Chart::linear(percent)), |chart, label, record| {
            if let Some(limit) = record.limit {
                let caption = format!("{}, bound by {}", percent(limit.share), limit.bound.name());
                chart.bar(label, &record.device, limit.share.min(1.0), &caption);
                return Some(());
            }
            let peak = self.peaks.iter().find(|peak| peak.device == record.device)?;
            let rates = [
                (record.bandwidth(), Some(peak.bytes_per_second), "B/s"),
                (record.flop_rate(), record.precision.and_then(|it| peak.flop_rate(it)), "FLOP/s"),
            ];
            let shares = rates.map(|(rate, peak, unit)| Some((rate? / peak?, rate?, unit)));
            let (share, rate, unit) =
                shares.into_iter().flatten().max_by(|a, b| a.0.total_cmp(&b.0))?;
            let caption = format!("{}, {}", percent(share), units::si(rate, unit));
            chart.bar(label, &record.device, share.min(1.0), &caption);
            Some(())
        })
    }

    /// Each benchmark's, from the first device that has them.
    fn pictures(&self) -> Vec<Picture> {
        let mut seen = BTreeSet::new();
        let records =
            self.results.iter().filter(|it| !it.pictures.is_empty() && seen.insert(&it.name));
        let titled = |record: &Record, picture: &Picture| Picture {
            title: format!("{}: {}", record.name, picture.title),
            ..picture.clone()
        };
        records.flat_map(|record| record.pictures.iter().map(|it| titled(record, it))).collect()
    }
}

const TIME: &str = "The median time from inputs on the device to results on the device, on a \
    logarithmic axis. Shorter is better.";
const ENERGY: &str = "The energy of one run, idle power included, on a logarithmic axis. Sensors \
    cover different parts of a machine; the notes above say which.";
const SPLIT: &str = "One upload (with its allocations), one run and one download.";
const PEAK: &str = "The least time that the device's measured peak allows, over the median.";
const ROOFLINE: &str = "Each benchmark's rate of operations against its operations for each byte. \
    The slope is the bandwidth of the memory, the dashed one that of the fastest cache, and the \
    flat roofs are the rates of arithmetic. Memory bounds the blue points, arithmetic the orange \
    ones and latency the green ones.";
