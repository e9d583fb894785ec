//! One step at a time in `f64`, as flows of heat through the chip's resistances.

use rayon::prelude::*;

use super::Hotspot;

pub fn solve(chip: &Hotspot) -> Vec<f64> {
    let (n, cell) = (chip.n, 0.016 / chip.n as f64);
    let capacity = 0.5 * 1.75e6 * 0.0005 * cell * cell;
    let lateral = 200.0 * 0.0005;
    let vertical = 100.0 * cell * cell / 0.0005;
    let usual = 0.001 / (3e6 / (0.5 * 0.0005 * 1.75e6));
    let longest_stable = 2.0 * capacity / (8.0 * lateral + vertical);
    let rise_per_watt =
        if usual > longest_stable { 0.9 * longest_stable } else { usual } / capacity;

    let mut now: Vec<f64> = chip.temperature.iter().map(|&it| it.into()).collect();
    let mut next = now.clone();
    for _ in 0..chip.steps {
        next.par_chunks_mut(n).with_min_len(16).enumerate().for_each(|(y, next)| {
            let row = |y: usize| &now[y * n..][..n];
            let [north, here, south] = [y.saturating_sub(1), y, (y + 1).min(n - 1)].map(row);
            let power = &chip.power[y * n..][..n];
            let stepped = |x: usize, west: f64, east: f64| {
                let watts = f64::from(power[x])
                    + lateral * (north[x] + south[x] + west + east - 4.0 * here[x])
                    + vertical * (80.0 - here[x]);
                here[x] + rise_per_watt * watts
            };
            for x in 1..n - 1 {
                next[x] = stepped(x, here[x - 1], here[x + 1]);
            }
            for x in [0, n - 1] {
                next[x] = stepped(x, here[x.saturating_sub(1)], here[(x + 1).min(n - 1)]);
            }
        });
        std::mem::swap(&mut now, &mut next);
    }
    now
}
