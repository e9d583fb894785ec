//! One step at a time in `f64`, as flows of heat through the chip's resistances.

use rayon::prelude::*;

use super::Hotspot3d;

/// In metres, watts, joules and the original's degrees.
const SIDE: f64 = 0.016;
const THICKNESS: f64 = 0.0005;
const CONDUCTIVITY: f64 = 100.0;
const SPECIFIC_HEAT: f64 = 1.75e6;
const DENSEST_POWER: f64 = 3e6;
const SURROUNDINGS: f64 = 80.0;

pub fn solve(stack: &Hotspot3d) -> Vec<f64> {
    let (n, layers, width) = (stack.n, stack.layers, stack.n * stack.layers);
    let cell = SIDE / n as f64;
    let capacity = 0.5 * SPECIFIC_HEAT * THICKNESS * cell * cell;
    let lateral = cell / (2.0 * CONDUCTIVITY * THICKNESS * cell);
    let vertical = THICKNESS / layers as f64 / (CONDUCTIVITY * cell * cell);
    let steepest_rise = DENSEST_POWER / (0.5 * THICKNESS * SPECIFIC_HEAT);
    // In a longer step a cell would lose more heat than it has.
    let longest = capacity / (4.0 / lateral + 3.0 / vertical);
    let rise_per_watt = (0.001 / steepest_rise).min(longest) / capacity;
    let [lateral, vertical] = [lateral, vertical].map(f64::recip);

    let mut old = Vec::from_iter(stack.temperature.iter().map(|&it| f64::from(it)));
    let mut new = old.clone();
    for _ in 0..stack.steps {
        new.par_chunks_mut(width).enumerate().for_each(|(y, row)| {
            let column = |y: usize, x: usize| &old[y * width + x * layers..][..layers];
            for (x, cells) in row.chunks_mut(layers).enumerate() {
                let [west, east] = [x.saturating_sub(1), (x + 1).min(n - 1)].map(|x| column(y, x));
                let [north, south] =
                    [y.saturating_sub(1), (y + 1).min(n - 1)].map(|y| column(y, x));
                let here = column(y, x);
                let power = &stack.power[y * width + x * layers..][..layers];
                for (z, cell) in cells.iter_mut().enumerate() {
                    let beside = west[z] + east[z] + south[z] + north[z] - 4.0 * here[z];
                    let stacked = here[z.saturating_sub(1)] + here[(z + 1).min(layers - 1)];
                    let through = stacked + SURROUNDINGS - 3.0 * here[z];
                    let watts = f64::from(power[z]) + lateral * beside + vertical * through;
                    *cell = here[z] + rise_per_watt * watts;
                }
            }
        });
        std::mem::swap(&mut old, &mut new);
    }
    old
}
