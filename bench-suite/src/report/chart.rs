use html_escape::encode_quoted_attribute as escape;

const COLOURS: usize = 8;

/// Rows of horizontal bars over one axis: a bar chart, stacked bars or a timeline.
#[derive(Debug, Clone)]
pub struct Chart {
    is_logarithmic: bool,
    tick: fn(f64) -> String,
    series: Vec<String>,
    rows: Vec<Row>,
}

#[derive(Debug, Clone)]
struct Row {
    label: String,
    /// Each one's series, start and end.
    spans: Vec<(usize, f64, f64)>,
    caption: String,
}

impl Chart {
    /// A chart whose axis starts at zero. `tick` writes a value on it.
    pub fn linear(tick: fn(f64) -> String) -> Self {
        Self { is_logarithmic: false, tick, series: Vec::new(), rows: Vec::new() }
    }

    /// A chart whose axis has a step for each power of ten.
    pub fn logarithmic(tick: fn(f64) -> String) -> Self {
        Self { is_logarithmic: true, ..Self::linear(tick) }
    }

    /// Adds a bar, in the colour of its `series`. Rows with one label that follow each other form
    /// a group.
    pub fn bar(&mut self, label: &str, series: &str, value: f64, caption: &str) {
        self.spans(label, [(series, 0.0, value)], caption);
    }

    /// Adds a row of `(series, start, end)`: the parts of a stacked bar, or events in a timeline.
    pub fn spans<'a>(
        &mut self,
        label: &str,
        spans: impl IntoIterator<Item = (&'a str, f64, f64)>,
        caption: &str,
    ) {
        let spans = spans.into_iter().filter(|(_, start, end)| (start + end).is_finite());
        let spans = spans.map(|(name, start, end)| (self.series(name), start, end)).collect();
        self.rows.push(Row { label: label.to_owned(), spans, caption: caption.to_owned() });
    }

    /// The number of a series. Naming them beforehand keeps their colours the same in each chart.
    pub fn series(&mut self, name: &str) -> usize {
        self.series.iter().position(|it| it == name).unwrap_or_else(|| {
            self.series.push(name.to_owned());
            self.series.len() - 1
        })
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Evenly spaced values from one end of the axis to the other.
    fn ticks(&self) -> Vec<f64> {
        let ends = self.rows.iter().flat_map(|row| &row.spans).map(|&(.., end)| end);
        let ends = ends.filter(|&end| end > 0.0);
        let most = ends.clone().reduce(f64::max).unwrap_or(1.0);
        if self.is_logarithmic {
            let first = (ends.fold(most, f64::min) / 2.0).log10().floor() as i32;
            return (first..=most.log10().ceil() as i32).map(|it| 10f64.powi(it)).collect();
        }
        let decade = 10f64.powf((most / 5.0).log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|it| it * decade);
        let step = steps.find(|step| most / step <= 6.0).unwrap_or(10.0 * decade);
        (0..=(most / step - 1e-9).ceil() as u32).map(|it| f64::from(it) * step).collect()
    }

    pub(super) fn html(&self) -> String {
        let ticks = self.ticks();
        let scale = |value: f64| if self.is_logarithmic { value.log10() } else { value };
        let (low, high) = (scale(ticks[0]), scale(ticks[ticks.len() - 1]));
        let percent = |value| (100.0 * (scale(value) - low) / (high - low)).clamp(0.0, 100.0);

        let key = |(index, name): (usize, &String)| {
            format!("<span><i class=c{}></i>{}</span>", index % COLOURS, escape(name))
        };
        let legend: String = self.series.iter().enumerate().map(key).collect();
        let step = 100.0 / (ticks.len() - 1) as f64;
        let mut html = format!("<div class=legend>{legend}</div>");
        html += &format!("<div class=chart style=\"--step:{step:.4}%\">\n");
        let mut previous = None;
        for Row { label, spans, caption } in &self.rows {
            let span = |&(series, start, end): &(usize, f64, f64)| {
                let (left, width) = (percent(start), percent(end) - percent(start));
                format!(
                    "<i class=c{} style=\"left:{left:.3}%;width:{width:.3}%\" title=\"{}: {}\"></i>",
                    series % COLOURS,
                    escape(&self.series[series]),
                    escape(&(self.tick)(end - start)),
                )
            };
            let is_first = previous.replace(label) != Some(label);
            html += &format!(
                "<div class=\"row{}\"><b>{}</b><div>{}</div><span>{}</span></div>\n",
                if is_first { " first" } else { "" },
                escape(if is_first { label.as_str() } else { "" }),
                spans.iter().map(span).collect::<String>(),
                escape(caption),
            );
        }
        let tick = |&value: &f64| {
            format!(
                "<span style=\"left:{:.3}%\">{}</span>",
                percent(value),
                escape(&(self.tick)(value))
            )
        };
        let axis: String = ticks.iter().map(tick).collect();
        html + &format!("<div class=axis>{axis}</div></div>")
    }
}
