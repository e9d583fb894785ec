//! The whole solver in one launch, with a group for every few instances.
//!
//! An evaluation is split into four parts that run side by side on a GPU. Each writes its terms of
//! the slopes into rows of its own, and then an item for each state adds them up.

use xpu::kernel::{Float, Group, PerDevice};
use xpu::{Buffer, Device, Lend, Queue, kernel, kernel_fn};

use super::calmodulin::{exchange, signalling};
use super::membrane::{bulk, compartment, gates, sodium_activation};
use super::{ATTEMPTS, Myocyte, STATES};
use crate::rodinia::{Launches, Outputs};
use crate::{Error, Result};

/// The states, padded to a whole group. PoCL 3.1 miscompiles the loops below if some items sit out.
pub const PITCH: u32 = 128;
/// The instances of a group, which a GPU evaluates in the lanes of the same subgroups.
const CELLS: PerDevice = PerDevice::with(1, |it| {
    if it.shared_memory >= 48 << 10 && it.max_group_size >= 256 { 4 } else { 1 }
});
/// The distance between the items that start the parts: each has a subgroup to itself.
const APART: PerDevice = PerDevice::new(3, 32);
const GROUP: PerDevice = PerDevice::with(PITCH, |it| {
    it.max_group_size.min(if CELLS.given(it) > 1 { 256 } else { PITCH })
});
/// From one instance's point or terms to the next one's, which lie in other banks.
const POINT: u32 = PITCH + 8;
const TERMS: u32 = 4 * PITCH + 8;

/// When each stage is evaluated, as a fraction of the step.
#[rustfmt::skip]
const NODES: [f32; 13] =
    [0.0, 2.0 / 27.0, 1.0 / 9.0, 1.0 / 6.0, 5.0 / 12.0, 0.5, 5.0 / 6.0, 1.0 / 6.0, 2.0 / 3.0, 1.0 / 3.0, 1.0, 0.0, 1.0];

/// Fehlberg's weights of the slopes so far: row `k` gives the point of stage `k + 1`, and the last
/// row gives the result.
#[rustfmt::skip]
const TABLEAU: [[f32; 13]; 13] = [
    row([2.0], 27.0),
    row([1.0, 3.0], 36.0),
    row([1.0, 0.0, 3.0], 24.0),
    row([20.0, 0.0, -75.0, 75.0], 48.0),
    row([1.0, 0.0, 0.0, 5.0, 4.0], 20.0),
    row([-25.0, 0.0, 0.0, 125.0, -260.0, 250.0], 108.0),
    row([93.0, 0.0, 0.0, 0.0, 244.0, -200.0, 13.0], 900.0),
    row([180.0, 0.0, 0.0, -795.0, 1408.0, -1070.0, 67.0, 270.0], 90.0),
    row([-455.0, 0.0, 0.0, 115.0, -3904.0, 3110.0, -171.0, 1530.0, -45.0], 540.0),
    row([2383.0, 0.0, 0.0, -8525.0, 17984.0, -15050.0, 2133.0, 2250.0, 1125.0, 1800.0], 4100.0),
    row([3.0, 0.0, 0.0, 0.0, 0.0, -30.0, -3.0, -15.0, 15.0, 30.0], 205.0),
    row([-1777.0, 0.0, 0.0, -8525.0, 17984.0, -14450.0, 2193.0, 2550.0, 825.0, 1200.0, 0.0, 4100.0], 4100.0),
    row([41.0, 0.0, 0.0, 0.0, 0.0, 272.0, 216.0, 216.0, 27.0, 27.0, 41.0], 840.0),
];

const fn row<const N: usize>(numerators: [f32; N], denominator: f32) -> [f32; 13] {
    let (mut row, mut index) = ([0.0; 13], 0);
    while index < N {
        row[index] = numerators[index] / denominator;
        index += 1;
    }
    row
}

