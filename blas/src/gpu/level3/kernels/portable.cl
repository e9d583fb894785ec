// The product in plain arithmetic, on any device. A group computes TILE_ROWS by TILE_COLUMNS
// results, TILE_DEPTH deep at a time through shared memory, and each of its items keeps ITEM_ROWS
// by ITEM_COLUMNS sums. With GATED, it computes only the strips that the tensor cores left.

#define DOWN (TILE_ROWS / ITEM_ROWS)
#define ACROSS (TILE_COLUMNS / ITEM_COLUMNS)
#define GROUP (DOWN * ACROSS)
// An item's rows come in runs of WIDTH, and so do its columns and the patches that it fetches.
#define A_PATCHES ((TILE_ROWS * TILE_DEPTH / WIDTH + GROUP - 1) / GROUP)
#define B_PATCHES ((TILE_COLUMNS * TILE_DEPTH / WIDTH + GROUP - 1) / GROUP)
#define A_PITCH (TILE_ROWS + WIDTH)
#define B_PITCH (TILE_COLUMNS + WIDTH)

XPU_FN bool patches_run_deep(u32 form) { return form & (DEPTH_ADJACENT | MIRRORED); }

// How many patches in a row are taken along the depth. A mirrored factor is read both ways.
XPU_FN u32 patches_deep(u32 form) {
    return form & MIRRORED ? smaller(4, TILE_DEPTH / WIDTH) : TILE_DEPTH / WIDTH;
}

XPU_FN u32 patch_line(u32 form, u32 lines, u32 patch) {
    return patches_run_deep(form) ? patch / patches_deep(form) % lines : patch * WIDTH % lines;
}

XPU_FN u32 patch_depth(u32 form, u32 lines, u32 patch) {
    const u32 deep = patches_deep(form);
    return patches_run_deep(form) ? (patch / (deep * lines) * deep + patch % deep) * WIDTH
                                  : patch * WIDTH / lines;
}

// The whole group takes one way through the structure, so that no load waits for another's.
XPU_FN void fetch_slab(Operand x, u32 line, u32 depth, u32 lines, u32 patches, scalar* held) {
    const u32 deep = patches_run_deep(x.form), count = lines * TILE_DEPTH / WIDTH,
              tall = deep ? 1 : WIDTH;
#define EACH_PATCH \
    XPU_UNROLL for (u32 i = 0, patch = xpu_item_x(); i < patches; i++, patch += GROUP) if (count >= GROUP || patch < count)
#define PATCH_START line + patch_line(x.form, lines, patch), depth + patch_depth(x.form, lines, patch)
    u32 part = part_of(x, line, depth, lines, TILE_DEPTH);
    if (part == STORED_PART) {
        EACH_PATCH fetch_general(x, x.form, PATCH_START, tall, WIDTH / tall, held + i * WIDTH);
    } else if (part == MIRRORED_PART) {
        EACH_PATCH
            fetch_general(x, mirror_form(x.form), PATCH_START, tall, WIDTH / tall,
                          held + i * WIDTH);
    } else {
        EACH_PATCH fetch_each(x, PATCH_START, tall, WIDTH / tall, held + i * WIDTH);
    }
}

XPU_FN void share_slab(u32 form, u32 lines, u32 patches, const scalar* held,
                       XPU_LOCAL scalar* slab) {
    const u32 pitch = lines + WIDTH;
    XPU_UNROLL for (u32 i = 0; i < patches; i++) {
        u32 patch = xpu_item_x() + i * GROUP;
        u32 first = patch_depth(form, lines, patch) * pitch + patch_line(form, lines, patch);
        if (lines * TILE_DEPTH / WIDTH >= GROUP || patch < lines * TILE_DEPTH / WIDTH)
            XPU_UNROLL for (u32 e = 0; e < WIDTH; e++)
                slab[first + e * (patches_run_deep(form) ? pitch : 1)] = held[i * WIDTH + e];
    }
}

XPU_FN u32 own_row(u32 i) { return (i / WIDTH * DOWN + xpu_item_x() % DOWN) * WIDTH + i % WIDTH; }
XPU_FN u32 own_column(u32 j) {
    return (j / WIDTH * ACROSS + xpu_item_x() / DOWN) * WIDTH + j % WIDTH;
}

// `masked` leaves out the zeros of a triangle, whose product with an infinity would be NaN.
XPU_FN void multiply_step(const XPU_LOCAL scalar* a, const XPU_LOCAL scalar* b, bool masked,
                          Tile tile, u32 depth, scalar* sums) {
    scalar left[ITEM_ROWS], right[ITEM_COLUMNS];
    ALWAYS_UNROLL for (u32 i = 0; i < ITEM_ROWS; i++) left[i] = a[own_row(i)];
    ALWAYS_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++) right[j] = b[own_column(j)];
    ALWAYS_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++)
        ALWAYS_UNROLL for (u32 i = 0; i < ITEM_ROWS; i++)
            if (!masked || (is_stored(A_FORM, tile.row + own_row(i), depth) &&
                            is_stored(B_FORM, tile.column + own_column(j), depth)))
                sums[j * ITEM_ROWS + i] = multiply_add(left[i], right[j], sums[j * ITEM_ROWS + i]);
}

XPU_FN bool meets_diagonal(u32 form, u32 line, u32 lines, u32 depth) {
    return form & TRIANGULAR && depth + TILE_DEPTH > line && depth < line + lines;
}

