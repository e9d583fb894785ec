//! One launch for each stage: it gathers the neighbours, sums the fluxes and updates the element.
//!
//! Every array is in planes, with a few adjacent numbers for each element on a GPU and one on a CPU.
//! A state's sixth number is the speed of its fastest wave, which saves each of its neighbours two
//! square roots. Two extra elements stand for the far field and for a wall, so that every face has
//! something to gather.

use xpu::kernel::{Group, PerDevice};
use xpu::{Buffer, Device, Lend, Queue, kernel, kernel_fn};

use super::mesh::{Beyond, Face};
use super::{Cfd, FAR_FIELD};
use crate::Result;
use crate::rodinia::{Launches, Outputs};

const GROUP: PerDevice = PerDevice::with(512, |it| it.max_group_size.min(128));
const IS_WIDE: PerDevice = PerDevice::new(0, 1);
/// No flow and no pressure, so no flux.
const WALL: [f32; 6] = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0];

/// An element's numbers `first..first + N`.
#[kernel_fn]
fn numbers<const N: usize>(planes: &[f32], pitch: u32, first: u32, element: u32) -> [f32; N] {
    if IS_WIDE == 1 {
        return planes.load::<N>(first * pitch + N * element);
    }
    let mut numbers = [0.0f32; N];
    #[unroll]
    for k in 0..4 {
        if k < N {
            numbers[k % N] = planes[(first + k) * pitch + element];
        }
    }
    numbers
}

#[kernel_fn]
fn gather(states: &[f32], pitch: u32, element: u32) -> [f32; 6] {
    let [density, x, y, z] = numbers::<4>(states, pitch, 0, element);
    let [energy, wave] = numbers::<2>(states, pitch, 4, element);
    [density, x, y, z, energy, wave]
}

/// Where number `part` of an element lies, if each has `parts`.
fn place(device: &Device, pitch: usize, [part, parts]: [usize; 2], element: usize) -> usize {
    let first = if IS_WIDE.on(device) == 1 { part / 4 * 4 } else { part };
    let width = if IS_WIDE.on(device) == 1 { (parts - first).min(4) } else { 1 };
    first * pitch + width * element + part - first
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

/// A face is its normal and the bits of its neighbour's number.
#[kernel(group_size = GROUP, resident_groups = 6)]
fn stage(
    group: Group,
    geometry: &[f32],
    start: &[f32],
    states: &[f32],
    next: &mut [f32],
    count: u32,
    fraction: f32,
    is_backwards: u32,
) {
    let place = if is_backwards == 0 { group.index() } else { group.count() - 1 - group.index() };
    let (pitch, first) = (states.len() / 6, place * GROUP);
    for element in group.items(first..count.min(first + GROUP)) {
        // All the loads come first, since a GPU moves none across a division.
        let (mut faces, mut others) = ([[0.0f32; 4]; 4], [[0.0f32; 6]; 4]);
        #[unroll]
        for face in 0..4 {
            faces[face] = numbers::<4>(geometry, pitch, 4 * face, element);
        }
        let (own, mut state) = (gather(states, pitch, element), gather(start, pitch, element));
        let pace = geometry[16 * pitch + element];
        #[unroll]
        for face in 0..4 {
            others[face] = gather(states, pitch, faces[face][3].to_bits());
        }
        // Twice the residual. The element's own flux is linear in the normal, so it is added once.
        let mut sum = [0.0f32; 5];
        let (mut open, mut pressed) = ([0.0f32; 3], [0.0f32; 3]);
        #[unroll]
        for face in 0..4 {
            let (neighbour, other) = (faces[face][3].to_bits(), others[face]);
            let is_open = if neighbour > count { 0.0f32 } else { 1.0 };
            let normal = [faces[face][0], faces[face][1], faces[face][2]];
            #[unroll]
            for axis in 0..3 {
                open[axis] += is_open * normal[axis];
                pressed[axis] += (2.0 - is_open) * normal[axis];
            }
            add_flux(&mut sum, other, normal, normal);
            let area =
                (normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2]).sqrt();
            let smoothing =
                if neighbour < count { 0.2f32 } else { 0.0 } * area * (own[5] + other[5]);
            #[unroll]
            for part in 0..5 {
                sum[part] += smoothing * (other[part] - own[part]);
            }
        }
        add_flux(&mut sum, own, open, pressed);

        let time = fraction * pace / state[5];
        #[unroll]
        for part in 0..5 {
            state[part] += time * sum[part];
        }
        state[5] = wave_speed(state);
        if IS_WIDE == 1 {
            next.store(4 * element, [state[0], state[1], state[2], state[3]]);
            next.store(4 * pitch + 2 * element, [state[4], state[5]]);
        } else {
            #[unroll]
            for part in 0..6 {
                next[part * pitch + element] = state[part];
            }
        }
    }
}

