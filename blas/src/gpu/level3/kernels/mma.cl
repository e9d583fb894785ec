// The product on tensor cores where Hopper's copy engine is out of reach.
// A warp computes WARP_STRIPS strips side by side, from a ring
// of STAGES stages that the whole group fills with asynchronous copies.

#define WARPS_DOWN (TILE_LINES / 64)
#define GROUP (32 * WARPS_DOWN * TILE_COLUMNS / (STRIP_COLUMNS * WARP_STRIPS))
#define STAGE_CHUNKS ((TILE_LINES + TILE_COLUMNS) * 8)

XPU_FN void copy_lines(u32 to, const XPU_GLOBAL uint4* from, u32 lines) {
    XPU_UNROLL for (u32 i = 0; i < lines * 8; i += GROUP)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                     :: "r"(to + (i + xpu_item_x()) * 16), "l"((u64)(from + i + xpu_item_x())) : "memory");
}

XPU_KERNEL(GROUP) tensor(Problem p, Packing k, XPU_BUFFER(const uint4, scratch), RESULT_PARAMETERS,
                     XPU_BUFFER(Gates, gates)) {
    XPU_BIND(const uint4, scratch);
    BIND_RESULT;
    XPU_BIND(Gates, gates);
#ifdef XPU_CUDA
    extern __shared__ uint4 ring[];
#else
    XPU_SHARED uint4 ring[STAGES * STAGE_CHUNKS];
#endif
    if (is_called_off(c_table)) return;
    Tile tile = tile_at(p, xpu_group_x(), TILE_ROWS, TILE_COLUMNS);
    Output out = job_output(p, c, c_table, bias, tile.job);
    if (!writes_any(out, tile.row, TILE_ROWS, tile.column, TILE_COLUMNS)) return;

    Span stages = stage_span(
        p, tile.job, tile_depths(p, tile.job, tile.row, TILE_ROWS, tile.column, TILE_COLUMNS));
    const XPU_GLOBAL uint4* rows =
        scratch + k.factors[0] +
        stage_position(k, k.counts[0], tile.job, stages.begin, (tile.row - p.top) * PARTS);
    const XPU_GLOBAL uint4* columns =
        scratch + k.factors[1] +
        stage_position(k, k.counts[1], tile.job, stages.begin, tile.column - p.left);
    u32 count = stages.end - stages.begin, warp = xpu_item_x() / 32;
    u32 down = warp % WARPS_DOWN, across = warp / WARPS_DOWN * WARP_STRIPS;
    real sums[WARP_STRIPS * 32];
    XPU_UNROLL for (u32 i = 0; i < WARP_STRIPS * 32; i++) sums[i] = 0;

    // The copies run STAGES - 1 turns ahead of the products.
    for (u32 turn = 0, slot = 0; turn < count + STAGES - 1; turn++) {
        asm volatile("cp.async.wait_group %0;" :: "n"(STAGES - 2) : "memory");
        xpu_barrier();
        if (turn < count) {
            copy_lines(shared_address(ring + slot * STAGE_CHUNKS), rows, TILE_LINES);
            copy_lines(shared_address(ring + slot * STAGE_CHUNKS + TILE_LINES * 8), columns,
                       TILE_COLUMNS);
            rows += k.counts[0] * 8;
            columns += k.counts[1] * 8;
        }
        asm volatile("cp.async.commit_group;" ::: "memory");
        slot = slot + 1 == STAGES ? 0 : slot + 1;
        const XPU_LOCAL uint4* stage = ring + slot * STAGE_CHUNKS;
        if (turn >= STAGES - 1)
            multiply_stage(stage + down * 64 * 8, stage + (TILE_LINES + across * STRIP_COLUMNS) * 8,
                           sums);
    }

    XPU_UNROLL for (u32 j = 0; j < WARP_STRIPS; j++)
        store_strip(p, k, out, scratch, gates, tile.job, tile.row + down * STRIP_ROWS,
                    tile.column + (across + j) * STRIP_COLUMNS, sums + 32 * j);
}
