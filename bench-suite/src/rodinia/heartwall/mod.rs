//! Points on a heart's walls, followed through an ultrasound video.

mod check;
mod kernels;

use std::path::{Path, PathBuf};

use kernels::{MOST_MOVES, MOST_RADIUS, Setup};
use rayon::prelude::*;
use xpu::{Buffer, Device};

use super::video::Video;
use super::{Benchmark, Outputs, Param, Params, Run, Text, Work};
use crate::{Error, Picture, Precision, Result};

/// The original's 20 points on the inner wall and 31 on the outer.
const ROWS: [i32; 51] = [
    369, 400, 429, 452, 476, 486, 479, 458, 433, 404, 374, 346, 318, 294, 277, 269, 275, 287, 311,
    339, 390, 419, 448, 474, 501, 519, 535, 542, 543, 538, 528, 511, 491, 466, 438, 406, 376, 347,
    318, 291, 275, 259, 256, 252, 252, 257, 266, 283, 305, 331, 360,
];
const COLUMNS: [i32; 51] = [
    408, 406, 397, 383, 354, 322, 294, 270, 250, 237, 235, 241, 254, 273, 300, 328, 356, 383, 401,
    411, 457, 454, 446, 431, 411, 388, 361, 331, 301, 273, 243, 218, 196, 178, 166, 157, 155, 165,
    177, 197, 218, 248, 276, 304, 333, 361, 391, 415, 434, 448, 455,
];
const WIDTH: usize = 656;
const HEIGHT: usize = 744;

pub struct Heartwall {
    video: Video,
    /// Row and column, from 1.
    starts: Vec<[i32; 2]>,
    setup: Setup,
}

impl Benchmark for Heartwall {
    const NAME: &'static str = "heartwall";
    const ABOUT: &'static str = "tracks through an ultrasound video";
    const PARAMS: &'static [Param] = &[
        Param::count_within("frames", [12, 20, 104], 2, 100_000),
        Param::count_within("points", [2, 51, 51], 1, ROWS.len()),
        Param::count_within("radius", [3, 25, 25], 1, MOST_RADIUS as usize),
    ];
    const INPUT: &'static str = "VIDEO [POINTS]";
    const ODD_SETTINGS: &'static [&'static str] = &["frames=2 points=1 radius=25"];

    fn footprint(params: &Params) -> f64 {
        (WIDTH * HEIGHT) as f64 * params.product(&["frames"])
    }

    /// A speckle of 2 x 2 blocks that drifts down and to the left.
    fn generate(params: &Params) -> Result<Self> {
        let speckle = |frame: usize, y: usize, x: usize| {
            let (u, v) = ((HEIGHT - 1 - y + frame / 2) as u32 >> 1, (x + frame / 3) as u32 >> 1);
            ((u.wrapping_mul(73_856_093) ^ v.wrapping_mul(19_349_663)).wrapping_mul(2_654_435_761)
                >> 24) as u8
        };
        Ok(Self::new(Video::draw(WIDTH, HEIGHT, params.count("frames"), speckle)?, params))
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let mut problem = Self::new(Video::read(&files[0], params.count("frames"))?, params);
        params.found("frames", problem.video.frames())?;
        if let Some(path) = files.get(1) {
            problem.read_points(path)?;
            params.found("points", problem.starts.len())?;
            params.found("radius", problem.setup.radius as usize)?;
        } else if let Some(stray) = problem.stray_point() {
            return Err(Error::Invalid(format!(
                "{stray}; give a file of points as a second --input"
            )));
        }
        Ok(problem)
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        let places = || device.zeros(self.starts.len() * self.video.frames());
        Ok(Box::new(OnDevice {
            setup: self.setup,
            video: device.upload(&self.video.pixels)?,
            starts: device.upload(&self.starts)?,
            rows: places()?,
            columns: places()?,
        }))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let (rows, columns) = (outputs.get::<i32>("rows")?, outputs.get::<i32>("columns")?);
        let places: Vec<[i32; 2]> =
            rows.iter().zip(columns).map(|(&row, &column)| [row, column]).collect();
        places
            .par_chunks(self.video.frames())
            .enumerate()
            .try_for_each(|(point, track)| check::track(self, point, track))
    }

    /// Each frame's window is read, and multiplied by the template at each shift.
    fn work(&self, _: &Device, _: &Outputs) -> Work {
        let (points, frames) = (self.starts.len() as f64, (self.video.frames() - 1) as f64);
        let (moves, side) = (f64::from(self.setup.moves), f64::from(2 * self.setup.radius + 1));
        let work = Work::bytes((side + moves - 1.0).powi(2) * points * frames);
        work.flops(2.0 * (moves * side).powi(2) * points * frames).serial_share(points.recip())
    }

    fn pictures(&self, outputs: &Outputs) -> Result<Vec<Picture>> {
        Ok(vec![self.video.with_tracks(&outputs.to_f64("columns")?, &outputs.to_f64("rows")?)])
    }
}

