//! cfd: the Euler equations on a mesh of tetrahedra, by finite volumes and three-stage steps.

mod kernels;
mod mesh;
mod reference;

use std::path::PathBuf;

use xpu::Device;

use self::mesh::Mesh;
use super::{Benchmark, Launches, Outputs, Param, Params, Run, Work};
use crate::{Precision, Result};

/// Density, the three parts of momentum, and energy, at a pressure of 1 and a speed of Mach 1.2.
const FAR_FIELD: [f64; 5] = [1.4, 1.4 * 1.2, 0.0, 0.0, 1.0 / 0.4 + 0.5 * 1.4 * 1.2 * 1.2];

pub struct Cfd {
    mesh: Mesh,
    steps: usize,
}

impl Benchmark for Cfd {
    const NAME: &str = "cfd";
    const ABOUT: &str = "supersonic flow on a mesh";
    const PARAMS: &[Param] = &[
        Param::count_within("elements", [384, 97_046, 1_000_000], 1, 100_000_000),
        Param::count_within("steps", [3, 2000, 2000], 1, 100_000),
    ];
    const INPUT: &str = "MESH";
    const ODD_SETTINGS: &[&str] = &["elements=1 steps=1", "elements=2111 steps=3"];

    fn footprint(params: &Params) -> f64 {
        200.0 * params.product(&["elements"])
    }

    fn generate(params: &Params) -> Result<Self> {
        Ok(Self { mesh: Mesh::channel(params.count("elements")), steps: params.count("steps") })
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let mesh = Mesh::read(&files[0])?;
        params.found("elements", mesh.elements.len())?;
        Ok(Self { mesh, steps: params.count("steps") })
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        Ok(kernels::Flow::new(self, device)?.recorded(device))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        reference::verify(self, outputs)
    }

    /// A stage reads 68 bytes of an element's geometry, reads and writes a state of 24, and, unless
    /// it is a step's first, reads the state at the step's start.
    fn work(&self, _: &Device, _: &Outputs) -> Work {
        let (elements, stages) = (self.mesh.elements.len() as f64, 3 * self.steps);
        let flops = 300.0 * elements * stages as f64;
        Work::bytes(132.0 * elements).passes(stages as f64).flops(flops).launches(stages)
    }
}
