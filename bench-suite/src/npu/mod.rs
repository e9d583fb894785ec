//! The NPU suite: the built-in designs on `npu-emu` or an NPU.

mod textbook;

use std::fmt::Write;
use std::time::Duration;

use xpu::npu::designs::{ALL, BuiltIn};
use xpu::npu::harness::{self, Options};
use xpu::npu::{self, Binary};

use self::textbook::Textbook;
use crate::{Case, Error, Flag, Record, Request, Result, Session, Suite, Workload, verify};

/// `xpu bench npu`.
pub const SUITE: Suite = Suite {
    name: "npu",
    about: "The built-in NPU designs, with the bundles that each executes on the emulator",
    help,
    has: |name| ALL.iter().any(|it| crate::is_same_name(it.name, name)),
    flags: &[Flag::Input],
    peers: &["textbook"],
    default_device: xpu::default_npu,
    run,
};

const SEED: u64 = 1;

fn help() -> String {
    let mut text = String::from("Designs, with their --set keys:\n");
    for design in ALL {
        let sizes: Vec<_> =
            design.parameters.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let _ = writeln!(text, "  {:<18} {}", design.name, sizes.join(" "));
    }
    text + "\n--against textbook times the i-j-k loop on the host beside matmul.\n\
            --input, given an xclbin and then its instructions, runs that binary in a design's place.\n\n\
            Examples:\n  \
            xpu bench npu\n  \
            xpu bench npu matmul --set k=1024 --against textbook\n  \
            xpu bench npu vector-exp --input final.xclbin --input insts.bin"
}

fn run(request: &Request, session: &mut Session) -> Result<()> {
    let designs = request.select(ALL, |design| design.name)?;
    let mut keys: Vec<_> =
        designs.iter().flat_map(|design| design.parameters).map(|(key, _)| *key).collect();
    keys.sort_unstable();
    keys.dedup();
    request.settings.allow(&keys)?;
    if request.against.is_some() && !designs.iter().any(|design| design.name == "matmul") {
        return Err(Error::Invalid("the textbook loop is a peer only of matmul".into()));
    }
    let given = match (&request.inputs[..], designs.len()) {
        ([], _) => None,
        ([image, instructions], 1) => Some(Binary::read(image, instructions)?),
        _ => {
            let usage =
                "name one design, and give --input twice: the xclbin, then the instructions";
            return Err(Error::Invalid(usage.into()));
        }
    };

    // Bad sizes refuse the request before anything runs.
    let sized = designs.into_iter().map(|design| Ok((design, sizes(request, design)?)));
    let sized = sized.collect::<Result<Vec<_>>>()?;
    session.expect(sized.len() * request.devices.len());
    for (design, sizes) in sized {
        let test = design.test(&sizes, SEED)?;
        for device in &request.devices {
            let build = || design.design_for(generation(device), &sizes)?.build();
            let binary = given.clone().map_or_else(build, Ok)?;
            let mut case = Case::new(design.name, device);
            // A given binary has a placement of its own.
            let applies = |key: &str| given.is_none() || !matches!(key, "cores" | "columns");
            for (key, value) in sizes.iter().filter(|(key, _)| applies(key)) {
                case = case.param(key, *value as usize);
            }
            if let Some(image) = request.inputs.first() {
                case = case.param("binary", image.display().to_string());
            }
            if let Some(operations) = test.operation_count() {
                case = case.flops(operations as f64);
            }
            if request.against.is_some() && design.name == "matmul" {
                let [m, k, n] = [0, 1, 2].map(|at| sizes[at].1 as usize);
                case = case.peer("textbook", move || Ok(Textbook::new(m, k, n)));
            }
            session.measure(case, || {
                let session = harness::Session::new(&test, device, &binary, &Options::default())?;
                Ok(Design { session, seconds: 0.0 })
            });
        }
    }
    Ok(())
}

fn sizes(request: &Request, design: &BuiltIn) -> Result<Vec<(String, u64)>> {
    let mut sizes = Vec::new();
    for &(key, default) in design.parameters {
        let value = request.settings.count(key, 1..=usize::MAX)?;
        sizes.push((key.to_owned(), value.map_or(default, |value| value as u64)));
    }
    for device in &request.devices {
        design.design_for(generation(device), &sizes)?;
    }
    Ok(sizes)
}

fn generation(device: &xpu::Device) -> xpu::npu::Generation {
    xpu::npu::Generation::of(device.info()).unwrap_or_default()
}

struct Design<'a> {
    session: harness::Session<'a>,
    seconds: f64,
}

impl Workload for Design<'_> {
    fn run(&mut self) -> Result<()> {
        self.seconds = self.session.run()?;
        Ok(())
    }

    /// The session restores the buffers itself, outside this time.
    fn own_time(&self) -> Option<Duration> {
        Some(Duration::from_secs_f64(self.seconds))
    }

    fn verify(&mut self) -> Result<()> {
        let verdict = self.session.verify();
        verify::that(verdict.passed(), || {
            let first = verdict.examples.first().map_or("", String::as_str);
            format!("{} of {} results are wrong: {first}", verdict.errors, verdict.checked)
        })
    }

    fn annotate(&mut self, record: &mut Record) -> Result<()> {
        if let Some(emulator) = self.session.emulator() {
            let bundles = emulator.statistics().bundles();
            record.metric("bundles", bundles as usize);
            if let Some(seconds) = record.median_seconds {
                record.metric("bundles_per_second", (bundles as f64 / seconds).round());
            }
        }
        Ok(())
    }
}

impl From<npu::Error> for Error {
    fn from(error: npu::Error) -> Self {
        match error.is_bad_input() {
            true => Self::Invalid(error.to_string()),
            false => Self::Failed(error.to_string()),
        }
    }
}
