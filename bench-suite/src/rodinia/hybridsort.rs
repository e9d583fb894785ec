//! Sorting floats.

use std::path::PathBuf;

use rayon::prelude::*;
use xpu::{Buffer, Device, primitives};

use super::{Benchmark, Outputs, Param, Params, Rand, Run, Text, Work};
use crate::{Error, Precision, Result, verify};

pub struct HybridSort(Vec<f32>);

impl Benchmark for HybridSort {
    const NAME: &'static str = "hybridsort";
    const ABOUT: &'static str = "a sorted list";
    const PARAMS: &'static [Param] = &[Param::count("count", [3000, 1 << 22, 1 << 24])];
    const INPUT: &'static str = "NUMBERS";
    const ODD_SETTINGS: &'static [&'static str] = &["count=1"];

    fn footprint(params: &Params) -> f64 {
        12.1 * params.product(&["count"])
    }

    fn generate(params: &Params) -> Result<Self> {
        let mut random = Rand::new(1);
        Ok(Self((0..params.count("count")).map(|_| random.unit()).collect()))
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let numbers: Vec<f32> = Text::open(&files[0])?.fields()?.rest("a value to sort")?;
        if numbers.is_empty() {
            return Err(Error::malformed(&files[0], "the end", "there are no numbers"));
        }
        params.found("count", numbers.len())?;
        Ok(Self(numbers))
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        Ok(Box::new(OnDevice {
            unsorted: device.upload(&self.0)?,
            numbers: device.zeros(self.0.len())?,
        }))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let mut expected = self.0.clone();
        expected.par_sort_unstable_by(f32::total_cmp);
        verify::equal("sorted", outputs.get("sorted")?, &expected)
    }

    fn work(&self, _: &Outputs) -> Work {
        Work::bytes(8.0 * self.0.len() as f64)
    }
}

struct OnDevice {
    unsorted: Buffer<f32>,
    numbers: Buffer<f32>,
}

impl Run for OnDevice {
    fn reset(&mut self) -> Result<()> {
        Ok(self.unsorted.view().copy_to(&mut self.numbers)?)
    }

    fn run(&mut self) -> Result<()> {
        Ok(primitives::sort(&self.unsorted.device().queue(), &mut self.numbers)?)
    }

    fn outputs(&mut self) -> Result<Outputs> {
        Ok(Outputs::new().with("sorted", self.numbers.to_vec()?))
    }
}
