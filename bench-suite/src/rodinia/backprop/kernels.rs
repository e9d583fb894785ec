//! Two streaming passes over the weights, which the device holds as a row for each hidden unit.

use xpu::kernel::{Group, PerDevice};
use xpu::{Buffer, Device, Lend, Queue, kernel, kernel_fn};

use super::{Backprop, HIDDEN, LEARNING_RATE, MOMENTUM, TARGET, UNITS};
use crate::Result;
use crate::rodinia::{Launches, Outputs};

const GROUP: PerDevice = PerDevice::with(256, |it| it.max_group_size.min(256));
/// The weights that an item loads at once. Rows are padded with zeros to whole blocks of these.
const BATCH: u32 = 4;
const MOST_CHUNKS: PerDevice = PerDevice::new(4, 64);

/// Where `small` holds each of the results that are not per input.
const HIDDEN_AT: u32 = 0;
const DELTAS_AT: u32 = 16;
const WEIGHTS_AT: u32 = 32;
const OUTPUT_AT: u32 = 49;

/// Group `(chunk, unit)` sums its part of the unit's weighted inputs.
#[kernel(group_size = GROUP)]
fn forward(group: Group, weights: &[f32], inputs: &[f32], sums: &mut [f32], chunk: u32) {
    let (start, row) = (group.x() * chunk, group.y() * inputs.len());
    let mut sum = group.per_item(0.0f32);
    for block in (start..inputs.len().min(start + chunk)).step_by(BATCH * GROUP) {
        for item in group.items() {
            #[unroll]
            for part in 0..4 {
                let input = block + part * GROUP + item;
                sum += weights[row + input] * inputs[input];
            }
        }
    }
    let total = group.sum(sum);
    for _ in group.items(0..1) {
        sums[group.x() * HIDDEN + group.y()] = total;
    }
}

#[kernel_fn]
fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

/// Every group works out the errors for itself, which is cheaper than another launch.
#[kernel(group_size = GROUP)]
fn backward(
    group: Group,
    weights: &mut [f32],
    changes: &mut [f32],
    inputs: &[f32],
    sums: &[f32],
    hidden_weights: &[f32],
    small: &mut [f32],
    chunk: u32,
) {
    let mut partial = group.shared::<f32>(MOST_CHUNKS * HIDDEN);
    let mut hidden = group.shared::<f32>(HIDDEN);
    for index in group.items(0..sums.len()) {
        partial[index] = sums[index];
    }
    group.barrier();
    for unit in group.items(0..HIDDEN) {
        let mut sum = 0.0f32;
        for part in 0..sums.len() / HIDDEN {
            sum += partial[part * HIDDEN + unit];
        }
        hidden[unit] = sigmoid(sum);
    }
    group.barrier();
    let mut sum = hidden_weights[0];
    for unit in 0..HIDDEN {
        sum += hidden_weights[unit + 1] * hidden[unit];
    }
    let output = sigmoid(sum);
    let output_delta = output * (1.0 - output) * (TARGET - output);
    let unit = group.y();
    let delta = hidden[unit] * (1.0 - hidden[unit]) * output_delta * hidden_weights[unit + 1];

    let (start, row) = (group.x() * chunk, unit * inputs.len());
    for block in (start..inputs.len().min(start + chunk)).step_by(BATCH * GROUP) {
        for item in group.items() {
            let (mut weight, mut change) = ([0.0f32; 4], [0.0f32; 4]);
            #[unroll]
            for part in 0..4 {
                let input = block + part * GROUP + item;
                change[part] =
                    LEARNING_RATE * delta * inputs[input] + MOMENTUM * changes[row + input];
                weight[part] = weights[row + input] + change[part];
            }
            #[unroll]
            for part in 0..4 {
                changes[row + block + part * GROUP + item] = change[part];
                weights[row + block + part * GROUP + item] = weight[part];
            }
        }
    }

    for _ in group.items(0..(start == 0) as u32) {
        let step = LEARNING_RATE * output_delta;
        small[HIDDEN_AT + unit] = hidden[unit];
        small[DELTAS_AT + unit] = delta;
        small[WEIGHTS_AT + unit + 1] = hidden_weights[unit + 1] + step * hidden[unit];
        if unit == 0 {
            small[WEIGHTS_AT] = hidden_weights[0] + step;
            small[OUTPUT_AT] = output;
            small[OUTPUT_AT + 1] = output_delta;
        }
    }
}

