//! The temperature of a chip, by explicit steps of the heat equation on a square grid.

mod kernels;
mod reference;

use std::path::{Path, PathBuf};

use kernels::{COLUMNS, Grid, ITEMS, MOST_STEPS, Rates, advance};
use xpu::{Buffer, Device, Rect};

use super::{Benchmark, Numbers, Outputs, Param, Params, Rand, Run, Work};
use crate::{Error, Picture, Precision, Result, verify};

const CHIP_SIDE: f64 = 0.016;
const THICKNESS: f64 = 0.0005;
const CONDUCTIVITY: f64 = 100.0;
const HEAT_CAPACITY: f64 = 0.5 * 1.75e6;
/// The original's step: the time in which the densest power warms the chip by a millikelvin.
const TIME_STEP: f64 = 0.001 * HEAT_CAPACITY * THICKNESS / 3e6;

pub struct Hotspot {
    n: usize,
    steps: usize,
    temperature: Vec<f32>,
    power: Vec<f32>,
}

impl Benchmark for Hotspot {
    const NAME: &'static str = "hotspot";
    const ABOUT: &'static str = "a chip's temperature";
    const PARAMS: &'static [Param] = &[
        Param::count_within("n", [64, 512, 4096], 1, 46_000),
        Param::count("steps", [3, 2, 1000]),
    ];
    const INPUT: &'static str = "TEMPERATURE POWER";
    const ODD_SETTINGS: &'static [&'static str] = &["n=1", "n=3 steps=20", "n=509 steps=11"];

    fn footprint(params: &Params) -> f64 {
        16.0 * params.product(&["n", "n"])
    }

    /// An 8 x 8 floor plan of blocks with their own power densities, and a rough first temperature.
    fn generate(params: &Params) -> Result<Self> {
        let (n, mut random) = (params.count("n"), Rand::new(1));
        let loads: Vec<f32> = (0..64).map(|_| random.unit().powi(4)).collect();
        let load = |cell: usize| loads[cell / n * 8 / n * 8 + cell % n * 8 / n];
        let most_watts = (3e6 * (CHIP_SIDE / n as f64).powi(2)) as f32;
        Ok(Self {
            n,
            steps: params.count("steps"),
            temperature: (0..n * n).map(|it| 323.0 + 20.0 * load(it) + random.unit()).collect(),
            power: (0..n * n).map(|it| most_watts * load(it)).collect(),
        })
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let (temperature, power) = (
            read_grid(&files[0], "temperatures", params)?,
            read_grid(&files[1], "powers", params)?,
        );
        if temperature.len() != power.len() {
            let problem = format!(
                "it has {} cells and the temperatures have {}",
                power.len(),
                temperature.len()
            );
            return Err(Error::malformed(&files[1], "the end", problem));
        }
        let mean =
            |cells: &[f32]| cells.iter().map(|&it| f64::from(it)).sum::<f64>() / cells.len() as f64;
        if mean(&power) > 200.0 && mean(&temperature) < 20.0 {
            let problem = "these look like watts; give the temperature file first, then the power";
            return Err(Error::malformed(&files[0], "line 1", problem));
        }
        let n = temperature.len().isqrt();
        params.found("n", n)?;
        Ok(Self { n, steps: params.count("steps"), temperature, power })
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        let [power, neighbour, sink] = self.rates().map(|rate| rate as f32);
        let (n, grid) = (self.n, self.grid(device));
        // Items past the end of a row compute on whatever follows it, which no cell draws on.
        let room = || device.zeros(n * grid.pitch as usize + 4 * ITEMS.on(device) as usize);
        let padded = |cells: &[f32]| -> Result<_> {
            let (mut buffer, rect) = (room()?, Rect::rows(n, n, n, grid.pitch as usize));
            device.queue().copy_rect(cells, &mut buffer, rect)?;
            Ok(buffer)
        };
        Ok(Box::new(OnDevice {
            problem: self,
            grid,
            rates: Rates { power, neighbour, sink },
            first: padded(&self.temperature)?,
            power: padded(&self.power)?,
            latest: room()?,
            earlier: room()?,
        }))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let expected = reference::solve(self);
        let hottest = expected.iter().fold(0.0, |most: f64, it| most.max(it.abs()));
        // Each step rounds once, and diffusion does not enlarge an error.
        let tolerance = hottest * f64::from(f32::EPSILON) * (self.steps + 2) as f64;
        verify::close("temperature", outputs.get::<f32>("temperature")?, &expected, tolerance, 0.0)
    }

    /// A launch reads the temperatures and the powers, and writes the temperatures.
    fn work(&self, _: &Device, _: &Outputs) -> Work {
        let (cells, launches) = ((self.n * self.n) as f64, self.launches().count());
        let work = Work::bytes(12.0 * cells).passes(launches as f64).launches(launches);
        work.flops(13.0 * cells * self.steps as f64)
    }

    fn pictures(&self, outputs: &Outputs) -> Result<Vec<Picture>> {
        let (cells, n) = (outputs.get::<f32>("temperature")?, self.n);
        Ok(vec![Picture::heat("temperature", n, n, |x, y| cells[y * n + x])])
    }
}

