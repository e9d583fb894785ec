//! A PIM profile as tables and as a page.

use xpu::pim::Unit;
use xpu::pim::profile::{Call, Profile, Summary};

use crate::report::{Chart, Page};
use crate::results::{table, units};

/// The most calls that a page draws and lists one by one. Its sums cover all of them.
const MOST_CALLS: usize = 5000;

fn module_name(module: &str) -> &str {
    if module.is_empty() { "(no module)" } else { module }
}

fn time(seconds: f64) -> String {
    if seconds > 0.0 { units::seconds(seconds) } else { String::new() }
}

/// The sums by module, then by operation: a header and rows for each.
fn summaries(profile: &Profile) -> [([&'static str; 8], Vec<Vec<String>>); 2] {
    let row = |sum: Summary| {
        vec![
            module_name(&sum.name).to_owned(),
            sum.calls.to_string(),
            sum.cycles.to_string(),
            (sum.cycles / sum.calls).to_string(),
            format!("{:.1}%", 100.0 * sum.cycles as f64 / profile.cycles().max(1) as f64),
            sum.pim_cycles.to_string(),
            sum.host_cycles.to_string(),
            time(sum.emulation_seconds),
        ]
    };
    [("Module", profile.by_module()), ("Operation", profile.by_operation())].map(|(kind, sums)| {
        let header =
            [kind, "Calls", "Cycles", "Mean", "Share", "PIM kernels", "Host", "Emulated in"];
        (header, sums.into_iter().map(row).collect())
    })
}

/// The sums by module and by operation, as text.
pub fn tables(profile: &Profile) -> String {
    summaries(profile)
        .map(|(header, rows)| table(&header, &rows).trim_end().to_owned())
        .join("\n\n")
}

/// A self-contained page: a timeline, where the cycles went, the sums, and each call.
pub fn page(profile: &Profile) -> String {
    let (all, mut page) = (profile.calls(), Page::new("HBM-PIM profile"));
    let calls = &all[..all.len().min(MOST_CALLS)];
    page.paragraph(&format!(
        "{} calls took {} emulated cycles of 1 ns. Energy is an uncalibrated estimate.",
        all.len(),
        profile.cycles()
    ));
    if calls.len() < all.len() {
        page.paragraph(&format!("The timeline and the list of calls show the first {MOST_CALLS}."));
    }
    page.heading("Timeline").chart(&timeline(calls));
    page.heading("Where the kernels' cycles went").chart(&causes(all));
    for (header, rows) in summaries(profile) {
        page.heading(&format!("By {}", header[0].to_lowercase())).table(&header, &rows);
    }
    let header = [
        "Start",
        "Module",
        "Operation",
        "Ran on",
        "Place",
        "PIM kernel",
        "Read",
        "Host",
        "Kernel energy",
    ];
    let row = |Call { start_cycle, module, report, .. }: &Call| {
        let cycles =
            [report.place_cycles, report.pim_cycles, report.read_cycles, report.host_cycles];
        let unit = if report.ran_on == Unit::Pim { "PIM" } else { "BLAS" };
        let mut cells = vec![
            start_cycle.to_string(),
            module.clone(),
            report.operation.to_string(),
            unit.to_owned(),
        ];
        cells.extend(cycles.map(|cycles| cycles.to_string()));
        cells.push(units::si(report.energy.pim_joules, "J"));
        cells
    };
    page.heading("Calls").table(&header, &calls.iter().map(row).collect::<Vec<_>>()).html()
}

fn nanoseconds(cycles: f64) -> String {
    units::round(cycles * 1e-9, "s")
}

/// A row for each module, or for each operation outside any.
fn timeline(calls: &[Call]) -> Chart {
    let mut rows: Vec<(String, Vec<_>)> = Vec::new();
    for Call { module, start_cycle, report, .. } in calls {
        let label = if module.is_empty() { report.operation.to_string() } else { module.clone() };
        let index = rows.iter().position(|(known, _)| *known == label).unwrap_or(rows.len());
        if index == rows.len() {
            rows.push((label, Vec::new()));
        }
        let phases: &[_] = match report.ran_on {
            Unit::Pim => &[
                ("place", report.place_cycles),
                ("PIM kernel", report.pim_cycles),
                ("read", report.read_cycles),
            ],
            Unit::Blas => &[("BLAS", report.host_cycles)],
        };
        rows[index].1.extend(end_to_end(*start_cycle, phases));
    }
    let mut chart = Chart::linear(nanoseconds);
    chart.series("PIM kernel");
    rows.into_iter().for_each(|(label, spans)| chart.spans(&label, spans, ""));
    chart
}

fn causes(calls: &[Call]) -> Chart {
    let mut totals = xpu::pim::timing::Breakdown::default().parts();
    for call in calls.iter().filter(|call| call.report.ran_on == Unit::Pim) {
        for ((_, total), (_, cycles)) in totals.iter_mut().zip(call.report.breakdown.parts()) {
            *total = total.saturating_add(cycles);
        }
    }
    let mut chart = Chart::linear(nanoseconds);
    for (name, cycles) in totals.into_iter().filter(|&(_, cycles)| cycles > 0) {
        chart.bar(name, "PIM kernel", cycles as f64, &format!("{cycles} cycles"));
    }
    chart
}

fn end_to_end(start: u64, phases: &[(&'static str, u64)]) -> Vec<(&'static str, f64, f64)> {
    let mut end = start as f64;
    let span = |&(name, cycles): &(&'static str, u64)| {
        end += cycles as f64;
        (name, end - cycles as f64, end)
    };
    phases.iter().filter(|&&(_, cycles)| cycles > 0).map(span).collect()
}
