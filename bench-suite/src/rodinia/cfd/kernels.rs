//! One launch for each stage: it gathers the neighbours, sums the fluxes and updates the element.
//!
//! Every array is in tiles, with a plane for each of an element's numbers. A state's sixth is the speed
//! of its fastest wave, which saves each of its neighbours two square roots. Two extra elements stand
//! for the far field and for a wall, so that every face has something to gather.

use std::ops::Range;

use xpu::Lend;
use xpu::prelude::*;

use super::mesh::Beyond;
use super::{Cfd, FAR_FIELD};
use crate::Result;
use crate::rodinia::{Launches, Outputs};

const TILE: usize = 128;
const ITEMS: PerDevice = PerDevice::with(128, |it| 1 << it.max_group_size.min(128).ilog2());
/// No flow and no pressure, so no flux.
const WALL: [f32; 6] = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0];

/// The fixed facts of a tile's elements.
#[kernel_struct]
struct Geometry {
    neighbours: [[u32; TILE]; 4],
    normals: [[[f32; TILE]; 3]; 4],
    /// A quarter over the root of the size.
    pace: [f32; TILE],
}

/// Where a tile lies in a buffer whose tiles may be in reverse order.
#[kernel_fn]
fn placed(tile: u32, tiles: u32, is_reversed: bool) -> u32 {
    if is_reversed { tiles - 1 - tile } else { tile }
}

#[kernel_fn]
fn state_of(part: impl Fn(u32) -> f32) -> [f32; 6] {
    [part(0), part(1), part(2), part(3), part(4), part(5)]
}

/// The reciprocal of the density, the squared momentum, and the pressure.
#[kernel_fn]
fn thermodynamics(state: [f32; 6]) -> (f32, f32, f32) {
    let [density, x, y, z, energy, _] = state;
    let (volume, squared) = (1.0 / density, x * x + y * y + z * z);
    (volume, squared, 0.4 * (energy - 0.5 * squared * volume))
}

#[kernel_fn]
fn wave_speed(state: [f32; 6]) -> f32 {
    let (volume, squared, pressure) = thermodynamics(state);
    squared.sqrt() * volume + (1.4 * pressure * volume).sqrt()
}

/// Adds the flux of `state` through `normal`, with its pressure acting on `pressed`.
#[kernel_fn]
fn add_flux(sum: &mut [f32; 5], state: [f32; 6], normal: [f32; 3], pressed: [f32; 3]) {
    let (volume, _, pressure) = thermodynamics(state);
    let mass = state[1] * normal[0] + state[2] * normal[1] + state[3] * normal[2];
    let speed = mass * volume;
    sum[0] += mass;
    #[unroll]
    for axis in 0..3 {
        sum[axis + 1] += state[axis + 1] * speed + pressure * pressed[axis];
    }
    sum[4] += (state[4] + pressure) * speed;
}

/// Twice the residual of an element, of `count`, from its own state and what lies across its faces.
#[kernel_fn]
fn residual(own: [f32; 6], faces: [(u32, [f32; 3], [f32; 6]); 4], count: u32) -> [f32; 5] {
    let mut sum = [0.0f32; 5];
    // The element's own flux is linear in the normal, so it is added once.
    let (mut open, mut pressed) = ([0.0f32; 3], [0.0f32; 3]);
    #[unroll]
    for face in 0..4 {
        let (neighbour, normal, other) = faces[face];
        let is_open = if neighbour > count { 0.0f32 } else { 1.0 };
        #[unroll]
        for axis in 0..3 {
            open[axis] += is_open * normal[axis];
            pressed[axis] += (2.0 - is_open) * normal[axis];
        }
        add_flux(&mut sum, other, normal, normal);
        let area = (normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2]).sqrt();
        let smoothing = if neighbour < count { 0.2f32 } else { 0.0 } * area * (own[5] + other[5]);
        #[unroll]
        for part in 0..5 {
            sum[part] += smoothing * (other[part] - own[part]);
        }
    }
    add_flux(&mut sum, own, open, pressed);
    sum
}

/// `reversed` says, with a 1, which of `start`, `states` and `next` have their tiles in reverse order.
#[kernel(group_size = ITEMS)]
fn stage(
    row: Row,
    geometry: &[Geometry],
    start: &[[[f32; TILE]; 6]],
    states: &[[[f32; TILE]; 6]],
    next: &mut [f32],
    count: u32,
    fraction: f32,
    reversed: [u32; 3],
) {
    let tile = placed(row.index(), row.count(), reversed[2] == 1);
    for first in (0..TILE).step_by(ITEMS) {
        let mut neighbours = row.per_item([0; 4]);
        let mut normals = row.per_item([0.0f32; 12]);
        let mut others = row.per_item([0.0f32; 24]);
        let mut own = row.per_item([0.0f32; 6]);
        let mut result = row.per_item([0.0f32; 6]);
        let mut pace = row.per_item(0.0f32);
        for item in row.items() {
            let i = (first + item) % TILE;
            #[unroll]
            for face in 0..4 {
                neighbours[face] = geometry[tile].neighbours[face][i];
                #[unroll]
                for axis in 0..3 {
                    normals[3 * face + axis] = geometry[tile].normals[face][axis][i];
                }
            }
            #[unroll]
            for part in 0..6 {
                own[part] = states[placed(tile, row.count(), reversed[1] == 1)][part][i];
                result[part] = start[placed(tile, row.count(), reversed[0] == 1)][part][i];
            }
            pace = geometry[tile].pace[i];
        }
        #[unroll]
        for face in 0..4 {
            for _ in row.items() {
                let other = placed(neighbours[face] / TILE, states.len(), reversed[1] == 1);
                #[unroll]
                for part in 0..6 {
                    others[6 * face + part] = states[other][part][neighbours[face] % TILE];
                }
            }
        }
        // A GPU's compiler would put each load off until after the divisions before its use.
        row.barrier();
        for _ in row.items() {
            let mut faces = [(0, [0.0f32; 3], [0.0f32; 6]); 4];
            #[unroll]
            for face in 0..4 {
                let normal = [normals[3 * face], normals[3 * face + 1], normals[3 * face + 2]];
                faces[face] = (neighbours[face], normal, state_of(|part| others[6 * face + part]));
            }
            // A wall has no waves.
            let time = fraction * pace / result[5].max(f32::MIN_POSITIVE);
            let sum = residual(state_of(|part| own[part]), faces, count);
            #[unroll]
            for part in 0..5 {
                result[part] += time * sum[part];
            }
            result[5] = wave_speed(state_of(|part| result[part]));
        }
        #[unroll]
        for part in 0..6 {
            for at in row.items(part * TILE + first..part * TILE + first + ITEMS) {
                next[at] = result[part];
            }
        }
    }
}

