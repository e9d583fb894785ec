//! hotspot3D: the temperature of a stack of chips, by explicit steps.
//!
//! The layer varies fastest, then the column, then the row. A missing neighbour equals the cell.

mod kernels;
mod reference;

use std::path::{Path, PathBuf};

use xpu::Device;

use super::{Benchmark, Launches, Numbers, Outputs, Param, Params, Rand, Run, Work};
use crate::{Error, Picture, Precision, Result, verify};

const AMBIENT: f32 = 80.0;
const MOST_LAYERS: usize = 48;

pub struct Hotspot3d {
    n: usize,
    layers: usize,
    steps: usize,
    power: Vec<f32>,
    temperature: Vec<f32>,
}

/// What a cell's next value takes of itself, its neighbours, its power and the surroundings.
struct Weights {
    own: f32,
    sideways: f32,
    vertical: f32,
    gain: f32,
    ambient: f32,
}

impl Hotspot3d {
    fn weights(&self) -> Weights {
        let (width, thickness) = (0.016 / self.n as f64, 0.0005);
        let capacity = 0.5 * 1.75e6 * thickness * width * width;
        let step = 0.001 * 0.5 * thickness * 1.75e6 / 3e6;
        let sideways = step / capacity * 200.0 * thickness;
        let vertical = step / capacity * 100.0 * width * width * self.layers as f64 / thickness;
        // Where the original's step would give a cell a negative weight, it is unstable.
        let shrink = 1.0 / (4.0 * sideways + 3.0 * vertical).max(1.0);
        let [sideways, vertical, gain] =
            [sideways, vertical, step / capacity].map(|it| (it * shrink) as f32);
        let own = (1.0 - 4.0 * f64::from(sideways) - 3.0 * f64::from(vertical)) as f32;
        Weights { own, sideways, vertical, gain, ambient: vertical * AMBIENT }
    }

    fn new(params: &Params, power: Vec<f32>, temperature: Vec<f32>) -> Self {
        let [n, layers, steps] = ["n", "layers", "steps"].map(|key| params.count(key));
        Self { n, layers, steps, power, temperature }
    }
}

impl Benchmark for Hotspot3d {
    const NAME: &str = "hotspot3D";
    const ABOUT: &str = "heat in a stack of chips";
    const PARAMS: &[Param] = &[
        Param::count("n", [24, 512, 1024]),
        Param::count_within("layers", [8; 3], 1, MOST_LAYERS),
        Param::count_within("steps", [6, 100, 100], 0, 100_000),
    ];
    const INPUT: &str = "POWER TEMPERATURE";
    const ODD_SETTINGS: &[&str] =
        &["n=1 layers=1", "n=2 layers=48 steps=5", "n=211 layers=3 steps=12", "n=5 steps=0"];

    fn adjust(params: &mut Params) -> Result<()> {
        Params::check_indexable(params.product(&["n", "n", "layers"]))
    }

    fn footprint(params: &Params) -> f64 {
        16.0 * params.product(&["n", "n", "layers"])
    }

    /// Noise like that of Rodinia's files, with some hot blocks that also draw more power.
    fn generate(params: &Params) -> Result<Self> {
        let (n, layers, mut rand) = (params.count("n"), params.count("layers"), Rand::new(1));
        let blocks: [f32; 64] = std::array::from_fn(|_| rand.unit().powi(3));
        let watts = (64.0 / n as f32).powi(2).min(1.0);
        let cell = |index: usize| {
            let activity = blocks[index / layers / n * 8 / n * 8 + index / layers % n * 8 / n];
            (watts * (rand.unit() + 20.0 * activity), 320.0 + 10.0 * rand.unit() + 15.0 * activity)
        };
        let (power, temperature) = (0..n * n * layers).map(cell).unzip();
        Ok(Self::new(params, power, temperature))
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let mut grid = None;
        let mut values = |path: &Path, what| {
            let cells = Numbers::read(path, params)?;
            match cells.shape[..] {
                _ if cells.is_list() => {}
                [n, columns, layers]
                    if n == columns && layers <= MOST_LAYERS && *grid.get_or_insert(n) == n =>
                {
                    params.found("n", n).and_then(|()| params.found("layers", layers))?;
                }
                _ => return Err(cells.misshapen("one list, nor n x n x layers")),
            }
            cells.into_f32(what, params)
        };
        let (power, temperature) =
            (values(&files[0], "powers")?, values(&files[1], "temperatures")?);
        let count = power.len();
        // 512 x 512 x 2 values are also 256 x 256 x 8, so a stated side decides.
        let side = params.is_known("n").then(|| params.count("n")).or(side_in_name(&files[0]));
        let area = side.and_then(|side| side.checked_pow(2));
        let fits = |&layers: &usize| area.and_then(|it| it.checked_mul(layers)) == Some(count);
        if let Some(layers) = (1..=MOST_LAYERS).find(fits) {
            params.set_default("layers", layers);
        }
        let layers = params.count("layers");
        let n = (count / layers).isqrt();
        if n == 0 || n * n * layers != count {
            let problem =
                format!("{count} values are not {layers} square layers; use --set layers=N");
            return Err(Error::malformed(&files[0], "its end", problem));
        }
        if temperature.len() != count {
            let problem = format!("it has {} values, and the power has {count}", temperature.len());
            return Err(Error::malformed(&files[1], "its end", problem));
        }
        // hotspot takes its files in the other order, and swapped ones would run without complaint.
        if power.iter().zip(&temperature).all(|(watts, kelvin)| *watts > 200.0 && *kelvin < 200.0) {
            return Err(Error::Invalid(
                "give the power file first, then the temperature".to_owned(),
            ));
        }
        params.found("n", n)?;
        Ok(Self::new(params, power, temperature))
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        Ok(kernels::Stack::new(self, device)?.recorded(device))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let drift = 1e-6 + 1e-7 * self.steps.min(2000) as f64;
        let actual = outputs.get::<f32>("temperature")?;
        verify::close("temperature", actual, &reference::solve(self), 1e-4, drift)
    }

    /// A launch reads the temperatures and the powers, and writes the temperatures.
    fn work(&self, device: &Device, _: &Outputs) -> Work {
        let (cells, launches) = (self.power.len() as f64, self.launches(device));
        let work = Work::bytes(12.0 * cells).passes(launches as f64).launches(launches);
        work.flops(19.0 * cells * self.steps as f64)
    }

    fn pictures(&self, outputs: &Outputs) -> Result<Vec<Picture>> {
        let temperature = outputs.get::<f32>("temperature")?;
        let at = |x, y| temperature[(y * self.n + x) * self.layers];
        Ok(vec![Picture::heat("temperature of the first layer", self.n, self.n, at)])
    }
}

/// The 512 of `power_512x2`, as Rodinia names its files.
fn side_in_name(path: &Path) -> Option<usize> {
    let (_, shape) = path.file_stem()?.to_str()?.rsplit_once('_')?;
    shape.split_once('x')?.0.parse().ok()
}
