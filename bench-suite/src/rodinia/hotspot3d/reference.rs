//! One step at a time, as sums of differences.

use rayon::prelude::*;

use super::{AMBIENT, Conductances, Hotspot3d};

pub fn solve(stack: &Hotspot3d) -> Vec<f32> {
    let Conductances { sideways, vertical, power } = stack.conductances();
    let [sideways, vertical, gain, ambient] =
        [sideways, vertical, power, AMBIENT].map(|it| it as f32);
    let (n, layers, width) = (stack.n, stack.layers, stack.n * stack.layers);
    let joined: Vec<_> =
        (1..width).map(|it| if it % layers == 0 { 0.0 } else { vertical }).collect();
    let (mut old, mut new) = (stack.temperature.clone(), stack.temperature.clone());
    for _ in 0..stack.steps {
        new.par_chunks_mut(width).enumerate().for_each(|(y, change)| {
            let row = |y: usize| &old[y * width..][..width];
            let (north, here, south) = (row(y.saturating_sub(1)), row(y), row((y + 1).min(n - 1)));
            let power = &stack.power[y * width..][..width];
            for x in 0..width {
                let from_rows = (north[x] - here[x]) + (south[x] - here[x]);
                change[x] = sideways * from_rows + gain * power[x] + vertical * (ambient - here[x]);
            }
            let pull = |change: &mut [f32], own: &[f32], other: &[f32], links: Option<&[f32]>| {
                let cells = change.iter_mut().zip(own.iter().zip(other));
                match links {
                    None => cells.for_each(|(it, (own, other))| *it += sideways * (other - own)),
                    Some(links) => cells
                        .zip(links)
                        .for_each(|((it, (own, other)), link)| *it += link * (other - own)),
                }
            };
            for (distance, links) in [(layers, None), (1, Some(&joined[..]))] {
                pull(change, here, &here[distance..], links);
                pull(&mut change[distance..], &here[distance..], here, links);
            }
            change.iter_mut().zip(here).for_each(|(change, here)| *change += here);
        });
        std::mem::swap(&mut old, &mut new);
    }
    old
}
