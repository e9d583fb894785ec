//! A device's roofs, and each benchmark under them.

use html_escape::encode_quoted_attribute as escape;

use crate::results::units;
use crate::{Peak, Record};

const SIZE: [f64; 2] = [900.0, 520.0];
/// Where the least and the greatest value of each axis lie in the drawing.
const ENDS: [[f64; 2]; 2] = [[90.0, 880.0], [475.0, 15.0]];
/// The room that a label takes.
const LABEL: [f64; 2] = [80.0, 12.0];

/// A logarithmic axis, between two powers of ten.
struct Axis {
    powers: [i32; 2],
    ends: [f64; 2],
}

impl Axis {
    fn new(values: impl Iterator<Item = f64> + Clone, ends: [f64; 2]) -> Self {
        let power = |value: f64| value.log10().clamp(-30.0, 30.0);
        let least = power(values.clone().fold(f64::MAX, f64::min) / 1.2).floor();
        let most = power(values.fold(0.0, f64::max) * 1.2).ceil();
        Self { powers: [least as i32, most.max(least + 1.0) as i32], ends }
    }

    fn place(&self, value: f64) -> f64 {
        let [least, most] = self.powers.map(f64::from);
        let share = ((value.log10() - least) / (most - least)).clamp(0.0, 1.0);
        self.ends[0] + share * (self.ends[1] - self.ends[0])
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        (self.powers[0]..=self.powers[1]).map(|power| 10f64.powi(power))
    }
}

/// The drawing for those of `records` that count both bytes and operations, if any does.
pub(super) fn svg(peak: &Peak, records: &[Record]) -> Option<String> {
    let points: Vec<_> = (records.iter().filter(|it| it.device == peak.device))
        .filter_map(|it| {
            let operations = it.operations()?;
            Some((it, [operations / it.bytes?, operations / it.median_seconds?]))
        })
        .filter(|(_, point)| point.iter().all(|it| it.is_normal() && *it > 0.0))
        .collect();
    let ceilings = [
        ("matrix product", peak.matrix_flops_per_second),
        ("f32", peak.f32_flops_per_second),
        ("f64", peak.f64_flops_per_second),
        ("integers", peak.integer_operations_per_second),
    ];
    let ceilings: Vec<_> = ceilings.iter().filter_map(|&(name, it)| Some((name, it?))).collect();
    let top = ceilings.iter().map(|it| it.1).reduce(f64::max).filter(|_| !points.is_empty())?;
    let ridge = top / peak.bytes_per_second;
    let x = Axis::new(points.iter().map(|it| it.1[0]).chain([4.0 * ridge]), ENDS[0]);
    let y = Axis::new(points.iter().map(|it| it.1[1]).chain([top]), ENDS[1]);
    let [[left, right], [bottom, summit]] = ENDS;

    let mut drawing = Drawing::default();
    for tick in x.ticks() {
        drawing.line("grid", [x.place(tick), bottom], [x.place(tick), summit]);
        drawing.text("middle", [x.place(tick), bottom + 16.0], &tick.to_string());
    }
    drawing.text("middle", [(left + right) / 2.0, bottom + 36.0], "operations for each byte");
    for tick in y.ticks() {
        drawing.line("grid", [left, y.place(tick)], [right, y.place(tick)]);
        drawing.text("end", [left - 6.0, y.place(tick) + 4.0], &units::round(tick, "OP/s"));
    }
    let place = |[intensity, rate]: [f64; 2]| [x.place(intensity), y.place(rate)];
    let cache = peak.bandwidth(0.0);
    for (class, bandwidth) in [("roof", peak.bytes_per_second), ("roof cache", cache)] {
        let start = 10f64.powi(x.powers[0]).max(10f64.powi(y.powers[0]) / bandwidth);
        drawing.line(class, place([start, start * bandwidth]), place([top / bandwidth, top]));
    }
    for (name, rate) in ceilings {
        drawing.line("roof", place([rate / cache, rate]), [right, y.place(rate)]);
        drawing.label("end", [right - 4.0, y.place(rate) - 4.0], name);
    }
    for (record, point) in points {
        let [x, y] = place(point);
        let class = record.limit.map_or("", |limit| limit.bound.name());
        let title = format!("{}: {}", record.name, record.operation_rate_text());
        drawing.html += &format!(
            "<circle class=\"{class}\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"4\"><title>{}</title></circle>\n",
            escape(&title)
        );
        drawing.label("start", [x + 7.0, y + 4.0], &record.name);
    }
    let ([width, height], title) = (SIZE, escape(&peak.device));
    Some(format!(
        "<figure><svg class=roofline role=img aria-label=\"Roofline of {title}\" \
         viewBox=\"0 0 {width} {height}\">{}</svg><figcaption>{title}</figcaption></figure>",
        drawing.html
    ))
}

#[derive(Default)]
struct Drawing {
    html: String,
    labels: Vec<[f64; 2]>,
}

impl Drawing {
    fn line(&mut self, class: &str, [x1, y1]: [f64; 2], [x2, y2]: [f64; 2]) {
        self.html += &format!("<path class=\"{class}\" d=\"M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}\"/>\n");
    }

    fn text(&mut self, anchor: &str, [x, y]: [f64; 2], text: &str) {
        let text = escape(text);
        self.html += &format!("<text text-anchor={anchor} x={x:.1} y={y:.1}>{text}</text>\n");
    }

    /// Text that moves down, by up to three lines, until it is clear of the other labels.
    fn label(&mut self, anchor: &str, [x, y]: [f64; 2], text: &str) {
        let is_clear = |y: &f64| {
            let is_near =
                |it: &[f64; 2]| (it[0] - x).abs() < LABEL[0] && (it[1] - y).abs() < LABEL[1];
            !self.labels.iter().any(is_near)
        };
        let y = (0..36).map(|down| y + f64::from(down)).find(is_clear).unwrap_or(y);
        self.labels.push([x, y]);
        self.text(anchor, [x, y], text);
    }
}
