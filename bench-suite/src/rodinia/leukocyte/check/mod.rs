//! Plain detection, and one frame of plain tracking, in `f64`.

mod start;

use std::f64::consts::{PI, TAU};

use rayon::prelude::*;

use super::Leukocyte;
use crate::rodinia::Outputs;
use crate::{Result, verify};

/// The first and the last row in which cells are looked for.
const STRIP: [usize; 2] = [110, 328];
/// How near to the strip's edge, and to a better score, a peak may be.
const MARGIN: usize = 22;
const REACH: i32 = 12;
const ANGLES: usize = 150;
const RAYS: usize = 20;

/// Tracks soon part ways in another precision, so each step is checked from the one before.
pub fn verify(problem: &Leukocyte, outputs: &Outputs) -> Result<()> {
    let video = &problem.video;
    let rows = video.height.min(STRIP[1] + 1) - STRIP[0];
    let strip = Image::new(video.width, rows, |x, y| video.at(0, (STRIP[0] + y) as i32, x as i32));
    // A circle of radius 10 starts 40 rows above its peak, and at least 5 from the top.
    let peaks = Vec::from_iter(peaks(&strip).into_iter().filter(|([_, row], _)| *row >= 55));
    let places = Vec::from_iter(peaks.iter().flat_map(|(place, _)| *place));
    verify::equal("peaks", outputs.get("peaks")?, &places)?;

    let slopes = [0, 1].map(|axis| strip.map(|x, y| strip.gradient(x, y)[axis]));
    let start = |(peak, sign): ([u32; 2], f64)| {
        let gradient = |point| [0, 1].map(|axis| slopes[axis].between(point));
        let [x, y] = start::refined(peak.map(f64::from), sign, gradient);
        ([x, y + STRIP[0] as f64 - 40.0], vec![10.0; RAYS])
    };
    let frames = video.frames();
    let (xs, ys, radii) = (outputs.to_f64("x")?, outputs.to_f64("y")?, outputs.to_f64("radii")?);
    let radii_at = |at: usize| &radii[at * RAYS..][..RAYS];
    (0..xs.len()).into_par_iter().try_for_each(|at| {
        let (cell, frame) = (at / frames, at % frames);
        let (centre, expected) = match frame {
            0 => start(peaks[cell]),
            _ => step(problem, xs[at - 1], &ys[at - frame..at], radii_at(at - 1)),
        };
        // A ring stops once it moves by less than 0.1, which rounding can put off by a round.
        let tolerance = if frame == 0 { 0.01 } else { 0.15 };
        let name = format!("cell {cell} in frame {frame}");
        verify::close(&name, &[xs[at], ys[at]], &centre, tolerance, 0.0)?;
        verify::close(&format!("the radii of {name}"), radii_at(at), &expected, tolerance, 0.0)
    })
}

struct Image {
    width: usize,
    height: usize,
    values: Vec<f64>,
}

impl Image {
    fn new(width: usize, height: usize, value: impl Fn(usize, usize) -> f64) -> Self {
        let mut values = Vec::with_capacity(width * height);
        (0..height).for_each(|y| values.extend((0..width).map(|x| value(x, y))));
        Self { width, height, values }
    }

    fn map(&self, value: impl Fn(usize, usize) -> f64) -> Self {
        Self::new(self.width, self.height, value)
    }

    fn at(&self, x: usize, y: usize) -> f64 {
        self.values[y * self.width + x]
    }

    /// The neighbouring columns and rows, or this one at an edge.
    fn around(&self, x: usize, y: usize) -> [usize; 4] {
        [
            x.saturating_sub(1),
            (x + 1).min(self.width - 1),
            y.saturating_sub(1),
            (y + 1).min(self.height - 1),
        ]
    }

    fn gradient(&self, x: usize, y: usize) -> [f64; 2] {
        let [left, right, up, down] = self.around(x, y);
        [
            (self.at(right, y) - self.at(left, y)) / (right - left) as f64,
            (self.at(x, down) - self.at(x, up)) / (down - up) as f64,
        ]
    }

