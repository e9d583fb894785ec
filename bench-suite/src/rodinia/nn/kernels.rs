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

/// Keeps the `k` nearest of a tile's candidates, as the bits of their squared distance above their
/// record's number. The last round, which has one tile, takes the root.
///
/// In the first round the candidates are the bits of the records' places; in later ones, those that
/// were kept. An item holds `RUN` of them.
#[kernel(group_size = ITEMS)]
pub fn keep_nearest<const IS_FIRST: bool, const RUN: usize>(
    row: Row,
    candidates: &[u64],
    target: [f32; 2],
    kept: &mut [u64],
) {
    let (first, count) = (row.index() * ITEMS * RUN, candidates.len());
    let mut squares = row.per_item([0; RUN]);
    // Each item's nearest, and the turn in which it came.
    let mut least = row.per_item(u32::MAX);
    let mut when = row.per_item(0u32);
    #[unroll]
    for turn in 0..RUN {
        for item in row.items() {
            let i = first + turn * ITEMS + item;
            let bits = if i < count { candidates[i] } else { 0 };
            let (low, high) = (bits as u32, (bits >> 32) as u32);
            let place = [f32::from_bits(low), f32::from_bits(high)];
            let square = if IS_FIRST { squared_distance(place, target).to_bits() } else { high };
            squares[turn] = if i < count { square } else { u32::MAX };
            when = if squares[turn] < least { turn } else { when };
            least = least.min(squares[turn]);
        }
    }
    // Its place in the list goes below it, so that no two are equal.
    let mut best = row.per_item(0u64);
    for item in row.items() {
        best = (least as u64) << 32 | (first + when * ITEMS + item) as u64;
    }
    for rank in 0..kept.len() {
        let nearest = row.min(best);
        for at in row.items(rank..rank + 1) {
            let (square, i) = ((nearest >> 32) as u32, (nearest as u32).min(count - 1));
            let far =
                if row.count() == 1 { f32::from_bits(square).sqrt().to_bits() } else { square };
            let record = if IS_FIRST { i } else { candidates[i] as u32 };
            kept[at] = (far as u64) << 32 | record as u64;
        }
        for item in row.items() {
            if best != nearest {
                continue;
            }
            let taken = when;
            least = u32::MAX;
            #[unroll]
            for turn in 0..RUN {
                squares[turn] = if turn == taken { u32::MAX } else { squares[turn] };
                when = if squares[turn] < least { turn } else { when };
                least = least.min(squares[turn]);
            }
            best = (least as u64) << 32 | (first + when * ITEMS + item) as u64;
        }
    }
}