impl Heartwall {
    fn new(video: Video, params: &Params) -> Self {
        let setup = Setup {
            width: video.width as u32,
            height: video.height as u32,
            frames: video.frames() as u32,
            radius: params.count("radius") as i32,
            search: 40,
            moves: 10,
            memory: 0.87,
        };
        let starts =
            ROWS.into_iter().zip(COLUMNS).map(<[i32; 2]>::from).take(params.count("points"));
        Self { video, starts: starts.collect(), setup }
    }

    /// Says which point, if any, starts outside the frame.
    fn stray_point(&self) -> Option<String> {
        let sides = [self.video.height, self.video.width];
        let is_outside =
            |start: &&[i32; 2]| (0..2).any(|axis| !(1..=sides[axis] as i32).contains(&start[axis]));
        let start = self.starts.iter().find(is_outside)?;
        Some(format!("the point {start:?} is outside the video's {sides:?}"))
    }

    /// Reads the two radii, the moves and the memory; both walls' counts; each wall's rows and columns.
    fn read_points(&mut self, path: &Path) -> Result<()> {
        let text = Text::open(path)?;
        let mut fields = text.fields()?;
        let sizes = fields.numbers::<i32>(3, "a radius or the number of moves")?;
        let (radius, search, moves, memory) =
            (sizes[0], sizes[1], sizes[2], fields.number("the template's memory")?);
        if !((1..=MOST_RADIUS as i32).contains(&radius)
            && search >= radius
            && (1..=MOST_MOVES as i32).contains(&moves)
            && (0.0..=1.0).contains(&memory))
        {
            return Err(fields.error(format!(
                "expected a template's radius up to {MOST_RADIUS}, a search radius that is no \
                 less, up to {MOST_MOVES} moves and a memory from 0 to 1"
            )));
        }
        self.setup = Setup { radius, search, moves, memory, ..self.setup };
        self.starts.clear();
        for count in [
            fields.count("the inner wall's points", 2)?,
            fields.count("the outer wall's points", 2)?,
        ] {
            let (rows, columns) =
                (fields.numbers::<i32>(count, "a row")?, fields.numbers(count, "a column")?);
            self.starts.extend(rows.into_iter().zip(columns).map(<[i32; 2]>::from));
            if let Some(stray) = self.stray_point() {
                return Err(fields.error(stray));
            }
        }
        Params::check_indexable(self.starts.len() as f64 * self.video.frames() as f64)?;
        fields.finish()
    }
}

struct OnDevice {
    setup: Setup,
    video: Buffer<u8>,
    starts: Buffer<[i32; 2]>,
    rows: Buffer<i32>,
    columns: Buffer<i32>,
}

impl Run for OnDevice {
    fn run(&mut self) -> Result<()> {
        let Self { setup, video, starts, rows, columns } = self;
        // SAFETY: `setup` is within the kernel's limits, pixels are tested against the frame, and
        // each group writes its own track.
        unsafe {
            kernels::track::launch(
                &video.device().queue(),
                starts.len(),
                video,
                starts,
                rows,
                columns,
                *setup,
            )?
        };
        Ok(())
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let shape = [self.starts.len(), self.setup.frames as usize];
        Ok(Outputs::new().with_shape("rows", &shape, self.rows.to_vec()?).with_shape(
            "columns",
            &shape,
            self.columns.to_vec()?,
        ))
    }
}
