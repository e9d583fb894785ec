//! From a peak to the place where tracking starts, on the host as in the original.
//!
//! A circle is fitted with a closed cubic B-spline, whose first control point is then nudged along
//! the gradient of an edge energy. The original's slips are kept, since they define its results: the
//! circle's first point is doubled, only one control point moves, and the inner contour shares the
//! outer one's `y`.

use std::f64::consts::TAU;

const CONTROLS: usize = 9;
/// Samples in each span of the spline.
const STEPS: usize = 4;
/// The distance from the spline to its inner and outer contours.
const OFFSET: f64 = 3.0;

type Point = [f64; 2];

/// For a sample, each of its four control points with its weights in the place and the tangent.
fn basis(sample: usize) -> impl Iterator<Item = (usize, f64, f64)> {
    let (s, t) =
        ((sample % STEPS) as f64 / STEPS as f64, 1.0 - (sample % STEPS) as f64 / STEPS as f64);
    let middle = |s: f64| (3.0 * s - 6.0) * s * s + 4.0;
    let weights = [
        (t * t * t, -3.0 * t * t),
        (middle(s), (9.0 * s - 12.0) * s),
        (middle(t), (12.0 - 9.0 * t) * t),
        (s * s * s, 3.0 * s * s),
    ];
    let control = move |k: usize| (sample / STEPS + CONTROLS - 1 + k) % CONTROLS;
    weights
        .into_iter()
        .enumerate()
        .map(move |(k, (place, tangent))| (control(k), place / 6.0, tangent / 6.0))
}

/// A sample's place and tangent.
fn evaluate(controls: &[Point; CONTROLS], sample: usize) -> [Point; 2] {
    basis(sample).fold([[0.0; 2]; 2], |[place, tangent], (control, a, b)| {
        let plus = |sum: Point, weight: f64| {
            [0, 1].map(|axis| sum[axis] + weight * controls[control][axis])
        };
        [plus(place, a), plus(tangent, b)]
    })
}

/// The control points that best fit a circle of radius 10 around the origin.
pub fn fitted_circle() -> [Point; CONTROLS] {
    let mut controls = [[0.0; 2]; CONTROLS];
    // Steepest descent: the problem's eigenvalues lie between 0.26 and 4.
    for _ in 0..200 {
        let before = controls;
        for sample in 0..CONTROLS * STEPS {
            let angle = sample.saturating_sub(1) as f64 * TAU / (CONTROLS * STEPS) as f64;
            let ([place, _], wanted) =
                (evaluate(&before, sample), [10.0 * angle.cos(), 10.0 * angle.sin()]);
            for (control, weight, _) in basis(sample) {
                (0..2).for_each(|axis| {
                    controls[control][axis] += 0.45 * weight * (wanted[axis] - place[axis])
                });
            }
        }
    }
    controls
}

/// The centre of `circle`, refined around `peak`. `gradient` gives the image's at a pixel.
pub fn refine(
    circle: [Point; CONTROLS],
    peak: Point,
    sign: f64,
    gradient: impl Fn(i32, i32) -> Point,
) -> Point {
    let between = |x: f64, y: f64| {
        let (left, top, a, b) = (x as i32, y as i32, x.fract(), y.fract());
        let corners = [
            (0, 0, (1.0 - a) * (1.0 - b)),
            (1, 0, a * (1.0 - b)),
            (0, 1, (1.0 - a) * b),
            (1, 1, a * b),
        ];
        corners.iter().fold([0.0; 2], |sum, &(dx, dy, weight)| {
            let corner = gradient(left.saturating_add(dx), top.saturating_add(dy));
            [sum[0] + weight * corner[0], sum[1] + weight * corner[1]]
        })
    };
    let mut controls = circle.map(|it| [it[0] + peak[0], it[1] + peak[1]]);
    for _ in 0..20 {
        let mut pull = [0.0; 2];
        for sample in 0..CONTROLS * STEPS {
            let Some((_, a, b)) = basis(sample).find(|it| it.0 == 0) else { continue };
            let [[x, y], [dx, dy]] = evaluate(&controls, sample);
            let speed = dx.hypot(dy);
            let (out_x, out_y) = (OFFSET * dy / speed, -OFFSET * dx / speed);
            let (outer, inner) = (between(x + out_x, y + out_y), between(x - out_x, y + out_y));
            let bend = OFFSET * b / speed.powi(3);
            let (xy, xx, yy) = (bend * dx * dy, bend * dx * dx, bend * dy * dy);
            pull[0] += (a - xy) * outer[0] - (a + xy) * inner[0] - yy * (outer[1] + inner[1]);
            pull[1] += (a + xy) * outer[1] - (a - xy) * inner[1] + xx * (outer[0] + inner[0]);
        }
        controls[0] = [0, 1].map(|axis| controls[1][axis] + 0.02 * sign * pull[axis]);
    }
    [0, 1].map(|axis| controls.iter().map(|it| it[axis]).sum::<f64>() / CONTROLS as f64)
}
