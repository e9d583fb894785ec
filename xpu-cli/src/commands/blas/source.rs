//! `xpu blas source`.

use serde::Serialize;
use xpu::blas::Target;
use xpu::{DeviceInfo, Language};
use xpu_bench::Settings;
use xpu_bench::blas::{Name, SETTINGS_HELP};

use crate::failure::Failure;
use crate::output;

/// Print the kernels that the generator writes for a routine, in the order of their launches
#[derive(clap::Args)]
#[command(after_help = help())]
pub struct Arguments {
    /// The routine, such as ssymm
    routine: String,

    /// The device to write for [default: the default device, or `--target opencl` if that is the CPU]
    #[arg(short, long)]
    device: Option<String>,

    /// A sort of device to write for, which need not be present
    #[arg(long, conflicts_with = "device", ignore_case = true, value_parser = Target::ALL.map(Target::name))]
    target: Option<String>,

    /// A size or a flag of the call
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<String>,

    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

fn help() -> String {
    format!(
        "{}\n\n{SETTINGS_HELP}\n\nEach program is complete by itself.\n\nExamples:\n  \
         xpu blas source ssymm --set side=right --set uplo=upper\n  \
         xpu blas source sgemm --target hopper --set n=4096",
        Name::help()
    )
}

#[derive(Serialize)]
struct Listing {
    routine: String,
    target: String,
    programs: Vec<Program>,
}

#[derive(Serialize)]
struct Program {
    name: String,
    text: String,
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        let (name, target) = (Name::parse(&self.routine)?, self.target()?);
        let sources = xpu_bench::blas::sources(name, &Settings::parse(&self.settings)?, &target)?;
        let programs = sources.into_iter().map(|source| Program {
            text: source.complete_text(target.capabilities.language.unwrap_or(source.language)),
            name: source.name,
        });
        let listing = Listing {
            routine: name.to_string(),
            target: target.name.clone(),
            programs: programs.collect(),
        };
        if self.json {
            return output::json(&listing);
        }
        output::with(|out| {
            for (index, Program { name, text }) in listing.programs.iter().enumerate() {
                let (Listing { routine, target, .. }, count) = (&listing, listing.programs.len());
                writeln!(
                    out,
                    "// {routine} on {target}, program {} of {count}: {name}\n{text}",
                    index + 1
                )?;
            }
            Ok(())
        })
    }

    fn target(&self) -> Result<DeviceInfo, Failure> {
        let named = |target: &Target| {
            self.target.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(target.name()))
        };
        if let Some(target) = Target::ALL.into_iter().find(named) {
            return Ok(target.info());
        }
        let device = self.device.as_deref().map_or_else(xpu::default_device, xpu::open)?;
        match (device.compiles(Language::Portable), &self.device) {
            (true, _) => Ok(device.info().clone()),
            (false, None) => Ok(Target::OpenCl.info()),
            (false, Some(_)) => Err(Failure::usage(format!(
                "{device} runs no generated kernels; name an OpenCL, CUDA or HIP device, or use --target"
            ))),
        }
    }
}
