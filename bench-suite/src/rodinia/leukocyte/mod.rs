//! White blood cells, found in a video's first frame and followed through the rest.

mod check;
mod detect;
mod outline;
mod track;

use std::path::PathBuf;

use detect::{MARGIN, Sample};
use rayon::prelude::*;
use track::{RADIUS, RAYS, Setup};
use xpu::kernel::StridedMut;
use xpu::{Buffer, Device};

use super::video::Video;
use super::{Benchmark, Outputs, Param, Params, Rand, Run, Work};
use crate::{Error, Picture, Precision, Result};

/// Cells are looked for in a strip of these rows.
const TOP: usize = 110;
const STRIP_ROWS: usize = 219;
/// The original starts each track this far above its peak.
const LIFT: f64 = 40.0;
const LEAST_SIDES: [usize; 2] = [48, 192];

pub struct Leukocyte {
    video: Video,
    iterations: usize,
}

impl Benchmark for Leukocyte {
    const NAME: &'static str = "leukocyte";
    const ABOUT: &'static str = "tracks of white blood cells";
    const PARAMS: &'static [Param] = &[
        Param::count_within("frames", [2, 5, 50], 1, 100_000),
        Param::count_within("width", [50, 640, 640], LEAST_SIDES[0], 16_384),
        Param::count_within("height", [200, 480, 480], LEAST_SIDES[1], 16_384),
        Param::count_within("iterations", [4, 500, 500], 1, 100_000),
    ];
    const INPUT: &'static str = "VIDEO";
    const ODD_SETTINGS: &'static [&'static str] = &["width=131 height=231 frames=1 iterations=500"];

    fn footprint(params: &Params) -> f64 {
        params.product(&["width", "height"]) * (params.count("frames") + 16) as f64
    }

    /// Bright discs on a grid, 48 of them in the standard strip, that drift over a noisy background.
    fn generate(params: &Params) -> Result<Self> {
        let mut random = Rand::new(1);
        let pixel = |frame: usize, y: usize, x: usize| {
            let (dx, dy) =
                (((x + 53_000 - frame / 2) % 53) as f32 - 24.0, ((y + 7) % 38) as f32 - 25.0);
            let disc = (10.5 - (dx * dx + dy * dy).sqrt()).clamp(-2.0, 2.0);
            (110.0 + 12.0 * disc + 10.0 * random.unit()) as u8
        };
        let video = Video::draw(
            params.count("width"),
            params.count("height"),
            params.count("frames") + 1,
            pixel,
        )?;
        Ok(Self { video, iterations: params.count("iterations") })
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let video = Video::read(&files[0], params.count("frames") + 1)?;
        if video.width < LEAST_SIDES[0] || video.height < LEAST_SIDES[1] {
            let problem = format!(
                "frames of {} x {} are smaller than {LEAST_SIDES:?}",
                video.width, video.height
            );
            return Err(Error::malformed(&files[0], "the header", problem));
        }
        params.found("frames", video.frames() - 1)?;
        params.found("width", video.width)?;
        params.found("height", video.height)?;
        Ok(Self { video, iterations: params.count("iterations") })
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        let (width, count) = (self.video.width, self.video.width * self.strip_rows());
        let sample = |([dy, dx], [sine, cosine]): ([i32; 2], [f64; 2])| Sample {
            offset: dy * width as i32 + dx,
            sine: sine as f32,
            cosine: cosine as f32,
        };
        let gradient = || device.zeros(count + detect::ITEMS.on(device) as usize);
        Ok(Box::new(OnDevice {
            problem: self,
            video: device.upload(&self.video.pixels)?,
            samples: device.upload(&detect::circles().map(sample).collect::<Vec<_>>())?,
            circle: outline::fitted_circle(),
            rounds: device.zeros(0)?,
            gradients: [gradient()?, gradient()?],
            scores: device.zeros(count)?,
            signs: device.zeros(count)?,
            peaks: Vec::new(),
            tracks: [device.zeros(0)?, device.zeros(0)?, device.zeros(0)?],
        }))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        check::verify(self, outputs)
    }

    /// Each pixel of the strip samples 1,050 gradients, and each of a cell's window is diffused.
    fn work(&self, _: &Device, outputs: &Outputs) -> Work {
        let count = |name| outputs.count(name).unwrap_or(0) as f64;
        let [columns, rows] = [self.video.width, self.strip_rows()].map(|it| it as f64);
        let scored = (columns - 2.0 * f64::from(MARGIN)) * (rows - 2.0 * f64::from(MARGIN));
        let (window, frames) = (81.0 * 41.0, (self.video.frames() - 1) as f64);
        let (detection, tracking) = (6.0 * 1050.0 * scored, 22.0 * window * count("diffusions"));
        let work = Work::bytes(26.0 * columns * rows + window * frames * count("cells"));
        let one_cell = tracking / count("cells").max(1.0) / (detection + tracking);
        work.flops(detection + tracking).serial_share(one_cell).launches(4).waits(2)
    }

    fn pictures(&self, outputs: &Outputs) -> Result<Vec<Picture>> {
        Ok(vec![self.video.with_tracks(&outputs.to_f64("x")?, &outputs.to_f64("y")?)])
    }
}

