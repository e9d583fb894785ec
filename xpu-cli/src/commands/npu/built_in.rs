//! `list` and `build`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Map, Value, json};
use xpu::npu::{Generation, designs};

use super::buffers::{Buffer, buffer};
use super::source::{Shape, is_source};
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

const EXAMPLES: &str = "\
Examples:
  xpu npu build matmul --set m=128 -o build
  xpu npu build kernel.s -d npu2-emu --buffer in:4096 --buffer out:4096 -o build";

/// Write a built-in design or your own kernel as final.xclbin and insts.bin
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Build {
    /// One of `xpu npu list`, or a kernel's assembly in FILE.s
    design: String,

    /// The folder for the two files
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// Build for this device's generation [default: a real NPU, else npu-emu]
    #[arg(short, long)]
    device: Option<String>,

    /// Set one of the design's parameters, or define a symbol for FILE.s
    #[arg(long, value_name = "KEY=VALUE", value_parser = parameter)]
    set: Vec<(String, u64)>,

    /// The next buffer of FILE.s: in:BYTES, out:BYTES or inout:BYTES; a file gives its size
    #[arg(long, value_name = "SPEC", value_parser = buffer)]
    buffer: Vec<Buffer>,

    /// Have the cores write a hardware trace of this many bytes
    #[arg(short, long = "trace_sz", alias = "trace-sz", value_name = "BYTES", default_value_t = 0)]
    trace_sz: usize,

    #[command(flatten)]
    shape: Shape,
}

impl Build {
    pub fn run(self) -> Result<(), Failure> {
        let device = self.device.as_deref().map_or_else(xpu::default_npu, xpu::open)?;
        let generation = Generation::of(device.info()).ok_or_else(|| {
            Failure::usage(format!("{} is no NPU; choose npu-emu or npu2-emu", device.selector()))
        })?;
        let binary = if is_source(&self.design) {
            let buffers = self.buffer.iter().map(|buffer| Ok(buffer.streamed(buffer.bytes()?)));
            let buffers = buffers.collect::<Result<Vec<_>, Failure>>()?;
            self.shape.build(&self.design, &self.set, &buffers, generation, self.trace_sz)?
        } else if self.buffer.is_empty() {
            super::build(
                designs::find(&self.design)?.design_for(generation, &self.set)?,
                self.trace_sz,
            )?
        } else {
            return Err(Failure::usage(
                "--buffer goes with FILE.s, and not with a built-in design",
            ));
        };
        binary.write(&self.output)?;
        let folder = self.output.display();
        output::text(format!("wrote final.xclbin and insts.bin for {generation} in {folder}"))
    }
}

pub fn parameter(text: &str) -> Result<(String, u64), String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    let value = value.trim().parse().map_err(|_| format!("{value:?} is not a whole number"))?;
    Ok((key.trim().to_owned(), value))
}
