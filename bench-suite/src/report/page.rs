//! The one writer of HTML pages.

use std::path::Path;

use base64::Engine;
use html_escape::encode_quoted_attribute as escape;

use super::Chart;
use crate::results::shown_columns;
use crate::{Error, Picture, Result};

/// A self-contained page with no script. All text given to it stays text.
#[derive(Debug, Clone)]
pub struct Page {
    title: String,
    body: String,
}

impl Page {
    /// A page with only its title.
    pub fn new(title: &str) -> Self {
        Self { title: escape(title).into_owned(), body: String::new() }
    }

    /// Starts a section.
    pub fn heading(&mut self, text: &str) -> &mut Self {
        self.push(format!("<h2>{}</h2>", escape(text)))
    }

    /// Adds a paragraph.
    pub fn paragraph(&mut self, text: &str) -> &mut Self {
        self.push(format!("<p>{}</p>", escape(text)))
    }

    /// Adds names with their values.
    pub fn facts(&mut self, facts: &[(String, String)]) -> &mut Self {
        let fact = |(name, value): &(String, String)| {
            format!("<dt>{}</dt><dd>{}</dd>", escape(name), escape(value))
        };
        self.push(format!("<dl>{}</dl>", facts.iter().map(fact).collect::<String>()))
    }

    /// Adds a table, laid out like [`table`](crate::results::table).
    pub fn table(&mut self, header: &[impl AsRef<str>], rows: &[Vec<String>]) -> &mut Self {
        let columns = shown_columns(header.len(), rows);
        let line = |tag: &str, cells: Vec<&str>| {
            let cell = |&(column, is_number): &(usize, bool)| {
                let text = escape(cells.get(column).copied().unwrap_or_default());
                format!("<{tag}{}>{text}</{tag}>", if is_number { " class=number" } else { "" })
            };
            format!("<tr>{}</tr>\n", columns.iter().map(cell).collect::<String>())
        };
        let mut html = line("th", header.iter().map(AsRef::as_ref).collect());
        html.extend(rows.iter().map(|row| line("td", row.iter().map(String::as_str).collect())));
        self.push(format!("<div class=wide><table>{html}</table></div>"))
    }

    /// Adds a chart.
    pub fn chart(&mut self, chart: &Chart) -> &mut Self {
        self.push(chart.html())
    }

    /// Adds pictures, side by side, with their titles.
    pub fn pictures(&mut self, pictures: &[Picture]) -> &mut Self {
        let figures: String = pictures.iter().filter_map(figure).collect();
        self.push(format!("<div class=pictures>{figures}</div>"))
    }

    /// The whole document.
    pub fn html(&self) -> String {
        let (Self { title, body }, style) = (self, include_str!("page.css"));
        format!(
            "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
             <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n<h1>{title}</h1>\n{body}</html>\n"
        )
    }

    /// Writes it, whole or not at all.
    pub fn write(&self, path: &Path) -> Result<()> {
        xpu::files::write_atomically(path, |out| out.write_all(self.html().as_bytes()))
            .map_err(Error::writing(path))
    }

    pub(super) fn push(&mut self, html: String) -> &mut Self {
        self.body += &html;
        self.body.push('\n');
        self
    }
}

/// An empty picture has no figure.
fn figure(picture: &Picture) -> Option<String> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, picture.size[0] as u32, picture.size[1] as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header().ok()?.write_image_data(picture.pixels.as_flattened()).ok()?;
    let data = base64::engine::general_purpose::STANDARD.encode(bytes);
    let track = |points: &Vec<[f32; 2]>| {
        // A repeated first point gives a track of one point a dot.
        let points =
            points.first().into_iter().chain(points).map(|[x, y]| format!("{x:.1},{y:.1} "));
        format!("<polyline points=\"{}\"/>", points.collect::<String>())
    };
    let tracks: String = picture.tracks.iter().map(track).collect();
    let ([width, height], title) = (picture.extent, escape(&picture.title));
    Some(format!(
        "<figure><svg role=img aria-label=\"{title}\" viewBox=\"0 0 {width} {height}\">\
         <image width=\"{width}\" height=\"{height}\" preserveAspectRatio=\"none\" \
         href=\"data:image/png;base64,{data}\"/>{tracks}</svg>\
         <figcaption>{title}</figcaption></figure>\n"
    ))
}
