//! The training step in `f64`.

use super::{Backprop, LEARNING_RATE, MOMENTUM, TARGET, UNITS};
use crate::rodinia::Outputs;
use crate::{Result, verify};

pub fn verify(network: &Backprop, outputs: &Outputs) -> Result<()> {
    let logistic = |sum: f64| 1.0 / (1.0 + (-sum).exp());
    let mut sums = [0.0; UNITS];
    for (weights, &input) in network.input_weights.iter().zip(&network.inputs) {
        for (sum, &weight) in sums.iter_mut().zip(weights) {
            *sum += f64::from(weight) * f64::from(input);
        }
    }
    let mut hidden = sums.map(logistic);
    hidden[0] = 1.0;
    let weights = network.hidden_weights.map(f64::from);
    let output = logistic(hidden.iter().zip(weights).map(|(unit, weight)| unit * weight).sum());
    let output_delta = output * (1.0 - output) * (f64::from(TARGET) - output);
    let [rate, momentum] = [LEARNING_RATE, MOMENTUM].map(f64::from);
    let units = || hidden.into_iter().zip(weights);
    let deltas: Vec<_> =
        units().map(|(it, weight)| it * (1.0 - it) * output_delta * weight).collect();
    let trained: Vec<_> = units().map(|(it, weight)| weight + rate * output_delta * it).collect();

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
            *change = (rate * delta * f64::from(input) + momentum * f64::from(*change)) as f32;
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
