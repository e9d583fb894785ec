//! Where a track starts, with the original's slips.
//!
//! The spline is fitted through its normal equations, and the pull on a control point is found by
//! moving it a little.

use std::f64::consts::TAU;

const CONTROLS: usize = 9;
const SAMPLES: usize = 36;

type Spline = [[f64; 2]; CONTROLS];

/// The weight of a control point in the closed cubic B-spline at `t`, and its derivative.
fn weight(control: usize, t: f64) -> [f64; 2] {
    let period = CONTROLS as f64;
    let from = (t - control as f64 + period / 2.0).rem_euclid(period) - period / 2.0;
    let [outer, inner] = [2.0, 1.0].map(|reach| f64::max(reach - from.abs(), 0.0));
    let slope = (4.0 * inner.powi(2) - outer.powi(2)) / 2.0;
    [(outer.powi(3) - 4.0 * inner.powi(3)) / 6.0, slope * from.signum()]
}

/// For each sample and control point, the weight in the place and in the tangent.
fn weights() -> [[[f64; 2]; CONTROLS]; SAMPLES] {
    let time = |sample: usize| (sample * CONTROLS) as f64 / SAMPLES as f64;
    std::array::from_fn(|sample| std::array::from_fn(|control| weight(control, time(sample))))
}

/// The spline that is nearest to a circle of radius 10 whose first point is doubled.
fn circle(centre: [f64; 2]) -> Spline {
    let mut rows = [[0.0; CONTROLS + 2]; CONTROLS];
    for (sample, weights) in weights().into_iter().enumerate() {
        let (sine, cosine) = (TAU * (sample.max(1) - 1) as f64 / SAMPLES as f64).sin_cos();
        let wanted = [centre[0] + 10.0 * cosine, centre[1] + 10.0 * sine];
        for (row, [own, _]) in rows.iter_mut().zip(weights) {
            let terms = weights.iter().map(|it| it[0]).chain(wanted);
            row.iter_mut().zip(terms).for_each(|(sum, term)| *sum += own * term);
        }
    }
    for k in 0..CONTROLS {
        let pivot = rows[k].map(|it| it / rows[k][k]);
        rows = rows.map(|row| std::array::from_fn(|j| row[j] - row[k] * pivot[j]));
        rows[k] = pivot;
    }
    rows.map(|row| [row[CONTROLS], row[CONTROLS + 1]])
}

/// The point that lies `distance` outside the spline, at the sample with these `weights`.
fn beside(spline: &Spline, weights: &[[f64; 2]; CONTROLS], distance: f64) -> [f64; 2] {
    let sum = |part: usize, axis: usize| -> f64 {
        spline.iter().zip(weights).map(|(control, weight)| control[axis] * weight[part]).sum()
    };
    let [dx, dy] = [sum(1, 0), sum(1, 1)];
    let scale = distance / dx.hypot(dy);
    [sum(0, 0) + scale * dy, sum(0, 1) - scale * dx]
}

/// The centre of the circle around `peak`, after its first control point has followed the image's
/// `gradient`.
pub fn refined(peak: [f64; 2], sign: f64, gradient: impl Fn([f64; 2]) -> [f64; 2]) -> [f64; 2] {
    const NUDGE: f64 = 1e-5;
    let (mut spline, weights) = (circle(peak), weights());
    for _ in 0..20 {
        let pull = |axis: usize| {
            let [mut back, mut forth] = [spline; 2];
            back[0][axis] -= NUDGE;
            forth[0][axis] += NUDGE;
            let along = |weights, distance: f64| {
                let [from, to] = [back, forth].map(|it| beside(&it, weights, distance));
                // The inner contour is sampled at the outer one's `y`.
                let [x, y] =
                    [beside(&spline, weights, distance)[0], beside(&spline, weights, 3.0)[1]];
                let [across, down] = gradient([x, y]);
                (across * (to[0] - from[0]) + down * (to[1] - from[1])) / (2.0 * NUDGE)
            };
            let near = weights.iter().filter(|it| it[0][0] > 0.0);
            near.map(|it| along(it, 3.0) - along(it, -3.0)).sum::<f64>()
        };
        spline[0] = [0, 1].map(|axis| spline[1][axis] + 0.02 * sign * pull(axis));
    }
    [0, 1].map(|axis| spline.iter().map(|it| it[axis]).sum::<f64>() / CONTROLS as f64)
}