impl Leukocyte {
    fn strip_rows(&self) -> usize {
        STRIP_ROWS.min(self.video.height - TOP)
    }

    /// Whether the lifted circle stays at least 5 pixels below the top. The other edges are far.
    fn has_room_for(&self, [_, row]: [u32; 2]) -> bool {
        f64::from(row) - LIFT - f64::from(RADIUS) >= 5.0
    }

    fn start_of(&self, circle: [[f64; 2]; 9], peak: [u32; 2], sign: i8) -> [f64; 2] {
        let pixel = |x: i32, y: i32| self.video.at(0, y.saturating_add(TOP as i32), x);
        let gradient = |x: i32, y: i32| {
            let (x, y) = (x.clamp(0, 1 << 20), y.clamp(0, 1 << 20));
            [(pixel(x + 1, y) - pixel(x - 1, y)) / 2.0, (pixel(x, y + 1) - pixel(x, y - 1)) / 2.0]
        };
        let [x, y] = outline::refine(circle, peak.map(f64::from), sign.into(), gradient);
        [x, y + TOP as f64 - LIFT]
    }
}

struct OnDevice<'a> {
    problem: &'a Leukocyte,
    video: Buffer<u8>,
    samples: Buffer<Sample>,
    circle: [[f64; 2]; 9],
    gradients: [Buffer<f32>; 2],
    scores: Buffer<f32>,
    signs: Buffer<i8>,
    peaks: Vec<[u32; 2]>,
    /// Each cell's `x`, `y` and radii in each frame.
    tracks: [Buffer<f32>; 3],
    /// How often each cell's pixels were diffused, in all.
    rounds: Buffer<u32>,
}

impl OnDevice<'_> {
    /// Sets `peaks`, and gives each cell's starting place.
    fn find_cells(&mut self) -> Result<Vec<[f64; 2]>> {
        let Self {
            problem, video, samples, gradients: [down, across], scores, signs, peaks, ..
        } = self;
        let (queue, width, rows) =
            (video.device().queue(), problem.video.width, problem.strip_rows());
        let strip = video.slice(TOP * width..(TOP + rows) * width)?;
        detect::gradients::launch(
            &queue,
            [width, rows],
            strip,
            down.slice_mut(..strip.len())?,
            across.slice_mut(..strip.len())?,
        )?;
        let margin = MARGIN as usize;
        let inner = StridedMut::new(&mut *scores, [rows, width])?
            .slice(0, margin..rows - margin)?
            .slice(1, margin..width - margin)?
            .tiles([1, detect::ITEMS.on(queue.device()) as usize])?;
        detect::score::launch(&queue, inner.extent(), down, across, samples, inner)?;
        detect::peaks::launch(&queue, [width, rows], scores, &mut *signs)?;

        let (signs, circle) = (signs.to_vec()?, self.circle);
        let places = (0..signs.len())
            .filter(|&at| signs[at] != 0)
            .map(|at| [(at % width) as u32, (at / width) as u32]);
        *peaks = places.filter(|&peak| problem.has_room_for(peak)).collect();
        Ok(peaks
            .par_iter()
            .map(|&[x, y]| problem.start_of(circle, [x, y], signs[y as usize * width + x as usize]))
            .collect())
    }
}

impl Run for OnDevice<'_> {
    fn run(&mut self) -> Result<()> {
        let starts = self.find_cells()?;
        let (Leukocyte { video, iterations }, device) = (self.problem, self.video.device());
        let frames = video.frames();
        let count = starts.len() * frames;
        self.tracks =
            [device.zeros(count)?, device.zeros(count)?, device.zeros(count * RAYS as usize)?];
        self.rounds = device.zeros(starts.len())?;
        let starts =
            device.upload(&Vec::from_iter(starts.iter().map(|it| it.map(|it| it as f32))))?;
        let setup = Setup {
            width: video.width as u32,
            height: video.height as u32,
            frames: frames as u32,
            iterations: *iterations as u32,
        };
        let [xs, ys, radii] = &mut self.tracks;
        // SAFETY: windows are cut to the frame, and each group has its own part of each track.
        unsafe {
            track::track::launch(
                &device.queue(),
                starts.len(),
                &self.video,
                &starts,
                xs,
                ys,
                radii,
                &mut self.rounds,
                setup,
            )?
        };
        Ok(())
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let ([xs, ys, radii], cells, frames) =
            (&self.tracks, self.peaks.len(), self.problem.video.frames());
        Ok(Outputs::new()
            .with_shape("peaks", &[cells, 2], self.peaks.as_flattened().to_vec())
            .with_shape("x", &[cells, frames], xs.to_vec()?)
            .with_shape("y", &[cells, frames], ys.to_vec()?)
            .with_shape("radii", &[cells, frames, RAYS as usize], radii.to_vec()?)
            .with_count("cells", cells)
            .with_count("diffusions", self.rounds.to_vec()?.iter().map(|&it| it as usize).sum()))
    }
}