pub struct Network<'a> {
    problem: &'a Backprop,
    chunk: usize,
    inputs: Buffer<f32>,
    hidden_weights: Buffer<f32>,
    /// The weights and their changes, as they were given and as a run leaves them.
    given: [Buffer<f32>; 2],
    trained: [Buffer<f32>; 2],
    sums: Buffer<f32>,
    small: Buffer<f32>,
}

impl<'a> Network<'a> {
    pub fn new(problem: &'a Backprop, device: &Device) -> Result<Self> {
        let block = (BATCH * GROUP.on(device)) as usize;
        let length = problem.inputs.len().next_multiple_of(block);
        let chunk = length.div_ceil(MOST_CHUNKS.on(device) as usize).next_multiple_of(block);
        let by_unit = |rows: &[[f32; UNITS]]| {
            let mut table = vec![0.0; HIDDEN * length];
            for (unit, weights) in table.chunks_mut(length).enumerate() {
                weights.iter_mut().zip(rows).for_each(|(weight, row)| *weight = row[unit + 1]);
            }
            device.upload(&table)
        };
        let mut inputs = problem.inputs.clone();
        inputs.resize(length, 0.0);
        Ok(Self {
            problem,
            chunk,
            inputs: device.upload(&inputs)?,
            hidden_weights: device.upload(&problem.hidden_weights)?,
            given: [by_unit(&problem.input_weights)?, by_unit(&problem.input_changes)?],
            trained: [device.zeros(HIDDEN * length)?, device.zeros(HIDDEN * length)?],
            sums: device.zeros(HIDDEN * length.div_ceil(chunk))?,
            small: device.zeros(OUTPUT_AT as usize + 2)?,
        })
    }
}

impl Launches for Network<'_> {
    fn reset(&mut self, queue: &Queue) -> Result<()> {
        Ok(self
            .given
            .iter()
            .zip(&mut self.trained)
            .try_for_each(|(from, to)| queue.copy(from, to))?)
    }

    fn enqueue(&mut self, queue: &Queue) -> Result<()> {
        let Self { inputs, hidden_weights, trained: [weights, changes], sums, small, .. } = self;
        let (groups, chunk) = ([sums.len() / HIDDEN, HIDDEN], self.chunk as u32);
        // SAFETY: rows and chunks are whole blocks, and each group writes its own part of each buffer.
        unsafe {
            forward::launch(queue, groups, &*weights, &*inputs, &mut *sums, chunk)?;
            backward::launch(
                queue,
                groups,
                weights,
                changes,
                &*inputs,
                &*sums,
                &*hidden_weights,
                small,
                chunk,
            )?;
        }
        Ok(())
    }

    fn buffers(&mut self) -> impl Lend<'_> {
        (
            &self.inputs,
            &self.hidden_weights,
            self.trained.each_mut(),
            &mut self.sums,
            &mut self.small,
        )
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let by_input = |table: &Buffer<f32>, given: &[[f32; UNITS]]| -> Result<_> {
            let mut rows = given.to_vec();
            for (unit, weights) in table.to_vec()?.chunks(self.inputs.len()).enumerate() {
                rows.iter_mut().zip(weights).for_each(|(row, weight)| row[unit + 1] = *weight);
            }
            Ok(rows.into_flattened())
        };
        let (small, shape) = (self.small.to_vec()?, [self.problem.inputs.len(), UNITS]);
        let part = |at: u32, length| small[at as usize..][..length].to_vec();
        let [weights, changes] = &self.trained;
        Ok(Outputs::new()
            .with("hidden", part(HIDDEN_AT, HIDDEN))
            .with("hidden_delta", part(DELTAS_AT, HIDDEN))
            .with("hidden_weights", part(WEIGHTS_AT, UNITS))
            .with("output", part(OUTPUT_AT, 1))
            .with("output_delta", part(OUTPUT_AT + 1, 1))
            .with_shape("input_weights", &shape, by_input(weights, &self.problem.input_weights)?)
            .with_shape("input_changes", &shape, by_input(changes, &self.problem.input_changes)?))
    }
}
