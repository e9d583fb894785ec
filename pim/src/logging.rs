//! `PIM_LOG_LEVEL`.

use tracing::Level;

use crate::Result;

/// The most detailed level that `PIM_LOG_LEVEL` allows, if it is set: 0 or `info` logs every
/// call, 1 or `warning` only warnings, and 2 or `error` not even those.
///
/// It is read at each call. Events go to `tracing`, whose subscriber may filter them further.
pub fn log_level() -> Result<Option<Level>> {
    let name = "PIM_LOG_LEVEL";
    let value = std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
    match value.trim().to_lowercase().as_str() {
        "" => Ok(None),
        "0" | "info" => Ok(Some(Level::INFO)),
        "1" | "warn" | "warning" => Ok(Some(Level::WARN)),
        "2" | "error" => Ok(Some(Level::ERROR)),
        _ => {
            let expected = "0 (info), 1 (warning) or 2 (error)".to_owned();
            Err(xpu_core::Error::Setting { name, value, expected }.into())
        }
    }
}

pub(crate) fn allows(level: Level) -> bool {
    log_level().ok().flatten().is_none_or(|most| level <= most)
}
