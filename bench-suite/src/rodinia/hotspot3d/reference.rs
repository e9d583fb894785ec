//! One step at a time, by the published formula.

use rayon::prelude::*;

use super::{Hotspot3d, Weights};

pub fn solve(stack: &Hotspot3d) -> Vec<f32> {
    let Weights { own, sideways, vertical, gain, ambient } = stack.weights();
    let (n, layers, width) = (stack.n, stack.layers, stack.n * stack.layers);
    let (mut old, mut new) = (stack.temperature.clone(), stack.temperature.clone());
    for _ in 0..stack.steps {
        new.par_chunks_mut(width).enumerate().for_each(|(y, row)| {
            let column = |y: usize, x: usize| &old[y * width + x * layers..][..layers];
            for (x, cells) in row.chunks_mut(layers).enumerate() {
                let (west, east) = (column(y, x.saturating_sub(1)), column(y, (x + 1).min(n - 1)));
                let (north, south) =
                    (column(y.saturating_sub(1), x), column((y + 1).min(n - 1), x));
                let (here, power) =
                    (column(y, x), &stack.power[y * width + x * layers..][..layers]);
                for (z, cell) in cells.iter_mut().enumerate() {
                    let beside = [west[z], east[z], south[z], north[z]];
                    let stacked = [here[z.saturating_sub(1)], here[(z + 1).min(layers - 1)]];
                    let sum = beside.iter().fold(own * here[z], |sum, it| sum + sideways * it);
                    let sum = stacked.iter().fold(sum, |sum, it| sum + vertical * it);
                    *cell = sum + gain * power[z] + ambient;
                }
            }
        });
        std::mem::swap(&mut old, &mut new);
    }
    old
}
