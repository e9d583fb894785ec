//! A plain filter in `f64`.
//!
//! In `f32` some particle soon lands on another pixel, after which the filter draws other particles
//! and takes another path. So there each frame is checked from the particles of the one before.

use rayon::prelude::*;

use super::ParticleFilter;
use super::scene::Stream;
use crate::rodinia::Outputs;
use crate::{Precision, Result, verify};

type Place = [f64; 2];

/// How far `f32` may move the edge between two parents, as a fraction of all the weight.
const EDGE_SLACK: f64 = 1e-5;

pub fn verify(problem: &ParticleFilter, outputs: &Outputs) -> Result<()> {
    let is_double = outputs.precision() == Precision::F64;
    let reported = if is_double { &[][..] } else { outputs.get::<f32>("places")? };
    let ([width, height, frames], count) = (problem.sides, problem.states.len());
    let mut streams = Vec::from_iter(problem.states.iter().map(|&state| Stream(state)));
    let centre = [width / 2, height / 2].map(f64::from);
    let mut parents = Parents::new(vec![centre], &[1.0], 0.0, count);
    let mut estimates = Vec::new();
    for frame in 1..frames {
        let step = |it: &mut Stream| [1.0 + 5.0 * it.normal(), -2.0 + 2.0 * it.normal()];
        let steps: Vec<Place> = streams.par_iter_mut().map(step).collect();
        let places = if is_double {
            Vec::from_iter((0..count).map(|i| plus(parents.places[parents.of(i, 0.0)], steps[i])))
        } else {
            let (xs, ys) = reported[(frame as usize - 1) * 2 * count..].split_at(count);
            let places = Vec::from_iter(xs.iter().zip(ys).map(|(&x, &y)| [x.into(), y.into()]));
            parents.check_children(&places, &steps, frame)?;
            places
        };
        let weights: Vec<f64> = places.par_iter().map(|&it| weight(problem, frame, it)).collect();
        let total: f64 = weights.iter().sum();
        let shares = places.iter().zip(&weights).map(|(place, it)| place.map(|x| x * it / total));
        estimates.push(shares.fold([0.0; 2], plus));
        parents = Parents::new(places, &weights, streams[0].uniform(), count);
    }
    let (absolute, relative) = if is_double { (1e-7, 0.0) } else { (1e-3, 1e-5) };
    ["xe", "ye"].into_iter().enumerate().try_for_each(|(axis, name)| {
        let expected = Vec::from_iter(estimates.iter().map(|it| it[axis]));
        verify::close(name, &outputs.to_f64(name)?, &expected, absolute, relative)
    })
}

fn plus(a: Place, b: Place) -> Place {
    [a[0] + b[0], a[1] + b[1]]
}

/// How much better the pixels around a place fit the disc than the background.
fn weight(problem: &ParticleFilter, frame: i32, [x, y]: Place) -> f64 {
    let [_, height, frames] = problem.sides;
    let square = (-4..=4).flat_map(|dx| (-4..=4).map(move |dy| (dx, dy)));
    let fits = square.filter(|(dx, dy)| dx * dx + dy * dy < 25).map(|(dx, dy)| {
        let column = (x as i32).wrapping_add(dx).wrapping_mul(height);
        let at = column.wrapping_add(y as i32).wrapping_add(dy).wrapping_mul(frames);
        let at = at.wrapping_add(frame).unsigned_abs() as usize;
        let pixel = f64::from(*problem.video.get(at).unwrap_or(&problem.video[0]));
        ((pixel - 100.0).powi(2) - (pixel - 228.0).powi(2)) / 50.0
    });
    let (sum, pixels) = fits.fold((0.0, 0.0), |(sum, pixels), fit| (sum + fit, pixels + 1.0));
    f64::exp(sum / pixels)
}

/// One frame's particles, from which the next one's are drawn.
struct Parents {
    places: Vec<Place>,
    /// For each, its share of the weight together with those before it.
    reached: Vec<f64>,
    offset: f64,
    children: usize,
}

impl Parents {
    fn new(places: Vec<Place>, weights: &[f64], offset: f64, children: usize) -> Self {
        let total: f64 = weights.iter().sum();
        let running = weights.iter().scan(0.0, |sum, weight| {
            *sum += weight;
            Some(*sum / total)
        });
        Self { places, reached: running.collect(), offset, children }
    }

    /// The parent of `child`, if its draw were off by `error`.
    fn of(&self, child: usize, error: f64) -> usize {
        let drawn = (self.offset + child as f64) / self.children as f64 + error;
        self.reached.partition_point(|&it| it < drawn).min(self.places.len() - 1)
    }

    fn check_children(&self, places: &[Place], steps: &[Place], frame: i32) -> Result<()> {
        (0..places.len()).into_par_iter().try_for_each(|child| {
            // A normal number near zero is the root of a logarithm near zero, which `f32` blurs.
            let is_near = |a: f64, b: f64| (a - b).abs() <= 5e-3 + 1e-6 * b.abs();
            let fits = |parent: usize| {
                let [x, y] = plus(self.places[parent], steps[child]);
                is_near(places[child][0], x) && is_near(places[child][1], y)
            };
            let mut possible = self.of(child, -EDGE_SLACK)..=self.of(child, EDGE_SLACK);
            let likeliest = self.of(child, 0.0);
            verify::that(fits(likeliest) || possible.any(fits), || {
                let expected = plus(self.places[likeliest], steps[child]);
                format!(
                    "particle {child} of frame {frame} is at {:?}, not {expected:?}",
                    places[child]
                )
            })
        })
    }
}
