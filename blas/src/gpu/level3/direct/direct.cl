// The product of general factors that are read where they are, in any format and alignment.
//
// A group has TILE_X lines of one factor and TILE_Y of the other: rows and columns, or if SWAPPED
// columns and rows, so that the shorter side gets the unit's shorter side. Its teams of LANES items
// divide both, and TEAMS_DEEP of them share the depth of each stage.

#define BLOCKS_X (TILE_X / TEAMS_X / UNIT_X)
#define BLOCKS_Y (TILE_Y / TEAMS_Y / UNIT_Y)

XPU_FN u32 team() { return xpu_item_x() % GROUP / LANES; }
XPU_FN u32 team_x() { return team() % TEAMS_X * (TILE_X / TEAMS_X); }
XPU_FN u32 team_y() { return team() / TEAMS_X % TEAMS_Y * (TILE_Y / TEAMS_Y); }
XPU_FN u32 team_layer() { return team() / (TEAMS_X * TEAMS_Y); }

XPU_FN void multiply_stage(Source x, Source y, const XPU_LOCAL u8* stage, u32 depths, total* all_sums) {
#if PLAIN_UNIT
    NEVER_UNROLL
#else
    ALWAYS_UNROLL
#endif
    for (u32 step = 0; step < TILE_DEPTH; step += TEAMS_DEEP * UNIT_DEPTH) {
        u32 layer = team_layer() * UNIT_DEPTH;
        // The fast units lose more by the test than by multiplying zeros.
        if (PACKING == 1 && step + layer >= depths) break;
        term across[BLOCKS_Y][PARTS * Y_TERMS], down[(2 * PARTS - 1) * X_TERMS];
        XPU_UNROLL for (u32 j = 0; j < BLOCKS_Y; j++)
            read_block(y, false, stage + X_BYTES, spot(team_y(), layer), spot(j * UNIT_Y, step), across[j]);
        XPU_UNROLL for (u32 i = 0; i < BLOCKS_X; i++) {
            read_block(x, true, stage, spot(team_x(), layer), spot(i * UNIT_X, step), down);
#if COMPLEX
            ALWAYS_UNROLL for (u32 e = 0; e < X_TERMS; e++) down[2 * X_TERMS + e] = -down[X_TERMS + e];
#endif
            XPU_UNROLL for (u32 part = 0; part < PARTS; part++)
                XPU_UNROLL for (u32 j = 0; j < BLOCKS_Y; j++) {
                    total* sums = all_sums + (i * BLOCKS_Y + j) * PARTS * SUMS;
                    multiply_block(sums, down + part * 2 * X_TERMS, across[j] + part * Y_TERMS);
#if COMPLEX
                    multiply_block(sums + SUMS, down + (1 - part) * X_TERMS, across[j] + part * Y_TERMS);
#endif
                }
        }
    }
}

XPU_FN void share_sums(Output out, Tile tile, const total* all_sums, XPU_LOCAL scalar* shared) {
    XPU_UNROLL for (u32 block = 0; block < BLOCKS_X * BLOCKS_Y; block++)
        XPU_UNROLL for (u32 i = 0; i < SUMS; i++) {
            const total* sums = all_sums + block * PARTS * SUMS + i;
            u32 x = team_x() + block / BLOCKS_Y * UNIT_X + total_x(xpu_item_x() % LANES, i),
                y = team_y() + block % BLOCKS_Y * UNIT_Y + total_y(xpu_item_x() % LANES, i);
            u32 across = SWAPPED ? x : y, down = (SWAPPED ? y : x) + column_shift(out, tile, across);
            shared[(team_layer() * TILE_COLUMNS + across) * SUMS_PITCH + down] =
                from_parts((real)sums[0], (real)sums[(PARTS - 1) * SUMS]);
        }
}

