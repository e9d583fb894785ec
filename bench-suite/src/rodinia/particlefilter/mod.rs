//! A particle filter that follows a disc through noisy frames.

mod check;
mod kernels;
mod scene;

use kernels::{Step, TILE};
use scene::Stream;
use xpu::prelude::*;
use xpu::{Lend, primitives};

use super::{Benchmark, Element, Launches, Outputs, Param, Params, Run, Work};
use crate::{Picture, Precision, Result};

/// Two logarithms, two cosines and an exponential as their series, and a little more.
const FLOPS_PER_MOVE: f64 = 250.0;

pub struct ParticleFilter {
    /// Along `x`, along `y`, and frames.
    sides: [i32; 3],
    video: Vec<i16>,
    states: Vec<i32>,
}

impl Benchmark for ParticleFilter {
    const NAME: &'static str = "particlefilter";
    const ABOUT: &'static str = "the track of an object in a video";
    const PARAMS: &'static [Param] = &[
        Param::count_within("particles", [300, 1000, 100_000], 1, 1 << 30),
        Param::count_within("width", [128; 3], 1, 16_384),
        Param::count_within("height", [128; 3], 1, 16_384),
        Param::count_within("frames", [5, 10, 10], 2, 10_000),
        Param::count_within("seed", [1_000_003; 3], 0, i32::MAX as usize),
    ];
    const PRECISIONS: &'static [Precision] = &[Precision::F64, Precision::F32];
    const ODD_SETTINGS: &'static [&'static str] =
        &["particles=1 frames=2", "particles=257 width=9 height=5"];

    fn footprint(params: &Params) -> f64 {
        let kept = if params.precision() == Precision::F64 { 0.25 } else { 8.25 };
        2.0 * params.product(&["width", "height", "frames"])
            + 56.0 * params.product(&["particles"])
            + kept * params.product(&["particles", "frames"])
    }

    fn generate(params: &Params) -> Result<Self> {
        Params::check_indexable(2.0 * params.product(&["width", "height", "frames"]))?;
        let (sides, seed) = (
            ["width", "height", "frames"].map(|key| params.count(key) as i32),
            params.count("seed") as i32,
        );
        let mut states: Vec<i32> =
            (0..params.count("particles") as i32).map(|i| seed.wrapping_mul(i)).collect();
        let mut noise = Stream(states[0]);
        let video = scene::video(sides, &mut noise);
        states[0] = noise.0;
        Ok(Self { sides, video, states })
    }

    fn prepare(&self, device: &Device, precision: Precision) -> Result<Box<dyn Run + '_>> {
        match precision {
            Precision::F64 => self.upload::<f64>(device, false),
            _ => self.upload::<f32>(device, true),
        }
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        check::verify(self, outputs)
    }

    fn work(&self, _: &Device, outputs: &Outputs) -> Work {
        let (particles, frames) = (self.states.len() as f64, self.sides[2] as usize - 1);
        let size = if outputs.precision() == Precision::F64 { 8.0 } else { 4.0 };
        let work = Work::bytes((16.0 + 10.0 * size) * particles).passes(frames as f64);
        work.flops(FLOPS_PER_MOVE * particles * frames as f64).launches(3 * frames + 2)
    }

    fn pictures(&self, outputs: &Outputs) -> Result<Vec<Picture>> {
        let [width, height, frames] = self.sides.map(|side| side as usize);
        let track = outputs
            .to_f64("xe")?
            .into_iter()
            .zip(outputs.to_f64("ye")?)
            .map(|(x, y)| [x as f32, y as f32]);
        let pixel = |x: usize, y: usize| f32::from(self.video[(x * height + y + 1) * frames - 1]);
        Ok(vec![
            Picture::grey("the track, on the last frame", width, height, pixel)
                .with_tracks(vec![track.collect()]),
        ])
    }
}

