// Batches of tiny products, at the speed of memory. An item computes ITEM_ROWS by ITEM_COLUMNS
// results straight from the factors; its neighbours read the same elements, which the cache serves.

XPU_KERNEL(GROUP) tiny(Problem p, FACTOR_PARAMETERS, RESULT_PARAMETERS) {
    BIND_FACTORS;
    BIND_RESULT;
    u32 down = ceiling_divide(p.bottom, ITEM_ROWS), across = ceiling_divide(p.right, ITEM_COLUMNS);
    u32 index = xpu_group_x() * GROUP + xpu_item_x();
    u32 row = index % down * ITEM_ROWS, column = index / down % across * ITEM_COLUMNS,
        job = index / down / across;
    if (job >= p.jobs) return;

    Operand left = left_factor(p, a, a_table, job), right = right_factor(p, b, b_table, job);
    scalar sums[ITEM_ROWS * ITEM_COLUMNS];
    XPU_UNROLL for (u32 i = 0; i < ITEM_ROWS * ITEM_COLUMNS; i++) sums[i] = from_real(0);
    for (u32 depth = 0; depth < p.depth; depth += ITEM_DEPTH) {
        scalar rows[ITEM_ROWS * ITEM_DEPTH], columns[ITEM_COLUMNS * ITEM_DEPTH];
        fetch_patch(left, row, depth, ITEM_ROWS, ITEM_DEPTH, rows);
        fetch_patch(right, column, depth, ITEM_COLUMNS, ITEM_DEPTH, columns);
        XPU_UNROLL for (u32 l = 0; l < ITEM_DEPTH; l++)
            XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++)
                XPU_UNROLL for (u32 i = 0; i < ITEM_ROWS; i++)
                    sums[j * ITEM_ROWS + i] =
                        multiply_add(rows[i * ITEM_DEPTH + l], columns[j * ITEM_DEPTH + l],
                                     sums[j * ITEM_ROWS + i]);
    }
    Output out = job_output(p, c, c_table, bias, job);
    XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++)
        store_column(out, row, ITEM_ROWS, column + j, sums + j * ITEM_ROWS);
}
