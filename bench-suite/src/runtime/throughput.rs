//! The memory bandwidth and the arithmetic that an item kernel reaches.

use rayon::prelude::*;
use xpu::prelude::*;
use xpu::{Buffer, Queue};

use super::Trial;
use super::transfer::repeats;
use crate::{Precision, Result, Workload, verify};

pub(super) const SCALE: f32 = 3.0;

#[kernel]
fn triad_item(_item: Item, b: &f32, c: &f32, scale: f32, a: &mut f32) {
    *a = *b + scale * *c;
}

/// Small whole numbers, for which the triad is exact.
pub(super) fn triad_inputs(count: usize) -> [Vec<f32>; 2] {
    [1021, 509].map(|period| (0..count).map(|index| (index % period + 1) as f32).collect())
}

pub(super) fn verify_triad(a: &[f32]) -> Result<()> {
    let expected = |index: usize| (index % 1021 + 1 + 3 * (index % 509 + 1)) as f32;
    let wrong = a.iter().enumerate().position(|(index, &value)| value != expected(index));
    verify::that(wrong.is_none(), || format!("a[{}] is wrong", wrong.unwrap_or_default()))
}

struct Triad {
    queue: Queue,
    inputs: [Buffer<f32>; 2],
    output: Buffer<f32>,
}

struct RayonTriad {
    inputs: [Vec<f32>; 2],
    output: Vec<f32>,
}

pub(super) fn triad(trial: &mut Trial<'_>) {
    let device = trial.device;
    for count in trial.word_counts(&[1 << 30]) {
        let mut case = trial
            .case()
            .param("bytes", count * 4)
            .bytes(count as f64 * 12.0)
            .operations(repeats(count));
        if trial.against == Some("rayon") {
            case = case.peer("rayon", move || {
                Ok(RayonTriad { inputs: triad_inputs(count), output: vec![0.0; count] })
            });
        }
        #[cfg(feature = "cudarc")]
        let case = trial.with_cudarc(case, move |peer| peer.triad(count));
        trial.session.measure(case, || {
            let (output, [b, c]) = (device.zeros(count)?, triad_inputs(count));
            Ok(Triad {
                queue: device.queue(),
                inputs: [device.upload(&b)?, device.upload(&c)?],
                output,
            })
        });
    }
}

impl Workload for Triad {
    fn reset(&mut self) -> Result<()> {
        Ok(self.queue.fill(&mut self.output, 0.0)?)
    }

    fn run(&mut self) -> Result<()> {
        let Self { queue, inputs: [b, c], output } = self;
        Ok((0..repeats(b.len()))
            .try_for_each(|_| triad_item::launch(queue, b.len(), &*b, &*c, SCALE, &mut *output))?)
    }

    fn verify(&mut self) -> Result<()> {
        verify_triad(&self.output.to_vec()?)
    }
}

impl Workload for RayonTriad {
    fn reset(&mut self) -> Result<()> {
        self.output.fill(0.0);
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        const CHUNK: usize = 16 << 10;
        let Self { inputs: [b, c], output } = self;
        for _ in 0..repeats(b.len()) {
            let chunks =
                output.par_chunks_mut(CHUNK).zip(b.par_chunks(CHUNK)).zip(c.par_chunks(CHUNK));
            chunks.for_each(|((a, b), c)| {
                a.iter_mut().zip(b).zip(c).for_each(|((a, b), c)| *a = b + SCALE * c);
            });
        }
        Ok(())
    }

    fn verify(&mut self) -> Result<()> {
        verify_triad(&self.output)
    }
}

/// Enough independent sums to hide a multiply-add's latency: in vectors on the CPU.
const CHAINS: PerDevice = PerDevice::new(128, 16);
const STEPS: u32 = 8;

#[kernel]
fn multiply_add(_item: Item, factor: f32, rounds: u32, value: &mut f32) {
    let mut chains = [0.0_f32; CHAINS];
    #[unroll]
    for chain in 0..CHAINS {
        chains[chain] = *value + chain as f32;
    }
    for _ in 0..rounds {
        #[unroll]
        for _ in 0..STEPS {
            #[unroll]
            for chain in 0..CHAINS {
                chains[chain] = chains[chain].mul_add(factor, 1.0);
            }
        }
    }
    *value = 0.0;
    #[unroll]
    for chain in 0..CHAINS {
        *value += chains[chain];
    }
}

struct Flops {
    values: Buffer<f32>,
    rounds: u32,
}

pub(super) fn flops(trial: &mut Trial<'_>) {
    let device = trial.device;
    let per_unit = if device.is_host() { 4096 } else { 8192 };
    let (items, rounds) = match trial.is_emulated() {
        true => (64, 2),
        false => (device.capabilities().compute_units as usize * per_unit, 256),
    };
    let flops = 2.0 * items as f64 * f64::from(rounds * STEPS * CHAINS.on(device));
    let case = trial.case().precision(Precision::F32).param("items", items).flops(flops);
    trial.session.measure(case, || Ok(Flops { values: device.zeros(items)?, rounds }));
}

impl Workload for Flops {
    fn reset(&mut self) -> Result<()> {
        Ok(self.values.device().queue().fill(&mut self.values, 5.0)?)
    }

    fn run(&mut self) -> Result<()> {
        let (queue, count) = (self.values.device().queue(), self.values.len());
        Ok(multiply_add::launch(&queue, count, 1.0, self.rounds, &mut self.values)?)
    }

    fn verify(&mut self) -> Result<()> {
        let chains = 0..CHAINS.on(self.values.device());
        let total: u32 = chains.map(|chain| 5 + chain + self.rounds * STEPS).sum();
        verify::equal("values", &self.values.to_vec()?, &vec![total as f32; self.values.len()])
    }
}