pub struct Flow {
    count: usize,
    steps: usize,
    /// The four faces, then a quarter over the root of the size.
    geometry: Buffer<f32>,
    initial: Buffer<f32>,
    /// The latest step's result, its start, and room for a stage.
    states: [Buffer<f32>; 3],
}

impl Flow {
    pub fn new(problem: &Cfd, device: &Device) -> Result<Self> {
        let count = problem.mesh.elements.len();
        // An odd number of cache lines keeps the planes from competing for one set.
        let pitch = 32 * ((count + 2).div_ceil(32) | 1);
        let mut geometry = vec![0.0; 17 * pitch];
        for (index, element) in problem.mesh.elements.iter().enumerate() {
            let faces = element.faces.iter().flat_map(|&Face { beyond, normal: [x, y, z] }| {
                let neighbour = match beyond {
                    Beyond::Element(other) => other,
                    Beyond::FarField => count as u32,
                    Beyond::Wall => count as u32 + 1,
                };
                [x, y, z, f32::from_bits(neighbour)]
            });
            for (part, value) in faces.chain([0.25 / element.size.sqrt()]).enumerate() {
                geometry[place(device, pitch, [part, 17], index)] = value;
            }
        }
        let mut far: [f32; 6] =
            std::array::from_fn(|part| *FAR_FIELD.get(part).unwrap_or(&0.0) as f32);
        far[5] = wave_speed(far);
        let mut initial = vec![0.0; 6 * pitch];
        for element in 0..count + 2 {
            for (part, value) in if element > count { WALL } else { far }.into_iter().enumerate() {
                initial[place(device, pitch, [part, 6], element)] = value;
            }
        }
        let state = || device.upload(&initial);
        Ok(Self {
            count,
            steps: problem.steps,
            geometry: device.upload(&geometry)?,
            initial: state()?,
            states: [state()?, state()?, state()?],
        })
    }
}

impl Launches for Flow {
    fn enqueue(&mut self, queue: &Queue) -> Result<()> {
        let Self { geometry, states, .. } = self;
        let count = self.count as u32;
        let groups = count.div_ceil(GROUP.on(queue.device()));
        let mut backwards = 0;
        let mut advance =
            |start: &Buffer<f32>, from: &Buffer<f32>, to: &mut Buffer<f32>, fraction| {
                // A GPU starts where the last stage ended, since that part is still in its cache.
                backwards ^= u32::from(!queue.device().is_host());
                // SAFETY: every neighbour is an element or one of the two after them, each buffer has
                // whole planes, and an item writes only its own element.
                unsafe {
                    stage::launch(
                        queue, groups, &*geometry, start, from, to, count, fraction, backwards,
                    )
                }
            };
        queue.copy(&self.initial, &mut states[0])?;
        for _ in 0..self.steps {
            states.swap(0, 1);
            let [result, start, middle] = states;
            advance(start, start, result, 1.0 / 4.0)?;
            advance(start, result, middle, 1.0 / 3.0)?;
            advance(start, middle, result, 1.0 / 2.0)?;
        }
        Ok(())
    }

    fn buffers(&mut self) -> impl Lend<'_> {
        (&self.geometry, &self.initial, self.states.each_mut())
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let (count, pitch) = (self.count, self.initial.len() / 6);
        let at = |part, element| place(self.initial.device(), pitch, [part, 6], element);
        let (last, before) = (self.states[0].to_vec()?, self.states[1].to_vec()?);
        let by_element = |planes: &[f32], parts: std::ops::Range<usize>| -> Vec<f32> {
            (0..count).flat_map(|it| parts.clone().map(move |part| planes[at(part, it)])).collect()
        };
        Ok(Outputs::new()
            .with("density", by_element(&last, 0..1))
            .with_shape("momentum", &[count, 3], by_element(&last, 1..4))
            .with("density_energy", by_element(&last, 4..5))
            .with_shape("before_last_step", &[count, 5], by_element(&before, 0..5)))
    }
}
