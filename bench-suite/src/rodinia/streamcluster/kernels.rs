use xpu::kernel::prefetch;
use xpu::prelude::*;

/// Points in a tile, one for each item.
pub const TILE: PerDevice = PerDevice::with(64, |it| it.max_group_size.min(128));
/// Points whose gains one row adds up.
pub const SHARE: u32 = 4096;
/// Points among which one row looks for a centre's own, one after another.
pub const MEMBERS: PerDevice = PerDevice::new(4096, 1024);
/// Centres to which one pass over the points finds the distances.
pub const BATCH: usize = 12;
/// The dimensions that are loaded together.
pub const PART: usize = 8;
/// The dimensions that a processor is asked to fetch ahead, since it does not follow masked loads.
const AHEAD: PerDevice = PerDevice::new(32, 0);
/// Centres whose savings one pass over a share adds up.
const SLOTS: u32 = 24;
/// The points that an item of that pass loads together.
const HELD: PerDevice = PerDevice::new(1, 4);
const ITEMS: PerDevice = PerDevice::with(16, |it| it.max_group_size.min(128));

/// Some dimensions of one point.
#[kernel_struct(wide)]
pub struct Part {
    of: [f32; PART],
}

/// Item `(k, part)` copies that part of the `k`th of `centres`, with zeros past its last dimension.
#[kernel]
pub fn pick(item: Item, points: &[f32], dimensions: u32, centres: [u32; BATCH], part: &mut Part) {
    for k in 0..PART {
        let dimension = item.y() * PART + k;
        let exists = dimension < dimensions;
        part.of[k] = if exists { points[centres[item.x()] * dimensions + dimension] } else { 0.0 };
    }
}

/// Each point's weighted, squared distance to each of `N` picked centres, in a row for each.
///
/// Every `N` adds in the same order, so a point's cost at its own centre is the same number each time.
#[kernel(group_size = TILE, resident_groups = 8)]
pub fn measure<const N: usize>(
    row: Row,
    tiles: &[f32],
    weights: &[f32],
    centres: &[[Part; N]],
    costs: StridedMut<f32, 2>,
) {
    let mut sums = row.per_item([0.0f32; N]);
    for part in 0..centres.len() {
        let start = (row.index() * centres.len() + part) * PART * TILE;
        if AHEAD > 0 {
            prefetch(tiles, start + AHEAD * TILE, PART * TILE);
        }
        let values = &tiles[start..start + PART * TILE];
        let mut own = row.per_item([0.0f32; PART]);
        for item in row.items() {
            #[unroll]
            for dimension in 0..8 {
                own[dimension] = values[dimension * TILE + item];
            }
        }
        #[unroll]
        for k in 0..N {
            let centre = centres[part][k];
            for _ in row.items() {
                #[unroll]
                for dimension in 0..8 {
                    let apart = own[dimension] - centre.of[dimension];
                    sums[k] += apart * apart;
                }
            }
        }
    }
    #[unroll]
    for k in 0..N {
        for point in row.items(costs.range(1)) {
            costs[[k, point]] = sums[k] * weights[point];
        }
    }
}

/// Gives the centre in `slot` the points that it `offers` less, and those of the centres that close.
#[kernel]
pub fn open(
    _item: Item,
    offer: &f32,
    closing: &[u32],
    slot: u32,
    cost: &mut f32,
    centre: &mut u32,
) {
    if *offer < *cost || closing[*centre] == 1 {
        *cost = *offer;
        *centre = slot;
    }
}

/// For one share of the points (`x`) and one candidate (`y`): what the points of each centre that
/// would stay would save at the candidate, which is negative, and last what those that move would.
#[kernel(group_size = ITEMS, resident_groups = 8)]
pub fn tally(row: Row, offers: &[f32], costs: &[f32], centres: &[u32], savings: &mut [f32]) {
    let offers = &offers[row.y() * costs.len()..(row.y() + 1) * costs.len()];
    let (start, movers) = (row.x() * SHARE, savings.len() - 1);
    let end = costs.len().min(start + SHARE);
    for first in (0..savings.len()).step_by(SLOTS) {
        // Each item has its own sum for each slot, and one for all the other slots.
        let accounts = row.shared::<Atomic<f32>>((SLOTS + 1) * ITEMS);
        for round in (start..end).step_by(HELD * ITEMS) {
            let mut saving = row.per_item([0.0f32; HELD]);
            let mut centre = row.per_item([0u32; HELD]);
            #[unroll]
            for k in 0..HELD {
                for point in row.items(round + k * ITEMS..end.min(round + (k + 1) * ITEMS)) {
                    saving[k] = costs[point] - offers[point];
                    centre[k] = centres[point];
                }
            }
            #[unroll]
            for k in 0..HELD {
                for item in row.items() {
                    let slot = if saving[k] > 0.0 { movers } else { centre[k] } - first;
                    let at = slot.min(SLOTS) * ITEMS + item;
                    accounts[at].atomic_store(accounts[at].atomic_load() + saving[k]);
                }
            }
        }
        let mut sums = row.per_item([0.0f32; SLOTS]);
        #[unroll]
        for slot in 0..SLOTS {
            for item in row.items() {
                sums[slot] = accounts[slot * ITEMS + item].atomic_load();
            }
        }
        let totals = row.sum(sums);
        for slot in row.items(first..savings.len().min(first + SLOTS)) {
            savings[slot] = totals[slot - first];
        }
    }
}

/// For one share of the points (`x`) and one centre (`y`): the weighted sum of its points.
#[kernel(group_size = DIMENSIONS)]
pub fn add_up(row: Row, points: &[f32], weights: &[f32], centres: &[u32], sums: &mut [f32]) {
    let (first, dimensions) = (row.x() * MEMBERS, sums.len());
    for start in (0..dimensions).step_by(DIMENSIONS) {
        let end = dimensions.min(start + DIMENSIONS);
        let mut sum = row.per_item(0.0f32);
        for point in first..centres.len().min(first + MEMBERS) {
            if centres[point] == row.y() {
                let weight = weights[point];
                for dimension in row.items(start..end) {
                    sum += weight * points[point * dimensions + dimension];
                }
            }
        }
        for dimension in row.items(start..end) {
            sums[dimension] = sum;
        }
    }
}

const DIMENSIONS: PerDevice = PerDevice::with(256, |it| it.max_group_size.min(256));
