//! One launch for each step. It also sums what the next step's statistics need, a pair of numbers
//! for each group, and every group of that step adds those up for itself.
//!
//! Rows are padded to whole sets of columns, and the image has guard pixels at each end, so that
//! columns need no clamping. What those give is discarded.

use xpu::prelude::*;
use xpu::{Lend, Rect};

use super::Srad;
use crate::Result;
use crate::rodinia::{Launches, Outputs};

/// An item takes some adjacent columns of a tile, and the last few columns are the next tile's first.
const ITEMS: PerDevice = PerDevice::with(256, |it| it.max_group_size.min(128));
const COLUMNS: PerDevice = PerDevice::new(1, 4);
const OVERLAP: u32 = 8;
const HEIGHT: PerDevice = PerDevice::new(8, 8);
/// J lies between 1 and e. Sums are taken about the middle, which keeps the variance accurate.
const MIDDLE: f32 = 1.7;

#[kernel_struct]
struct Layout {
    rows: u32,
    columns: u32,
    pitch: u32,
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

#[kernel(group_size = ITEMS)]
fn measure(row: Row, j: &[f32], sums: &mut [f32; 2], at: Layout) {
    let mut terms = row.per_item([0.0f32; 2]);
    for y in (row.index()..at.region_rows).step_by(row.count()) {
        for x in row.items(0..at.region_columns) {
            let offset = j[at.origin + y * at.pitch + x] - MIDDLE;
            terms[0] += offset;
            terms[1] += offset * offset;
        }
    }
    *sums = row.sum(terms);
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

/// An item's pixels in one row, between the one to their west and the one to their east.
#[kernel_fn]
fn pixels(j: &[f32], at: u32) -> [f32; 6] {
    if COLUMNS == 4 {
        let [a, b, c, d] = j.load::<4>(at);
        [j[at - 1], a, b, c, d, j[at + 4]]
    } else {
        [j[at - 1], j[at], j[at + 1], 0.0, 0.0, 0.0]
    }
}

#[kernel(group_size = ITEMS)]
fn diffuse(
    group: Group,
    j: &[f32],
    sums: &[[f32; 2]],
    next: &mut [f32],
    next_sums: &mut [[f32; 2]],
    at: Layout,
) {
    const SPAN: u32 = ITEMS * COLUMNS - OVERLAP;
    let mut from_west = group.shared::<f32>(HEIGHT * ITEMS);
    let mut terms = group.per_item([0.0f32; 2]);
    for other in group.items(0..group.count()) {
        terms[0] += sums[other][0];
        terms[1] += sums[other][1];
    }
    let (totals, count) = (group.sum(terms), (at.region_rows * at.region_columns) as f32);
    let (offset, mean_square) = (totals[0] / count, totals[1] / count);
    let q0 = (mean_square - offset * offset).max(0.0) / ((MIDDLE + offset) * (MIDDLE + offset));

    let mut next_terms = group.per_item([0.0f32; 2]);
    let across = at.columns.div_ceil(SPAN);
    let mut values = group.per_item([0.0f32; HEIGHT * COLUMNS]);
    for tile in (group.index()..across * at.rows.div_ceil(HEIGHT)).step_by(group.count()) {
        let (left, top) = (tile % across * SPAN, tile / across * HEIGHT);
        let width = SPAN.min(at.columns - left);
        let mut rows = [0u32; 11];
        #[unroll]
        for y in 0..11 {
            rows[y] = at.origin + ((top + y).clamp(1, at.rows) - 1) * at.pitch + left;
        }
        for item in group.items() {
            let x = item * COLUMNS;
            if x >= width + COLUMNS {
                continue;
            }
            // All the loads come first, since a GPU moves none across a division.
            let mut near = [[0.0f32; 6]; 11];
            #[unroll]
            for y in 0..11 {
                if y < HEIGHT + 3 {
                    near[y] = pixels(j, rows[y] + x);
                }
            }
            #[unroll]
            for y in 0..9 {
                #[unroll]
                for k in 0..4 {
                    if y <= HEIGHT && k < COLUMNS {
                        let (here, column) = (near[y + 1][k + 1], left + x + k);
                        let west = if column > 0 && column < at.columns {
                            near[y + 1][k] - here
                        } else {
                            0.0
                        };
                        let east =
                            if column + 1 < at.columns { near[y + 1][k + 2] - here } else { 0.0 };
                        let (north, south) = (near[y][k + 1] - here, near[y + 2][k + 1] - here);
                        let rate =
                            at.quarter_lambda * coefficient(here, north, south, west, east, q0);
                        // What flows in from the north and the west is what those neighbours lose.
                        if y > 0 {
                            values[(y - 1) * COLUMNS + k] -= rate * north;
                        }
                        if y < HEIGHT {
                            values[y * COLUMNS + k] = here + (rate * north + rate * west);
                            if k == 0 {
                                from_west[y * ITEMS + item] = rate * west;
                            } else {
                                values[y * COLUMNS + k - 1] -= rate * west;
                            }
                        }
                    }
                }
            }
        }
        group.barrier();
        #[unroll]
        for y in 0..8 {
            if y < HEIGHT {
                let kept = if top + y < at.rows { width } else { 0 };
                let counted = if top + y < at.region_rows {
                    at.region_columns.saturating_sub(left).min(kept)
                } else {
                    0
                };
                for item in group.items() {
                    let (x, mut own) = (item * COLUMNS, [0.0f32; 4]);
                    #[unroll]
                    for k in 0..4 {
                        own[k] = values[y * COLUMNS + k % COLUMNS];
                    }
                    if x < kept {
                        own[COLUMNS - 1] -= from_west[y * ITEMS + item + 1];
                        if COLUMNS == 4 {
                            next.store(rows[y + 1] + x, own);
                        } else {
                            next[rows[y + 1] + x] = own[0];
                        }
                    }
                    #[unroll]
                    for k in 0..4 {
                        if k < COLUMNS {
                            let offset = if x + k < counted { own[k] - MIDDLE } else { 0.0 };
                            next_terms[0] += offset;
                            next_terms[1] += offset * offset;
                        }
                    }
                }
            }
        }
        group.barrier();
    }
    let totals = group.sum(next_terms);
    for _ in group.items(0..1) {
        next_sums[group.index()] = totals;
    }
}

pub struct Diffusion<'a> {
    problem: &'a Srad,
    layout: Layout,
    /// Variant 1's levels or variant 2's J, between guards.
    given: Buffer<f32>,
    /// The latest J and its sums, and room for the next.
    images: [Buffer<f32>; 2],
    sums: [Buffer<[f32; 2]>; 2],
    pixels: Buffer<u8>,
}

impl<'a> Diffusion<'a> {
    pub fn new(problem: &'a Srad, device: &Device) -> Result<Self> {
        let (rows, columns) = (problem.rows as u32, problem.columns as u32);
        let wanted = device.capabilities().compute_units * 4;
        let tiles = columns.div_ceil(ITEMS.on(device) * COLUMNS.on(device) - OVERLAP)
            * rows.div_ceil(HEIGHT.on(device));
        let groups = wanted.min(tiles) as usize;
        let [region_rows, region_columns] = problem.region().map(|side| side as u32);
        let (origin, quarter_lambda) = (32, problem.lambda / 4.0);
        let pitch = columns.next_multiple_of(COLUMNS.on(device));
        let layout =
            Layout { rows, columns, pitch, origin, region_rows, region_columns, quarter_lambda };

        let count = problem.rows * pitch as usize;
        let length = origin as usize + count + 8;
        let mut given = device.zeros(length)?;
        let (image, rect) = (
            given.slice_mut(origin as usize..)?,
            Rect::rows(problem.columns, problem.rows, problem.columns, pitch as usize),
        );
        if problem.is_first_variant {
            device.queue().copy_rect(&problem.levels, image, rect)?;
        } else {
            device.queue().copy_rect(
                &Vec::from_iter(problem.levels.iter().map(|it| it.exp())),
                image,
                rect,
            )?;
        }
        Ok(Self {
            problem,
            layout,
            given,
            images: [device.zeros(length)?, device.zeros(length)?],
            sums: [device.zeros(groups)?, device.zeros(groups)?],
            pixels: device.zeros(if problem.is_first_variant { count } else { 0 })?,
        })
    }

