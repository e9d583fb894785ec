//! srad: speckle-reducing anisotropic diffusion.
//!
//! Variant 1 takes its statistics from the whole image, and converts from and to grey levels as a
//! part of its run. Variant 2 takes them from the top left 128 by 128 pixels.

mod kernels;
mod reference;

use std::path::PathBuf;

use xpu::Device;

use super::{Benchmark, Launches, Outputs, Param, Params, Rand, Run, Work, read_image};
use crate::{Picture, Precision, Result, verify};

pub struct Srad {
    is_first_variant: bool,
    rows: usize,
    columns: usize,
    steps: usize,
    lambda: f32,
    /// From 0 to 1. The diffused quantity, J, starts as their exponential.
    levels: Vec<f32>,
}

impl Srad {
    fn new(params: &Params, mut level: impl FnMut(usize, usize) -> f32) -> Self {
        let [variant, rows, columns, steps] =
            ["variant", "rows", "cols", "steps"].map(|key| params.count(key));
        let mut levels = Vec::with_capacity(rows * columns);
        (0..rows).for_each(|y| levels.extend((0..columns).map(|x| level(x, y))));
        let lambda = params.real("lambda") as f32;
        Self { is_first_variant: variant == 1, rows, columns, steps, lambda, levels }
    }

    /// The rows and columns, from the top left, that give the speckle's statistics.
    fn region(&self) -> [usize; 2] {
        [self.rows, self.columns]
            .map(|side| if self.is_first_variant { side } else { side.min(128) })
    }
}

impl Benchmark for Srad {
    const NAME: &str = "srad";
    const ABOUT: &str = "speckle removal";
    const PARAMS: &[Param] = &[
        Param::count_within("variant", [1; 3], 1, 2),
        Param::count("rows", [45, 502, 4096]),
        Param::count("cols", [67, 458, 4096]),
        Param::count_within("steps", [5, 100, 100], 0, 100_000),
        Param::real("lambda", 0.5, 0.0, 1.0),
    ];
    const INPUT: &str = "IMAGE";
    const ODD_SETTINGS: &[&str] =
        &["variant=2", "rows=1 cols=1", "rows=3 cols=1025 steps=2", "rows=70 cols=1", "steps=0"];

    fn adjust(params: &mut Params) -> Result<()> {
        if params.count("variant") == 2 {
            let size = params.size();
            params.set_default("rows", size.pick([131, 2048, 8192]));
            params.set_default("cols", size.pick([150, 2048, 8192]));
            params.set_default("steps", size.pick([2, 2, 10]));
        }
        Params::check_indexable(Self::footprint(params) / 17.0)
    }

    fn footprint(params: &Params) -> f64 {
        17.0 * params.product(&["rows"]) * params.count("cols").next_multiple_of(4) as f64
    }

    fn generate(params: &Params) -> Result<Self> {
        let mut rand = Rand::new(7);
        if params.count("variant") == 2 {
            return Ok(Self::new(params, |_, _| rand.unit()));
        }
        // Like an ultrasound scan: dark chambers in bright walls, under multiplicative noise.
        let [width, height] = ["cols", "rows"].map(|key| params.count(key) as f32);
        Ok(Self::new(params, |x, y| {
            let (x, y) = (x as f32 / width, y as f32 / height);
            let chambers = [(0.35, 0.4, 0.22), (0.7, 0.62, 0.16), (0.3, 0.82, 0.08)];
            let distances = chambers.map(|(u, v, r)| ((x - u).powi(2) + (y - v).powi(2)) / (r * r));
            let tissue = match distances.into_iter().fold(f32::MAX, f32::min) {
                ..1.0 => 40.0,
                1.0..1.6 => 185.0,
                _ => 110.0,
            };
            (tissue * (0.65 + 0.7 * rand.unit())).round() / 255.0
        }))
    }

    /// A size that is set repeats the image, as in the original.
    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let image = read_image(&files[0], params)?.into_luma8();
        let (width, height) = (image.width() as usize, image.height() as usize);
        params.set_default("cols", width);
        params.set_default("rows", height);
        params.check_room(Self::footprint(params))?;
        Params::check_indexable(Self::footprint(params) / 17.0)?;
        let pixels = image.as_raw();
        Ok(Self::new(params, |x, y| f32::from(pixels[y % height * width + x % width]) / 255.0))
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        Ok(kernels::Diffusion::new(self, device)?.recorded(device))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let (j, tolerance) = (outputs.get::<f32>("j")?, 1e-5 * (1 + self.steps.min(200)) as f64);
        verify::close("j", j, &reference::solve(self), 0.0, tolerance)?;
        if !self.is_first_variant {
            return Ok(());
        }
        verify::each("pixels", outputs.get::<u8>("pixels")?, j, |&pixel, j| {
            (-1e-3..1.001).contains(&(255.0 * j.ln() - f32::from(pixel)))
        })
    }

    /// A step reads and writes each pixel. Variant 1's conversions and first statistics are two more such passes.
    fn work(&self, _: &Device, _: &Outputs) -> Work {
        let (pixels, extra) = (self.levels.len() as f64, 2 * usize::from(self.is_first_variant));
        let work = Work::bytes(8.0 * pixels).passes((self.steps + extra) as f64);
        work.flops(36.0 * pixels * self.steps as f64).launches(self.steps + extra + 1)
    }

    fn pictures(&self, outputs: &Outputs) -> Result<Vec<Picture>> {
        let (j, width) = (outputs.get::<f32>("j")?, self.columns);
        Ok(vec![
            Picture::grey("before", width, self.rows, |x, y| self.levels[y * width + x]),
            Picture::grey("after", width, self.rows, |x, y| j[y * width + x].ln()),
        ])
    }
}
