//! A particle filter that follows a disc through noisy frames.

mod check;
mod kernels;
mod scene;

use kernels::{Step, TILE};
use scene::Stream;
use xpu::prelude::*;
use xpu::primitives;

use super::{Benchmark, Element, Outputs, Param, Params, Run, Work};
use crate::{Picture, Precision, Result};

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

    fn work(&self, _: &Outputs) -> Work {
        Work::default()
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
        Ok(Box::new(OnDevice::<T> {
            sides: self.sides,
            video: device.upload(&self.video)?,
            first_states: device.upload(&self.states)?,
            states: device.zeros(count)?,
            places: device.zeros(2 * count * if keeps_places { frames } else { 2 })?,
            keeps_places,
            brightness: device.zeros(count)?,
            brightest: device.zeros(frames)?,
            offsets: device.zeros(frames)?,
            weights: device.zeros(count)?,
            cumulative: device.zeros(count)?,
            sums: device.zeros((frames - 1) * count.div_ceil(TILE.on(device) as usize))?,
            estimates: device.zeros(2 * (frames - 1))?,
        }))
    }
}

struct OnDevice<T> {
    sides: [i32; 3],
    video: Buffer<i16>,
    first_states: Buffer<i32>,
    states: Buffer<i32>,
    /// Those of every frame if it `keeps_places`, for the check, and else those of the last two.
    places: Buffer<T>,
    keeps_places: bool,
    brightness: Buffer<i32>,
    brightest: Buffer<i32>,
    offsets: Buffer<T>,
    weights: Buffer<T>,
    cumulative: Buffer<T>,
    sums: Buffer<[T; 3]>,
    estimates: Buffer<T>,
}

impl<T: Float + Element> Run for OnDevice<T> {
    fn reset(&mut self) -> Result<()> {
        Ok(self.first_states.view().copy_to(&mut self.states)?)
    }

    fn run(&mut self) -> Result<()> {
        let (queue, [width, height, frames]) = (self.video.device().queue(), self.sides);
        let tiles = self.states.len().div_ceil(TILE.on(queue.device()) as usize);
        let each = 2 * self.states.len();
        queue.fill(&mut self.brightest, i32::MIN)?;
        for frame in 1..frames {
            let step = Step { width, height, frames, frame };
            let (old, mut places) = if self.keeps_places {
                let (before, after) = self.places.view_mut().split_at(frame as usize * each)?;
                (before.into_slice((frame as usize - 1) * each..)?, after.into_slice(..each)?)
            } else {
                let (even, odd) = self.places.view_mut().split_at(each)?;
                if frame % 2 == 1 { (even, odd) } else { (odd, even) }
            };
            // SAFETY: the buffers have an element for each particle, frame or tile, which its own
            // item writes, and pixels are tested against the video's length.
            unsafe {
                kernels::advance::launch(
                    &queue,
                    tiles,
                    &self.video,
                    &self.cumulative,
                    old.view(),
                    places.view_mut(),
                    &mut self.states,
                    &mut self.brightness,
                    &mut self.brightest,
                    &mut self.offsets,
                    step,
                )?;
                kernels::weigh::launch(
                    &queue,
                    tiles,
                    places.view(),
                    &self.brightness,
                    &self.brightest,
                    &mut self.weights,
                    &mut self.sums,
                    frame as u32,
                )?;
            }
            primitives::inclusive_sum(&queue, &self.weights, &mut self.cumulative)?;
        }
        // SAFETY: there are sums, and two estimates, for each frame but the first.
        unsafe { kernels::estimate::launch(&queue, frames - 1, &self.sums, &mut self.estimates)? };
        Ok(())
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let (xe, ye) = self.estimates.view().split_at(self.estimates.len() / 2)?;
        let outputs = Outputs::new().with("xe", xe.to_vec()?).with("ye", ye.to_vec()?);
        if !self.keeps_places {
            return Ok(outputs);
        }
        let count = self.states.len();
        let places = self.places.slice(2 * count..)?.to_vec()?;
        Ok(outputs.with_shape("places", &[xe.len(), 2, count], places))
    }
}
