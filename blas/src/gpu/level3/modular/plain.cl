// The planes' products on a device without matrix units. An item has the four rows of a word.

XPU_KERNEL(TILE_ROWS / 4 * TILE_COLUMNS) multiply_planes(Problem p, Planes k, XPU_BUFFER(uint4, scratch)) {
    XPU_BIND(uint4, scratch);
    if (is_given_up(scratch)) return;
    const Tile tile = tile_at(p, xpu_group_x(), TILE_ROWS, TILE_COLUMNS);
    if (!is_wanted(p, tile.row, TILE_ROWS, tile.column, TILE_COLUMNS)) return;
    const u32 word = (tile.row - p.top) / 4 + xpu_item_x() % (TILE_ROWS / 4);
    const u32 column = tile.column - p.left + xpu_item_x() / (TILE_ROWS / 4);
    u32 bytes = 0;
    for (u32 e = 0; e < 4; e++) {
        const u32 row = row_of_word(word) + e / 2 * 8 + e % 2;
        u32 sum = 0;
        for (u32 i = 0; i < 8 * k.stages; i++) {
            Chunk left, right;
            left.chunk = scratch[line_position(k, 0, tile.job, i / 8, row) + (i ^ row) % 8];
            right.chunk = scratch[line_position(k, 1, tile.job, i / 8, column) + (i ^ column) % 8];
            for (u32 w = 0; w < 4; w++) sum = add_byte_products(left.words[w], right.words[w], sum);
        }
        bytes += residue(sum, moduli[tile.job].value, moduli[tile.job].reciprocal) << 8 * e;
    }
    ((XPU_GLOBAL u32*)(scratch + result_position(k, tile.job, 0, column)))[word] = bytes;
}
