use xpu::prelude::*;

/// Amino acids that occur in the sequences.
pub const SYMBOLS: u32 = 10;
/// Column 1 of the table starts this far into a row, so that blocks are aligned.
pub const MARGIN: u32 = 4;

const ITEMS: PerDevice = PerDevice::with(1, |it| 1 << it.max_group_size.clamp(4, 32).ilog2());
/// Blocks of 4 x 4 cells that an item has side by side.
const BLOCKS: PerDevice = PerDevice::new(64, 1);
pub const TILE_ROWS: u32 = 128;
/// The rows of a strip's edges that a group takes and passes on together.
const BATCH: PerDevice = PerDevice::with(TILE_ROWS, |it| ITEMS.given(it));
/// The rows whose edges a group holds: those under way, and a batch more.
const RING: u32 = 256;
/// An edge's cell that is not known yet. No score is so low.
pub const UNKNOWN: i32 = i32::MIN;

pub fn tile_columns(device: &Device) -> u32 {
    4 * BLOCKS.on(device) * ITEMS.on(device)
}

#[kernel_struct]
pub struct Table {
    pub pitch: u32,
    pub rows: u32,
    pub penalty: i32,
}

/// Fills row 0 and column 0 with the costs of leading gaps.
#[kernel]
pub fn gaps(item: Item, scores: &[Atomic<i32>], edges: &[Atomic<i32>], table: Table) {
    let (i, cost) = (item.index(), -table.penalty * item.index() as i32);
    if i <= table.pitch - MARGIN {
        scores[MARGIN - 1 + i].atomic_store(cost);
    }
    if i < table.rows {
        scores[i * table.pitch + MARGIN - 1].atomic_store(cost);
        edges[i].atomic_store(cost);
    }
}

/// Fills tiles of one anti-diagonal: group `g` takes the tile `g` rows below and `g` columns before `first_tile`.
/// With `in_step` it takes a whole strip instead, and follows the strip before it as that goes down.
///
/// Each item has a few columns and goes down them four rows at a time, one step behind its left
/// neighbour, from which it takes the cells to its left through shared memory. `edges` has the column
/// to the left of each strip, and last a counter.
#[kernel(group_size = ITEMS)]
pub fn fill_tiles(
    group: Group,
    similarity: &[i32],
    down: &[u8],
    across: &[u8],
    scores: &mut [i32],
    edges: &mut [i32],
    table: Table,
    first_tile: [u32; 2],
    in_step: bool,
) {
    const STRIP: u32 = 4 * BLOCKS;
    const TILE_COLUMNS: u32 = STRIP * ITEMS;
    // A strip waits only for one that has started, since strips go to groups in the order of their starts.
    let mut ticket = group.shared::<u32>(1);
    for _ in group.items(0..in_step as u32) {
        ticket[0] = (edges[edges.len() - 1].atomic_add(1) - UNKNOWN) as u32;
    }
    group.barrier();
    let (top, rows, strip) = if in_step {
        (0, table.rows - 1, ticket[0])
    } else {
        ((first_tile[0] + group.index()) * TILE_ROWS, TILE_ROWS, first_tile[1] - group.index())
    };
    let (left, own_edge) = (strip * TILE_COLUMNS, strip * table.rows + top + 1);
    let origin = top * table.pitch + MARGIN + left;

    // Each symbol's similarity to each column, and where each row's symbol starts in that.
    let mut profile = group.shared::<i32>(SYMBOLS * TILE_COLUMNS);
    let mut profile_rows = group.shared::<u32>(RING);
    let mut edge = group.shared::<i32>(RING);
    let mut above = group.per_item([[0; 4]; BLOCKS]);
    let mut corner = group.per_item(0);

    for x in group.items(0..TILE_COLUMNS) {
        let symbol = across[left + x] as u32;
        #[unroll]
        for other in 0..SYMBOLS {
            profile[other * TILE_COLUMNS + x] = similarity[symbol * SYMBOLS + other];
        }
    }
    // On a GPU, each item's row of the next batch is fetched early.
    let mut next_cell = group.per_item(UNKNOWN);
    let mut next_symbol = group.per_item(0u8);
    for item in group.items() {
        corner = scores[origin + item * STRIP - 1];
        next_symbol = down[top + item];
        #[unroll]
        for block in 0..BLOCKS {
            above[block] = scores.load::<4>(origin + item * STRIP + 4 * block);
        }
    }

    const LAG: u32 = 4 * (ITEMS - 1);
    for batch in (0..rows + LAG).step_by(BATCH) {
        for y in group.items(batch..rows.min(batch + BATCH)) {
            while next_cell == UNKNOWN {
                next_cell = edges[own_edge + y].atomic_load();
            }
            edge[y % RING] = next_cell;
            let symbol = if BATCH == ITEMS { next_symbol } else { down[top + y] };
            profile_rows[y % RING] = symbol as u32 * TILE_COLUMNS;
            next_cell = UNKNOWN;
            if BATCH == ITEMS && y + BATCH < rows {
                next_cell = edges[own_edge + y + BATCH].atomic_load();
                next_symbol = down[top + y + BATCH];
            }
        }
        group.barrier();
        for step in 0..BATCH / 4 {
            for item in group.items() {
                let y = batch + 4 * (step - item);
                if y >= rows {
                    continue;
                }
                let starts = profile_rows.load::<4>(y % RING);
                let mut lefts = edge.load::<4>(y % RING);
                let mut block_corner = corner;
                corner = lefts[3];
                #[unroll]
                for block in 0..BLOCKS {
                    let x = item * STRIP + 4 * block;
                    let mut row = above[block];
                    let mut row_corner = block_corner;
                    block_corner = row[3];
                    #[unroll]
                    for r in 0..4 {
                        let gains = profile.load::<4>(starts[r] + x);
                        let mut diagonal = row_corner;
                        row_corner = lefts[r];
                        #[unroll]
                        for c in 0..4 {
                            // The cell to the left comes last, since it is the one just computed.
                            let from_above = (row[c] - table.penalty).max(diagonal + gains[c]);
                            lefts[r] = from_above.max(lefts[r] - table.penalty);
                            diagonal = row[c];
                            row[c] = lefts[r];
                        }
                        scores.store(origin + (y + r + 1) * table.pitch + x, row);
                    }
                    above[block] = row;
                }
                edge.store(y % RING, lefts);
            }
            group.barrier();
        }
        for i in group.items(0..BATCH) {
            let y = batch + i - LAG;
            if y < rows {
                edges[own_edge + table.rows + y].atomic_store(edge[y % RING]);
            }
        }
    }
}
