use xpu::kernel::prefetch;
use xpu::prelude::*;

/// Points in a tile, one for each item.
pub const TILE: PerDevice = PerDevice::with(64, |it| it.max_group_size.min(128));
/// Points whose gains or coordinates one row adds up.
pub const SHARE: PerDevice = PerDevice::new(4096, 4096);
/// Centres to which one pass over the points finds the distances.
pub const BATCH: usize = 12;
/// The dimensions that a processor is asked to fetch ahead, since it does not follow masked loads.
const AHEAD: PerDevice = PerDevice::new(32, 0);
/// Centres whose savings one pass over a share adds up.
const SLOTS: u32 = 24;
const ITEMS: PerDevice = PerDevice::with(16, |it| it.max_group_size.min(128));

/// Each point's weighted, squared distance to each of the first `N` of `centres`, in a row for each.
///
/// Every `N` adds in the same order, so a point's cost at its own centre is the same number each time.
#[kernel(group_size = TILE)]
pub fn measure<const N: usize>(
    row: Row,
    points: &[f32],
    tiles: &[f32],
    weights: &[f32],
    centres: [u32; BATCH],
    costs: StridedMut<f32, 2>,
) {
    let dimensions = points.len() / weights.len();
    let mut sums = row.per_item([0.0f32; N]);
    for dimension in 0..dimensions {
        let start = (row.index() * dimensions + dimension) * TILE;
        if AHEAD > 0 {
            prefetch(tiles, start + AHEAD * TILE, TILE);
        }
        let mut centre = [0.0f32; N];
        #[unroll]
        for k in 0..N {
            centre[k] = points[centres[k] * dimensions + dimension];
        }
        let values = &tiles[start..start + TILE];
        for item in row.items() {
            let value = values[item];
            #[unroll]
            for k in 0..12 {
                if k < N {
                    sums[k % N] += (value - centre[k % N]) * (value - centre[k % N]);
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
#[kernel(group_size = ITEMS)]
pub fn tally(row: Row, offers: &[f32], costs: &[f32], centres: &[u32], savings: &mut [f32]) {
    let offers = &offers[row.y() * costs.len()..(row.y() + 1) * costs.len()];
    let (start, movers) = (row.x() * SHARE, savings.len() - 1);
    for first in (0..savings.len()).step_by(SLOTS) {
        let mut sums = row.per_item([0.0f32; SLOTS]);
        for round in (start..costs.len().min(start + SHARE)).step_by(ITEMS) {
            let mut saving = row.per_item(0.0f32);
            let mut centre = row.per_item(0u32);
            for point in row.items(round..costs.len().min(round + ITEMS)) {
                saving = costs[point] - offers[point];
                centre = centres[point];
            }
            let mut account = row.per_item(0u32);
            for _ in row.items() {
                account = if saving > 0.0 { movers } else { centre } - first;
            }
            #[unroll]
            for slot in 0..24 {
                for _ in row.items() {
                    sums[slot] += if account == slot { saving } else { 0.0 };
                }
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
    let (first, dimensions) = (row.x() * SHARE, sums.len());
    for start in (0..dimensions).step_by(DIMENSIONS) {
        let end = dimensions.min(start + DIMENSIONS);
        let mut sum = row.per_item(0.0f32);
        for point in first..centres.len().min(first + SHARE) {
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
