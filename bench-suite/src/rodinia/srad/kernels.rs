//! One launch for each step. It also sums what the next step's statistics need, a pair of numbers
//! for each group, and every group of that step adds those up for itself.
//!
//! The image has a few guard pixels at each end, so that columns need no clamping; what they give is discarded.

use xpu::kernel::{Group, Item, PerDevice};
use xpu::{Buffer, Device, Lend, Queue, kernel, kernel_fn, kernel_struct};

use super::Srad;
use crate::Result;
use crate::rodinia::{Launches, Outputs};

/// An item takes a column of a tile, and the last few columns are the next tile's first.
const WIDTH: PerDevice = PerDevice::with(256, |it| it.max_group_size.min(256));
const OVERLAP: u32 = 8;
const HEIGHT: u32 = 8;
/// J lies between 1 and e. Sums are taken about the middle, which keeps the variance accurate.
const MIDDLE: f32 = 1.7;

#[kernel_struct]
struct Layout {
    rows: u32,
    columns: u32,
    /// Where the first pixel is.
    origin: u32,
    region_rows: u32,
    region_columns: u32,
    quarter_lambda: f32,
}

#[kernel]
fn expose(_: Item, level: &f32, j: &mut f32) {
    *j = (*level).exp();
}

#[kernel]
fn develop(_: Item, j: &f32, pixel: &mut u8) {
    *pixel = (255.0 * (*j).ln()) as u8;
}

#[kernel(group_size = WIDTH)]
fn measure(group: Group, j: &[f32], sums: &mut [f32], at: Layout) {
    let mut sum = group.per_item(0.0f32);
    let mut squares = group.per_item(0.0f32);
    for y in (group.index()..at.region_rows).step_by(group.count()) {
        for x in group.items(0..at.region_columns) {
            let offset = j[at.origin + y * at.columns + x] - MIDDLE;
            sum += offset;
            squares += offset * offset;
        }
    }
    let totals = [group.sum(sum), group.sum(squares)];
    for _ in group.items(0..1) {
        sums.store(2 * group.index(), totals);
    }
}

/// The published coefficient, brought over one denominator. A pixel's four neighbours lie so far
/// above it.
#[kernel_fn]
fn coefficient(here: f32, north: f32, south: f32, west: f32, east: f32, q0: f32) -> f32 {
    let mean = 0.25 * (north + south + west + east);
    let variation = 0.5 * (north * north + south * south + west * west + east * east) - mean * mean;
    let scale = (here + mean) * (here + mean);
    (q0 * (1.0 + q0) * scale / (q0 * q0 * scale + variation)).min(1.0)
}

#[kernel(group_size = WIDTH)]
fn diffuse(
    group: Group,
    j: &[f32],
    sums: &[f32],
    next: &mut [f32],
    next_sums: &mut [f32],
    at: Layout,
) {
    let mut from_west = group.shared::<f32>(HEIGHT * WIDTH);
    let mut sum = group.per_item(0.0f32);
    let mut squares = group.per_item(0.0f32);
    for other in group.items(0..group.count()) {
        let pair = sums.load::<2>(2 * other);
        sum += pair[0];
        squares += pair[1];
    }
    let count = (at.region_rows * at.region_columns) as f32;
    let (offset, mean_square) = (group.sum(sum) / count, group.sum(squares) / count);
    let q0 = (mean_square - offset * offset).max(0.0) / ((MIDDLE + offset) * (MIDDLE + offset));
    for _ in group.items() {
        sum = 0.0;
        squares = 0.0;
    }

    let across = at.columns.div_ceil(WIDTH - OVERLAP);
    let mut values = group.per_item([0.0f32; HEIGHT]);
    for tile in (group.index()..across * at.rows.div_ceil(HEIGHT)).step_by(group.count()) {
        let (left, top) = (tile % across * (WIDTH - OVERLAP), tile / across * HEIGHT);
        let width = (WIDTH - OVERLAP).min(at.columns - left);
        let mut rows = [0u32; HEIGHT + 3];
        #[unroll]
        for y in 0..11 {
            rows[y] = at.origin + ((top + y).clamp(1, at.rows) - 1) * at.columns + left;
        }
        for x in group.items() {
            if x > width {
                continue;
            }
            let (has_west, has_east) =
                (left + x > 0 && left + x < at.columns, left + x + 1 < at.columns);
            let (mut above, mut here) = (j[rows[0] + x], j[rows[1] + x]);
            let mut value = 0.0f32;
            #[unroll]
            for y in 0..9 {
                let (row, below) = (rows[y + 1] + x, j[rows[y + 2] + x]);
                let (west, east) = (j[row - 1] - here, j[row + 1] - here);
                let (west, east) =
                    (if has_west { west } else { 0.0 }, if has_east { east } else { 0.0 });
                let rate = at.quarter_lambda
                    * coefficient(here, above - here, below - here, west, east, q0);
                // What flows in from the north and the west is what those neighbours lose.
                let from_north = rate * (above - here);
                if y > 0 {
                    values[y - 1] = value - from_north;
                }
                if y < HEIGHT {
                    from_west[y * WIDTH + x] = rate * west;
                    value = here + (from_north + rate * west);
                }
                above = here;
                here = below;
            }
        }
        group.barrier();
        #[unroll]
        for y in 0..8 {
            let kept = if top + y < at.rows { width } else { 0 };
            let counted = if top + y < at.region_rows {
                at.region_columns.saturating_sub(left).min(kept)
            } else {
                0
            };
            for x in group.items() {
                let mut value = MIDDLE;
                if x < kept {
                    value = values[y] - from_west[y * WIDTH + x + 1];
                    next[rows[y + 1] + x] = value;
                }
                let offset = if x < counted { value - MIDDLE } else { 0.0 };
                sum += offset;
                squares += offset * offset;
            }
        }
        group.barrier();
    }
    let totals = [group.sum(sum), group.sum(squares)];
    for _ in group.items(0..1) {
        next_sums.store(2 * group.index(), totals);
    }
}

