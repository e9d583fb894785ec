//! Sorting floats.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use xpu::{Buffer, Device, primitives};

use super::{
    Benchmark, Fields, Numbers, Outputs, Param, Params, Rand, Run, Text, Work, read_bytes,
};
use crate::{Precision, Result, verify};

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
        let numbers = read_numbers(&files[0], params)?;
        numbers.check_each(params)?;
        numbers.check_differences(params)?;
        let numbers = numbers.into_f32("numbers", params)?;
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

    /// A radix sort counts the keys, and then moves them once for each of their four bytes.
    fn work(&self, _: &Device, _: &Outputs) -> Work {
        let keys = self.0.len() as f64;
        Work::bytes(8.0 * keys).passes(4.5).integer_operations(4.0 * 6.0 * keys).launches(5)
    }
}

/// One row or column, or the original's form: only numbers, with any blanks and line ends between.
fn read_numbers(path: &Path, params: &mut Params) -> Result<Numbers> {
    let bytes = read_bytes(path)?;
    let is_plain = |text: &Text| {
        let mut bytes = text.all().text().bytes();
        bytes.all(|it| it.is_ascii_digit() || b" \t\n.eE+-".contains(&it))
    };
    let plain = Text::decode(path, &bytes).ok().filter(is_plain);
    if let Some(mut fields) = plain.as_ref().map(Text::all).filter(|it| is_ragged(*it)) {
        let values = fields.numbers(fields.remaining(), "a number to sort")?;
        return Numbers::new(path, vec![values.len()], values);
    }
    let mut numbers = Numbers::decode(path, &bytes, params)?;
    let is_original = plain.is_some() && !numbers.table.has_header && !numbers.has_row_numbers();
    if !(numbers.is_list() || is_original || params.is_set("columns")) {
        return Err(numbers.misshapen("one list"));
    }
    numbers.shape = vec![numbers.table.values.len()];
    Ok(numbers)
}

fn is_ragged(fields: Fields<'_>) -> bool {
    let mut widths = fields.lines().map(Fields::remaining);
    widths.next().is_some_and(|first| widths.any(|width| width != first))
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
