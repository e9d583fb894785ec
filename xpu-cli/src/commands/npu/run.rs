//! `run`, with the options of mlir-aie's test programs.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Args, value_parser};
use xpu::Device;
use xpu::npu::emulator::DEFAULT_MAX_BUNDLES;
use xpu::npu::harness::Options;
use xpu::npu::{Binary, Generation, designs};

use super::buffers::OwnBuffers;
use super::built_in::parameter;
use super::report::Report;
use super::source::{Shape, is_source};
use crate::failure::Failure;

const DEFAULT_DESIGN: &str = "vector-exp";

const EXAMPLES: &str = "\
Examples:
  xpu npu run
  xpu npu run matmul --set m=128 -v --timeline timeline.json
  xpu npu run vector-exp -x build/final.xclbin -i build/insts.bin -k MLIR_AIE
  xpu npu run -x final.xclbin -i insts.bin --buffer in:x.npy --buffer out:4096:y.npy --expect y0.npy
  xpu npu run kernel.s --buffer in:x.npy --buffer out:4096:y.npy";

/// Run a design on an NPU or the emulator, and check it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// Your own kernel in FILE.s, or a built-in design, which with -x gives only the inputs and the check [default: vector-exp]
    design: Option<String>,

    /// Takes the number in mlir-aie's `-v 1`, since our -v has no value.
    #[arg(hide = true)]
    second_word: Option<String>,

    #[arg(from_global)]
    verbose: u8,

    /// The xclbin, a bare PDI, or a full ELF, which needs no -i
    #[arg(short, long, value_name = "FILE")]
    xclbin: Option<PathBuf>,

    /// The instruction stream, as text, raw words or an ELF
    #[arg(short, long, value_name = "FILE", requires = "xclbin")]
    instr: Option<PathBuf>,

    /// The start of the kernel's name [default: the first NPU kernel]
    #[arg(short, long, value_name = "NAME")]
    kernel: Option<String>,

    /// npu-emu, npu2-emu, xdna:N or xrt:N [default: a real NPU that suits the design, else an emulator]
    #[arg(short, long)]
    device: Option<String>,

    /// Set one of a built-in design's parameters, or define a symbol for FILE.s
    #[arg(long, value_name = "KEY=VALUE", value_parser = parameter)]
    set: Vec<(String, u64)>,

    /// The seed of a built-in design's inputs
    #[arg(long, default_value_t = 1, conflicts_with = "buffer")]
    seed: u64,

    /// Allow buffers of which the design uses only a part
    #[arg(long)]
    partial_buffers: bool,

    /// Whether to check the results
    #[arg(long, value_name = "BOOL", default_value = "true", default_missing_value = "true",
          num_args = 0..=1, action = clap::ArgAction::Set, value_parser = BoolishValueParser::new())]
    verify: bool,

    /// Timed runs
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=10_000_000))]
    iters: u32,

    /// Runs before those, which are checked but not timed
    #[arg(long, value_name = "N", default_value_t = 0)]
    warmup: u32,

    /// Bytes of hardware trace to write to the trace file
    #[arg(short, long = "trace_sz", alias = "trace-sz", value_name = "BYTES", default_value_t = 0)]
    trace_sz: usize,

    /// Where the hardware trace goes; `xpu npu trace` decodes it
    #[arg(
        long = "trace_file",
        alias = "trace-file",
        value_name = "FILE",
        default_value = "trace.txt"
    )]
    trace_file: PathBuf,

    /// From 1 on, as with -v, print each run's time and the emulator's counts
    #[arg(long, value_name = "LEVEL")]
    verbosity: Option<u8>,

    /// Print one JSON document
    #[arg(long)]
    json: bool,

    /// Write a timeline of the last run, for ui.perfetto.dev
    #[arg(long, value_name = "FILE", help_heading = "Emulator")]
    timeline: Option<PathBuf>,

    /// Write registers, locks and tile memory when the run ends or stops
    #[arg(long, value_name = "DIR", help_heading = "Emulator")]
    dump: Option<PathBuf>,

    /// Repeat the runs in this many other legal orders of cores and DMAs, to find races
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Emulator")]
    orders: u32,

    /// Call a core a runaway after this many bundles without a lock or stream operation
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_BUNDLES, help_heading = "Emulator")]
    max_bundles: u64,

    #[command(flatten)]
    own: OwnBuffers,

    #[command(flatten)]
    shape: Shape,
}

