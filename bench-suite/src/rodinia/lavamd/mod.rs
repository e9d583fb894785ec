//! The potential and force on each particle, from the particles in its own and adjacent boxes.

mod kernels;

use kernels::{OWN, PADDED, SERIES};
use rayon::prelude::*;
use xpu::prelude::*;

use super::{Benchmark, Element, Outputs, Param, Params, Rand, Run, Work};
use crate::{Precision, Result, verify};

const PARTICLES: usize = kernels::PARTICLES as usize;
/// About this many particles are compared with the reference; an invariant covers them all.
const COMPARED: usize = 4000;

pub struct LavaMd {
    side: usize,
    /// `[v, x, y, z]`.
    particles: Vec<[f64; 4]>,
    charges: Vec<f64>,
}

impl Benchmark for LavaMd {
    const NAME: &'static str = "lavaMD";
    const ABOUT: &'static str = "forces between nearby particles";
    const PARAMS: &'static [Param] = &[
        Param::count_within("boxes", [2, 10, 30], 1, 200),
        Param::count_within("seed", [7; 3], 0, u32::MAX as usize),
    ];
    const PRECISIONS: &'static [Precision] = &[Precision::F64, Precision::F32];
    const ODD_SETTINGS: &'static [&'static str] = &["boxes=1 seed=0", "boxes=3"];

    fn footprint(params: &Params) -> f64 {
        (13 * 8 * PARTICLES) as f64 * params.product(&["boxes"; 3])
    }

    fn generate(params: &Params) -> Result<Self> {
        let (side, mut random) = (params.count("boxes"), Rand::new(params.count("seed") as u32));
        let (count, mut tenth) =
            (side.pow(3) * PARTICLES, || f64::from(random.draw() % 10 + 1) / 10.0);
        let particles = (0..count).map(|_| std::array::from_fn(|_| tenth())).collect();
        Ok(Self { side, particles, charges: (0..count).map(|_| tenth()).collect() })
    }

    fn prepare(&self, device: &Device, precision: Precision) -> Result<Box<dyn Run + '_>> {
        match precision {
            Precision::F64 => self.upload::<f64>(device),
            _ => self.upload::<f32>(device),
        }
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let forces = outputs.to_f64("force")?;
        let (forces, _) = forces.as_chunks::<4>();
        let precision = if outputs.precision() == Precision::F64 { 1e-13 } else { 2e-5 };
        // An odd stride meets every place in a box.
        let stride = (self.charges.len() / COMPARED / 10) * 10 + 1;
        (0..self.charges.len()).into_par_iter().step_by(stride).try_for_each(|particle| {
            let expected = self.reference(particle);
            let name = format!("force[{particle}]");
            verify::close(&name, &forces[particle], &expected, precision * expected[0], 0.0)
        })?;
        self.check_balance(forces, precision)
    }

    /// A pair takes a dot product, the series, its weight and four sums.
    fn work(&self, _: &Device, outputs: &Outputs) -> Work {
        let pairs = ((3 * self.side - 2) as f64).powi(3) * (PARTICLES * PARTICLES) as f64;
        let size = if outputs.precision() == Precision::F64 { 8.0 } else { 4.0 };
        Work::bytes(21.0 * size * self.charges.len() as f64).flops(31.0 * pairs).launches(2)
    }
}

impl LavaMd {
    fn upload<T: Float + Element>(&self, device: &Device) -> Result<Box<dyn Run>> {
        let converted =
            |values: &[f64]| device.upload(&values.iter().map(|it| it.cast()).collect::<Vec<T>>());
        Ok(Box::new(OnDevice {
            side: self.side as u32,
            particles: converted(self.particles.as_flattened())?,
            charges: converted(&self.charges)?,
            sources: device.zeros(4 * PADDED * self.side.pow(3))?,
            forces: device.zeros(4 * self.charges.len())?,
        }))
    }

    fn reference(&self, particle: usize) -> [f64; 4] {
        let (side, home, own) = (self.side, particle / PARTICLES, self.particles[particle]);
        let near = |at: usize| at.saturating_sub(1)..side.min(at + 2);
        let rows = near(home / side / side)
            .flat_map(|z| near(home / side % side).map(move |y| z * side + y));
        let boxes = rows.flat_map(|row| near(home % side).map(move |x| row * side + x));
        let mut sums = [0.0; 4];
        for neighbour in boxes.flat_map(|it| it * PARTICLES..(it + 1) * PARTICLES) {
            let other = self.particles[neighbour];
            let dot: f64 = (1..4).map(|axis| own[axis] * other[axis]).sum();
            let term = self.charges[neighbour] * (-0.5 * (own[0] + other[0] - dot)).exp();
            sums[0] += term;
            (1..4).for_each(|axis| sums[axis] += 2.0 * term * (own[axis] - other[axis]));
        }
        sums
    }

    /// Each pair pushes equally both ways, so the forces, weighted by charge, add up to zero.
    fn check_balance(&self, forces: &[[f64; 4]], precision: f64) -> Result<()> {
        let weighted = |part: usize| {
            let terms = forces.par_iter().zip(&self.charges).with_max_len(1024);
            terms.map(|(force, charge)| force[part] * charge).sum::<f64>()
        };
        let (net, scale) = ([1, 2, 3].map(weighted), weighted(0));
        verify::close("the net force", &net, &[0.0; 3], 0.1 * precision * scale, 0.0)
    }
}

struct OnDevice<T> {
    side: u32,
    particles: Buffer<T>,
    charges: Buffer<T>,
    sources: Buffer<T>,
    forces: Buffer<T>,
}

impl<T: Float + Element> Run for OnDevice<T> {
    fn run(&mut self) -> Result<()> {
        let Self { side, particles, charges, sources, forces } = self;
        let queue = charges.device().queue();
        let extent = [PADDED, 4, charges.len() / PARTICLES];
        kernels::weigh::launch(&queue, extent, particles.view().cast()?, &*charges, &mut *sources)?;
        let (sources, forces) = (sources.view().cast()?, forces.view_mut().cast()?);
        let series = SERIES.map(|it| it.cast::<T>());
        Ok(kernels::interact::launch(
            &queue,
            charges.len() / OWN,
            particles.view().cast()?,
            sources,
            series,
            *side,
            forces,
        )?)
    }

    fn outputs(&mut self) -> Result<Outputs> {
        Ok(Outputs::new().with_shape("force", &[self.charges.len(), 4], self.forces.to_vec()?))
    }
}
