//! Each group keeps, for its share of the points, every cluster's sums. Only points that change
//! cluster touch them, and they are held in two floats so that those changes leave no drift.

use xpu::prelude::*;

/// Points in a tile, one for each item.
pub const TILE: PerDevice = PerDevice::with(128, |it| it.max_group_size.min(256));
/// Centres whose distances an item holds at once.
pub const CENTRES_AT_ONCE: u32 = 8;

#[kernel_struct]
pub struct Shape {
    pub points: u32,
    pub features: u32,
    /// `features`, rounded up to an even number.
    pub padded_features: u32,
    pub clusters: u32,
    /// `clusters`, rounded up to a multiple of [`CENTRES_AT_ONCE`].
    pub padded_clusters: u32,
    /// Groups that share the points.
    pub shares: u32,
}

/// Copies a tile of points so that the values of each pair of features are adjacent.
#[kernel(group_size = TILE)]
pub fn transpose(group: Group, points: &[f32], tiles: &mut [f32], shape: Shape) {
    let first = group.index() * TILE;
    let count = TILE.min(shape.points - first);
    for feature in (0..shape.padded_features).step_by(2) {
        for item in group.items() {
            let at = (first + item.min(count - 1)) * shape.features + feature;
            let pair =
                [points[at], if feature + 1 < shape.features { points[at + 1] } else { 0.0 }];
            tiles.store(first * shape.padded_features + feature * TILE + 2 * item, pair);
        }
    }
}

/// The first centres are the first points. Centres are stored feature by feature.
#[kernel]
pub fn first_centres(item: Item, points: &[f32], shape: Shape, centre: &mut f32) {
    let exists = item.x() < shape.clusters && item.y() < shape.features;
    *centre = if exists { points[item.x() * shape.features + item.y()] } else { 0.0 };
}

/// Adds to a sum that is kept as `sums[at] + sums[at + apart]`, losing almost nothing to rounding.
#[kernel_fn]
fn accumulate(sums: &mut [f32], at: u32, apart: u32, value: f32) {
    let old = sums[at];
    let new = old + value;
    let added = new - old;
    let lost = sums[at + apart] + ((old - (new - added)) + (value - added));
    let rounded = new + lost;
    sums[at] = rounded;
    sums[at + apart] = lost - (rounded - new);
}

/// Moves each point to its nearest centre, unless the pass before moved none.
///
/// `changed` has the last even and the last odd pass, from 1, in which a point moved.
/// `membership` fills whole tiles, and is -1 for what is not yet, or never, in a cluster.
/// For each share and cluster `sums` has two rows, of the features and then the count of points.
#[kernel(group_size = TILE)]
pub fn assign(
    group: Group,
    points: &[f32],
    tiles: &[f32],
    centres: &[f32],
    membership: &mut [i32],
    sums: &mut [f32],
    changed: &mut [u32],
    shape: Shape,
    pass: u32,
) {
    if changed[(pass - 1) % 2] != pass - 1 {
        return;
    }
    let (row, tile_count) = (shape.features + 1, shape.points.div_ceil(TILE));
    let own_sums = group.index() * shape.clusters * 2 * row;
    // For each point that moves: its place in the tile, its old cluster and its new one.
    let mut moves = group.shared::<[i32; 3]>(TILE);
    let mut any_moved = false;

    let tiles_each = tile_count.div_ceil(shape.shares);
    for tile in group.index() * tiles_each..tile_count.min((group.index() + 1) * tiles_each) {
        let first = tile * TILE;
        let mut least = group.per_item(f32::INFINITY);
        let mut nearest = group.per_item(0);
        for batch in (0..shape.clusters).step_by(CENTRES_AT_ONCE) {
            let mut distances = group.per_item([0.0f32; CENTRES_AT_ONCE]);
            for feature in (0..shape.padded_features).step_by(2) {
                let at = first * shape.padded_features + feature * TILE;
                let even = centres.load::<8>(feature * shape.padded_clusters + batch);
                let odd = centres.load::<8>((feature + 1) * shape.padded_clusters + batch);
                for item in group.items() {
                    let [x, y] = tiles.load::<2>(at + 2 * item);
                    #[unroll]
                    for k in 0..8 {
                        let (dx, dy) = (x - even[k], y - odd[k]);
                        distances[k] = distances[k] + dx * dx + dy * dy;
                    }
                }
            }
            for _ in group.items() {
                #[unroll]
                for k in 0..8 {
                    if distances[k] < least && batch + k < shape.clusters {
                        least = distances[k];
                        nearest = (batch + k) as i32;
                    }
                }
            }
        }

        let mut old = group.per_item(0);
        for item in group.items() {
            old = membership[first + item];
            nearest |= -((first + item >= shape.points) as i32);
        }
        if group.max((old != nearest) as u32) == 0 {
            continue;
        }
        any_moved = true;
        // Moves are listed in order, so that the sums are the same in every run.
        let mut place = group.per_item(0u32);
        for _ in group.items() {
            place = (old != nearest) as u32;
        }
        let move_count = group.exclusive_sum(&mut place);
        for item in group.items() {
            if old != nearest {
                moves[place] = [item as i32, old, nearest];
                membership[first + item] = nearest;
            }
        }
        group.barrier();
        for place in 0..move_count {
            let [item, from, to] = moves[place];
            let point = (first + item as u32) * shape.features;
            if from >= 0 {
                for feature in group.items(0..row) {
                    let value =
                        if feature < shape.features { points[point + feature] } else { 1.0 };
                    accumulate(sums, own_sums + from as u32 * 2 * row + feature, row, -value);
                }
            }
            for feature in group.items(0..row) {
                let value = if feature < shape.features { points[point + feature] } else { 1.0 };
                accumulate(sums, own_sums + to as u32 * 2 * row + feature, row, value);
            }
        }
    }
    if any_moved {
        for _ in group.items(0..1) {
            changed[pass % 2].atomic_store(pass);
        }
    }
}

/// Sets one feature of one centre to its points' mean. An empty cluster keeps its centre.
#[kernel(group_size = AVERAGERS)]
pub fn average(group: Group, sums: &[f32], old: &[f32], centres: &mut [f32], shape: Shape) {
    let (feature, cluster) = (group.index() % shape.features, group.index() / shape.features);
    let row = shape.features + 1;
    let mut sum = group.per_item(0.0f32);
    let mut count = group.per_item(0.0f32);
    for share in group.items(0..shape.shares) {
        let at = (share * shape.clusters + cluster) * 2 * row;
        sum += sums[at + feature];
        count += sums[at + shape.features];
    }
    let (total, members) = (group.sum(sum), group.sum(count));
    for _ in group.items(0..1) {
        let at = feature * shape.padded_clusters + cluster;
        centres[at] = if members > 0.0 { total / members } else { old[at] };
    }
}

const AVERAGERS: PerDevice = PerDevice::with(16, |it| it.max_group_size.min(128));