#ifdef XPU_CUDA
extern "C" __global__ void __launch_bounds__(GROUP, RESIDENT)
#else
XPU_KERNEL(GROUP)
#endif
direct(Problem p, XPU_BUFFER(const u8, a), XPU_BUFFER(const u64, a_table), XPU_BUFFER(const u8, b),
       XPU_BUFFER(const u64, b_table), RESULT_PARAMETERS, XPU_BUFFER(const scalar, row_scales),
       XPU_BUFFER(const scalar, column_scales), XPU_ALIASED_BUFFER(Sums, partials),
       XPU_ALIASED_BUFFER(u32, counters)) {
    XPU_BIND(const u8, a); XPU_BIND(const u64, a_table);
    XPU_BIND(const u8, b); XPU_BIND(const u64, b_table);
    BIND_RESULT;
    XPU_BIND(const scalar, row_scales); XPU_BIND(const scalar, column_scales);
#ifdef XPU_CUDA
    extern __shared__ uint4 memory[];
#else
    XPU_SHARED uint4 memory[SHARED_BYTES / 16];
#endif
    XPU_LOCAL u8* ring = (XPU_LOCAL u8*)memory;
    Tile tile = tile_at(p, xpu_group_x(), TILE_ROWS, TILE_COLUMNS);
    Output out = job_output(p, c, c_table, bias, tile.job);
    Span depths = job_depths(p, tile.job);
    // A tile outside a triangle has no depth.
    bool is_wanted = writes_any(out, tile.row, TILE_ROWS, tile.column, TILE_COLUMNS);
    u32 item = job_item(p, tile.job), depth = is_wanted ? depths.end - depths.begin : 0;
    Source rows = A_SOURCE, columns = B_SOURCE;
    rows = locate(rows, a + item_offset(p.a, A_TABLED, a_table, item) * rows.size, p.a.ld, tile.row,
                  p.bottom, depths.begin);
    columns = locate(columns, b + item_offset(p.b, B_TABLED, b_table, item) * columns.size, p.b.ld,
                     tile.column, p.right, depths.begin);
#if SWAPPED
    Source x = columns, y = rows;
#else
    Source x = rows, y = columns;
#endif

    total sums[BLOCKS_X * BLOCKS_Y * PARTS * SUMS];
    XPU_UNROLL for (u32 i = 0; i < BLOCKS_X * BLOCKS_Y * PARTS * SUMS; i++) sums[i] = 0;
    // The copies run STAGES - 1 turns ahead of the products.
    u32 count = ceiling_divide(depth, TILE_DEPTH);
    NEVER_UNROLL for (u32 turn = 0, slot = 0; turn < count + STAGES - 1; turn++) {
#if NVIDIA >= 80
        asm volatile("cp.async.wait_group %0;" :: "n"(STAGES - 2) : "memory");
#endif
        xpu_barrier();
        XPU_LOCAL u8* stage = ring + slot * STAGE_BYTES;
        if (READS_WHOLE_CHUNKS && turn < depth / TILE_DEPTH) {
            copy_stage(x, stage, turn, TILE_DEPTH, false);
            copy_stage(y, stage + X_BYTES, turn, TILE_DEPTH, false);
        } else if (turn < count) {
            u32 existing = smaller(TILE_DEPTH, depth - turn * TILE_DEPTH);
            copy_stage(x, stage, turn, existing, true);
            copy_stage(y, stage + X_BYTES, turn, existing, true);
        }
#if NVIDIA >= 80
        asm volatile("cp.async.commit_group;" ::: "memory");
        if (turn == 0 && is_wanted)
            prefetch_results(out, tile.row, TILE_ROWS, tile.column, TILE_COLUMNS, xpu_item_x(), GROUP);
#endif
        slot = slot + 1 == STAGES ? 0 : slot + 1;
        if (turn >= STAGES - 1)
            multiply_stage(x, y, ring + slot * STAGE_BYTES, depth - (turn - (STAGES - 1)) * TILE_DEPTH, sums);
    }
    xpu_barrier();
    XPU_LOCAL scalar* shared = (XPU_LOCAL scalar*)memory;
    share_sums(out, tile, sums, shared);
    xpu_barrier();
    if (!is_wanted) return;
#if JOINS
    XPU_BIND(Sums, partials); XPU_BIND(u32, counters);
    if (p.slices > 1 && !join_slices(p, tile, (XPU_LOCAL Sums*)memory, partials, counters)) return;
#endif
    store_tile(out, tile, shared, row_scales, column_scales);
}
