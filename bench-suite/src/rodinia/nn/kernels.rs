use xpu::prelude::*;

pub const ITEMS: PerDevice = PerDevice::with(256, |it| it.max_group_size.min(256));

#[kernel_fn]
fn squared_distance(place: [f32; 2], target: [f32; 2]) -> f32 {
    let (north, east) = (place[0] - target[0], place[1] - target[1]);
    north * north + east * east
}

/// Every record's distance and number, ready to be sorted.
#[kernel]
pub fn measure(item: Item, place: &[f32; 2], target: [f32; 2], far: &mut f32, record: &mut u32) {
    *far = squared_distance(*place, target).sqrt();
    *record = item.index();
}

/// Keeps the `k` nearest of a tile's candidates, as their distance's bits and their record's number.
///
/// In the first round the candidates are the records' places; in later ones, those that were kept.
/// An item holds `RUN` of them.
#[kernel(group_size = ITEMS)]
pub fn keep_nearest<const IS_FIRST: bool, const RUN: usize>(
    group: Group,
    candidates: &[u32],
    kept: &mut [u32],
    target: [f32; 2],
    k: u32,
) {
    let (first, count) = (group.index() * ITEMS * RUN, candidates.len() / 2);
    let mut distances = group.per_item([0; RUN]);
    // Each item's nearest, with its place in the list below it so that no two are equal.
    let mut best = group.per_item(u64::MAX);
    // A square root has a branch on a GPU, which loads do not pass, so they all come first.
    #[unroll]
    for turn in 0..RUN {
        for item in group.items() {
            let [a, b] = candidates.load::<2>(2 * (first + turn * ITEMS + item).min(count - 1));
            let place = [f32::from_bits(a), f32::from_bits(b)];
            distances[turn] = if IS_FIRST { squared_distance(place, target).to_bits() } else { a };
        }
    }
    #[unroll]
    for turn in 0..RUN {
        for item in group.items() {
            let (i, loaded) = (first + turn * ITEMS + item, distances[turn]);
            let far = if IS_FIRST { f32::from_bits(loaded).sqrt().to_bits() } else { loaded };
            distances[turn] = if i < count { far } else { u32::MAX };
            best = best.min((distances[turn] as u64) << 32 | i as u64);
        }
    }
    for rank in 0..k {
        let nearest = group.min(best);
        for item in group.items() {
            if best != nearest {
                continue;
            }
            let i = (nearest as u32).min(count - 1);
            let record = if IS_FIRST { i } else { candidates[2 * i + 1] };
            kept.store(2 * (group.index() * k + rank), [(nearest >> 32) as u32, record]);
            best = u64::MAX;
            #[unroll]
            for turn in 0..RUN {
                let key = (distances[turn] as u64) << 32 | (first + turn * ITEMS + item) as u64;
                best = if key > nearest { best.min(key) } else { best };
            }
        }
    }
}
