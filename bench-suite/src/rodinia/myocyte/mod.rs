//! myocyte: 91 equations of a heart muscle cell, by Runge-Kutta-Fehlberg 7(8) steps.
//!
//! States 0 to 45 are the membrane's and calcium's, and 38 is the voltage. Three blocks of 15 are
//! calmodulin's, in the junction, under the membrane and in the cytosol. As in the original, the
//! clock advances by 1 ms whatever the step's length, so the result is no true solution.

mod calmodulin;
mod membrane;
mod reference;
mod solver;

use std::path::{Path, PathBuf};

use xpu::Device;

use super::{Benchmark, Launches, Numbers, Outputs, Param, Params, Run, Work};
use crate::{Error, Precision, Result};

const STATES: usize = 91;
const PARAMETERS: usize = 16;
const ATTEMPTS: u32 = 12;
/// One evaluation of the equations, and its part in the next point.
const FLOPS_PER_STAGE: f64 = 4000.0;

/// The cell at rest.
#[allow(clippy::excessive_precision, reason = "the digits are the model's")]
#[rustfmt::skip]
const RESTING: [f32; STATES] = [
    1.3705539e-3, 9.871422e-1, 9.918241e-1, 6.9968275e-6, 1.0006761e0, 2.5800244e-2,
    1.5606144e-2, 4.0110808e-3, 3.1904893e-1, 4.0110456e-3, 9.946322e-1, 8.470548e-3,
    6.039489e-3, 8.887502e-1, 8.2057663e-7, 1.0271527e-7, 3.554765e0, 7.756171e-1, 9.0782945e-3,
    1.1836625e-1, 1.0156121e-2, 2.53281e-4, 2.0087204e-3, 1.374736e-1, 2.209702e-3, 7.7737983e-3,
    1.0124416e-2, 7.569279e-2, 1.1608535e-1, 1.250904e0, 5.611e-1, 8.859762e0, 8.861163e0,
    8.861576e0, 1.35e2, 1.8394727e-4, 1.0924132e-4, 8.8935135e-5, -8.5719165e1, 4.1071583e-1,
    0.0, 0.0, 1.748304e4, -1.4677756e4, -1.6869784e5, 1.6590486e5, 3.867401e2, 6.0137654e0,
    2.166598e-3, 0.0, 0.0, 0.0, 5.2910875e-1, 3.178349e-2, 7.101745e-6, 2.8316127e-9,
    2.344466e-9, 1.3282361e-4, 4.3772286e-3, 1.2450156e-2, 3.600507e0, 4.3833441e-2,
    5.4727484e-5, 8.6054033e-9, 2.3715335e0, 1.310535e1, 2.7224584e-4, 1.1056849e-5, 9.520394e-6,
    1.3418139e-7, 1.4654302e-12, 8.8079626e-9, 5.686366e-4, 2.1354933e-6, 5.665357e-6,
    1.3743596e-3, 4.3580316e-2, 3.8789477e-5, 5.5612103e-10, 4.1446e0, 1.1342721e0, 1.5613769e-5,
    7.766642e-6, 4.5935002e-8, 3.0629005e-13, 3.2828882e-18, 2.0356103e-14, 1.2025051e-4,
    4.4862898e-7, 1.7078402e-7, 8.1327361e-7,
];

/// The pacing period; then for each block its totals of calmodulin, buffer, CaMKII, calcineurin
/// and phosphatase.
#[rustfmt::skip]
const USUAL: [f32; PARAMETERS] = [
    1000.0,
    418.0, 0.0, 120.0, 3.617508, 96.5,
    5.65, 24.2, 0.099516, 0.003, 0.57,
    5.65, 24.2, 0.099516, 0.003, 0.57,
];

pub struct Myocyte {
    steps: usize,
    instances: usize,
    initial: Vec<f32>,
    parameters: Vec<f32>,
}

impl Myocyte {
    fn tolerance(&self) -> f32 {
        10.0 / self.steps as f32
    }
}

impl Benchmark for Myocyte {
    const NAME: &str = "myocyte";
    const ABOUT: &str = "a heart cell's equations";
    const PARAMS: &[Param] = &[
        Param::count_within("steps", [8, 100, 100], 1, 1_000_000),
        Param::count("instances", [1, 1, 1024]),
    ];
    const INPUT: &str = "INITIAL PARAMETERS";
    const ODD_SETTINGS: &[&str] = &["steps=1 instances=3"];

    fn adjust(params: &mut Params) -> Result<()> {
        Params::check_indexable(Self::footprint(params) / 4.0)
    }

    fn footprint(params: &Params) -> f64 {
        4.0 * (STATES + 1) as f64
            * (params.product(&["steps"]) + 1.0)
            * (params.product(&["instances"]) + 3.0)
    }

    fn generate(params: &Params) -> Result<Self> {
        let (steps, instances) = (params.count("steps"), params.count("instances"));
        Ok(Self { steps, instances, initial: RESTING.to_vec(), parameters: USUAL.to_vec() })
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let mut read = |path: &Path, count: usize, what| {
            let numbers = Numbers::read(path, params)?;
            if !numbers.is_list() || numbers.table.values.len() != count {
                return Err(numbers.misshapen(&format!("a list of {count} {what}")));
            }
            numbers.into_f32(what, params)
        };
        let initial = read(&files[0], STATES, "initial values")?;
        let parameters = read(&files[1], PARAMETERS, "parameters")?;
        if parameters[0] <= 0.0 {
            return Err(Error::malformed(
                &files[1],
                "its first value",
                "the period is not positive",
            ));
        }
        Ok(Self { initial, parameters, ..Self::generate(params)? })
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        Ok(solver::Cells::new(self, device)?.recorded(device))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        reference::verify(self, outputs)
    }

    /// An attempt shortens a step at most eightfold, which gives the fewest that a step can have taken.
    fn work(&self, _: &Device, outputs: &Outputs) -> Work {
        let (instances, steps) = (self.instances as f64, self.steps as f64);
        let lengths = outputs.get::<f32>("step_length").unwrap_or_default();
        let attempts = lengths.iter().map(|it| 1.0 - f64::from(it.log(8.0).floor())).sum::<f64>();
        let work = Work::bytes(4.0 * (STATES + 1) as f64 * steps * instances);
        work.flops(13.0 * FLOPS_PER_STAGE * attempts).serial_share(instances.recip())
    }
}