    fn between(&self, [x, y]: [f64; 2]) -> f64 {
        let (left, top) = ((x as usize).min(self.width - 2), (y as usize).min(self.height - 2));
        let mix = |a: f64, b: f64, share: f64| a + (b - a) * share;
        let row = |y| mix(self.at(left, y), self.at(left + 1, y), x - left as f64);
        mix(row(top), row(top + 1), y - top as f64)
    }
}

/// Each peak's column and row, row by row, with the sign of its score.
fn peaks(strip: &Image) -> Vec<([u32; 2], f64)> {
    let (width, height) = (strip.width, strip.height);
    let gradients: Vec<_> =
        (0..width * height).map(|at| strip.gradient(at % width, at / width)).collect();
    #[allow(clippy::approx_constant, reason = "the original's pi decides some pixels")]
    let directions: [_; ANGLES] =
        std::array::from_fn(|angle| (angle as f64 * 2.0 * 3.14159 / ANGLES as f64).sin_cos());
    let offsets = |radius: f64| {
        let whole = |part: f64| (radius * part).trunc() as isize;
        directions.map(|(sine, cosine)| whole(sine) * width as isize + whole(cosine))
    };
    let circles = [8.0, 10.0, 12.0, 14.0, 16.0, 18.0, 20.0].map(offsets);
    let score = |at: usize| {
        if !(MARGIN..width - MARGIN).contains(&(at % width))
            || !(MARGIN..height - MARGIN).contains(&(at / width))
        {
            return 0.0;
        }
        let circle = |offsets: &[isize; ANGLES]| {
            let outward: [f64; ANGLES] = std::array::from_fn(|angle| {
                let (sine, cosine) = directions[angle];
                let [across, down] = gradients[at.wrapping_add_signed(offsets[angle])];
                across * cosine + down * sine
            });
            let mean = outward.iter().sum::<f64>() / ANGLES as f64;
            let variance =
                outward.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (ANGLES - 1) as f64;
            if variance > 0.0 { mean / variance.sqrt() } else { 0.0 }
        };
        let better = |best: f64, next: f64| if next.abs() > best.abs() { next } else { best };
        circles.iter().map(circle).fold(0.0, better)
    };
    let scores: Vec<f64> = (0..width * height).into_par_iter().map(score).collect();
    let is_peak = |&at: &usize| {
        let square = (-REACH..=REACH).flat_map(|dy| (-REACH..=REACH).map(move |dx| (dy, dx)));
        let mut disc = square.filter(|(dy, dx)| dy * dy + dx * dx <= REACH * REACH);
        scores[at].abs() > 1.8
            && disc.all(|(dy, dx)| {
                scores[at.wrapping_add_signed((dy * width as i32 + dx) as isize)].abs()
                    <= scores[at].abs()
            })
    };
    (0..width * height)
        .filter(is_peak)
        .map(|at| ([(at % width) as u32, (at / width) as u32], scores[at].signum()))
        .collect()
}

/// `difference * (atan(1e10 * direction * difference) / pi + 1/2)`.
#[inline]
fn admitted(direction: f64, difference: f64) -> f64 {
    let z = 1e10 * direction * difference;
    if direction == 0.0 {
        difference / 2.0
    } else if z.abs() < 1e5 {
        difference * (z.atan() / PI + 0.5)
    } else {
        // There atan(z) is a right angle less 1 / z, to the last bit.
        difference * f64::from(z > 0.0) - 1e-10 / (PI * direction)
    }
}