    fn image(&self) -> std::ops::Range<usize> {
        self.layout.origin as usize
            ..self.layout.origin as usize + self.problem.rows * self.layout.pitch as usize
    }
}

impl Launches for Diffusion<'_> {
    fn enqueue(&mut self, queue: &Queue) -> Result<()> {
        let (image, groups) = (self.image(), self.sums[0].len());
        let Srad { is_first_variant, steps, .. } = *self.problem;
        if is_first_variant {
            expose::launch(
                queue,
                image.len(),
                self.given.slice(image.clone())?,
                self.images[0].slice_mut(image.clone())?,
            )?;
        } else if steps == 0 {
            queue.copy(&self.given, &mut self.images[0])?;
        }
        for step in 0..steps {
            let ([latest, next], [sums, next_sums]) = (&mut self.images, &mut self.sums);
            let j = if step == 0 && !is_first_variant { &self.given } else { &*latest };
            if step == 0 {
                measure::launch(queue, groups, j, &mut *sums, self.layout)?;
            }
            // SAFETY: the guards cover a pixel before the image and eight after it, rows are aligned,
            // there is a pair of sums for each group, and groups take different tiles.
            unsafe { diffuse::launch(queue, groups, j, &*sums, next, next_sums, self.layout)? };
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
        let [rows, columns] = shape;
        let (queue, rect) = (
            self.pixels.device().queue(),
            Rect::rows(columns, rows, self.layout.pitch as usize, columns),
        );
        let mut j = vec![0.0; rows * columns];
        queue.copy_rect(self.images[0].slice(self.image())?, &mut j, rect)?;
        let outputs = Outputs::new().with_shape("j", &shape, j);
        if self.pixels.is_empty() {
            return Ok(outputs);
        }
        let mut pixels = vec![0; rows * columns];
        queue.copy_rect(&self.pixels, &mut pixels, rect)?;
        Ok(outputs.with_shape("pixels", &shape, pixels))
    }
}
