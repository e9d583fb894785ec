//! Costs as text.

use xpu::pim::timing::Breakdown;
use xpu::pim::{Report, Unit};
use xpu_bench::results::{table, units};

pub fn ratio(host_cycles: u64, cycles: u64) -> String {
    if cycles == 0 { String::new() } else { format!("{:.2}x", host_cycles as f64 / cycles as f64) }
}

pub fn breakdown(breakdown: &Breakdown, cycles: u64) -> String {
    let row = |(name, part): (&str, u64)| {
        vec![
            name.to_owned(),
            part.to_string(),
            format!("{:.1}%", 100.0 * part as f64 / cycles as f64),
        ]
    };
    let rows: Vec<_> = breakdown.parts().into_iter().filter(|it| it.1 > 0).map(row).collect();
    table(&["Where the cycles went", "Cycles", "Share"], &rows)
}

pub fn report(report: &Report) -> String {
    let row = |name: &str, cycles: u64, joules: Option<f64>| {
        let energy = joules.map(|joules| units::si(joules, "J")).unwrap_or_default();
        vec![name.to_owned(), cycles.to_string(), ratio(report.host_cycles, cycles), energy]
    };
    let rows = [
        row("host", report.host_cycles, Some(report.energy.host_joules)),
        row("PIM kernel", report.pim_cycles, Some(report.energy.pim_joules)),
        row("  and reading results", report.steady_cycles(), None),
        row("  and placing operands", report.total_cycles, Some(report.energy.total_joules)),
    ];
    let unit = match report.ran_on {
        Unit::Pim => "on the HBM-PIM emulator",
        Unit::Blas => "ran in xpu-blas, which sums in f32; the cycles are predicted",
    };
    format!(
        "{} {unit} (a cycle is 1 ns)\n\n{}\n\n{}",
        report.operation,
        table(&["Path", "Cycles", "Speed-up", "Energy (uncalibrated)"], &rows).trim_end(),
        breakdown(&report.breakdown, report.pim_cycles)
    )
}

/// The columns of [`cells`].
pub const COLUMNS: [&str; 7] =
    ["Operation", "Host", "PIM kernel", "Read", "Place", "Speed-up", "Faster"];
pub const LEGEND: &str = "Emulated cycles of 1 ns. Speed-up is the host against the kernel and reading, with operands in place.";

pub fn cells(report: &Report) -> Vec<String> {
    let cycles = [report.host_cycles, report.pim_cycles, report.read_cycles, report.place_cycles];
    let mut cells = vec![report.operation.to_string()];
    cells.extend(cycles.map(|cycles| cycles.to_string()));
    cells.push(ratio(report.host_cycles, report.steady_cycles()));
    cells.push(if report.pim_wins() { "PIM" } else { "host" }.to_owned());
    cells
}
