use xpu::prelude::*;

/// Points in a tile, one for each item.
pub const TILE: PerDevice = PerDevice::with(64, |it| it.max_group_size.min(128));
/// Points whose gains one group adds up.
pub const SHARE: PerDevice = PerDevice::new(4096, 2048);
/// Centres to which one pass over the points finds the distances.
pub const BATCH: usize = 12;

#[kernel_struct]
pub struct Shape {
    pub points: u32,
    pub dimensions: u32,
}

/// Copies a tile of points so that each dimension's values are adjacent.
#[kernel(group_size = TILE)]
pub fn transpose(group: Group, points: &[f32], tiles: &mut [f32], shape: Shape) {
    let first = group.index() * TILE;
    for dimension in 0..shape.dimensions {
        for item in group.items() {
            let point = (first + item).min(shape.points - 1);
            tiles[first * shape.dimensions + dimension * TILE + item] =
                points[point * shape.dimensions + dimension];
        }
    }
}

/// Each point's weighted, squared distance to each of the first `N` of `centres`, in a row for each.
///
/// Every `N` adds in the same order, so a point's cost at its own centre is the same number each time.
#[kernel(group_size = TILE)]
pub fn measure<const N: usize>(
    group: Group,
    points: &[f32],
    tiles: &[f32],
    weights: &[f32],
    costs: &mut [f32],
    centres: [u32; BATCH],
    shape: Shape,
) {
    let first = group.index() * TILE;
    let mut sums = group.per_item([0.0f32; N]);
    for dimension in 0..shape.dimensions {
        #[unroll]
        for k in 0..N {
            let centre = points[centres[k] * shape.dimensions + dimension];
            for item in group.items() {
                let apart = tiles[first * shape.dimensions + dimension * TILE + item] - centre;
                sums[k] += apart * apart;
            }
        }
    }
    #[unroll]
    for k in 0..N {
        for point in group.items(first..shape.points.min(first + TILE)) {
            costs[k * shape.points + point] = sums[k] * weights[point];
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
#[kernel]
pub fn tally(
    group: Group,
    offers: &[f32],
    costs: &[f32],
    centres: &[u32],
    savings: &mut [f32],
    slots: u32,
) {
    let first = group.x() * SHARE;
    let count = SHARE.min(costs.len() - first);
    let mut saved = group.shared::<f32>(SHARE);
    let mut account = group.shared::<u32>(SHARE);
    for i in group.items(0..count) {
        let saving = costs[first + i] - offers[group.y() * costs.len() + first + i];
        saved[i] = saving;
        account[i] = centres[first + i].max((saving > 0.0) as u32 * slots);
    }
    for slot in 0..=slots {
        let mut sum = group.per_item(0.0f32);
        for i in group.items(0..count) {
            sum += saved[i] * (account[i] == slot) as u32 as f32;
        }
        let total = group.sum(sum);
        for _ in group.items(0..1) {
            savings[(group.y() * (slots + 1) + slot) * costs.len().div_ceil(SHARE) + group.x()] =
                total;
        }
    }
}

/// For one share of the points (`x`) and one centre (`y`): the weighted sum of its points.
#[kernel]
pub fn add_up(
    group: Group,
    points: &[f32],
    weights: &[f32],
    centres: &[u32],
    sums: &mut [f32],
    shape: Shape,
) {
    let first = group.x() * SHARE;
    for start in (0..shape.dimensions).step_by(group.size()) {
        let end = shape.dimensions.min(start + group.size());
        let mut sum = group.per_item(0.0f32);
        for point in first..shape.points.min(first + SHARE) {
            if centres[point] == group.y() {
                for dimension in group.items(start..end) {
                    sum += weights[point] * points[point * shape.dimensions + dimension];
                }
            }
        }
        for dimension in group.items(start..end) {
            sums[group.index() * shape.dimensions + dimension] = sum;
        }
    }
}
