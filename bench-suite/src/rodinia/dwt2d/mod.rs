//! dwt2d: the wavelet transforms of JPEG 2000, on the three planes of an image.
//!
//! A plane's coefficients are four row-major bands in turn: low, high along x, high along y, and
//! high along both. Each further level replaces the first band with four of its own.

mod kernels;
mod reference;
mod transform;

use std::path::PathBuf;

use xpu::Device;

use self::transform::Transform;
use super::{Benchmark, Launches, Outputs, Param, Params, Rand, Run, Work, read_bytes, read_image};
use crate::{Error, Picture, Precision, Result, verify};

pub struct Dwt2d {
    width: usize,
    height: usize,
    levels: usize,
    /// The 5/3 wavelet, in integers, rather than the 9/7.
    is_reversible: bool,
    /// Red, green and blue, row by row.
    image: Vec<u8>,
    /// The inverse transform's input: the image's coefficients.
    coefficients: Option<Vec<f32>>,
}

impl Dwt2d {
    fn new(params: &Params, image: Vec<u8>) -> Result<Self> {
        let [width, height, levels] = ["width", "height", "levels"].map(|key| params.count(key));
        if width.min(height) <= 1 << (levels - 1) {
            return Err(Error::Invalid(format!(
                "{width} by {height} pixels cannot be halved {levels} times; use --set levels=N"
            )));
        }
        let is_reversible = params.choice("wavelet") == "5/3";
        let mut problem = Self { width, height, levels, is_reversible, image, coefficients: None };
        if params.choice("direction") == "inverse" {
            problem.coefficients =
                Some((0..3).flat_map(|it| reference::forward(&problem, it)).collect());
        }
        Ok(problem)
    }

    /// The width and height that `level`, from 0, transforms.
    fn sides(&self, level: usize) -> [usize; 2] {
        [self.width, self.height].map(|side| side.div_ceil(1 << level))
    }

    /// The coefficient at `(x, y)` of the usual picture, in which each level's bands are quadrants.
    fn shade(&self, plane: &dyn Fn(usize) -> f32, x: usize, y: usize) -> f32 {
        for level in 0..self.levels {
            let ([width, height], [low_x, low_y]) = (self.sides(level), self.sides(level + 1));
            let index = match (x.checked_sub(low_x), y.checked_sub(low_y)) {
                (None, None) => continue,
                (Some(x), None) => low_x * low_y + y * (width - low_x) + x,
                (None, Some(y)) => width * low_y + y * low_x + x,
                (Some(x), Some(y)) => {
                    width * low_y + (height - low_y) * low_x + y * (width - low_x) + x
                }
            };
            return (4.0 * plane(index).abs()).min(1.0);
        }
        (plane(y * self.sides(self.levels)[0] + x) + 0.5).clamp(0.0, 1.0)
    }
}

impl Benchmark for Dwt2d {
    const NAME: &str = "dwt2d";
    const ABOUT: &str = "wavelet transforms of an image";
    const PARAMS: &[Param] = &[
        Param::count("width", [70, 1024, 8192]),
        Param::count("height", [50, 1024, 8192]),
        Param::count_within("levels", [3; 3], 1, 16),
        Param::choice("wavelet", &["5/3", "9/7"]),
        Param::choice("direction", &["forward", "inverse"]),
    ];
    const INPUT: &str = "IMAGE";
    const PRECISIONS: &[Precision] = &[];
    const ODD_SETTINGS: &[&str] = &[
        "width=2 height=2 levels=1",
        "width=1101 height=19",
        "width=1101 height=19 wavelet=9/7",
        "width=1101 height=19 direction=inverse",
        "width=5 height=37 direction=inverse wavelet=9/7",
    ];

    fn adjust(params: &mut Params) -> Result<()> {
        Params::check_indexable(3.0 * params.product(&["width", "height"]))
    }

    fn footprint(params: &Params) -> f64 {
        24.0 * params.product(&["width", "height"])
    }

