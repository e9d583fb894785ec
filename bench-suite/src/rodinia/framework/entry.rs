//! A benchmark without its type, so that all of them fit in one list.

use std::path::PathBuf;

use xpu::{Backend, Device, DeviceInfo, DeviceKind};

use super::{Benchmark, Outputs, Param, Params, Run, Work};
use crate::results::units;
use crate::{Error, Picture, Precision, Request, Result};

/// A [`Benchmark`]'s constants, and the way to its [`Problem`].
#[derive(Debug, Clone, Copy)]
pub struct Entry {
    /// [`Benchmark::NAME`].
    pub name: &'static str,
    /// [`Benchmark::ABOUT`].
    pub about: &'static str,
    /// [`Benchmark::PARAMS`].
    pub params: &'static [Param],
    /// [`Benchmark::INPUT`].
    pub input: &'static str,
    /// [`Benchmark::PRECISIONS`].
    pub precisions: &'static [Precision],
    /// [`Benchmark::ODD_SETTINGS`].
    pub odd_settings: &'static [&'static str],
    adjust: fn(&mut Params) -> Result<()>,
    footprint: fn(&Params) -> f64,
    make: Make,
}

type Make = fn(&[PathBuf], &mut Params) -> Result<Box<dyn Inputs>>;

impl Entry {
    /// The entry of `B`.
    pub const fn of<B: Benchmark>() -> Self {
        Self {
            name: B::NAME,
            about: B::ABOUT,
            params: B::PARAMS,
            input: B::INPUT,
            precisions: B::PRECISIONS,
            odd_settings: B::ODD_SETTINGS,
            adjust: B::adjust,
            footprint: B::footprint,
            make: |files, params| {
                let inputs =
                    if files.is_empty() { B::generate(params) } else { B::read(files, params) };
                Ok(Box::new(inputs?))
            },
        }
    }

    /// Generates or reads the inputs that `request` asks for, unless none of its devices has room.
    pub fn load(&self, request: &Request) -> Result<Problem> {
        let mut params = self.params(request)?;
        if request.inputs.is_empty() {
            params.check_room((self.footprint)(&params))?;
        }
        let inputs = (self.make)(&request.inputs, &mut params)?;
        params.finish_reading()?;
        Ok(Problem { footprint: (self.footprint)(&params), params, inputs })
    }

    /// The parameters that `request` asks for, before any file is read.
    pub(super) fn params(&self, request: &Request) -> Result<Params> {
        self.check_file_count(request.inputs.len())?;
        let mut params = Params::new(self.params, request)?;
        params.precision = self.precision(request)?;
        (self.adjust)(&mut params)?;
        Ok(params)
    }

    /// The one that was set, else the first that all the devices have.
    fn precision(&self, request: &Request) -> Result<Option<Precision>> {
        if self.precisions.is_empty() {
            return Ok(None);
        }
        let names: Vec<_> = self.precisions.iter().map(|it| it.name()).collect();
        let all_have_f64 = request.devices.iter().all(|device| device.capabilities().f64);
        let chosen = request.settings.choice("precision", &names)?;
        let suits = |precision: &Precision| match chosen {
            Some(name) => precision.name() == name,
            None => *precision != Precision::F64 || all_have_f64,
        };
        Ok(self.precisions.iter().copied().find(suits).or(self.precisions.first().copied()))
    }

    fn check_file_count(&self, count: usize) -> Result<()> {
        let words = self.input.split_whitespace();
        let least = words.clone().filter(|word| !word.starts_with('[')).count();
        let most = if self.input.contains("...") { usize::MAX } else { words.count() };
        if count == 0 || (least..=most).contains(&count) {
            return Ok(());
        }
        let wanted = if most == 0 { "none" } else { self.input };
        Err(Error::Invalid(format!("{count} --input given, but {} takes {wanted}", self.name)))
    }
}

/// Besides the device's buffers, the host holds up to twice as much: inputs, results and a reference.
pub(super) fn check_room(footprint: f64, device: &Device) -> Result<()> {
    let host = DeviceInfo::in_host_memory(Backend::Cpu, "").memory as f64;
    let on_host = footprint * if device.info().kind == DeviceKind::Cpu { 3.0 } else { 2.0 };
    let needs = [
        (device.selector().to_string(), footprint, device.info().memory as f64),
        ("the host".to_owned(), on_host, host),
    ];
    match needs.into_iter().find(|(_, needed, present)| needed > present) {
        None => Ok(()),
        Some((place, needed, present)) => Err(Error::Invalid(format!(
            "this size needs {} of memory and {place} has {}; choose a smaller one",
            units::bytes(needed),
            units::bytes(present)
        ))),
    }
}

/// A benchmark's inputs, on the host.
pub struct Problem {
    /// The parameters, with the sizes that files gave.
    pub params: Params,
    footprint: f64,
    pub(super) inputs: Box<dyn Inputs>,
}

impl Problem {
    /// Puts the inputs on `device`.
    pub fn prepare(&self, device: &Device) -> Result<Box<dyn Run + '_>> {
        let (precision, selector) = (self.params.precision(), device.selector());
        let refuse = |what, remedy| Err(xpu::Error::unsupported(selector, what, remedy).into());
        if !device.capabilities().kernels {
            return refuse("general kernels", "choose the CPU or a GPU");
        }
        if precision == Precision::F64 && !device.capabilities().f64 {
            return refuse("f64", "add --set precision=f32");
        }
        check_room(self.footprint, device)?;
        self.inputs.prepare(device, precision)
    }

    /// Copies the results of `run` to the host.
    pub fn outputs(&self, run: &mut dyn Run) -> Result<Outputs> {
        Ok(run.outputs()?.computed_in(self.params.precision()))
    }

    /// Checks the results.
    pub fn verify(&self, outputs: &Outputs) -> Result<()> {
        self.inputs.verify(outputs)
    }
}

/// The methods of [`Benchmark`] that take a value.
pub(super) trait Inputs {
    fn prepare(&self, device: &Device, precision: Precision) -> Result<Box<dyn Run + '_>>;
    fn verify(&self, outputs: &Outputs) -> Result<()>;
    fn describe(&self, device: &Device, outputs: &Outputs) -> Result<(Work, Vec<Picture>)>;
}

impl<B: Benchmark> Inputs for B {
    fn prepare(&self, device: &Device, precision: Precision) -> Result<Box<dyn Run + '_>> {
        Benchmark::prepare(self, device, precision)
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        Benchmark::verify(self, outputs)
    }

    fn describe(&self, device: &Device, outputs: &Outputs) -> Result<(Work, Vec<Picture>)> {
        Ok((self.work(device, outputs), self.pictures(outputs)?))
    }
}