XPU_FN void compute_tile(Problem p, Tile tile, Operand left, Operand right, Output out,
                         XPU_GLOBAL Gates* gates, XPU_LOCAL scalar* a_slabs,
                         XPU_LOCAL scalar* b_slabs) {
    Span depths = tile_depths(p, tile.job, tile.row, TILE_ROWS, tile.column, TILE_COLUMNS);
    scalar sums[ITEM_ROWS * ITEM_COLUMNS], a_held[A_PATCHES * WIDTH], b_held[B_PATCHES * WIDTH];
    XPU_UNROLL for (u32 i = 0; i < ITEM_ROWS * ITEM_COLUMNS; i++) sums[i] = from_real(0);

    fetch_slab(left, tile.row, depths.begin, TILE_ROWS, A_PATCHES, a_held);
    fetch_slab(right, tile.column, depths.begin, TILE_COLUMNS, B_PATCHES, b_held);
    for (u32 depth = depths.begin, side = 0; depth < depths.end; depth += TILE_DEPTH, side ^= 1) {
        XPU_LOCAL scalar* a_slab = a_slabs + side * TILE_DEPTH * A_PITCH;
        XPU_LOCAL scalar* b_slab = b_slabs + side * TILE_DEPTH * B_PITCH;
        share_slab(A_FORM, TILE_ROWS, A_PATCHES, a_held, a_slab);
        share_slab(B_FORM, TILE_COLUMNS, B_PATCHES, b_held, b_slab);
        xpu_barrier();
        if (depth + TILE_DEPTH < depths.end) {
            fetch_slab(left, tile.row, depth + TILE_DEPTH, TILE_ROWS, A_PATCHES, a_held);
            fetch_slab(right, tile.column, depth + TILE_DEPTH, TILE_COLUMNS, B_PATCHES, b_held);
        }
        if (meets_diagonal(A_FORM, tile.row, TILE_ROWS, depth) ||
            meets_diagonal(B_FORM, tile.column, TILE_COLUMNS, depth)) {
            for (u32 l = 0; l < TILE_DEPTH; l++)
                multiply_step(a_slab + l * A_PITCH, b_slab + l * B_PITCH, true, tile, depth + l,
                              sums);
        } else {
            XPU_UNROLL for (u32 l = 0; l < TILE_DEPTH; l++)
                multiply_step(a_slab + l * A_PITCH, b_slab + l * B_PITCH, false, tile, depth + l,
                              sums);
        }
    }

    XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++)
        XPU_UNROLL for (u32 i = 0; i < ITEM_ROWS; i += WIDTH) {
            u32 row = tile.row + own_row(i), column = tile.column + own_column(j);
            if (!GATED ||
                (writes_any(out, row, WIDTH, column, 1) && *gate(gates, p, tile.job, row, column)))
                store_column(out, row, WIDTH, column, sums + j * ITEM_ROWS + i);
        }
}

XPU_FN bool is_wanted(Problem p, Tile tile, Output out, XPU_GLOBAL Gates* gates) {
    if (!GATED) return writes_any(out, tile.row, TILE_ROWS, tile.column, TILE_COLUMNS);
    bool wanted = false;
    for (u32 column = tile.column; column < tile.column + TILE_COLUMNS; column += STRIP_COLUMNS)
        for (u32 row = tile.row; row < tile.row + TILE_ROWS; row += STRIP_ROWS)
            if (writes_any(out, row, STRIP_ROWS, column, STRIP_COLUMNS))
                wanted |= *gate(gates, p, tile.job, row, column) != 0;
    return wanted;
}

#if SELECTS
#define PACKING_PARAMETERS , Packing k, XPU_BUFFER(const uint4, scratch)
#else
#define PACKING_PARAMETERS
#endif

XPU_KERNEL(GROUP) portable(Problem p, FACTOR_PARAMETERS, RESULT_PARAMETERS,
                           XPU_BUFFER(Gates, gates) PACKING_PARAMETERS) {
    BIND_FACTORS;
    BIND_RESULT;
    XPU_BIND(Gates, gates);
#if SELECTS
    XPU_BIND(const uint4, scratch);
#endif
    XPU_SHARED scalar XPU_ALIGN(16) a_slabs[2 * TILE_DEPTH * A_PITCH];
    XPU_SHARED scalar XPU_ALIGN(16) b_slabs[2 * TILE_DEPTH * B_PITCH];
    if (is_called_off(c_table)) return;
    u32 index = xpu_group_x();
#if GATED
    // Most often there is nothing to do, so there are few groups and they share the tiles.
    if (gates->ticket != p.ticket) return;
    for (; index < p.tiles; index += xpu_groups_x(), xpu_barrier())
#endif
    {
        Tile tile = tile_at(p, index, TILE_ROWS, TILE_COLUMNS);
        Output out = job_output(p, c, c_table, bias, tile.job);
        Operand left = left_factor(p, a, a_table, tile.job),
                right = right_factor(p, b, b_table, tile.job);
        bool wanted = is_wanted(p, tile, out, gates);
#if SELECTS
        wanted = wanted && !select_tile(p, k, scratch, tile, left, right, out, gates, GROUP);
#endif
        if (wanted) compute_tile(p, tile, left, right, out, gates, a_slabs, b_slabs);
    }
}
