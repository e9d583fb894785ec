//! Several steps in one pass over memory.
//!
//! A row of the stack is a flat run of cells. A group sweeps down a strip of such rows with a
//! pipeline: each step works one row behind the step before it. An item keeps what it needs of the
//! rows above in its own state, so only neighbours within a row go through shared memory.
//!
//! A cell's terms are added to it one by one, as in the original, whose rounding then carries over.

use xpu::Lend;
use xpu::prelude::*;

use super::{Hotspot3d, MOST_LAYERS, Weights};
use crate::Result;
use crate::rodinia::{Launches, Outputs};

const GROUP: PerDevice = PerDevice::with(336, |it| it.max_group_size.min(512));
/// Rows whose loads are under way.
const AHEAD: PerDevice = PerDevice::new(1, 4);
const FUSED_STEPS: u32 = 5;
/// A row in shared memory, with room on each side for the farthest neighbour.
const MARGIN: u32 = MOST_LAYERS as u32;

#[kernel_struct]
struct Sweep {
    rows: u32,
    width: u32,
    layers: u32,
    /// The cells of a row, and the rows, that one group produces.
    span: u32,
    strip: u32,
    own: f32,
    sideways: f32,
    vertical: f32,
    gain: f32,
    ambient: f32,
}

/// Rows past an edge are the mirror image of those inside, which is the same as no heat crossing.
#[kernel_fn]
fn mirrored(row: i32, rows: u32) -> u32 {
    let mut row = if row < 0 { -1 - row } else { row } as u32;
    while row >= rows {
        row = if row >= 2 * rows { row - 2 * rows } else { 2 * rows - 1 - row };
    }
    row
}

#[kernel(group_size = GROUP)]
fn sweep<const STEPS: u32>(group: Group, from: &[f32], power: &[f32], to: &mut [f32], s: Sweep) {
    const PITCH: u32 = GROUP + 2 * MARGIN;
    // Two sets of rows, used in turn, need one barrier for each row instead of two.
    let mut lines = group.shared::<f32>(2 * FUSED_STEPS * PITCH);
    for index in group.items(0..2 * STEPS * PITCH) {
        lines[index] = 0.0;
    }
    let (first, top) = (group.x() * s.span, group.y() * s.strip);
    let (end, bottom) = (s.width.min(first + s.span), s.rows.min(top + s.strip));
    let left = first.saturating_sub(STEPS * s.layers);

    // The weights of the west, east, lower and upper neighbours, and of the cell in place of
    // missing ones: sideways, then vertically.
    let mut weights = group.per_item([0.0f32; 6]);
    // For each step: its latest row, the heat of its next, and the latest row's new value so far.
    let mut latest = group.per_item([0.0f32; FUSED_STEPS]);
    let mut heat = group.per_item([0.0f32; FUSED_STEPS]);
    let mut partial = group.per_item([0.0f32; FUSED_STEPS]);
    let mut fetched = group.per_item([0.0f32; 2 * AHEAD]);
    let start = top as i32 - STEPS as i32;
    for item in group.items() {
        let (x, layer) = (left + item, (left + item) % s.layers);
        weights[0] = if x >= s.layers { s.sideways } else { 0.0 };
        weights[1] = if x + s.layers < s.width { s.sideways } else { 0.0 };
        weights[2] = if layer > 0 { s.vertical } else { 0.0 };
        weights[3] = if layer + 1 < s.layers { s.vertical } else { 0.0 };
        weights[4] = 2.0 * s.sideways - weights[0] - weights[1];
        weights[5] = 2.0 * s.vertical - weights[2] - weights[3];
    }
    #[unroll]
    for slot in 0..AHEAD {
        let offset = mirrored(start + slot as i32, s.rows) * s.width + left;
        for item in group.items() {
            fetched[2 * slot] = from[offset + item];
            fetched[2 * slot + 1] = power[offset + item];
        }
    }
    group.barrier();

    for batch in (start..(bottom + STEPS) as i32).step_by(AHEAD as i32) {
        #[unroll]
        for slot in 0..AHEAD {
            let row = batch + slot as i32;
            let set = if AHEAD % 2 == 0 { slot } else { row as u32 } % 2 * STEPS * PITCH + MARGIN;
            let next = mirrored(row + AHEAD as i32, s.rows) * s.width + left;
            let finished = row - STEPS as i32;
            let kept = if finished as u32 - top < bottom - top { end - first } else { 0 };
            // Memory has short blocks to itself, in which a CPU can wait for many cache lines at once.
            let mut passing = group.per_item([0.0f32; 2]);
            for item in group.items() {
                passing[0] = fetched[2 * slot];
                passing[1] = fetched[2 * slot + 1];
                fetched[2 * slot] = from[next + item];
                fetched[2 * slot + 1] = power[next + item];
            }
            for item in group.items() {
                let (mut value, mut warmth) = (passing[0], s.gain * passing[1]);
                #[unroll]
                for step in 0..5 {
                    if step < STEPS {
                        let (above, passed) = (latest[step], heat[step]);
                        let stepped = partial[step] + s.sideways * value;
                        lines[set + step * PITCH + item] = value;
                        latest[step] = value;
                        partial[step] = s.own * value + s.sideways * above + warmth + s.ambient;
                        if step + 1 < STEPS {
                            heat[step] = warmth;
                        }
                        value = stepped;
                        warmth = passed;
                    }
                }
                passing[0] = value;
            }
            for item in group.items() {
                if left + item - first < kept {
                    to[finished as u32 * s.width + left + item] = passing[0];
                }
            }
            group.barrier();
            for item in group.items() {
                #[unroll]
                for step in 0..5 {
                    if step < STEPS {
                        let at = set + step * PITCH + item;
                        let mut sum = partial[step] + weights[4] * latest[step];
                        sum += weights[5] * latest[step];
                        sum += weights[0] * lines[at - s.layers];
                        sum += weights[1] * lines[at + s.layers];
                        sum += weights[2] * lines[at - 1];
                        partial[step] = sum + weights[3] * lines[at + 1];
                    }
                }
            }
        }
    }
}

