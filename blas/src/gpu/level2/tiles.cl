// The same product by tiles of the stored matrix, which is read once however it is used. A tile leaves
// the sums of its rows, of its columns, or of both in `partials`: first one row there for each column of
// tiles, then one for each row of tiles. `finish` adds them up.

#define TILE_ROWS (1 << ROW_BITS)
#define ROWS_EACH (TILE_ROWS / GROUP)
#define WARPS (GROUP / 32)

// The tiles of 2^bits lines that have any of `lines`, numbered from `first`.
XPU_FN range tiles_of(range lines, i32 bits, i32 first) {
    return between(first + (lines.start >> bits), lines.start < lines.end ? first + ((lines.end - 1) >> bits) + 1 : 0);
}

#if TILED
ROOMY_KERNEL(GROUP, RESIDENT) sweep(PRODUCT, i32 column_bits) {
    BIND_PRODUCT;
    // Each warp's sum for each column.
    XPU_SHARED scalar totals[BY_COLUMNS ? WARPS : 1][MOST_COLUMNS];
    XPU_SHARED XPU_ALIGN(16) scalar column_factors[MOST_COLUMNS];
    i32 tile_columns = 1 << column_bits;
    i32 tiles_down = ((p.rows - 1) >> ROW_BITS) + 1, tiles_across = ((p.columns - 1) >> column_bits) + 1;
    i32 down = xpu_group_x() % tiles_down, across = xpu_group_x() / tiles_down;
    if (!holds(tiles_of(columns_of(p, down * TILE_ROWS, (down + 1) * TILE_ROWS - 1), column_bits, 0), across)) return;
    i32 item = xpu_item_x(), first_row = down * TILE_ROWS + item;
    i32 left = across * tile_columns, right = min(left + tile_columns, p.columns);
    range columns[ROWS_EACH];
    scalar sums[ROWS_EACH], row_factors[ROWS_EACH];
    XPU_UNROLL
    for (i32 r = 0; r < ROWS_EACH; r++) {
        i32 i = first_row + r * GROUP;
        columns[r] = columns_of(p, i, i);
        sums[r] = from_real(0);
        row_factors[r] = BY_COLUMNS && i < p.rows ? widen(AT(x, i)) : from_real(0);
    }
#if BY_ROWS
    _Pragma("unroll 1")
    for (i32 c = item; c < tile_columns; c += GROUP) column_factors[c] = widen(AT(x, min(left + c, p.columns - 1)));
    xpu_barrier();
#endif
    for (i32 start = left; start < right; start += FOLDED) {
        XPU_GLOBAL const stored* first = a + column_start(p, start) + first_row;
        stored elements[FOLDED][ROWS_EACH];
        u32 present[ROWS_EACH];
        XPU_UNROLL
        for (i32 r = 0; r < ROWS_EACH; r++) present[r] = bits_from(columns[r], start);
        XPU_UNROLL
        for (i32 c = 0; c < FOLDED; c++) {
            XPU_GLOBAL const stored* column = first + columns_apart(p, start, c);
            XPU_UNROLL
            for (i32 r = 0; r < ROWS_EACH; r++) {
                elements[c][r] = present[r] & 1u << c ? column[r * GROUP] : narrow(from_real(0));
            }
        }
        scalar dots[FOLDED];
        XPU_UNROLL
        for (i32 c = 0; c < FOLDED; c++) {
            scalar factor = BY_ROWS ? column_factors[start - left + c] : from_real(0);
            dots[c] = from_real(0);
            XPU_UNROLL
            for (i32 r = 0; r < ROWS_EACH; r++) {
                scalar element = element_of(elements[c][r]);
                scalar sum = multiply_add(element, factor, sums[r]);
                scalar dot_product = multiply_add(conjugate_if(HERMITIAN, element), row_factors[r], dots[c]);
                sums[r] = present[r] & 1u << c ? sum : sums[r];
                dots[c] = present[r] & 1u << c ? dot_product : dots[c];
            }
        }
#if BY_COLUMNS
        scalar total = fold(dots, item % 32);
        if (item % (32 / FOLDED) == 0) totals[item / 32][start - left + item % 32 / (32 / FOLDED)] = total;
#endif
    }
#if BY_ROWS
    XPU_UNROLL
    for (i32 r = 0; r < ROWS_EACH; r++) {
        if (first_row + r * GROUP < p.rows) partials[(i64)across * p.rows + first_row + r * GROUP] = sums[r];
    }
#endif
#if BY_COLUMNS
    xpu_barrier();
    _Pragma("unroll 1")
    for (i32 j = left + item; j < right; j += GROUP) {
        scalar total = totals[0][j - left];
        for (i32 warp = 1; warp < WARPS; warp++) total = add(total, totals[warp][j - left]);
        partials[(i64)((BY_ROWS ? tiles_across : 0) + down) * p.columns + j] = total;
    }
#endif
}
#endif

// Adds up `count` rows of `partials`, from `sweep` or from the slices of `gather`. For a triangular
// matrix `sweep` has read x, and y is x.
XPU_KERNEL(GROUP) finish(PRODUCT, Teams shape, scalar alpha, scalar beta, VECTOR(stored, y),
                         i32 count, i32 column_bits) {
    BIND_PRODUCT; BIND_VECTOR(stored, y);
    XPU_SHARED scalar sums[GROUP];
    place own = place_in_team(shape, false);
    bool is_busy = own.batch_item == 0 && own.output < shape.outputs;
    i32 parts = 1 << shape.part_bits;
    // The rows of `partials` that have a sum for this output: those of the tiles in its row, and in its column.
    range in_row = between(0, TILED ? 0 : count), in_column = between(0, 0);
    if (TILED && BY_ROWS) {
        i32 top = own.output / TILE_ROWS * TILE_ROWS;
        in_row = tiles_of(columns_of(p, top, top + TILE_ROWS - 1), column_bits, 0);
    }
    if (TILED && BY_COLUMNS) {
        i32 left = own.output >> column_bits << column_bits, skipped = BY_ROWS ? ((p.columns - 1) >> column_bits) + 1 : 0;
        in_column = tiles_of(rows_of(p, left, left + (1 << column_bits) - 1), ROW_BITS, skipped);
    }
    scalar sum = from_real(0);
    for (i32 start = own.part; is_busy && start < count; start += UNROLL * parts) {
        scalar terms[UNROLL];
        XPU_UNROLL
        for (i32 u = 0; u < UNROLL; u++) {
            i32 k = start + u * parts;
            bool exists = holds(in_row, k) || holds(in_column, k);
            terms[u] = exists ? partials[(i64)k * shape.outputs + own.output] : from_real(0);
        }
        XPU_UNROLL
        for (i32 u = 0; u < UNROLL; u++) sum = add(sum, terms[u]);
    }
    sum = sum_parts(shape, own, sum, sums);
    if (own.part == 0 && is_busy) {
        XPU_GLOBAL stored* target = &AT(y, own.output);
        store_output(p, a, own.output, sum, TILED && UNIT ? target : &AT(x, own.output), alpha, beta, target);
    }
}
