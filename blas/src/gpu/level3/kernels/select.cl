// A product with an identity, diagonal or permutation matrix has one term in each result. The split
// could lose that term's last bit, so it is computed here, without going through the depth.

XPU_FN u32 fullest(const XPU_GLOBAL Line* lines, u32 count) {
    u32 most = 0;
    for (u32 i = 0; i < count; i++) most = larger(most, lines[i].only);
    return most;
}

// Computes the open strips of `tile` if each of its results has one term, and says whether it did.
XPU_FN bool select_tile(Problem p, Packing k, const XPU_GLOBAL uint4* scratch, Tile tile,
                        Operand left, Operand right, Output out, XPU_GLOBAL Gates* gates,
                        u32 group) {
    const XPU_GLOBAL Line* rows = row_lines(p, k, scratch, tile.job, tile.row);
    const XPU_GLOBAL Line* columns = column_lines(p, k, scratch, tile.job, tile.column);
    u32 of_rows = fullest(rows, smaller(TILE_ROWS, p.bottom - tile.row)),
        of_columns = fullest(columns, smaller(TILE_COLUMNS, p.right - tile.column));
    if (smaller(of_rows, of_columns) >= SEVERAL || larger(of_rows, of_columns) == NOT_FINITE)
        return false;
    for (u32 index = xpu_item_x(); index < TILE_ROWS * TILE_COLUMNS; index += group) {
        u32 i = index % TILE_ROWS, j = index / TILE_ROWS, row = tile.row + i,
            column = tile.column + j;
        if (!writes(out, row, column) || !*gate(gates, p, tile.job, row, column)) continue;
        u32 depth = of_rows < SEVERAL ? rows[i].only : columns[j].only;
        scalar term = multiply_add(fetch_one(left, row, depth), fetch_one(right, column, depth),
                                   from_real(0));
        store_column(out, row, 1, column, &term);
    }
    return true;
}
