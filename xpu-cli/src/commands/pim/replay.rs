//! `xpu pim replay`: a trace on the interpreter.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;
use xpu::pim::address::AddressMap;
use xpu::pim::interpreter::Machine;
use xpu::pim::trace::Trace;
use xpu_bench::results::units;

use super::array::{self, Array};
use super::{Common, in_file, show};
use crate::failure::Failure;
use crate::output;

/// Run a fmtd16.dat or fmtd32.dat trace, command by command
#[derive(Args)]
#[command(after_help = "\
Examples:
  xpu pim replay trace/fmtd32.dat
  xpu pim replay trace/fmtd16.dat --load 0x0:X.npy --save 0x10000000:4096:Y.npy")]
pub struct Arguments {
    /// The trace
    file: PathBuf,
    /// How its addresses spread over the memory
    #[arg(long, value_enum, ignore_case = true, default_value = "vega20")]
    map: Map,
    /// Put an f16 array in memory first; a trace holds no operands
    #[arg(long, value_name = "ADDRESS:FILE", value_parser = load)]
    load: Vec<(u64, PathBuf)>,
    /// Save f16 values from memory afterwards
    #[arg(long, value_name = "ADDRESS:COUNT:FILE", value_parser = save)]
    save: Vec<(u64, usize, PathBuf)>,
    /// Time the requests without running or checking the program
    #[arg(long, conflicts_with_all = ["load", "save"])]
    timing_only: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, ValueEnum)]
enum Map {
    /// PIMLibrary's, which xpu's traces use too
    Vega20,
    /// PIMSimulator's
    Scheme8,
}

/// The number before the first colon, and the rest.
fn leading_number(text: &str) -> Result<(u64, &str), String> {
    let (number, rest) = text.split_once(':').ok_or("a colon is missing")?;
    let parsed = match number.to_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => number.parse(),
    };
    Ok((parsed.map_err(|_| format!("`{number}` is not a number such as 4096 or 0x1000"))?, rest))
}

fn load(text: &str) -> Result<(u64, PathBuf), String> {
    leading_number(text).map(|(address, path)| (address, path.into()))
}

fn save(text: &str) -> Result<(u64, usize, PathBuf), String> {
    let (address, rest) = leading_number(text)?;
    let (count, path) = leading_number(rest)?;
    Ok((address, count.try_into().unwrap_or(usize::MAX), path.into()))
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        let config = self.common.config()?;
        let map = match self.map {
            Map::Vega20 => AddressMap::Vega20,
            Map::Scheme8 => AddressMap::Scheme8,
        };
        let text = BufReader::new(File::open(&self.file).map_err(in_file(&self.file))?);
        let trace = Trace::read(&config, map, text).map_err(in_file(&self.file))?;
        let mut machine = Machine::new(&config)?;
        for (address, path) in &self.load {
            machine.write(map, *address, Array::read(path)?.values()).map_err(in_file(path))?;
        }
        let cost = match self.timing_only {
            true => trace.cost(&config),
            false => machine.run(&trace.streams).map(|run| run.cost),
        };
        let cost = cost.map_err(in_file(&self.file))?;
        for (address, count, path) in &self.save {
            array::write(path, &[*count], &machine.read(map, *address, *count)?)?;
        }
        let (requests, joules) =
            (trace.streams.iter().map(Vec::len).sum::<usize>(), cost.joules(&config));
        if self.common.json {
            return output::json(&json!({
                "requests": requests,
                "pim_cycles": cost.cycles,
                "breakdown": cost.breakdown,
                "commands": cost.commands,
                "energy": { "pim_joules": joules, "calibrated": false },
            }));
        }
        output::text(format!(
            "{requests} requests took {} emulated cycles of 1 ns, and {} (uncalibrated)\n\n{}",
            cost.cycles,
            units::si(joules, "J"),
            show::breakdown(&cost.breakdown, cost.cycles)
        ))
    }
}