fn diffused_edges(window: &Image, iterations: usize) -> Image {
    let edges = window.map(|x, y| f64::hypot(window.gradient(x, y)[0], window.gradient(x, y)[1]));
    let (least, most) = edges
        .values
        .iter()
        .fold((f64::MAX, 0.0f64), |(least, most), &it| (least.min(it), most.max(it)));
    let edges = edges.map(|x, y| (edges.at(x, y) - least) / (most - least + 1e-13));
    let mut field = edges.map(|x, y| edges.at(x, y));
    for _ in 0..iterations {
        let next = field.map(|x, y| {
            let ([left, right, up, down], old) = (field.around(x, y), field.at(x, y));
            let mut inflow = 0.0;
            for (dy, y) in [(-1.0, up), (0.0, y), (1.0, down)] {
                for (dx, x) in [(-1.0, left), (0.0, x), (1.0, right)] {
                    inflow += admitted(dx + dy, field.at(x, y) - old);
                }
            }
            let spread = old + 0.1 * inflow;
            spread - 0.2 * edges.at(x, y) * (spread - edges.at(x, y))
        });
        let change: f64 = next.values.iter().zip(&field.values).map(|(a, b)| (a - b).abs()).sum();
        field = next;
        if change <= 1e-5 * field.values.len() as f64 {
            break;
        }
    }
    field
}

/// The centre and radii in `frame`, from the last `x`, all the earlier `ys`, and the last radii.
fn step(problem: &Leukocyte, x: f64, ys: &[f64], radii: &[f64]) -> ([f64; 2], Vec<f64>) {
    let (video, frame, y, mut radii) = (&problem.video, ys.len(), ys[ys.len() - 1], radii.to_vec());
    let (left, top) = ((x - 39.5) as usize, (y - 18.5) as usize);
    let (right, bottom) =
        (((x + 40.5) as usize).min(video.width - 1), ((y + 21.5) as usize).min(video.height - 1));
    if right <= left || bottom <= top {
        return ([x, y], radii);
    }
    let window = Image::new(right - left + 1, bottom - top + 1, |x, y| {
        video.at(frame, (top + y) as i32, (left + x) as i32)
    });
    let field = diffused_edges(&window, problem.iterations);
    let unit = |x, y, axis: usize| {
        field.gradient(x, y)[axis]
            / f64::hypot(field.gradient(x, y)[0], field.gradient(x, y)[1]).max(1e-30)
    };
    let units = [0, 1].map(|axis| field.map(|x, y| unit(x, y, axis)));

    let origin = [left as f64, top as f64 - 1.0];
    let recent = ys.iter().rev().take(10).sum::<f64>() / frame.min(10) as f64 - origin[1];
    let (mut x, mut y) = (x - origin[0], y - origin[1]);
    for _ in 0..2 * problem.iterations {
        let angles = (0..RAYS).map(|ray| TAU * ray as f64 / RAYS as f64);
        let ring: Vec<[f64; 2]> = angles
            .zip(&radii)
            .map(|(angle, r)| [x + r * angle.cos(), y + r * angle.sin()])
            .collect();
        if ring.iter().any(|&[x, y]| {
            x.min(y) < 0.0 || x > (field.width - 1) as f64 || y > (field.height - 1) as f64
        }) {
            break;
        }
        let length: f64 = ring
            .iter()
            .zip(ring.iter().cycle().skip(1))
            .map(|(a, b)| f64::hypot(a[0] - b[0], a[1] - b[1]))
            .sum();
        let mean =
            |image: &Image| ring.iter().map(|&point| image.between(point)).sum::<f64>() / length;
        let (new_x, new_y, level) = (
            x + 0.2 * mean(&units[0]),
            (y + 0.2 * mean(&units[1]) + 0.01 * recent) / 1.01,
            mean(&field),
        );
        let mut moved = (new_x - x).abs() + (new_y - y).abs();
        for (radius, &point) in radii.iter_mut().zip(&ring) {
            let push = field.between(point)
                + units[0].between(point) * (point[0] - x)
                + units[1].between(point) * (point[1] - y);
            let new = (*radius + 0.2 * (push - level) / length + 0.4) / 1.04;
            moved += (new - *radius).abs();
            *radius = new;
        }
        (x, y) = (new_x, new_y);
        if moved <= 0.1 {
            break;
        }
    }
    ([x + origin[0], y + origin[1]], radii)
}
