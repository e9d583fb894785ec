use xpu::kernel::prefetch;
use xpu::prelude::*;

pub const GROUP_SIZE: PerDevice = PerDevice::with(256, |it| it.max_group_size.min(256));
/// Each item has this many adjacent columns, whose cells are the bytes of one word.
pub const COLUMNS: u32 = 8;
/// Rows that are fetched together, so that their loads overlap.
const BATCH: PerDevice = PerDevice::new(1, 8);
/// The rows that a processor is asked to fetch ahead, since it does not follow masked loads.
const AHEAD: PerDevice = PerDevice::new(2, 0);

/// Cells beyond the edge are too dear for any cheapest path to cross.
pub const WALL: u8 = u8::MAX;
const UNREACHED: i32 = 1 << 30;

/// The cheapest paths to the columns of a word.
#[kernel_struct(wide)]
pub struct Costs {
    to: [i32; 8],
}

/// Extends the cheapest paths through `rows` rows from `first_row`.
///
/// A row spoils one more column at each end of a tile, so it reaches past its results on both sides.
#[kernel(group_size = GROUP_SIZE, resident_groups = 4)]
pub fn descend(
    tile: Row,
    cells: &[u64],
    above: &[Costs],
    below: &mut [Costs],
    words: u32,
    first_row: u32,
    rows: u32,
) {
    const PITCH: u32 = GROUP_SIZE + 2;
    let halo = (GROUP_SIZE - below.len()) / 2;
    let first_word = tile.index() * below.len() - halo;
    let mut costs = tile.per_item([0; COLUMNS]);
    let mut fetched = tile.per_item([0u64; BATCH]);
    // Each item's outer costs, for its neighbours. Rows alternate between two copies.
    let leftmost = tile.shared::<Atomic<i32>>(2 * PITCH);
    let rightmost = tile.shared::<Atomic<i32>>(2 * PITCH);

    if first_row > 0 {
        for item in tile.items() {
            let word = first_word + item;
            let given = if word < words { above[word] } else { Costs { to: [UNREACHED; 8] } };
            #[unroll]
            for k in 0..8 {
                costs[k] = given.to[k];
            }
        }
    }

    for batch in (0..rows).step_by(BATCH) {
        #[unroll]
        for step in 0..BATCH {
            let start = (first_row + batch + step) * words + first_word;
            if AHEAD > 0 {
                prefetch(cells, start + AHEAD * words, GROUP_SIZE);
            }
            for item in tile.items() {
                let exists = first_word + item < words && start + item < cells.len();
                fetched[step] = if exists { cells[start + item] } else { !0 };
            }
        }
        #[unroll]
        for step in 0..BATCH {
            if batch + step >= rows {
                break;
            }
            let copy = (batch + step) % 2 * PITCH;
            for item in tile.items() {
                leftmost[copy + item + 1].atomic_store(costs[0]);
                rightmost[copy + item + 1].atomic_store(costs[COLUMNS - 1]);
            }
            tile.barrier();
            for item in tile.items() {
                let halves = [fetched[step] as u32, (fetched[step] >> 32) as u32];
                let mut left = rightmost[copy + item].atomic_load();
                let beyond = leftmost[copy + item + 2].atomic_load();
                #[unroll]
                for k in 0..8 {
                    let right = if k == 7 { beyond } else { costs[(k + 1) % 8] };
                    let cheapest = left.min(costs[k]).min(right);
                    left = costs[k];
                    costs[k] = cheapest + (halves[k / 4] >> (k % 4 * 8) & 0xff) as i32;
                }
            }
        }
    }

    for word in tile.items(-(halo as i32)..below.len() as i32) {
        if word >= 0 {
            let to =
                [costs[0], costs[1], costs[2], costs[3], costs[4], costs[5], costs[6], costs[7]];
            below[word] = Costs { to };
        }
    }
}
