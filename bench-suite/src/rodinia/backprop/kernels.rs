//! Two streaming passes over the weights, which the device holds in tiles of inputs, with a row for
//! each hidden unit.

use xpu::Lend;
use xpu::prelude::*;

use super::{Backprop, HIDDEN, LEARNING_RATE, MOMENTUM, TARGET, UNITS};
use crate::Result;
use crate::rodinia::{Launches, Outputs};

/// The inputs of a tile. The last tile is padded with zeros.
const TILE: u32 = 256;
const ITEMS: PerDevice = PerDevice::with(64, |it| 1 << it.max_group_size.min(TILE).ilog2());

/// All that a step gives besides the inputs' weights.
#[kernel_struct]
struct Errors {
    hidden: [f32; HIDDEN],
    hidden_deltas: [f32; HIDDEN],
    hidden_weights: [f32; UNITS],
    output: f32,
    output_delta: f32,
}

/// Each unit's weighted inputs, summed over some of the tiles.
#[kernel_struct(wide)]
struct Sums {
    of: [f32; HIDDEN],
}

#[kernel(group_size = ITEMS, resident_groups = 4)]
fn forward(row: Row, weights: &[[[f32; 256]; HIDDEN]], inputs: &[[f32; 256]], sums: &mut Sums) {
    let mut terms = row.per_item([0.0f32; HIDDEN]);
    for turn in (row.index()..inputs.len()).step_by(row.count()) {
        // Backwards, so that the next pass starts with what is still in the cache.
        let tile = inputs.len() - 1 - turn;
        for i in row.items(0..TILE) {
            #[unroll]
            for unit in 0..16 {
                terms[unit] += weights[tile][unit][i] * inputs[tile][i];
            }
        }
    }
    *sums = Sums { of: row.sum(terms) };
}

#[kernel_fn]
fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

/// Finishes the forward pass, and takes the error back to the hidden units.
#[kernel(group_size = ITEMS, resident_groups = 1)]
fn judge(row: Row, sums: &[Sums], weights: [f32; UNITS], errors: &mut Errors) {
    let mut terms = row.per_item([0.0f32; HIDDEN]);
    for part in row.items(0..sums.len()) {
        let part = sums[part];
        #[unroll]
        for unit in 0..16 {
            terms[unit] += part.of[unit];
        }
    }
    let mut hidden = row.sum(terms);
    let mut sum = weights[0];
    #[unroll]
    for unit in 0..16 {
        hidden[unit] = sigmoid(hidden[unit]);
        sum += weights[unit + 1] * hidden[unit];
    }
    let output = sigmoid(sum);
    let output_delta = output * (1.0 - output) * (TARGET - output);
    let mut hidden_deltas = [0.0; HIDDEN];
    let mut hidden_weights = weights;
    hidden_weights[0] += LEARNING_RATE * output_delta;
    #[unroll]
    for unit in 0..16 {
        hidden_deltas[unit] =
            hidden[unit] * (1.0 - hidden[unit]) * output_delta * weights[unit + 1];
        hidden_weights[unit + 1] += LEARNING_RATE * output_delta * hidden[unit];
    }
    *errors = Errors { hidden, hidden_deltas, hidden_weights, output, output_delta };
}

/// Neighbours that a GPU loads at once.
#[kernel_struct(wide)]
struct Four {
    at: [f32; 4],
}

/// The launch has an item for each four inputs of a tile, each unit and each tile.
#[kernel]
fn learn(item: Item, inputs: &[Four], errors: &[Errors], weights: &mut Four, changes: &mut Four) {
    let input = inputs[item.z() * item.width() + item.x()];
    let rate = LEARNING_RATE * errors[0].hidden_deltas[item.y()];
    let mut weight = *weights;
    let mut change = *changes;
    #[unroll]
    for k in 0..4 {
        change.at[k] = rate * input.at[k] + MOMENTUM * change.at[k];
        weight.at[k] += change.at[k];
    }
    *weights = weight;
    *changes = change;
}