/// A product that no compiler fuses with the sum that it goes into.
///
/// An attempt that is too long magnifies the last bits of the two stiffest states, 0 and 29, and its
/// error sets the next one's length. Rounding those as the original does gives its lengths.
#[kernel_fn]
pub fn rounded(a: f32, b: f32) -> f32 {
    a.mul_add(b, 0.0)
}

/// The instance and the state that are `i`th among a group's.
#[kernel_fn]
fn split(i: u32) -> (u32, u32) {
    if CELLS == 1 { (0, i) } else { (i / PITCH, i % PITCH) }
}

/// One lane's share of one part of the equations.
#[kernel_fn]
fn evaluate<Wide: Float>(
    y: &[f32],
    parameters: &[f32],
    terms: &mut [f32],
    time: f32,
    part: u32,
    lane: u32,
) {
    if part == 0 && lane < 2 {
        compartment(y, terms, lane);
    } else if part == 1 && lane == 0 {
        let period = parameters[0];
        let is_stimulated = time - (time / period).floor() * period <= 5.0;
        bulk(y, terms, if is_stimulated { 9.5 } else { 0.0 });
    } else if part == 2 && lane == 0 {
        gates(y, terms);
    } else if part == 3 {
        signalling(y, parameters, terms, lane);
        exchange(y, parameters, terms, lane);
        if lane == 0 {
            sodium_activation::<Wide>(y, terms);
        }
    }
}

/// An instance that meets the tolerance repeats its attempt while others of its group shorten theirs.
/// A step that never meets it has length 0, and ends the group. `Wide` is the device's widest float.
#[kernel(group_size = GROUP)]
fn solve<Wide: Float>(
    group: Group,
    initial: &[f32],
    parameters: &[f32],
    history: &mut [f32],
    lengths: &mut [f32],
    steps: u32,
    tolerance: f32,
) {
    const ALL: u32 = CELLS * PITCH;
    let mut y = group.shared::<f32>(ALL);
    let mut trial = group.shared::<f32>(CELLS * POINT);
    let mut terms = group.shared::<f32>(CELLS * TERMS);
    let mut slopes = group.shared::<f32>(13 * ALL);
    let mut length = group.shared::<f32>(CELLS);
    let first = group.index() * CELLS;
    for i in group.items(0..ALL) {
        let (cell, state) = split(i);
        y[i] = if state < STATES { initial[state] } else { 0.0 };
        for row in 0..13 {
            slopes[row * ALL + i] = 0.0;
            terms[cell * TERMS + row % 4 * PITCH + state] = 0.0;
        }
        if state < STATES {
            history[(first + cell) * (steps + 1) * STATES + state] = y[i];
        }
    }
    let mut worst = [0.0f32; CELLS];
    for step in 0..steps {
        for attempt in 0..ATTEMPTS {
            for cell in group.items(0..CELLS) {
                if attempt == 0 {
                    length[cell] = 1.0;
                } else if worst[cell] > 1.0 {
                    length[cell] *= (0.8 * worst[cell].powf(-1.0 / 7.0)).max(0.125);
                    if step + 1 == steps && 1.5 * length[cell] > 1.0 {
                        length[cell] *= 0.5;
                    }
                }
            }
            for i in group.items(0..ALL) {
                let (cell, state) = split(i);
                trial[cell * POINT + state] = y[i];
            }
            for stage in 0..13 {
                group.barrier();
                for item in group.items(0..4 * APART) {
                    let cell = item % APART / 3;
                    if cell < CELLS {
                        let time = step as f32 + NODES[stage] * length[cell];
                        let (part, lane) = (item / APART, item % APART % 3);
                        evaluate::<Wide>(
                            &trial[cell * POINT..],
                            parameters,
                            &mut terms[cell * TERMS..],
                            time,
                            part,
                            lane,
                        );
                    }
                }
                group.barrier();
                let weights = TABLEAU[stage];
                for i in group.items(0..ALL) {
                    let (cell, state) = split(i);
                    let at = cell * TERMS + state;
                    let slope = (terms[at] + terms[PITCH + at])
                        + (terms[2 * PITCH + at] + terms[3 * PITCH + at]);
                    slopes[stage * ALL + i] = if slope.is_finite() { slope } else { 1e-4 };
                }
                // In one loop with the store above, the CPU would take the states one at a time.
                for i in group.items(0..ALL) {
                    let (cell, state) = split(i);
                    let mut sum = 0.0f32;
                    #[unroll]
                    for earlier in 0..12 {
                        sum += rounded(weights[earlier], slopes[earlier * ALL + i]);
                    }
                    trial[cell * POINT + state] = y[i] + rounded(length[cell], sum);
                }
            }

            let mut excess = group.per_item([0.0f32; CELLS]);
            for i in group.items(0..ALL) {
                let early = slopes[i] + slopes[10 * ALL + i];
                let error = 41.0 / 840.0 * (early - slopes[11 * ALL + i] - slopes[12 * ALL + i]);
                let scale = if y[i] == 0.0 { tolerance } else { y[i] };
                let cell = split(i).0;
                excess[cell] = excess[cell].max((error / (tolerance * scale)).abs());
            }
            worst = group.max(excess);
            if worst.iter().all(|it| *it <= 1.0) {
                break;
            }
        }
        for i in group.items(0..ALL) {
            let (cell, state) = split(i);
            y[i] = if state < STATES { trial[cell * POINT + state] } else { 0.0 };
            if state < STATES {
                history[((first + cell) * (steps + 1) + step + 1) * STATES + state] = y[i];
            }
        }
        for cell in group.items(0..CELLS) {
            lengths[(first + cell) * steps + step] =
                if worst[cell] <= 1.0 { length[cell] } else { 0.0 };
        }
        group.barrier();
        if worst.iter().any(|it| *it > 1.0) {
            break;
        }
    }
}

