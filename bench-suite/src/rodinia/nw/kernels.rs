use xpu::prelude::*;

/// Amino acids that occur in the sequences.
pub const SYMBOLS: u32 = 10;
/// Column 1 of the table starts this far into a row, so that blocks are aligned.
pub const MARGIN: u32 = 4;

const ITEMS: PerDevice = PerDevice::with(1, |it| it.max_group_size.min(32));
/// Blocks of 4 x 4 cells that an item has side by side.
const BLOCKS: PerDevice = PerDevice::new(64, 1);
pub const TILE_ROWS: PerDevice = PerDevice::new(128, 128);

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
pub fn gaps(group: Group, scores: &mut [i32], table: Table) {
    for item in group.items() {
        let i = group.index() * group.size() + item;
        if i <= table.pitch - MARGIN {
            scores[MARGIN - 1 + i] = -table.penalty * i as i32;
        }
        if i > 0 && i < table.rows {
            scores[i * table.pitch + MARGIN - 1] = -table.penalty * i as i32;
        }
    }
}

/// Fills the tiles of one anti-diagonal, the first of them at `first_tile` (row, column).
///
/// Each item has a strip of columns and goes down it four rows at a time, one step behind its left
/// neighbour, from which it takes the cells to its left through shared memory.
#[kernel(group_size = ITEMS)]
pub fn fill_tiles(
    group: Group,
    similarity: &[i32],
    down: &[u8],
    across: &[u8],
    scores: &mut [i32],
    table: Table,
    first_tile: [u32; 2],
) {
    const STRIP: u32 = 4 * BLOCKS;
    const TILE_COLUMNS: u32 = STRIP * ITEMS;
    let top = (first_tile[0] + group.index()) * TILE_ROWS;
    let left = (first_tile[1] - group.index()) * TILE_COLUMNS;
    let origin = top * table.pitch + MARGIN + left;

    // Each symbol's similarity to each column, and where each row's symbol starts in that.
    let mut profile = group.shared::<i32>(SYMBOLS * TILE_COLUMNS);
    let mut profile_rows = group.shared::<u32>(TILE_ROWS);
    let mut edge = group.shared::<i32>(TILE_ROWS);
    let mut above = group.per_item([[0; 4]; BLOCKS]);
    let mut corner = group.per_item(0);

    for x in group.items(0..TILE_COLUMNS) {
        let symbol = across[left + x] as u32;
        #[unroll]
        for other in 0..SYMBOLS {
            profile[other * TILE_COLUMNS + x] = similarity[symbol * SYMBOLS + other];
        }
    }
    for y in group.items(0..TILE_ROWS) {
        profile_rows[y] = down[top + y] as u32 * TILE_COLUMNS;
        edge[y] = scores[origin + (y + 1) * table.pitch - 1];
    }
    for item in group.items() {
        corner = scores[origin + item * STRIP - 1];
        #[unroll]
        for block in 0..BLOCKS {
            above[block] = scores.load::<4>(origin + item * STRIP + 4 * block);
        }
    }
    group.barrier();

    for step in 0..TILE_ROWS / 4 + ITEMS - 1 {
        for item in group.items() {
            let y = 4 * (step - item);
            if y >= TILE_ROWS {
                continue;
            }
            let starts = profile_rows.load::<4>(y);
            let mut lefts = edge.load::<4>(y);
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
            edge.store(y, lefts);
        }
        group.barrier();
    }
}