/// Where the weight from `input` to `unit` lies on the device.
fn place(input: usize, unit: usize) -> usize {
    let tile = TILE as usize;
    (input / tile * HIDDEN + unit) * tile + input % tile
}

pub struct Network<'a> {
    problem: &'a Backprop,
    inputs: Buffer<f32>,
    /// The weights and their changes, as they were given and as a run leaves them.
    given: [Buffer<f32>; 2],
    trained: [Buffer<f32>; 2],
    sums: Buffer<Sums>,
    errors: Buffer<Errors>,
}

impl<'a> Network<'a> {
    pub fn new(problem: &'a Backprop, device: &Device) -> Result<Self> {
        let mut inputs = problem.inputs.clone();
        inputs.resize(inputs.len().next_multiple_of(TILE as usize), 0.0);
        let count = HIDDEN * inputs.len();
        let tiled = |rows: &[[f32; UNITS]]| {
            let mut table = vec![0.0; count];
            for (input, row) in rows.iter().enumerate() {
                (0..HIDDEN).for_each(|unit| table[place(input, unit)] = row[unit + 1]);
            }
            device.upload(&table)
        };
        let shares = (4 * device.capabilities().compute_units) as usize;
        Ok(Self {
            problem,
            inputs: device.upload(&inputs)?,
            given: [tiled(&problem.input_weights)?, tiled(&problem.input_changes)?],
            trained: [device.zeros(count)?, device.zeros(count)?],
            sums: device.zeros(shares.min(inputs.len() / TILE as usize))?,
            errors: device.zeros(1)?,
        })
    }
}

impl Launches for Network<'_> {
    fn reset(&mut self, queue: &Queue) -> Result<()> {
        // The weights come last, as in the original, which uploads them just before its first kernel.
        let mut pairs = self.given.iter().zip(&mut self.trained).rev();
        Ok(pairs.try_for_each(|(from, to)| queue.copy(from, to))?)
    }

    fn enqueue(&mut self, queue: &Queue) -> Result<()> {
        let Self { problem, inputs, trained: [weights, changes], sums, errors, .. } = self;
        let (weight_tiles, input_tiles) = (weights.view().cast()?, inputs.view().cast()?);
        forward::launch(queue, sums.len(), weight_tiles, input_tiles, &mut *sums)?;
        judge::launch(queue, 1, &*sums, problem.hidden_weights, &mut *errors)?;
        let items = [TILE as usize / 4, HIDDEN, input_tiles.len()];
        let (weights, changes) = (weights.view_mut().cast()?, changes.view_mut().cast()?);
        Ok(learn::launch(queue, items, inputs.view().cast()?, &*errors, weights, changes)?)
    }

    fn buffers(&mut self) -> impl Lend<'_> {
        (&self.inputs, self.trained.each_mut(), &mut self.sums, &mut self.errors)
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let by_input = |table: &Buffer<f32>, given: &[[f32; UNITS]]| -> Result<_> {
            let (table, mut rows) = (table.to_vec()?, given.to_vec());
            for (input, row) in rows.iter_mut().enumerate() {
                (0..HIDDEN).for_each(|unit| row[unit + 1] = table[place(input, unit)]);
            }
            Ok(rows.into_flattened())
        };
        let (errors, shape) = (self.errors.to_vec()?[0], [self.problem.inputs.len(), UNITS]);
        let [weights, changes] = &self.trained;
        Ok(Outputs::new()
            .with("hidden", errors.hidden.to_vec())
            .with("hidden_delta", errors.hidden_deltas.to_vec())
            .with("hidden_weights", errors.hidden_weights.to_vec())
            .with("output", vec![errors.output])
            .with("output_delta", vec![errors.output_delta])
            .with_shape("input_weights", &shape, by_input(weights, &self.problem.input_weights)?)
            .with_shape("input_changes", &shape, by_input(changes, &self.problem.input_changes)?))
    }
}