/// Every element's state.
struct States {
    tiles: Buffer<[[f32; TILE]; 6]>,
    is_reversed: bool,
}

impl States {
    /// Some `parts` of the first `count` states.
    fn download(&self, count: usize, parts: Range<usize>) -> Result<Vec<f32>> {
        let mut tiles = self.tiles.to_vec()?;
        if self.is_reversed {
            tiles.reverse();
        }
        let state = |at: usize| tiles[at / TILE][parts.clone()].iter().map(move |it| it[at % TILE]);
        Ok((0..count).flat_map(state).collect())
    }
}

pub struct Flow {
    count: usize,
    steps: usize,
    geometry: Buffer<Geometry>,
    initial: Buffer<[[f32; TILE]; 6]>,
    /// The latest step's result, its start, and room for a stage.
    states: [States; 3],
}

impl Flow {
    pub fn new(problem: &Cfd, device: &Device) -> Result<Self> {
        let count = problem.mesh.elements.len();
        // The elements after the mesh's have no faces and no pace, so they never change.
        let mut geometry =
            vec![<Geometry as bytemuck::Zeroable>::zeroed(); (count + 2).div_ceil(TILE)];
        for (index, element) in problem.mesh.elements.iter().enumerate() {
            let (tile, i) = (&mut geometry[index / TILE], index % TILE);
            for (at, face) in element.faces.iter().enumerate() {
                tile.neighbours[at][i] = match face.beyond {
                    Beyond::Element(other) => other,
                    Beyond::FarField => count as u32,
                    Beyond::Wall => count as u32 + 1,
                };
                (0..3).for_each(|axis| tile.normals[at][axis][i] = face.normal[axis]);
            }
            tile.pace[i] = 0.25 / element.size.sqrt();
        }
        let mut far: [f32; 6] =
            std::array::from_fn(|part| *FAR_FIELD.get(part).unwrap_or(&0.0) as f32);
        far[5] = wave_speed(far);
        let (mut initial, wall) = (vec![far.map(|it| [it; TILE]); geometry.len()], count + 1);
        (0..6).for_each(|part| initial[wall / TILE][part][wall % TILE] = WALL[part]);
        let states =
            || device.zeros(initial.len()).map(|tiles| States { tiles, is_reversed: false });
        Ok(Self {
            count,
            steps: problem.steps,
            geometry: device.upload(&geometry)?,
            initial: device.upload(&initial)?,
            states: [states()?, states()?, states()?],
        })
    }
}

impl Launches for Flow {
    fn enqueue(&mut self, queue: &Queue) -> Result<()> {
        let Self { count, steps, geometry, initial, states } = self;
        let advance = |start: &States, from: &States, to: &mut States, fraction| {
            // A GPU starts where the last stage ended, since that part is still in its cache.
            to.is_reversed = !from.is_reversed && !queue.device().is_host();
            let reversed = [start, from, &*to].map(|it| it.is_reversed.into());
            let (start, from, to) = (&start.tiles, &from.tiles, to.tiles.view_mut().cast()?);
            let count = *count as u32;
            stage::launch(queue, from.len(), &*geometry, start, from, to, count, fraction, reversed)
        };
        queue.copy(&*initial, &mut states[0].tiles)?;
        for _ in 0..*steps {
            states.swap(0, 1);
            let [result, start, middle] = states;
            advance(start, start, result, 1.0 / 4.0)?;
            advance(start, result, middle, 1.0 / 3.0)?;
            advance(start, middle, result, 1.0 / 2.0)?;
        }
        Ok(())
    }

    fn buffers(&mut self) -> impl Lend<'_> {
        (&self.geometry, &self.initial, self.states.each_mut().map(|it| &mut it.tiles))
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let (count, [last, before, _]) = (self.count, &self.states);
        Ok(Outputs::new()
            .with("density", last.download(count, 0..1)?)
            .with_shape("momentum", &[count, 3], last.download(count, 1..4)?)
            .with("density_energy", last.download(count, 4..5)?)
            .with_shape("before_last_step", &[count, 5], before.download(count, 0..5)?))
    }
}
