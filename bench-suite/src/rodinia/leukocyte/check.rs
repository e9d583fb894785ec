//! Plain detection, and one frame of plain tracking, in `f64`.

use std::f64::consts::TAU;

use rayon::prelude::*;

use super::detect::{ANGLES, MARGIN, REACH, THRESHOLD, circles};
use super::track::RAYS;
use super::{Leukocyte, TOP};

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

/// Each peak's column and row in the strip, row by row.
pub fn peaks(problem: &Leukocyte) -> Vec<[u32; 2]> {
    let (width, height, margin) = (problem.video.width, problem.strip_rows(), MARGIN as usize);
    let strip = Image::new(width, height, |x, y| problem.video.at(0, (TOP + y) as i32, x as i32));
    let gradients: Vec<_> =
        (0..width * height).map(|at| strip.gradient(at % width, at / width)).collect();
    let samples: Vec<_> = circles().collect();
    let score = |at: usize| {
        if !(margin..width - margin).contains(&(at % width))
            || !(margin..height - margin).contains(&(at / width))
        {
            return 0.0;
        }
        let circle = |samples: &[([i32; 2], [f64; 2])]| {
            let outward: [f64; ANGLES as usize] = std::array::from_fn(|angle| {
                let ([dy, dx], [sine, cosine]) = samples[angle];
                let [across, down] =
                    gradients[at.wrapping_add_signed((dy * width as i32 + dx) as isize)];
                across * cosine + down * sine
            });
            let mean = outward.iter().sum::<f64>() / f64::from(ANGLES);
            let variance =
                outward.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / f64::from(ANGLES - 1);
            if variance > 0.0 { mean.abs() / variance.sqrt() } else { 0.0 }
        };
        samples.chunks(ANGLES as usize).map(circle).fold(0.0, f64::max)
    };
    let scores: Vec<f64> = (0..width * height).into_par_iter().map(score).collect();
    let is_peak = |&at: &usize| {
        let square = (-REACH..=REACH).flat_map(|dy| (-REACH..=REACH).map(move |dx| (dy, dx)));
        let mut disc = square.filter(|(dy, dx)| dy * dy + dx * dx <= REACH * REACH);
        scores[at] > THRESHOLD
            && disc.all(|(dy, dx)| {
                scores[at.wrapping_add_signed((dy * width as i32 + dx) as isize)] <= scores[at]
            })
    };
    (0..width * height)
        .filter(is_peak)
        .map(|at| [(at % width) as u32, (at / width) as u32])
        .collect()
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
            let to = |x, y| field.at(x, y) - old;
            let rises = to(right, y).max(0.0) + to(x, down).max(0.0) + to(right, down).max(0.0);
            let falls = to(left, y).min(0.0) + to(x, up).min(0.0) + to(left, up).min(0.0);
            let spread = old + 0.1 * (rises + falls + 0.5 * (to(right, up) + to(left, down)));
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
pub fn step(problem: &Leukocyte, x: f64, ys: &[f64], radii: &[f64]) -> ([f64; 2], Vec<f64>) {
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
        let angles = (0..RAYS).map(|ray| TAU * f64::from(ray) / f64::from(RAYS));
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