impl Run {
    /// The design that was named, and the verbosity.
    fn words(&self) -> Result<(Option<&str>, u8), Failure> {
        let (mut design, mut level) = (None, self.verbosity);
        for word in self.design.iter().chain(&self.second_word) {
            match word.parse() {
                Ok(number) if self.verbose > 0 && level.is_none() => level = Some(number),
                _ if design.is_none() => design = Some(word.as_str()),
                _ => {
                    return Err(Failure::usage(format!(
                        "one design runs at a time; {word:?} is a second"
                    )));
                }
            }
        }
        Ok((design, level.unwrap_or(self.verbose)))
    }

    fn own_binary(&self) -> xpu::npu::Result<Option<Binary>> {
        let read = |image| match &self.instr {
            Some(instructions) => Binary::read(image, instructions),
            None => Binary::read_elf(image),
        };
        self.xclbin.as_ref().map(read).transpose()
    }

    /// The device for a binary of this generation, or for one that has yet to be built.
    fn device(&self, generation: Option<Generation>) -> Result<Device, Failure> {
        let device = match (&self.device, generation) {
            (Some(selector), _) => return Ok(xpu::open(selector)?),
            (None, Some(generation)) => xpu::default_npu_for(generation)?,
            (None, None) => xpu::default_npu()?,
        };
        match Generation::of(device.info()) {
            Some(generation)
                if self.timeline.is_some() || self.dump.is_some() || self.orders > 0 =>
            {
                Ok(xpu::npu::emulator_device_of(generation)?)
            }
            _ => Ok(device),
        }
    }

    pub fn run(self) -> Result<(), Failure> {
        let (design, verbosity) = self.words()?;
        let own_binary = self.own_binary()?;
        let device = self.device(own_binary.as_ref().map(|it| it.instructions.generation()))?;
        let generation = Generation::of(device.info()).unwrap_or_default();
        let (name, binary, test, saved) = match (design, own_binary) {
            (Some(file), None) if is_source(file) => {
                let (test, saved) = self.own.test()?;
                let buffers = self.own.buffer.iter().zip(test.sizes());
                let buffers: Vec<_> =
                    buffers.map(|(buffer, bytes)| buffer.streamed(bytes)).collect();
                let binary =
                    self.shape.build(file, &self.set, &buffers, generation, self.trace_sz)?;
                (Some(file), binary, test, saved)
            }
            (None, Some(binary)) if self.set.is_empty() => {
                let (test, saved) = self.own.test()?;
                (None, binary, test, saved)
            }
            (None, Some(_)) => {
                return Err(Failure::usage("--set needs the name of a built-in design"));
            }
            _ if !self.own.buffer.is_empty() => {
                return Err(Failure::usage(
                    "--buffer goes with either -x or FILE.s, and without a built-in design",
                ));
            }
            (name, binary) => {
                let design = designs::find(name.unwrap_or(DEFAULT_DESIGN))?;
                let build =
                    || super::build(design.design_for(generation, &self.set)?, self.trace_sz);
                let binary = binary.map_or_else(build, Ok)?;
                (Some(design.name), binary, design.test(&self.set, self.seed)?, Vec::new())
            }
        };
        let options = Options {
            kernel: self.kernel.clone().unwrap_or_default(),
            iterations: self.iters,
            warmup: self.warmup,
            verify: self.verify,
            trace_bytes: self.trace_sz,
            max_bundles: self.max_bundles,
            timeline: self.timeline.clone(),
            dump: self.dump.clone(),
            orders: self.orders,
            partial_buffers: self.partial_buffers,
        };
        let report =
            Report { design: name, device: &device, json: self.json, verbose: verbosity > 0 };
        let outcome = test.run(&device, &binary, &options).map_err(|error| report.stop(error))?;
        saved.iter().try_for_each(|saved| saved.write(&outcome.buffers))?;
        outcome.trace.iter().try_for_each(|trace| trace.write(&self.trace_file))?;
        report.outcome(&outcome)
    }
}
