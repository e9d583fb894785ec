//! backprop: one training step of a perceptron with `n` inputs, 16 hidden units and one output.
//!
//! Unit 0 of each layer is a bias fixed at 1.

mod kernels;
mod reference;

use xpu::Device;

use super::{Benchmark, Launches, Outputs, Param, Params, Rand, Run, Work};
use crate::{Precision, Result};

const HIDDEN: usize = 16;
/// A layer's units, with its bias.
const UNITS: usize = HIDDEN + 1;
const TARGET: f32 = 0.1;
const LEARNING_RATE: f32 = 0.3;
const MOMENTUM: f32 = 0.3;

pub struct Backprop {
    inputs: Vec<f32>,
    /// A row for each input. Column 0 leads to the bias and is unused, as in the original.
    input_weights: Vec<[f32; UNITS]>,
    /// What the previous step added to them.
    input_changes: Vec<[f32; UNITS]>,
    hidden_weights: [f32; UNITS],
}

impl Benchmark for Backprop {
    const NAME: &str = "backprop";
    const ABOUT: &str = "a perceptron's training step";
    const PARAMS: &[Param] = &[
        Param::count_within("n", [1000, 65536, 1_048_560], 1, 100_000_000),
        Param::choice("weights", &["scaled", "original"]),
    ];
    const ODD_SETTINGS: &[&str] = &["n=1", "n=17", "n=4097", "n=300 weights=original"];

    /// The original's weights saturate every hidden unit of a larger network, which then learns nothing.
    fn adjust(params: &mut Params) -> Result<()> {
        if params.count("n") <= HIDDEN {
            params.set_default("weights", "original");
        }
        Ok(())
    }

    fn footprint(params: &Params) -> f64 {
        (4 * 4 * UNITS) as f64 * params.product(&["n"])
    }

    fn generate(params: &Params) -> Result<Self> {
        let (n, mut rand) = (params.count("n"), Rand::new(7));
        let mut input_weights: Vec<[f32; UNITS]> =
            (0..=n).map(|_| std::array::from_fn(|_| rand.unit())).collect();
        let mut hidden_weights = std::array::from_fn(|_| [rand.unit(), rand.unit()][1]);
        let inputs = [1.0].into_iter().chain((0..n).map(|_| rand.unit())).collect();
        let mut input_changes = vec![[0.0; UNITS]; n + 1];
        if params.choice("weights") == "scaled" {
            let scale = 6.0 / (n as f32).sqrt();
            input_weights.as_flattened_mut().iter_mut().for_each(|it| *it = (*it - 0.5) * scale);
            hidden_weights = hidden_weights.map(|weight| weight - 0.5);
            for changes in &mut input_changes {
                changes[1..].fill_with(|| (rand.unit() - 0.5) * 0.01);
            }
        }
        Ok(Self { inputs, input_weights, input_changes, hidden_weights })
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        Ok(kernels::Network::new(self, device)?.recorded(device))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        reference::verify(self, outputs)
    }

    /// A weight is read twice and written once, and its change is read and written.
    fn work(&self, _: &Device, _: &Outputs) -> Work {
        let inputs = self.inputs.len() as f64;
        let weights = HIDDEN as f64 * inputs;
        Work::bytes(4.0 * (5.0 * weights + 2.0 * inputs)).flops(7.0 * weights).launches(3)
    }
}
