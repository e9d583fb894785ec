//! `inspect`, `disasm` and `trace`: what is in a design's files.

use std::path::PathBuf;

use clap::Args;
use xpu::npu::builder::Kernel;
use xpu::npu::format::{Image, Instructions, LARGEST_FILE, read_file, write_file};
use xpu::npu::inspect::Inspection;
use xpu::npu::trace::Trace;
use xpu::npu::{Binary, Generation, Tile, aie2};

use crate::failure::Failure;
use crate::output;

/// Show a design's kernels, tiles, descriptors, routes and buffer sizes
#[derive(Args)]
#[command(after_help = "Example:\n  xpu npu inspect final.xclbin insts.bin --svg array.svg")]
pub struct Inspect {
    /// An xclbin, PDI or CDO, an instruction stream, or one of each; or a full ELF
    #[arg(value_name = "FILE", num_args = 1..=2, required_unless_present_any = ["xclbin", "instr"])]
    files: Vec<PathBuf>,

    #[arg(short, long, hide = true)]
    xclbin: Option<PathBuf>,

    #[arg(short, long, hide = true)]
    instr: Option<PathBuf>,

    /// The start of the kernel's name, in an xclbin with several
    #[arg(short, long, value_name = "NAME")]
    kernel: Option<String>,

    /// Draw the array and its flows
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,

    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn run(self) -> Result<(), Failure> {
        let (mut image, mut stream) = (None, None);
        for path in self.files.iter().chain(&self.xclbin).chain(&self.instr) {
            let bytes = read_file(path, LARGEST_FILE)?;
            let is_named_image = path.extension().is_some_and(|it| it == "xclbin" || it == "pdi");
            let repeated = if is_named_image || Image::recognises(&bytes) {
                image.replace(Image::parse(bytes).map_err(|error| error.in_file(path))?).is_some()
            } else {
                stream
                    .replace(Instructions::parse(&bytes).map_err(|error| error.in_file(path))?)
                    .is_some()
            };
            if repeated {
                return Err(Failure::usage("give at most one xclbin and one instruction stream"));
            }
        }
        let kernel = self.kernel.unwrap_or_default();
        if let (Some(image), None) = (&image, &stream) {
            stream = image.instructions(&kernel)?;
        }
        let inspection = Inspection::new(image.as_ref(), &kernel, stream.as_ref())?;
        match (&self.svg, &image) {
            (Some(path), Some(_)) => write_file(path, inspection.svg().as_bytes())?,
            (Some(_), None) => return Err(Failure::usage("--svg needs an xclbin, PDI or CDO")),
            _ => {}
        }
        if self.json { output::json(&inspection) } else { output::text(inspection) }
    }
}

/// Disassemble the cores' programs
#[derive(Args)]
#[command(after_help = "Example:\n  xpu npu disasm final.xclbin --tile 0,2")]
pub struct Disassemble {
    /// An xclbin, PDI, CDO or full ELF, a core's ELF, or raw code
    file: PathBuf,

    /// Only this core
    #[arg(long, value_name = "COLUMN,ROW", value_parser = tile)]
    tile: Option<Tile>,

    /// The start of the kernel's name, in an xclbin with several
    #[arg(short, long, value_name = "NAME")]
    kernel: Option<String>,
}

fn tile(text: &str) -> Result<Tile, &'static str> {
    let numbers = text.trim_matches(['(', ')']).split_once(',');
    let tile = numbers
        .and_then(|(column, row)| Some((column.trim().parse().ok()?, row.trim().parse().ok()?)));
    tile.map(|(column, row)| Tile { column, row }).ok_or("expected COLUMN,ROW, as in 0,2")
}

/// Code as text, under the name of its instruction set.
fn listing(generation: Option<Generation>, program: &[u8]) -> String {
    let generation = generation.or_else(|| aie2::generation_of(program)).unwrap_or_default();
    let text = aie2::disassemble_for(generation, program);
    format!("// {}, for {generation}\n{text}", generation.core_name())
}

impl Disassemble {
    pub fn run(self) -> Result<(), Failure> {
        let bytes = read_file(&self.file, LARGEST_FILE)?;
        let named = |error: xpu::npu::Error| error.in_file(&self.file);
        if bytes.starts_with(b"\x7fELF") && !Image::recognises(&bytes) {
            let kernel = Kernel::from_elf(&bytes).map_err(named)?;
            return output::text(listing(None, kernel.compiled_program().unwrap_or_default()));
        } else if !Image::recognises(&bytes) {
            let (size, most) = (bytes.len(), aie2::PROGRAM_MEMORY_BYTES);
            if !(1..=most).contains(&size) {
                return Err(Failure::usage(format!(
                    "{} is no xclbin, PDI, CDO or ELF, and raw code has 1 to {most} bytes, not {size}",
                    self.file.display()
                )));
            }
            return output::text(listing(None, &bytes));
        }
        let image = Image::parse(bytes).map_err(named)?;
        let mut programs =
            Image::programs_in(image.configuration(&self.kernel.unwrap_or_default())?);
        let loaded: Vec<_> =
            programs.iter().map(|(tile, _)| format!("{},{}", tile.column, tile.row)).collect();
        programs.retain(|(tile, _)| self.tile.is_none_or(|wanted| wanted == *tile));
        if programs.is_empty() {
            return Err(Failure::usage(format!(
                "there is no such program; the cores with one are {loaded:?}"
            )));
        }
        output::with(|out| {
            programs.iter().try_for_each(|(tile, program)| {
                match programs
                    .iter()
                    .find(|earlier| earlier.1 == *program)
                    .filter(|it| it.0 != *tile)
                {
                    Some((first, _)) => writeln!(out, "// {tile} has the program of {first}"),
                    None => writeln!(
                        out,
                        "// {tile}, {} bytes\n{}",
                        program.len(),
                        listing(image.generation(), program)
                    ),
                }
            })
        })
    }
}

/// Decode a hardware trace
#[derive(Args)]
#[command(
    after_help = "Example:\n  xpu npu trace trace.txt -x final.xclbin -i insts.bin -o trace.json"
)]
pub struct DecodeTrace {
    /// A trace.txt, or raw words
    file: PathBuf,

    /// The xclbin of the traced design, which names the events
    #[arg(short, long, value_name = "FILE", requires = "instr")]
    xclbin: Option<PathBuf>,

    /// Its instruction stream
    #[arg(short, long, value_name = "FILE", requires = "xclbin")]
    instr: Option<PathBuf>,

    /// Write a timeline, for ui.perfetto.dev
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl DecodeTrace {
    pub fn run(self) -> Result<(), Failure> {
        let design = self
            .xclbin
            .zip(self.instr)
            .map(|(image, stream)| Binary::read(image, stream))
            .transpose()?;
        let timeline = Trace::read(&self.file)?.timeline(design.as_ref());
        let totals = timeline.totals();
        if totals.is_empty() {
            let file = self.file.display();
            return Err(Failure::usage(format!(
                "{file} holds no events; was the design built with tracing?"
            )));
        }
        self.output.iter().try_for_each(|path| timeline.write(path))?;
        if self.json {
            return output::json(&serde_json::json!({"events": totals}));
        }
        output::with(|out| {
            writeln!(out, "{:<32}{:<34}{:>10}{:>12}", "unit", "event", "times", "cycles")?;
            totals.iter().try_for_each(|it| {
                writeln!(out, "{:<32}{:<34}{:>10}{:>12}", it.group, it.name, it.count, it.cycles)
            })
        })
    }
}
