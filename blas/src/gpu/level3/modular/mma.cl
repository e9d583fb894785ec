// The planes' products through mma.sync. A warp computes two strips side by side, from a ring of
// STAGES stages that the whole group fills with asynchronous copies.

#define WARPS_DOWN (TILE_ROWS / 64)
#define GROUP (WARPS_DOWN * TILE_COLUMNS)
#define STAGE_BYTES ((TILE_ROWS + TILE_COLUMNS) * 128)

XPU_FN void request_lines(u32 to, const XPU_GLOBAL uint4* from, u32 lines) {
    XPU_UNROLL for (u32 i = xpu_item_x(), turn = 0; turn < lines * 8 / GROUP; turn++, i += GROUP)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(to + i * 16), "l"((u64)(from + i)) : "memory");
}

XPU_FN void multiply_stage(u32 rows, u32 columns, u32* sums) {
    const u32 lane = xpu_item_x() % 32;
    XPU_UNROLL for (u32 step = 0; step < 4; step++) {
        u32 left[2][4], right[4];
        XPU_UNROLL for (u32 j = 0; j < 2; j++)
            load_matrices(columns + (j * 16 + lane % 16) * 128 + ((2 * step + lane / 16) ^ lane % 8) * 16, left[j]);
        XPU_UNROLL for (u32 i = 0; i < 8; i++) {
            if (i % 2 == 0)
                load_matrices(rows + ((i + lane / 16) * 8 + lane % 8) * 128 + ((2 * step + lane / 8 % 2) ^ lane % 8) * 16, right);
            XPU_UNROLL for (u32 j = 0; j < 2; j++) {
                u32* sum = sums + 32 * j + 4 * i;
                asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                    : "+r"(sum[0]), "+r"(sum[1]), "+r"(sum[2]), "+r"(sum[3])
                    : "r"(left[j][0]), "r"(left[j][1]), "r"(left[j][2]), "r"(left[j][3]),
                      "r"(right[i % 2 * 2]), "r"(right[i % 2 * 2 + 1]));
            }
        }
    }
}

XPU_KERNEL(GROUP) multiply_planes(Problem p, Planes k, XPU_BUFFER(uint4, scratch)) {
    XPU_BIND(uint4, scratch);
#ifdef XPU_CUDA
    extern __shared__ uint4 memory[];
#else
    XPU_SHARED uint4 memory[STAGES * STAGE_BYTES / 16];
#endif
    const Tile tile = tile_at(p, xpu_group_x(), TILE_ROWS, TILE_COLUMNS);
    if (is_given_up(scratch) || !is_wanted(p, tile.row, TILE_ROWS, tile.column, TILE_COLUMNS)) return;
    const u32 ring = shared_address(memory), warp = xpu_item_x() / 32;
    const u32 row = warp % WARPS_DOWN * 64, column = warp / WARPS_DOWN * 32;
    u32 sums[64];
    XPU_UNROLL for (u32 i = 0; i < 64; i++) sums[i] = 0;

    // The copies run STAGES - 1 turns ahead of the products.
    for (u32 turn = 0; turn < k.stages + STAGES - 1; turn++) {
        const u32 filled = ring + turn % STAGES * STAGE_BYTES, ready = ring + (turn + 1) % STAGES * STAGE_BYTES;
        asm volatile("cp.async.wait_group %0;" :: "n"(STAGES - 2) : "memory");
        xpu_barrier();
        if (turn < k.stages) {
            request_lines(filled, scratch + line_position(k, 0, tile.job, turn, tile.row - p.top), TILE_ROWS);
            request_lines(filled + TILE_ROWS * 128, scratch + line_position(k, 1, tile.job, turn, tile.column - p.left), TILE_COLUMNS);
        }
        asm volatile("cp.async.commit_group;" ::: "memory");
        if (turn >= STAGES - 1) multiply_stage(ready + row * 128, ready + (TILE_ROWS + column) * 128, sums);
    }
    XPU_UNROLL for (u32 j = 0; j < 2; j++)
        store_residues(p, k, scratch, tile.job, tile.row + row, tile.column + column + 16 * j, sums + 32 * j);
}