impl ParticleFilter {
    fn upload<T: Float + Element>(
        &self,
        device: &Device,
        keeps_places: bool,
    ) -> Result<Box<dyn Run>> {
        let (count, frames) = (self.states.len(), self.sides[2] as usize);
        let (tiles, mut states) = (count.div_ceil(TILE.on(device) as usize), self.states.clone());
        states.resize(tiles * TILE.on(device) as usize, 0);
        let [width, height, _] = self.sides;
        let filter = OnDevice::<T> {
            step: Step { width, height, frames: frames as i32, frame: 0, particles: count as u32 },
            video: device.upload(&self.video)?,
            first_states: device.upload(&states)?,
            states: device.zeros(states.len())?,
            places: device.zeros(states.len() * if keeps_places { frames } else { 2 })?,
            keeps_places,
            brightness: device.zeros(states.len())?,
            brightest: device.zeros(frames)?,
            draws: device.zeros(frames)?,
            weights: device.zeros(states.len())?,
            cumulative: device.zeros(count)?,
            sums: device.zeros((frames - 1) * tiles)?,
            estimates: [device.zeros(frames - 1)?, device.zeros(frames - 1)?],
        };
        Ok(filter.recorded(device))
    }
}

/// The particles' buffers are padded to whole tiles, but for `cumulative`.
struct OnDevice<T> {
    step: Step,
    video: Buffer<i16>,
    first_states: Buffer<i32>,
    states: Buffer<i32>,
    /// Those of every frame if it `keeps_places`, for the check, and else those of the last two.
    places: Buffer<[T; 2]>,
    keeps_places: bool,
    brightness: Buffer<i32>,
    brightest: Buffer<i32>,
    draws: Buffer<i32>,
    weights: Buffer<T>,
    cumulative: Buffer<T>,
    sums: Buffer<[T; 3]>,
    estimates: [Buffer<T>; 2],
}

impl<T: Float + Element> Launches for OnDevice<T> {
    fn reset(&mut self, queue: &Queue) -> Result<()> {
        Ok(queue.copy(&self.first_states, &mut self.states)?)
    }

    fn enqueue(&mut self, queue: &Queue) -> Result<()> {
        let Self { video, states, brightness, brightest, draws, weights, cumulative, .. } = self;
        let (each, tiles) = (states.len(), states.len() / TILE.on(queue.device()) as usize);
        queue.fill(&mut *brightest, i32::MIN)?;
        for frame in 1..self.step.frames as usize {
            let step = Step { frame: frame as i32, ..self.step };
            let (old, mut places) = if self.keeps_places {
                let (before, after) = self.places.view_mut().split_at(frame * each)?;
                (before.into_slice((frame - 1) * each..)?, after.into_slice(..each)?)
            } else {
                let (even, odd) = self.places.view_mut().split_at(each)?;
                if frame % 2 == 1 { (even, odd) } else { (odd, even) }
            };
            kernels::advance::launch(
                queue,
                tiles,
                &*video,
                &*cumulative,
                old.view(),
                step,
                places.view_mut(),
                &mut *states,
                &mut *brightness,
                &mut *brightest,
                &mut *draws,
            )?;
            let (places, sums) =
                (places.view(), self.sums.slice_mut((frame - 1) * tiles..frame * tiles)?);
            kernels::weigh::launch(
                queue,
                tiles,
                places,
                &*brightness,
                &*brightest,
                step,
                &mut *weights,
                sums,
            )?;
            primitives::inclusive_sum(queue, weights.slice(..cumulative.len())?, &mut *cumulative)?;
        }
        let [xe, ye] = &mut self.estimates;
        Ok(kernels::estimate::launch(queue, xe.len(), &self.sums, xe, ye)?)
    }

    fn buffers(&mut self) -> impl Lend<'_> {
        let Self { states, brightness, brightest, draws, weights, cumulative, .. } = self;
        let [xe, ye] = &mut self.estimates;
        let (whole, real) = ([states, brightness, brightest, draws], [weights, cumulative, xe, ye]);
        (&self.video, &mut self.places, &mut self.sums, whole, real)
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let [xe, ye] = &self.estimates;
        let outputs = Outputs::new().with("xe", xe.to_vec()?).with("ye", ye.to_vec()?);
        if !self.keeps_places {
            return Ok(outputs);
        }
        let (count, mut planes) = (self.cumulative.len(), Vec::new());
        for frame in self.places.to_vec()?.chunks(self.states.len()).skip(1) {
            (0..2).for_each(|axis| planes.extend(frame[..count].iter().map(|place| place[axis])));
        }
        Ok(outputs.with_shape("places", &[xe.len(), 2, count], planes))
    }
}