pub struct Stack<'a> {
    problem: &'a Hotspot3d,
    power: Buffer<f32>,
    initial: Buffer<f32>,
    /// The latest state, and room for the next.
    states: [Buffer<f32>; 2],
}

impl<'a> Stack<'a> {
    pub fn new(problem: &'a Hotspot3d, device: &Device) -> Result<Self> {
        // Items past the end of a row compute on whatever follows it, which no cell draws on.
        let padded = |cells: &[f32]| -> Result<_> {
            let mut buffer = device.zeros(cells.len() + GROUP.on(device) as usize)?;
            device.queue().copy(cells, buffer.slice_mut(..cells.len())?)?;
            Ok(buffer)
        };
        let (power, initial) = (padded(&problem.power)?, padded(&problem.temperature)?);
        let states = [device.zeros(power.len())?, device.zeros(power.len())?];
        Ok(Self { problem, power, initial, states })
    }
}

impl Hotspot3d {
    pub(super) fn launches(&self, device: &Device) -> usize {
        let each = if self.plan(device, FUSED_STEPS).is_some() { FUSED_STEPS as usize } else { 1 };
        self.steps / each + self.steps % each
    }

    /// How to cut the stack for `steps` at once, unless their margins leave a group too little.
    fn plan(&self, device: &Device, steps: u32) -> Option<(Sweep, [u32; 2])> {
        let (rows, layers) = (self.n as u32, self.layers as u32);
        let (width, size) = (rows * layers, GROUP.on(device));
        let widest = size.checked_sub(2 * steps * layers).filter(|it| *it >= size / 4)?;
        let across = width.div_ceil(widest);
        let wanted = 2 * device.capabilities().compute_units;
        let strip = rows.div_ceil((wanted / across).max(2)).max(2 * steps);
        let Weights { own, sideways, vertical, gain, ambient } = self.weights();
        let span = width.div_ceil(across).next_multiple_of(16).min(widest);
        let sweep =
            Sweep { rows, width, layers, span, strip, own, sideways, vertical, gain, ambient };
        Some((sweep, [width.div_ceil(span), rows.div_ceil(strip)]))
    }
}

impl Launches for Stack<'_> {
    fn enqueue(&mut self, queue: &Queue) -> Result<()> {
        let (device, steps) = (queue.device(), self.problem.steps as u32);
        let fused = self.problem.plan(device, FUSED_STEPS);
        let single = self.problem.plan(device, 1).ok_or_else(|| {
            xpu::Error::unsupported(device.selector(), "so many layers", "use fewer")
        })?;
        if steps == 0 {
            queue.copy(&self.initial, &mut self.states[0])?;
        }
        let mut done = 0;
        while done < steps {
            let [latest, to] = &mut self.states;
            let (from, power) = (if done == 0 { &self.initial } else { &*latest }, &self.power);
            // SAFETY: a group's span with its margins fits its items, rows are mirrored into the
            // stack, the padding covers a group that overhangs the last one, and groups write spans
            // and strips that do not overlap.
            done += unsafe {
                match fused.filter(|_| steps - done >= FUSED_STEPS) {
                    Some((plan, groups)) => {
                        sweep::launch::<FUSED_STEPS>(queue, groups, from, power, to, plan)?;
                        FUSED_STEPS
                    }
                    None => sweep::launch::<1>(queue, single.1, from, power, to, single.0)
                        .map(|()| 1)?,
                }
            };
            self.states.swap(0, 1);
        }
        Ok(())
    }

    fn buffers(&mut self) -> impl Lend<'_> {
        (&self.power, &self.initial, self.states.each_mut())
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let Hotspot3d { n, layers, .. } = *self.problem;
        Ok(Outputs::new().with_shape(
            "temperature",
            &[n, n, layers],
            self.states[0].slice(..n * n * layers)?.to_vec()?,
        ))
    }
}
