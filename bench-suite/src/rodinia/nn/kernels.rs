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

/// Keeps the `k` nearest of a tile's candidates, as the bits of their squared distance and their
/// record's number. The last round, which has one tile, takes the root.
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
    let mut squares = group.per_item([0; RUN]);
    // Each item's nearest, and the turn in which it came.
    let mut least = group.per_item(u32::MAX);
    let mut when = group.per_item(0u32);
    #[unroll]
    for turn in 0..RUN {
        for item in group.items() {
            let i = first + turn * ITEMS + item;
            let [a, b] = candidates.load::<2>(2 * i.min(count - 1));
            let place = [f32::from_bits(a), f32::from_bits(b)];
            let square = if IS_FIRST { squared_distance(place, target).to_bits() } else { a };
            squares[turn] = if i < count { square } else { u32::MAX };
            when = if squares[turn] < least { turn } else { when };
            least = least.min(squares[turn]);
        }
    }
    // Its place in the list goes below it, so that no two are equal.
    let mut best = group.per_item(0u64);
    for item in group.items() {
        best = (least as u64) << 32 | (first + when * ITEMS + item) as u64;
    }
    for rank in 0..k {
        let nearest = group.min(best);
        for _ in group.items(0..1) {
            let (square, i) = ((nearest >> 32) as u32, (nearest as u32).min(count - 1));
            let is_last = count <= ITEMS * RUN;
            let far = if is_last { f32::from_bits(square).sqrt().to_bits() } else { square };
            let record = if IS_FIRST { i } else { candidates[2 * i + 1] };
            kept.store(2 * (group.index() * k + rank), [far, record]);
        }
        for item in group.items() {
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
