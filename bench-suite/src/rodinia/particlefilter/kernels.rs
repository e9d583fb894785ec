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
}

#[kernel_fn]
fn uniform<T: Float>(state: &mut i32) -> T {
    *state = (*state * 1_103_515_245 + 12_345) % i32::MAX;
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
    while left > 1 {
        let half = left / 2;
        low += if cumulative[low + half - 1] < wanted { half } else { 0 };
        left -= half;
    }
    low
}

/// Draws each particle from those of the last frame, moves it, and sums the pixels under its disc.
///
/// `places` are all the `x`, then all the `y`. `brightest` and `offsets` have an entry for each frame.
#[kernel(group_size = TILE)]
pub fn advance<T: Float>(
    group: Group,
    video: &[i16],
    cumulative: &[T],
    old_places: &[T],
    places: &mut [T],
    states: &mut [i32],
    brightness: &mut [i32],
    brightest: &mut [i32],
    offsets: &mut [T],
    step: Step,
) {
    let (count, first) = (states.len(), group.index() * TILE);
    let end = count.min(first + TILE);
    let mut x = group.per_item((step.width / 2) as T);
    let mut y = group.per_item((step.height / 2) as T);
    if step.frame > 1 {
        let spacing = cumulative[count - 1] / count as T;
        for i in group.items(first..end) {
            let parent = first_reaching(cumulative, (offsets[step.frame - 1] + i as T) * spacing);
            x = old_places[parent];
            y = old_places[count + parent];
        }
    }
    for i in group.items(first..end) {
        let mut state = states[i];
        x += 1 as T + 5 as T * normal::<T>(&mut state);
        y += -2 as T + 2 as T * normal::<T>(&mut state);
        states[i] = state;
        places[i] = x;
        places[count + i] = y;
    }
    if first == 0 {
        for _ in group.items(0..1) {
            let mut state = states[0];
            offsets[step.frame] = uniform(&mut state);
            states[0] = state;
        }
    }
    let mut sum = group.per_item(i32::MIN);
    for i in group.items(first..end) {
        let centre = (x as i32 * step.height + y as i32) * step.frames + step.frame;
        let mut total = 0;
        #[unroll]
        for column in 0..9 {
            #[unroll]
            for row in 0..9 {
                if (row - 4).abs() <= REACH[column] {
                    let at = (centre + ((column - 4) * step.height + row - 4) * step.frames).abs()
                        as u32;
                    total += video[if at < video.len() { at } else { 0 }] as i32;
                }
            }
        }
        brightness[i] = total;
        sum = total;
    }
    let most = group.max(sum);
    for _ in group.items(0..1) {
        brightest[step.frame].atomic_max(most);
    }
}

/// Weighs each particle against the best, and sums each tile's weights and weighted places.
#[kernel(group_size = TILE)]
pub fn weigh<T: Float>(
    group: Group,
    places: &[T],
    brightness: &[i32],
    brightest: &[i32],
    weights: &mut [T],
    sums: &mut [[T; 3]],
    frame: u32,
) {
    let (count, first) = (weights.len(), group.index() * TILE);
    let mut terms = group.per_item([0 as T; 3]);
    for i in group.items(first..count.min(first + TILE)) {
        let weight = (SLOPE as T * (brightness[i] - brightest[frame]) as T).exp();
        weights[i] = weight;
        terms[0] = weight;
        terms[1] = weight * places[i];
        terms[2] = weight * places[count + i];
    }
    let totals = [group.sum(terms[0]), group.sum(terms[1]), group.sum(terms[2])];
    for _ in group.items(0..1) {
        sums[(frame - 1) * group.count() + group.index()] = totals;
    }
}

/// Each frame's weighted mean place, from its tiles' sums: all the `x`, then all the `y`.
#[kernel(group_size = TILE)]
pub fn estimate<T: Float>(group: Group, sums: &[[T; 3]], estimates: &mut [T]) {
    let tiles = sums.len() / group.count();
    let mut terms = group.per_item([0 as T; 3]);
    for tile in group.items(group.index() * tiles..(group.index() + 1) * tiles) {
        #[unroll]
        for part in 0..3 {
            terms[part] += sums[tile][part];
        }
    }
    let (weight, x, y) = (group.sum(terms[0]), group.sum(terms[1]), group.sum(terms[2]));
    for _ in group.items(0..1) {
        estimates[group.index()] = x / weight;
        estimates[group.count() + group.index()] = y / weight;
    }
}
