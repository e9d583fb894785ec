use std::path::PathBuf;

use xpu::Device;

use super::{Outputs, Param, Params};
use crate::results::Needs;
use crate::{Error, Picture, Precision, Record, Result};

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

    /// What its kernels need on `device` for the run that gave `outputs`.
    fn work(&self, device: &Device, outputs: &Outputs) -> Work;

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

/// What one run's kernels need, from which their rates and their limit follow.
///
/// Padding, and what overlapping tiles read or compute twice, do not count.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[must_use]
pub struct Work {
    bytes: f64,
    flops: f64,
    needs: Needs,
}

impl Work {
    /// One launch that reads and writes so many bytes, each once.
    pub fn bytes(bytes: f64) -> Self {
        let needs = Needs { pass_bytes: bytes, launches: 1, waits: 1, ..Needs::default() };
        Self { bytes, flops: 0.0, needs }
    }

    /// The same bytes are moved so many times.
    pub fn passes(self, passes: f64) -> Self {
        Self { bytes: self.bytes * passes, ..self }
    }

    /// The floating-point operations in all. A multiply-add is two, and a division or a root one.
    pub fn flops(self, flops: f64) -> Self {
        Self { flops, ..self }
    }

    /// The same for work that is nearly all matrix products.
    pub fn matrix_flops(mut self, flops: f64) -> Self {
        self.needs.is_matrix_product = true;
        self.flops(flops)
    }

    /// See [`Needs::integer_operations`].
    pub fn integer_operations(mut self, operations: f64) -> Self {
        self.needs.integer_operations = operations;
        self
    }

    /// See [`Needs::launches`].
    pub fn launches(mut self, launches: usize) -> Self {
        self.needs.launches = launches as u64;
        self
    }

    /// See [`Needs::waits`].
    pub fn waits(mut self, waits: usize) -> Self {
        self.needs.waits = waits as u64;
        self
    }

    /// See [`Needs::serial_share`].
    pub fn serial_share(mut self, share: f64) -> Self {
        self.needs.serial_share = share;
        self
    }

    /// This work, and then `next`.
    pub fn then(mut self, next: Self) -> Self {
        self.bytes += next.bytes;
        self.flops += next.flops;
        self.needs.pass_bytes = self.needs.pass_bytes.max(next.needs.pass_bytes);
        self.needs.integer_operations += next.needs.integer_operations;
        self.needs.launches += next.needs.launches;
        self.needs.waits += next.needs.waits;
        self
    }

    pub(super) fn add_to(self, record: &mut Record) {
        record.bytes = Some(self.bytes);
        record.flops = Some(self.flops).filter(|&flops| flops > 0.0);
        record.needs = Some(self.needs);
    }
}
