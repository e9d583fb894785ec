//! HTML pages: a writer for any of them, and the report of a suite's results.

mod chart;
mod page;
mod roofline;
mod sections;

pub use chart::Chart;
pub use page::Page;
