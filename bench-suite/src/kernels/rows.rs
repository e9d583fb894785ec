//! `softmax` and `rms_norm`, beside a copy of as many bytes.

use rayon::prelude::*;
use xpu::kernel::Strided;
use xpu::{Device, bf16};

use super::examples::rms_norm::EPSILON;
use super::trial::{BF16_ROUNDING, Trial, random, widened};
use super::{count, examples};
use crate::{Case, Precision, Request, Result, Session, verify};

type Prepare = fn(&Device, [usize; 2]) -> Result<Trial<bf16>>;

pub fn softmax(request: &Request, device: &Device, session: &mut Session) -> Result<()> {
    measure("softmax", softmax_trial, request, device, session)
}

pub fn rms_norm(request: &Request, device: &Device, session: &mut Session) -> Result<()> {
    measure("rms_norm", rms_norm_trial, request, device, session)
}

fn measure(
    name: &str,
    prepare: Prepare,
    request: &Request,
    device: &Device,
    session: &mut Session,
) -> Result<()> {
    let rows = count(request, "rows", 1..=1 << 30, [256, 32768, 131_072])?;
    let columns = count(request, "columns", 1..=16384, [4096; 3])?;
    let mut case = Case::new(name, device).param("rows", rows).param("columns", columns);
    case = case.precision(Precision::Bf16).bytes(4.0 * rows as f64 * columns as f64);
    if request.against.is_some() {
        case = case.peer("copy", move || copy_trial(device, [rows, columns]));
    }
    session.measure(case, || prepare(device, [rows, columns]));
    Ok(())
}

fn softmax_trial(device: &Device, shape: [usize; 2]) -> Result<Trial<bf16>> {
    let (x, inputs) = random(device, &shape, 8.0, 1)?;
    let expected = |row: Vec<f64>| {
        let powers = Vec::from_iter(row.into_iter().map(f64::exp));
        let total: f64 = powers.iter().sum();
        powers.into_iter().map(|it| it / total).collect()
    };
    Ok(Trial {
        queue: device.queue(),
        output: device.zeros(x.len())?,
        blank: bf16::NAN,
        launch: Box::new(move |queue, y| {
            examples::softmax::softmax(queue, Strided::new(&x, shape)?, y)
        }),
        check: Box::new(move |y| check_each_row(&inputs, y, shape[1], expected)),
    })
}

fn rms_norm_trial(device: &Device, shape: [usize; 2]) -> Result<Trial<bf16>> {
    let (x, inputs) = random(device, &shape, 8.0, 1)?;
    let (weights, factors) = random::<bf16>(device, &shape[1..], 2.0, 2)?;
    let factors = widened(&factors);
    let expected = move |row: Vec<f64>| {
        let mean = row.iter().map(|it| it * it).sum::<f64>() / row.len() as f64;
        let root = (mean + f64::from(EPSILON)).sqrt();
        row.iter().zip(&factors).map(|(it, factor)| it / root * factor).collect()
    };
    Ok(Trial {
        queue: device.queue(),
        output: device.zeros(x.len())?,
        blank: bf16::NAN,
        launch: Box::new(move |queue, y| {
            examples::rms_norm::rms_norm(queue, Strided::new(&x, shape)?, &weights, y)
        }),
        check: Box::new(move |y| check_each_row(&inputs, y, shape[1], &expected)),
    })
}

fn copy_trial(device: &Device, shape: [usize; 2]) -> Result<Trial<bf16>> {
    let (x, inputs) = random(device, &shape, 8.0, 1)?;
    Ok(Trial {
        queue: device.queue(),
        output: device.zeros(x.len())?,
        blank: bf16::NAN,
        launch: Box::new(move |queue, y| queue.copy(&x, y)),
        check: Box::new(move |y| verify::equal("the copy", y, &inputs)),
    })
}

fn check_each_row(
    inputs: &[bf16],
    outputs: &[bf16],
    columns: usize,
    expected: impl Fn(Vec<f64>) -> Vec<f64> + Sync,
) -> Result<()> {
    // One rounding, and far less from the arithmetic in `f32` before it.
    let relative = BF16_ROUNDING + 1e-5;
    let rows = inputs.par_chunks(columns).zip(outputs.par_chunks(columns));
    rows.enumerate().try_for_each(|(row, (input, output))| {
        verify::close(&format!("row {row}"), output, &expected(widened(input)), 0.0, relative)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_passes_its_check_and_a_wrong_element_does_not() -> Result<()> {
        for prepare in [softmax_trial, rms_norm_trial, copy_trial] {
            Trial::test(|device| prepare(device, [5, 1001]))?;
            Trial::test(|device| prepare(device, [3, 4096]))?;
        }
        Ok(())
    }
}
