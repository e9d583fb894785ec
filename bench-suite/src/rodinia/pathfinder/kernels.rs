use xpu::prelude::*;

pub const GROUP_SIZE: PerDevice = PerDevice::with(256, |it| it.max_group_size.min(256));
/// Each item has this many adjacent columns, whose cells are the bytes of one word.
pub const COLUMNS: u32 = 8;
/// Rows that are fetched together, so that their loads overlap.
const BATCH: PerDevice = PerDevice::new(1, 8);

/// Cells beyond the edge are too dear for any cheapest path to cross.
pub const WALL: u8 = u8::MAX;
const UNREACHED: i32 = 1 << 30;

/// Extends the cheapest paths through `rows` rows from `first_row`.
///
/// A row spoils one more column at each end of a tile, so tiles overlap by `halo` words.
#[kernel(group_size = GROUP_SIZE)]
pub fn descend(
    group: Group,
    cells: &[u64],
    costs_above: &[i32],
    costs_below: &mut [i32],
    words: u32,
    first_row: u32,
    rows: u32,
    halo: u32,
) {
    const PITCH: u32 = GROUP_SIZE + 2;
    let first_word = group.index() * (GROUP_SIZE - 2 * halo) - halo;
    let mut costs = group.per_item([0; COLUMNS]);
    let mut fetched = group.per_item([0u64; BATCH]);
    // Each item's outer costs, for its neighbours. Rows alternate between two copies.
    let mut leftmost = group.shared::<i32>(2 * PITCH);
    let mut rightmost = group.shared::<i32>(2 * PITCH);

    for copy in group.items(0..2) {
        leftmost[copy * PITCH + PITCH - 1] = UNREACHED;
        rightmost[copy * PITCH] = UNREACHED;
    }
    if first_row > 0 {
        for item in group.items() {
            let word = first_word + item;
            #[unroll]
            for k in 0..8 {
                costs[k] = if word < words { costs_above[word * COLUMNS + k] } else { UNREACHED };
            }
        }
    }

    for batch in (0..rows).step_by(BATCH) {
        #[unroll]
        for step in 0..BATCH {
            let start = (first_row + (batch + step).min(rows - 1)) * words + first_word;
            for item in group.items() {
                fetched[step] = if first_word + item < words { cells[start + item] } else { !0 };
            }
        }
        #[unroll]
        for step in 0..BATCH {
            if batch + step >= rows {
                break;
            }
            let copy = (batch + step) % 2 * PITCH;
            for item in group.items() {
                leftmost[copy + item + 1] = costs[0];
                rightmost[copy + item + 1] = costs[COLUMNS - 1];
            }
            group.barrier();
            for item in group.items() {
                let halves = [fetched[step] as u32, (fetched[step] >> 32) as u32];
                let mut left = rightmost[copy + item];
                #[unroll]
                for k in 0..8 {
                    let right = if k == 7 { leftmost[copy + item + 2] } else { costs[(k + 1) % 8] };
                    let cheapest = left.min(costs[k]).min(right);
                    left = costs[k];
                    costs[k] = cheapest + (halves[k / 4] >> (k % 4 * 8) & 0xff) as i32;
                }
            }
        }
    }

    for item in group.items() {
        let word = first_word + item;
        if item >= halo && item < GROUP_SIZE - halo && word < words {
            let all =
                [costs[0], costs[1], costs[2], costs[3], costs[4], costs[5], costs[6], costs[7]];
            costs_below.store(word * COLUMNS, all);
        }
    }
}