fn read_grid(path: &Path, what: &str, params: &mut Params) -> Result<Vec<f32>> {
    let cells = Numbers::read(path, params)?;
    let count = cells.table.values.len();
    let n = count.isqrt();
    if n * n != count || !cells.is_list() && cells.shape != [n, n] {
        return Err(cells.misshapen("a square grid"));
    }
    cells.into_f32(what, params)
}

impl Hotspot {
    /// The steps of each launch. The mirrors at the edges reach no farther than the grid is long.
    fn launches(&self) -> impl Iterator<Item = usize> {
        let mut left = self.steps;
        std::iter::from_fn(move || {
            let steps =
                [MOST_STEPS as usize, 2, 1].into_iter().find(|&it| it <= left.min(self.n))?;
            left -= steps;
            Some(steps)
        })
    }

    fn grid(&self, device: &Device) -> Grid {
        let n = self.n as u32;
        let span = ITEMS.on(device) * COLUMNS.on(device) - 2 * MOST_STEPS;
        let wanted = 3 * device.capabilities().compute_units;
        let strips = (wanted / n.div_ceil(span)).max(1);
        let strip = n.div_ceil(strips).max(2 * MOST_STEPS.min(self.steps as u32));
        Grid { n, pitch: n.next_multiple_of(4), span, strip }
    }

    /// The fields of [`Rates`], with a shorter time step where the original's is unstable.
    fn rates(&self) -> [f64; 3] {
        let area = (CHIP_SIDE / self.n as f64).powi(2);
        let conductances = [1.0, 2.0 * CONDUCTIVITY * THICKNESS, CONDUCTIVITY * area / THICKNESS];
        let rates = conductances.map(|it| it * TIME_STEP / (HEAT_CAPACITY * THICKNESS * area));
        // A step multiplies a checkerboard by 1 - decay.
        let decay = 8.0 * rates[1] + rates[2];
        rates.map(|rate| if decay > 2.0 { rate * 1.8 / decay } else { rate })
    }
}

struct OnDevice<'a> {
    problem: &'a Hotspot,
    grid: Grid,
    rates: Rates,
    first: Buffer<f32>,
    power: Buffer<f32>,
    latest: Buffer<f32>,
    earlier: Buffer<f32>,
}

impl Run for OnDevice<'_> {
    fn run(&mut self) -> Result<()> {
        let Self { problem, grid, rates, first, power, latest, earlier } = self;
        let (queue, groups) =
            (first.device().queue(), [grid.span, grid.strip].map(|it| grid.n.div_ceil(it)));
        for (turn, steps) in problem.launches().enumerate() {
            std::mem::swap(latest, earlier);
            let from = if turn == 0 { &*first } else { &*earlier };
            let launch = match steps {
                1 => advance::launch::<1>,
                2 => advance::launch::<2>,
                _ => advance::launch::<MOST_STEPS>,
            };
            // SAFETY: rows are aligned and mirrored into the grid, the padding covers a group that
            // overhangs the last one, and groups write spans and strips that do not overlap.
            unsafe { launch(&queue, groups, from, &*power, &mut *latest, *grid, *rates)? };
        }
        Ok(())
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let n = self.problem.n;
        let (mut cells, rect) = (vec![0.0; n * n], Rect::rows(n, n, self.grid.pitch as usize, n));
        self.latest.device().queue().copy_rect(&self.latest, &mut cells, rect)?;
        Ok(Outputs::new().with_shape("temperature", &[n, n], cells))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_step_shrinks_only_where_it_must() {
        let rates = |n| Hotspot { n, steps: 1, temperature: Vec::new(), power: Vec::new() }.rates();
        let time_step = |n| rates(n)[2] * HEAT_CAPACITY * THICKNESS.powi(2) / CONDUCTIVITY;
        assert!([64, 1024, 1380].iter().all(|&n| (time_step(n) / TIME_STEP - 1.0).abs() < 1e-12));
        assert!([1390, 4096].iter().all(|&n| time_step(n) < TIME_STEP && rates(n)[1] < 0.25));
    }
}
