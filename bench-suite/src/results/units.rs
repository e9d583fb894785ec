//! Quantities as people read them.

/// A number to three significant digits, as in `0.0123`, `1.23` or `12345`.
pub fn significant(value: f64) -> String {
    if value == 0.0 || !value.is_finite() {
        return value.to_string();
    }
    if value.abs() < 1e-4 {
        return format!("{value:.2e}");
    }
    let decimals = (2.0 - (value.abs() * 1.0005).log10().floor()).clamp(0.0, 12.0);
    format!("{value:.*}", decimals as usize)
}

/// A quantity with its SI prefix, as in `1.23 ms` or `45.6 GB/s`.
pub fn si(value: f64, unit: &str) -> String {
    const PREFIXES: [&str; 9] = ["n", "µ", "m", "", "k", "M", "G", "T", "P"];
    let step = if value == 0.0 { 0.0 } else { ((value.abs() * 1.0005).log10() / 3.0).floor() };
    let step = step.clamp(-3.0, if unit == "s" { 0.0 } else { 5.0 }) as i32;
    format!("{} {}{unit}", significant(value / 1000f64.powi(step)), PREFIXES[(step + 3) as usize])
}

/// A round quantity, as in `10 ms`, for an axis.
pub fn round(value: f64, unit: &str) -> String {
    let text = si(value, unit);
    match text.split_once(' ') {
        Some((number, unit)) if number.contains('.') => {
            format!("{} {unit}", number.trim_end_matches('0').trim_end_matches('.'))
        }
        _ => text,
    }
}

/// A time, as in `1.23 ms`.
pub fn seconds(value: f64) -> String {
    si(value, "s")
}

/// A share, as in `62%`.
pub fn percent(share: f64) -> String {
    format!("{:.*}%", usize::from(share > 0.0 && share < 0.0095), 100.0 * share)
}

/// An amount of memory, as in `15.6 GiB`.
pub fn bytes(value: f64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let step = (value.log2() / 10.0).floor().clamp(0.0, 6.0) as i32;
    format!("{} {}", significant(value / 1024f64.powi(step)), UNITS[step as usize])
}
