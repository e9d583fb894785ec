//! A cold plasma that oscillates in a periodic line, by the particle-in-cell method.
//!
//! A step deposits the electrons' charge on a grid, solves for the potential by conjugate
//! gradients, and pushes the electrons. It is recorded once and replayed.
#![forbid(unsafe_code)]

use std::f32::consts::{PI, TAU};

use xpu::prelude::*;

/// Lengths are in cells, and times in the inverse of the plasma frequency.
const CELLS: u32 = 32;
const PER_CELL: u32 = 512;
const STEPS_IN_A_PERIOD: u32 = 64;
const DT: f32 = TAU / STEPS_IN_A_PERIOD as f32;

#[kernel_struct]
struct Electron {
    x: f32,
    v: f32,
}

#[kernel_impl]
impl Electron {
    /// The nodes on each side of it, with its share of each.
    fn nodes(self) -> [(u32, f32); 2] {
        let (left, beyond) = (self.x as u32, self.x.fract());
        [(left % CELLS, 1.0 - beyond), ((left + 1) % CELLS, beyond)]
    }
}

#[kernel_fn]
fn neighbours(grid: &[f32], node: u32) -> (f32, f32) {
    (grid[(node + CELLS - 1) % CELLS], grid[(node + 1) % CELLS])
}

#[kernel]
fn deposit(_item: Item, electron: &Electron, charge: &[Atomic<f32>]) {
    for (node, share) in electron.nodes() {
        charge[node].atomic_sub(share / PER_CELL as f32);
    }
}

/// Adds the ions' charge. Node 0 is grounded, which makes the system definite.
#[kernel]
fn start_solve(node: Item, residual: &mut f32, direction: &mut f32, potential: &mut f32) {
    *residual = if node.index() == 0 { 0.0 } else { *residual + 1.0 };
    *direction = *residual;
    *potential = 0.0;
}

#[kernel]
fn laplacian(node: Item, values: &[f32], result: &mut f32) {
    let (left, right) = neighbours(values, node.index());
    *result = if node.index() == 0 { 0.0 } else { 2.0 * values[node.index()] - left - right };
}

#[kernel]
fn dot(row: Row, a: &[f32], b: &[f32], result: &mut f32) {
    *result = row.items(0..a.len()).map(|i| a[i] * b[i]).sum();
}

/// 0 once the solve has converged.
#[kernel_fn]
fn ratio(above: &[f32], below: &[f32]) -> f32 {
    if below[0] > 1e-30 { above[0] / below[0] } else { 0.0 }
}

#[kernel]
fn descend(
    _node: Item,
    square: &[f32],
    curvature: &[f32],
    direction: &f32,
    image: &f32,
    potential: &mut f32,
    residual: &mut f32,
) {
    let step = ratio(square, curvature);
    *potential += step * *direction;
    *residual -= step * *image;
}

#[kernel]
fn turn(_node: Item, square: &[f32], earlier: &[f32], residual: &f32, direction: &mut f32) {
    *direction = *residual + ratio(square, earlier) * *direction;
}

#[kernel]
fn push(_item: Item, potential: &[f32], electron: &mut Electron) {
    let field_at = |node: u32| {
        let (left, right) = neighbours(potential, node);
        (left - right) / 2.0
    };
    let field: f32 = electron.nodes().iter().map(|&(node, share)| share * field_at(node)).sum();
    assert!(field.is_finite(), "the field at {} is {field}", electron.x);
    electron.v -= field * DT;
    electron.x = (electron.x + electron.v * DT).rem_euclid(CELLS as f32);
}

/// The grid's arrays, and the three numbers that conjugate gradients keeps on the device.
struct Solver {
    grids: [Buffer<f32>; 4],
    numbers: [Buffer<f32>; 3],
}

fn step(queue: &Queue, electrons: &mut Buffer<Electron>, solver: &mut Solver) -> xpu::Result<()> {
    let [potential, residual, direction, image] = &mut solver.grids;
    let [square, earlier, curvature] = &mut solver.numbers;
    let (mut square, mut earlier, count) = (square, earlier, electrons.len());
    queue.fill(&mut *residual, 0.0)?;
    deposit::launch(queue, count, &*electrons, &mut *residual)?;
    start_solve::launch(queue, CELLS, &mut *residual, &mut *direction, &mut *potential)?;
    dot::launch(queue, 1, &*residual, &*residual, &mut *square)?;
    for _ in 0..CELLS {
        laplacian::launch(queue, CELLS, &*direction, &mut *image)?;
        dot::launch(queue, 1, &*direction, &*image, &mut *curvature)?;
        descend::launch(
            queue,
            CELLS,
            &*square,
            &*curvature,
            &*direction,
            &*image,
            &mut *potential,
            &mut *residual,
        )?;
        std::mem::swap(&mut square, &mut earlier);
        dot::launch(queue, 1, &*residual, &*residual, &mut *square)?;
        turn::launch(queue, CELLS, &*square, &*earlier, &*residual, &mut *direction)?;
    }
    push::launch(queue, count, &*potential, electrons)
}

fn main() -> xpu::Result<()> {
    let device = xpu::default_device()?;
    let amplitude = 0.1;
    let displaced = |i: u32| {
        let x = (i as f32 + 0.5) / PER_CELL as f32;
        Electron { x: x + amplitude * (TAU * x / CELLS as f32).sin(), v: 0.0 }
    };
    let mut electrons = device.upload(&Vec::from_iter((0..CELLS * PER_CELL).map(displaced)))?;
    let (grid, number) = (|| device.zeros(CELLS as usize), || device.zeros(1));
    let grids = [grid()?, grid()?, grid()?, grid()?];
    let mut solver = Solver { grids, numbers: [number()?, number()?, number()?] };

    let one_step =
        device.queue().record_sequence(|queue| step(queue, &mut electrons, &mut solver))?;
    println!("{device}: the fastest electron's speed, and what theory gives");
    for eighth in 1..=8 {
        for _ in 0..STEPS_IN_A_PERIOD / 8 {
            one_step.replay((&mut electrons, &mut solver.grids, &mut solver.numbers))?;
        }
        let fastest = electrons.to_vec()?.iter().map(|it| it.v.abs()).fold(0.0, f32::max);
        let theory = amplitude * (eighth as f32 * PI / 4.0).sin().abs();
        println!("{eighth}/8 of a period: {fastest:.4} {theory:.4}");
        assert!((fastest - theory).abs() < 0.1 * amplitude, "the plasma has the wrong frequency");
    }
    Ok(())
}
