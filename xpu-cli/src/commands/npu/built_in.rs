//! `list` and `build`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Map, Value, json};
use xpu::npu::designs;

use crate::failure::Failure;
use crate::output;

/// List the built-in designs and their parameters
#[derive(Args)]
#[command(after_help = "Example:\n  xpu npu list")]
pub struct List {
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl List {
    pub fn run(self) -> Result<(), Failure> {
        if self.json {
            let designs = designs::ALL.iter().map(|design| {
                let parameters =
                    design.parameters.iter().map(|&(key, value)| (key.into(), value.into()));
                let parameters: Map<String, Value> = parameters.collect();
                json!({"name": design.name, "summary": design.summary, "parameters": parameters})
            });
            return output::json(&json!({"designs": designs.collect::<Vec<_>>()}));
        }
        output::with(|out| {
            designs::ALL.iter().try_for_each(|design| {
                let parameters =
                    design.parameters.iter().map(|(key, value)| format!("{key}={value}"));
                let parameters = parameters.collect::<Vec<_>>().join(" ");
                writeln!(out, "{:<19}{}\n{:<19}{parameters}", design.name, design.summary, "")
            })
        })
    }
}

/// Write a built-in design as final.xclbin and insts.bin
#[derive(Args)]
#[command(after_help = "Example:\n  xpu npu build matmul --set m=128 -o build")]
pub struct Build {
    /// One of `xpu npu list`
    design: String,

    /// The folder for the two files
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// Set one of the design's parameters
    #[arg(long, value_name = "KEY=VALUE", value_parser = parameter)]
    set: Vec<(String, u64)>,
}

impl Build {
    pub fn run(self) -> Result<(), Failure> {
        designs::find(&self.design)?.design(&self.set)?.build()?.write(&self.output)?;
        output::text(format!("wrote final.xclbin and insts.bin in {}", self.output.display()))
    }
}

pub fn parameter(text: &str) -> Result<(String, u64), String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    let value = value.trim().parse().map_err(|_| format!("{value:?} is not a whole number"))?;
    Ok((key.trim().to_lowercase(), value))
}
