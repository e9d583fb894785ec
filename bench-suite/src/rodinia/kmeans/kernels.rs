//! Each share of the points has its own sums for every cluster. Only points that change cluster
//! touch them, and they are held in two floats so that those changes leave no drift.

use xpu::kernel::prefetch;
use xpu::prelude::*;

const ITEMS: PerDevice = PerDevice::with(128, |it| it.max_group_size.min(128));
/// The points of an item, which all meet each centre that it loads.
const POINTS: PerDevice = PerDevice::new(1, 4);
/// The blocks of centres whose distances an item can hold at once.
pub const MOST_BLOCKS: PerDevice = PerDevice::new(1, 2);
pub const BLOCK: usize = 8;
/// The features that a processor is asked to fetch ahead, since it does not follow masked loads.
const AHEAD: PerDevice = PerDevice::new(16, 0);
/// Points whose moves are looked for together, as the bits of a word.
const LANES: PerDevice = PerDevice::with(64, |it| it.max_group_size.min(64));

/// The items that add up the parts of one sum.
const PARTS: PerDevice = PerDevice::with(1, |it| it.max_group_size.min(64));

/// The points in a tile.
pub fn tile(device: &Device) -> usize {
    (ITEMS.on(device) * POINTS.on(device)) as usize
}

/// One feature of some centres.
#[kernel_struct(wide)]
pub struct Block {
    of: [f32; BLOCK],
}

#[kernel_struct]
pub struct Shape {
    pub points: u32,
    pub features: u32,
    pub clusters: u32,
}

/// The first centres are the first points. Centres are stored feature by feature, padded with zeros.
#[kernel]
pub fn first_centres(item: Item, points: &[f32], shape: Shape, centre: &mut f32) {
    let exists = item.x() < shape.clusters && item.y() < shape.features;
    *centre = if exists { points[item.x() * shape.features + item.y()] } else { 0.0 };
}

/// Finds the nearest centre to each point of a tile, unless the pass before moved none.
#[kernel(group_size = ITEMS, resident_groups = 4)]
pub fn assign<const BLOCKS: usize>(
    row: Row,
    tiles: &[f32],
    centres: &[Block],
    last_moved: &[u32],
    shape: Shape,
    pass: u32,
    membership: &mut [i32],
) {
    const TILE: u32 = ITEMS * POINTS;
    if last_moved[0] != pass - 1 {
        return;
    }
    let features = shape.features.div_ceil(2) * 2;
    let blocks = centres.len() / features;
    let mut least = row.per_item([f32::INFINITY; POINTS]);
    let mut nearest = row.per_item([0; POINTS]);
    for first in (0..blocks).step_by(BLOCKS) {
        let mut distances = row.per_item([0.0f32; MOST_BLOCKS * POINTS * BLOCK]);
        for pair in 0..features / 2 {
            let start = (row.index() * features + 2 * pair) * TILE;
            let values = &tiles[start..start + 2 * TILE];
            if AHEAD > 0 && first == 0 {
                prefetch(tiles, start + AHEAD * TILE, 2 * TILE);
            }
            #[unroll]
            for block in 0..BLOCKS {
                let even = centres[2 * pair * blocks + first + block];
                let odd = centres[(2 * pair + 1) * blocks + first + block];
                #[unroll]
                for point in 0..POINTS {
                    for item in row.items() {
                        let x = values[point * ITEMS + item];
                        let y = values[TILE + point * ITEMS + item];
                        #[unroll]
                        for k in 0..8 {
                            let at = (point * BLOCKS + block) * BLOCK + k;
                            let (dx, dy) = (x - even.of[k], y - odd.of[k]);
                            distances[at] = distances[at] + dx * dx + dy * dy;
                        }
                    }
                }
            }
        }
        #[unroll]
        for point in 0..POINTS {
            #[unroll]
            for k in 0..BLOCKS * BLOCK {
                for _ in row.items() {
                    let distance = distances[point * BLOCKS * BLOCK + k];
                    if distance < least[point] && first * BLOCK + k < shape.clusters {
                        least[point] = distance;
                        nearest[point] = (first * BLOCK + k) as i32;
                    }
                }
            }
        }
    }
    #[unroll]
    for point in 0..POINTS {
        for i in row.items(point * ITEMS..(point + 1) * ITEMS) {
            membership[i] = nearest[point];
        }
    }
}

/// Adds to a sum of two floats, losing almost nothing to rounding.
#[kernel_fn]
fn accumulate(high: f32, low: f32, value: f32) -> (f32, f32) {
    let new = high + value;
    let added = new - high;
    let lost = low + ((high - (new - added)) + (value - added));
    let rounded = new + lost;
    (rounded, lost - (rounded - new))
}

/// Takes each point of a share that has moved from the sums that it was `counted` in to those of its
/// cluster. A cluster's sums are those of its features, and then its count.
#[kernel(group_size = LANES)]
pub fn transfer(
    row: Row,
    points: &[f32],
    membership: &[i32],
    shape: Shape,
    pass: u32,
    counted: &mut [i32],
    high: &mut [f32],
    low: &mut [f32],
    last_moved: &[Atomic<u32>],
) {
    let (start, width) = (row.index() * counted.len(), shape.features + 1);
    let count = counted.len().min(shape.points.saturating_sub(start));
    let mut any_moved = false;
    for first in (0..count).step_by(LANES) {
        let mut old = row.per_item(0);
        let mut bit = row.per_item(0u64);
        for i in row.items(first..count.min(first + LANES)) {
            old = counted[i];
            counted[i] = membership[start + i];
            bit = ((old != membership[start + i]) as u64) << (i - first);
        }
        let mut moved = row.sum(bit);
        any_moved |= moved != 0;
        for _ in 0..moved.count_ones() {
            let lane = moved.trailing_zeros();
            moved &= moved - 1;
            let point = start + first + lane;
            let from = row.max(if bit >> lane == 1 { old } else { -1 });
            for (cluster, sign) in [(from, -1.0f32), (membership[point], 1.0f32)] {
                let base = cluster.max(0) as u32 * width;
                for i in row.items(base..if cluster < 0 { base } else { base + width }) {
                    let is_feature = i - base < shape.features;
                    let value =
                        if is_feature { points[point * shape.features + i - base] } else { 1.0 };
                    let sum = accumulate(high[i], low[i], sign * value);
                    high[i] = sum.0;
                    low[i] = sum.1;
                }
            }
        }
    }
    for _ in row.items(0..any_moved as u32) {
        last_moved[0].atomic_store(pass);
    }
}

/// Adds up the sums of many shares to those of a few parts.
#[kernel]
pub fn gather(item: Item, sums: &[f32], part: &mut f32) {
    *part = sums.iter().skip(item.index()).step_by(item.count()).sum();
}

/// Row `(cluster, feature)` sets a centre to its points' mean. An empty cluster keeps its centre.
#[kernel(group_size = PARTS)]
pub fn average(row: Row, parts: &[f32], shape: Shape, old: &f32, centre: &mut f32) {
    let width = shape.features + 1;
    let exists = row.x() < shape.clusters && row.y() < shape.features;
    let count = if exists { parts.len() / (shape.clusters * width) } else { 0 };
    let mut terms = row.per_item([0.0f32; 2]);
    for part in row.items(0..count) {
        let first = (part * shape.clusters + row.x()) * width;
        terms[0] += parts[first + row.y()];
        terms[1] += parts[first + shape.features];
    }
    let [total, members] = row.sum(terms);
    *centre = if members > 0.0 { total / members } else { *old };
}
