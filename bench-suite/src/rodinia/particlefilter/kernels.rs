use std::f64::consts::TAU;

use xpu::prelude::*;

use super::scene::{BACKGROUND, DISC};

pub const TILE: PerDevice = PerDevice::with(256, |it| it.max_group_size.min(128));

/// How far the disc reaches along `y`, for each `x` from -4 to 4.
const REACH: [i32; 9] = [2, 3, 4, 4, 4, 4, 4, 3, 2];
/// The log-likelihood is linear in the sum of the disc's 69 pixels, with this slope.
const SLOPE: f64 = 2.0 * (DISC - BACKGROUND) as f64 / 50.0 / 69.0;

#[kernel_struct]
pub struct Step {
    pub width: i32,
    pub height: i32,
    pub frames: i32,
    pub frame: i32,
    pub particles: u32,
}

#[kernel_fn]
fn uniform<T: Float>(state: &mut i32) -> T {
    *state = (*state * 1_103_515_245 + 12_345) % i32::MAX;
    unit(*state)
}

#[kernel_fn]
fn unit<T: Float>(state: i32) -> T {
    state.abs().max(1) as T / i32::MAX as T
}

#[kernel_fn]
fn normal<T: Float>(state: &mut i32) -> T {
    (-2 as T * uniform::<T>(state).ln()).sqrt() * (TAU as T * uniform::<T>(state)).cos()
}

/// The first place whose cumulative weight reaches `wanted`, or the last.
#[kernel_fn]
fn first_reaching<T: Float>(cumulative: &[T], wanted: T) -> u32 {
    let (mut low, mut left) = (0, cumulative.len());
    for _ in 0..32 - (left - 1).leading_zeros() {
        let half = left / 2;
        low += if cumulative[low + half - 1] < wanted { half } else { 0 };
        left -= half;
    }
    low
}

/// Draws each particle of a tile from those of the last frame, moves it, and sums the pixels under
/// its disc. The particles that pad the last tile are left out.
///
/// `brightest` and `draws` have an entry for each frame. A draw sets where the next resampling starts.
#[kernel(group_size = TILE)]
pub fn advance<T: Float>(
    row: Row,
    video: &[i16],
    cumulative: &[T],
    old_places: &[[T; 2]],
    step: Step,
    places: &mut [[T; 2]],
    states: &mut [i32],
    brightness: &mut [i32],
    brightest: &[Atomic<i32>],
    draws: &[Atomic<i32>],
) {
    let first = row.index() * TILE;
    let count = TILE.min(step.particles - first);
    let mut x = row.per_item((step.width / 2) as T);
    let mut y = row.per_item((step.height / 2) as T);
    if step.frame > 1 {
        let spacing = cumulative[step.particles - 1] / step.particles as T;
        for i in row.items(0..count) {
            let offset = unit::<T>(draws[step.frame - 1].atomic_load());
            let parent = first_reaching(cumulative, (offset + (first + i) as T) * spacing);
            x = old_places[parent][0];
            y = old_places[parent][1];
        }
    }
    for i in row.items(0..count) {
        let mut state = states[i];
        x += 1 as T + 5 as T * normal::<T>(&mut state);
        y += -2 as T + 2 as T * normal::<T>(&mut state);
        states[i] = state;
        places[i] = [x, y];
    }
    for i in row.items(0..(first == 0) as u32) {
        let mut state = states[i];
        uniform::<T>(&mut state);
        states[i] = state;
        draws[step.frame].atomic_store(state);
    }
    let outside = video[0];
    let mut sum = row.per_item(i32::MIN);
    for i in row.items(0..count) {
        let centre = (x as i32 * step.height + y as i32) * step.frames + step.frame;
        sum = 0;
        #[unroll]
        for across in 0..9 {
            #[unroll]
            for down in 0..9 {
                if (down - 4).abs() <= REACH[across] {
                    let apart = ((across - 4) * step.height + down - 4) * step.frames;
                    let at = (centre + apart).abs() as u32;
                    sum += video.get(at).copied().unwrap_or(outside) as i32;
                }
            }
        }
        brightness[i] = sum;
    }
    let most = row.max(sum);
    for _ in row.items(0..1) {
        brightest[step.frame].atomic_max(most);
    }
}

/// Weighs each particle of a tile against the best, and sums their weights and weighted places.
#[kernel(group_size = TILE)]
pub fn weigh<T: Float>(
    row: Row,
    places: &[[T; 2]],
    brightness: &[i32],
    brightest: &[i32],
    step: Step,
    weights: &mut [T],
    sums: &mut [T; 3],
) {
    let places = row.of(places);
    let brightness = row.of(brightness);
    let mut terms = row.per_item([0 as T; 3]);
    for i in row.items(0..TILE.min(step.particles - row.index() * TILE)) {
        let weight = (SLOPE as T * (brightness[i] - brightest[step.frame]) as T).exp();
        weights[i] = weight;
        terms[0] = weight;
        terms[1] = weight * places[i][0];
        terms[2] = weight * places[i][1];
    }
    *sums = row.sum(terms);
}

/// A frame's weighted mean place, from its tiles' sums.
#[kernel(group_size = TILE)]
pub fn estimate<T: Float>(row: Row, sums: &[[T; 3]], x: &mut T, y: &mut T) {
    let sums = row.of(sums);
    let weight: T = row.items(0..sums.len()).map(|tile| sums[tile][0]).sum();
    *x = row.items(0..sums.len()).map(|tile| sums[tile][1]).sum::<T>() / weight;
    *y = row.items(0..sums.len()).map(|tile| sums[tile][2]).sum::<T>() / weight;
}
