// to = epilogue(alpha * from), in tiles. A transposed source turns in shared memory.

#define TILE 32
#define TILE_STEP (GROUP / TILE)

XPU_KERNEL(GROUP) transfer(i64 rows, i64 columns, i64 tiles, scalar alpha,
                           XPU_BUFFER(const stored, from), i64 from_ld, STEP(from),
                           XPU_BUFFER(stored, to), i64 to_ld, STEP(to),
                           XPU_BUFFER(const stored, bias), i64 bias_down, i64 bias_across) {
    XPU_BIND(const stored, from); BIND_STEP(from);
    XPU_BIND(stored, to); BIND_STEP(to);
    XPU_BIND(const stored, bias);
#if TRANSPOSED
    XPU_SHARED stored turned[TILE][TILE + 1];
#endif
    u32 lane = xpu_item_x() % TILE, line = xpu_item_x() / TILE;
    i64 tiles_down = (rows + TILE - 1) / TILE, item_tiles = tiles_down * ((columns + TILE - 1) / TILE);
    for (i64 tile = xpu_group_x(); tile < tiles; tile += xpu_groups_x()) {
        i64 item = tile / item_tiles, within = tile - item * item_tiles;
        i64 top = within % tiles_down * TILE, left = within / tiles_down * TILE;
        XPU_GLOBAL stored* target = to + ITEM_OFFSET(to, item);
        XPU_GLOBAL const stored* source = from + ITEM_OFFSET(from, item);
#if TRANSPOSED
        xpu_barrier();
        XPU_UNROLL
        for (u32 k = 0; k < TILE; k += TILE_STEP) {
            i64 i = top + line + k, j = left + lane;
            if (i < rows && j < columns) turned[line + k][lane] = source[j + i * from_ld];
        }
        xpu_barrier();
#endif
        XPU_UNROLL
        for (u32 k = 0; k < TILE; k += TILE_STEP) {
            i64 i = top + lane, j = left + line + k;
            if (i >= rows || j >= columns || (UPPER && i > j) || (LOWER && i < j)) continue;
#if TRANSPOSED
            scalar value = widen(turned[lane][line + k]);
#else
            scalar value = from_real(0);
            if (!is_zero(alpha)) value = widen(IN_PLACE ? target[i + j * to_ld] : source[i + j * from_ld]);
#endif
            value = scale_by(alpha, conjugate_if(CONJUGATED, value));
            if (HERMITIAN && i == j) value = from_real(real_part(value));
            if (BIAS) value = add(value, widen(bias[i * bias_down + j * bias_across]));
            if (RELU && real_part(value) < 0) value = from_real(0);
            target[i + j * to_ld] = narrow(value);
        }
    }
}