    /// Gradients, rings and noise, so that every band has something in it.
    fn generate(params: &Params) -> Result<Self> {
        let (width, height, mut rand) =
            (params.count("width"), params.count("height"), Rand::new(1));
        let mut image = Vec::with_capacity(3 * width * height);
        for y in 0..height {
            image.extend((0..width).flat_map(|x| {
                let (u, v, noise) =
                    (x as f32 / width as f32, y as f32 / height as f32, rand.draw());
                let ring = (((u - 0.4).powi(2) + (v - 0.55).powi(2)) * 24.0) as u32 & 1;
                let shades = [u, 0.7 * ring as f32 + 0.3 * u, v].map(|it| (240.0 * it) as u8);
                std::array::from_fn::<_, 3, _>(|plane| {
                    shades[plane] + (noise >> (8 * plane)) as u8 % 16
                })
            }));
        }
        Self::new(params, image)
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let path = &files[0];
        let has_ending =
            |ending| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending));
        if !has_ending("raw") && !has_ending("rgb") {
            let image = read_image(path, params)?.into_rgb8();
            params.found("width", image.width() as usize)?;
            params.found("height", image.height() as usize)?;
            return Self::new(params, image.into_raw());
        }
        let (bytes, expected) = (read_bytes(path)?, 3.0 * params.product(&["width", "height"]));
        if bytes.len() as f64 != expected {
            let problem = format!(
                "expected {expected} bytes; give its size with --set width=W --set height=H"
            );
            return Err(Error::malformed(path, format!("byte {}", bytes.len()), problem));
        }
        Self::new(params, bytes)
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        Ok(match self.is_reversible {
            true => Transform::<i16, 2>::new(self, device)?.recorded(device),
            false => Transform::<f32, 4>::new(self, device)?.recorded(device),
        })
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        if self.coefficients.is_some() {
            return verify::equal("image", outputs.get("image")?, &self.image);
        }
        let area = self.width * self.height;
        (0..3).try_for_each(|plane| {
            let (name, expected) =
                (format!("coefficients[{plane}]"), reference::forward(self, plane));
            let part = plane * area..(plane + 1) * area;
            match self.is_reversible {
                true => verify::close(
                    &name,
                    &outputs.get::<i16>("coefficients")?[part],
                    &expected,
                    0.0,
                    0.0,
                ),
                false => verify::close(
                    &name,
                    &outputs.get::<f32>("coefficients")?[part],
                    &expected,
                    2e-5,
                    0.0,
                ),
            }
        })
    }

    /// Each level reads and writes its samples, and lifts them along both axes.
    fn work(&self, _: &Device, _: &Outputs) -> Work {
        let (size, flops) = if self.is_reversible { (2.0, 10.0) } else { (4.0, 15.0) };
        let samples = |level| 3.0 * self.sides(level).iter().product::<usize>() as f64;
        let all: f64 = (0..self.levels).map(samples).sum();
        let bytes = 2.0 * size * all - (size - 1.0) * samples(0);
        Work::bytes(bytes).flops(flops * all).launches(self.levels)
    }

    fn pictures(&self, outputs: &Outputs) -> Result<Vec<Picture>> {
        let Self { width, height, .. } = *self;
        if let Ok(image) = outputs.get::<u8>("image") {
            let pixel = |x, y| image.as_chunks().0[y * width + x];
            return Ok(vec![Picture::colour("the restored image", width, height, pixel)]);
        }
        let (whole, real) =
            (outputs.get::<i16>("coefficients").ok(), outputs.get::<f32>("coefficients").ok());
        let green = |index: usize| {
            let index = width * height + index;
            whole.map(|it| f32::from(it[index]) / 255.0).or(real.map(|it| it[index])).unwrap_or(0.0)
        };
        Ok(vec![Picture::grey("the green plane's bands", width, height, |x, y| {
            self.shade(&green, x, y)
        })])
    }
}