pub struct Diffusion<'a> {
    problem: &'a Srad,
    layout: Layout,
    /// Variant 1's levels, or variant 2's J between its guards.
    given: Buffer<f32>,
    /// The latest J and its sums, and room for the next.
    images: [Buffer<f32>; 2],
    sums: [Buffer<f32>; 2],
    pixels: Buffer<u8>,
}

impl<'a> Diffusion<'a> {
    pub fn new(problem: &'a Srad, device: &Device) -> Result<Self> {
        let (rows, columns) = (problem.rows as u32, problem.columns as u32);
        let wanted = device.capabilities().compute_units * 4;
        let tiles = columns.div_ceil(WIDTH.on(device) - OVERLAP) * rows.div_ceil(HEIGHT);
        let groups = wanted.min(tiles) as usize;
        let [region_rows, region_columns] = problem.region().map(|side| side as u32);
        let (origin, quarter_lambda) = (32, problem.lambda / 4.0);
        let layout = Layout { rows, columns, origin, region_rows, region_columns, quarter_lambda };

        let length = origin as usize + problem.levels.len() + 2;
        let given = if problem.is_first_variant {
            device.upload(&problem.levels)?
        } else {
            let mut j = vec![0.0; length];
            j[origin as usize..].iter_mut().zip(&problem.levels).for_each(|(j, it)| *j = it.exp());
            device.upload(&j)?
        };
        Ok(Self {
            problem,
            layout,
            given,
            images: [device.zeros(length)?, device.zeros(length)?],
            sums: [device.zeros(2 * groups)?, device.zeros(2 * groups)?],
            pixels: device.zeros(if problem.is_first_variant {
                problem.levels.len()
            } else {
                0
            })?,
        })
    }

    fn image(&self) -> std::ops::Range<usize> {
        self.layout.origin as usize..self.layout.origin as usize + self.problem.levels.len()
    }
}

impl Launches for Diffusion<'_> {
    fn enqueue(&mut self, queue: &Queue) -> Result<()> {
        let (image, groups) = (self.image(), self.sums[0].len() / 2);
        let Srad { is_first_variant, steps, .. } = *self.problem;
        if is_first_variant {
            expose::launch(
                queue,
                image.len(),
                &self.given,
                self.images[0].slice_mut(image.clone())?,
            )?;
        } else if steps == 0 {
            queue.copy(&self.given, &mut self.images[0])?;
        }
        for step in 0..steps {
            let ([latest, next], [sums, next_sums]) = (&mut self.images, &mut self.sums);
            let j = if step == 0 && !is_first_variant { &self.given } else { &*latest };
            // SAFETY: the guards cover a pixel before the image and two after it,
            // there is a pair of sums for each group, and groups take different tiles.
            unsafe {
                if step == 0 {
                    measure::launch(queue, groups, j, &mut *sums, self.layout)?;
                }
                diffuse::launch(queue, groups, j, &*sums, next, next_sums, self.layout)?;
            }
            self.images.swap(0, 1);
            self.sums.swap(0, 1);
        }
        if is_first_variant {
            develop::launch(queue, image.len(), self.images[0].slice(image)?, &mut self.pixels)?;
        }
        Ok(())
    }

    fn buffers(&mut self) -> impl Lend<'_> {
        (&self.given, self.images.each_mut(), self.sums.each_mut(), &mut self.pixels)
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let shape = [self.problem.rows, self.problem.columns];
        let outputs =
            Outputs::new().with_shape("j", &shape, self.images[0].slice(self.image())?.to_vec()?);
        if self.pixels.is_empty() {
            return Ok(outputs);
        }
        Ok(outputs.with_shape("pixels", &shape, self.pixels.to_vec()?))
    }
}
