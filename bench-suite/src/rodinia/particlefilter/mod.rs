//! A particle filter that follows a disc through noisy frames.

mod kernels;
mod scene;

use kernels::{Step, TILE};
use scene::{BACKGROUND, DISC, Stream};
use xpu::prelude::*;
use xpu::primitives;

use super::{Benchmark, Element, Outputs, Param, Params, Run, Work};
use crate::{Picture, Precision, Result, verify};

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
        2.0 * params.product(&["width", "height", "frames"])
            + 56.0 * params.product(&["particles"])
            + params.product(&["particles", "frames"]) / 4.0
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
            Precision::F64 => self.upload::<f64>(device),
            _ => self.upload::<f32>(device),
        }
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        // In f32 some particle lands on another pixel, and the filter then draws other particles.
        let tolerance = if outputs.precision() == Precision::F64 { 1e-7 } else { 1.0 };
        let (xe, ye): (Vec<f64>, Vec<f64>) = self.reference().into_iter().unzip();
        verify::close("xe", &outputs.to_f64("xe")?, &xe, tolerance, 0.0)?;
        verify::close("ye", &outputs.to_f64("ye")?, &ye, tolerance, 0.0)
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
    fn upload<T: Float + Element>(&self, device: &Device) -> Result<Box<dyn Run>> {
        let (count, frames) = (self.states.len(), self.sides[2] as usize);
        Ok(Box::new(OnDevice::<T> {
            sides: self.sides,
            video: device.upload(&self.video)?,
            first_states: device.upload(&self.states)?,
            states: device.zeros(count)?,
            places: [device.zeros(2 * count)?, device.zeros(2 * count)?],
            brightness: device.zeros(count)?,
            brightest: device.zeros(frames)?,
            offsets: device.zeros(frames)?,
            weights: device.zeros(count)?,
            cumulative: device.zeros(count)?,
            sums: device.zeros((frames - 1) * count.div_ceil(TILE.on(device) as usize))?,
            estimates: device.zeros(2 * (frames - 1))?,
        }))
    }

    fn reference(&self) -> Vec<(f64, f64)> {
        let ([width, height, frames], count) = (self.sides, self.states.len());
        let mut streams: Vec<Stream> = self.states.iter().map(|&state| Stream(state)).collect();
        let mut places = vec![(f64::from(width / 2), f64::from(height / 2)); count];
        let disc: Vec<_> = scene::disc().collect();
        let track = |frame: i32| {
            for (place, stream) in places.iter_mut().zip(&mut streams) {
                place.0 += 1.0 + 5.0 * stream.normal();
                place.1 += -2.0 + 2.0 * stream.normal();
            }
            let weigh = |&(x, y): &(f64, f64)| {
                let fit = |(dx, dy): &(i32, i32)| {
                    let at = ((x as i32 + dx) * height + y as i32 + dy)
                        .wrapping_mul(frames)
                        .wrapping_add(frame);
                    let pixel = i32::from(
                        *self.video.get(at.unsigned_abs() as usize).unwrap_or(&self.video[0]),
                    );
                    f64::from((pixel - BACKGROUND).pow(2) - (pixel - DISC).pow(2)) / 50.0
                };
                (disc.iter().map(fit).sum::<f64>() / disc.len() as f64).exp()
            };
            let weights: Vec<f64> = places.iter().map(weigh).collect();
            let total: f64 = weights.iter().sum();
            let mean = places.iter().zip(&weights).fold((0.0, 0.0), |sum, (place, weight)| {
                (sum.0 + place.0 * weight / total, sum.1 + place.1 * weight / total)
            });
            let (offset, mut parent, mut reached) = (streams[0].uniform(), 0, weights[0]);
            let draw = |i: usize| {
                while parent + 1 < count && reached / total < (offset + i as f64) / count as f64 {
                    parent += 1;
                    reached += weights[parent];
                }
                places[parent]
            };
            places = (0..count).map(draw).collect();
            mean
        };
        (1..frames).map(track).collect()
    }
}

struct OnDevice<T> {
    sides: [i32; 3],
    video: Buffer<i16>,
    first_states: Buffer<i32>,
    states: Buffer<i32>,
    places: [Buffer<T>; 2],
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
        queue.fill(&mut self.brightest, i32::MIN)?;
        for frame in 1..frames {
            let ([old, places], step) = (&mut self.places, Step { width, height, frames, frame });
            // SAFETY: the buffers have an element for each particle, frame or tile, which its own
            // item writes, and pixels are tested against the video's length.
            unsafe {
                kernels::advance::launch(
                    &queue,
                    tiles,
                    &self.video,
                    &self.cumulative,
                    &*old,
                    &mut *places,
                    &mut self.states,
                    &mut self.brightness,
                    &mut self.brightest,
                    &mut self.offsets,
                    step,
                )?;
                kernels::weigh::launch(
                    &queue,
                    tiles,
                    &*places,
                    &self.brightness,
                    &self.brightest,
                    &mut self.weights,
                    &mut self.sums,
                    frame as u32,
                )?;
            }
            primitives::inclusive_sum(&queue, &self.weights, &mut self.cumulative)?;
            self.places.reverse();
        }
        // SAFETY: there are sums, and two estimates, for each frame but the first.
        unsafe { kernels::estimate::launch(&queue, frames - 1, &self.sums, &mut self.estimates)? };
        Ok(())
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let (xe, ye) = self.estimates.view().split_at(self.estimates.len() / 2)?;
        Ok(Outputs::new().with("xe", xe.to_vec()?).with("ye", ye.to_vec()?))
    }
}
