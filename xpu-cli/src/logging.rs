//! Sends the libraries' `tracing` events to standard error, and to a timeline.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;
use xpu::files::trace::Tracer;

use crate::failure::Failure;

pub fn start(verbosity: u8, timeline: Option<Tracer>) -> Result<(), Failure> {
    let levels = [Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];
    let filter = match std::env::var("XPU_LOG") {
        Ok(text) if !text.is_empty() => text.parse().map_err(|error| {
            Failure::usage(format!("XPU_LOG={text} is not a filter like xpu_core=debug: {error}"))
        })?,
        _ => Targets::new().with_default(levels[usize::from(verbosity.min(3))]),
    };
    #[cfg(feature = "pim")]
    let filter = match xpu::pim::log_level() {
        Ok(Some(level)) => filter.with_target("xpu_pim", level),
        _ => filter,
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .with_timer(tracing_subscriber::fmt::time::uptime())
        .with_span_events(FmtSpan::CLOSE)
        .log_internal_errors(false);
    tracing_subscriber::registry().with(lines.with_filter(filter)).with(timeline).init();
    Ok(())
}
