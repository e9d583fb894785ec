use std::path::PathBuf;

use xpu::Device;

use super::{Outputs, Param, Params};
use crate::{Error, Picture, Precision, Result};

/// A benchmark. A value of the type holds the inputs, on the host, and serves every device.
pub trait Benchmark: Sized + 'static {
    /// Its name, as Rodinia spells it.
    const NAME: &'static str;
    /// What it computes, in a few words.
    const ABOUT: &'static str;
    /// Its `--set` keys, with their values at the three sizes.
    const PARAMS: &'static [Param];
    /// The files that `--input` takes, as in `TEMPERATURE POWER`, `VIDEO [POINTS]` or `RECORDS...`.
    const INPUT: &'static str = "";
    /// The original's precision, then any for devices that lack it. Empty for integer work.
    const PRECISIONS: &'static [Precision] = &[Precision::F32];
    /// Awkward changes to the small size, as in `n=1` or `n=37 steps=3`, which the tests run.
    const ODD_SETTINGS: &'static [&'static str];

    /// Sets the defaults that depend on other parameters, and refuses combinations.
    fn adjust(_params: &mut Params) -> Result<()> {
        Ok(())
    }

    /// The bytes that it allocates on the device. A size that does not fit is never generated.
    fn footprint(params: &Params) -> f64;

    /// Makes the inputs as the original's generator does.
    fn generate(params: &Params) -> Result<Self>;

    /// Reads as many files as [`INPUT`](Self::INPUT) names, and tells [`Params::found`] their sizes.
    fn read(_files: &[PathBuf], _params: &mut Params) -> Result<Self> {
        Err(Error::Invalid(format!("{} reads no file", Self::NAME)))
    }

    /// Puts the inputs on `device`. `precision` is one of [`PRECISIONS`](Self::PRECISIONS).
    fn prepare(&self, device: &Device, precision: Precision) -> Result<Box<dyn Run + '_>>;

    /// Checks every output array, with code that shares nothing with the kernels.
    fn verify(&self, outputs: &Outputs) -> Result<()>;

    /// The work that the problem needs, whatever the kernels do.
    fn work(&self, outputs: &Outputs) -> Work;

    /// The results that are pictures.
    fn pictures(&self, _outputs: &Outputs) -> Result<Vec<Picture>> {
        Ok(Vec::new())
    }
}

/// A benchmark's buffers on one device. After each call, the caller waits for the default queue.
pub trait Run {
    /// Restores the inputs that a run overwrites. Not timed, so it must do none of the work:
    /// clearing a result that the algorithm accumulates into belongs in [`run`](Self::run).
    fn reset(&mut self) -> Result<()> {
        Ok(())
    }

    /// Solves the whole problem once, reusing nothing from an earlier run. Timed.
    fn run(&mut self) -> Result<()>;

    /// Copies the results to the host.
    fn outputs(&mut self) -> Result<Outputs>;
}

/// The amount of work in one run, from which rates follow.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Work {
    /// The bytes that a plain implementation reads and writes, each array once in each pass.
    pub bytes: Option<f64>,
    /// The floating-point operations of a plain implementation.
    pub flops: Option<f64>,
}

impl Work {
    /// Work that is bound by memory.
    pub fn bytes(bytes: f64) -> Self {
        Self { bytes: Some(bytes), flops: None }
    }

    /// Work that is bound by arithmetic.
    pub fn flops(flops: f64) -> Self {
        Self { bytes: None, flops: Some(flops) }
    }
}