pub struct Cells<'a> {
    problem: &'a Myocyte,
    initial: Buffer<f32>,
    parameters: Buffer<f32>,
    history: Buffer<f32>,
    lengths: Buffer<f32>,
}

impl<'a> Cells<'a> {
    pub fn new(problem: &'a Myocyte, device: &Device) -> Result<Self> {
        let instances = problem.instances.next_multiple_of(CELLS.on(device) as usize);
        Ok(Self {
            problem,
            initial: device.upload(&problem.initial)?,
            parameters: device.upload(&problem.parameters)?,
            history: device.zeros(instances * (problem.steps + 1) * STATES)?,
            lengths: device.zeros(instances * problem.steps)?,
        })
    }
}

impl Launches for Cells<'_> {
    fn enqueue(&mut self, queue: &Queue) -> Result<()> {
        let Self { problem, initial, parameters, history, lengths } = self;
        let (steps, tolerance) = (problem.steps as u32, problem.tolerance());
        let has_f64 = queue.device().capabilities().f64;
        let launch = if has_f64 { solve::launch::<f64> } else { solve::launch::<f32> };
        let groups = problem.instances.div_ceil(CELLS.on(queue.device()) as usize);
        // SAFETY: each group has its own part of the outputs, and each term has one writer.
        Ok(unsafe {
            launch(queue, groups, &*initial, &*parameters, history, lengths, steps, tolerance)
        }?)
    }

    fn buffers(&mut self) -> impl Lend<'_> {
        (&self.initial, &self.parameters, &mut self.history, &mut self.lengths)
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let Myocyte { instances, steps, .. } = *self.problem;
        let lengths = self.lengths.slice(..instances * steps)?.to_vec()?;
        if let Some(index) = lengths.iter().position(|&length| length == 0.0) {
            let step = index % steps + 1;
            return Err(Error::Failed(format!(
                "step {step} is not within the tolerance after {ATTEMPTS} attempts; \
                 fewer steps have a wider one"
            )));
        }
        let history = self.history.slice(..instances * (steps + 1) * STATES)?.to_vec()?;
        Ok(Outputs::new().with_shape("y", &[instances, steps + 1, STATES], history).with_shape(
            "step_length",
            &[instances, steps],
            lengths,
        ))
    }
}
