//! The training step in `f64`.

use super::Backprop;
use crate::rodinia::Outputs;
use crate::{Result, verify};

const TARGET: f64 = 0.1;
const RATE: f64 = 0.3;
const MOMENTUM: f64 = 0.3;

pub fn verify(network: &Backprop, outputs: &Outputs) -> Result<()> {
    let logistic = |sum: f64| 1.0 / (1.0 + (-sum).exp());
    let mut sums = network.hidden_weights.map(|_| 0.0);
    for (weights, &input) in network.input_weights.iter().zip(&network.inputs) {
        for (sum, &weight) in sums.iter_mut().zip(weights) {
            *sum += f64::from(weight) * f64::from(input);
        }
    }
    let mut hidden = sums.map(logistic);
    hidden[0] = 1.0;
    let weights = network.hidden_weights.map(f64::from);
    let output = logistic(hidden.iter().zip(weights).map(|(unit, weight)| unit * weight).sum());
    let output_delta = output * (1.0 - output) * (TARGET - output);
    let units = || hidden.into_iter().zip(weights);
    let deltas: Vec<_> =
        units().map(|(it, weight)| it * (1.0 - it) * output_delta * weight).collect();
    let trained: Vec<_> = units().map(|(it, weight)| weight + RATE * output_delta * it).collect();

    // A unit near 1 leaves `1 - unit` an absolute error of about 1e-7.
    let check = |name, expected: &[f64]| {
        verify::close(name, outputs.get::<f32>(name)?, expected, 2e-7, 1e-4)
    };
    check("hidden", &hidden[1..])?;
    check("hidden_delta", &deltas[1..])?;
    check("hidden_weights", &trained)?;
    check("output", &[output])?;
    check("output_delta", &[output_delta])?;

    let mut changes = network.input_changes.clone();
    for (changes, &input) in changes.iter_mut().zip(&network.inputs) {
        for (change, delta) in changes.iter_mut().zip(&deltas) {
            *change = (RATE * delta * f64::from(input) + MOMENTUM * f64::from(*change)) as f32;
        }
    }
    let mut values = changes.into_flattened();
    verify::close("input_changes", outputs.get::<f32>("input_changes")?, &values, 3e-7, 1e-4)?;
    values
        .iter_mut()
        .zip(network.input_weights.as_flattened())
        .for_each(|(it, weight)| *it += weight);
    verify::close("input_weights", outputs.get::<f32>("input_weights")?, &values, 5e-7, 1e-6)
}
