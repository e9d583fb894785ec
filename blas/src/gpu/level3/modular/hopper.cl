// The planes' products on Hopper, arranged as in `kernels/hopper.cl`: a cluster of two groups stays
// and takes tile after tile, one thread feeds the ring, and each warpgroup has 64 columns.

XPU_FN u64 describe_bytes(u32 address) {
    return (u64)(1024 / 16 | 1u << 30) << 32 | (address & 0x3ffff) >> 4 | 1 << 16;
}

XPU_FN void pin_sums(u32* sums) {
    XPU_UNROLL for (u32 i = 0; i < TILE_ROWS / 2; i++) asm volatile("" : "+r"(sums[i]) :: "memory");
}

XPU_FN void multiply_bytes(Ring& ring, u32 warp, u32 stages, u32* sums) {
    u32 previous = 0;
    pin_sums(sums);
    for (u32 stage = 0; stage < stages; stage++, ring.advance()) {
        await(ring.filled(), ring.phase);
        const u64 rows = describe_bytes(ring.stage());
        const u64 columns = describe_bytes(ring.stage() + ROW_BYTES + warp / 4 * BOX_BYTES);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        XPU_UNROLL for (u32 step = 0; step < 4; step++) wgmma_bytes(sums, columns + 2 * step, rows + 2 * step);
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
        if (stage > 0) release(previous);
        previous = ring.emptied();
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin_sums(sums);
    release(previous);
}

extern "C" __global__ void __launch_bounds__(384, 1) __cluster_dims__(CLUSTER, 1, 1)
multiply_planes(Problem p, Planes k, uint4* scratch) {
    extern __shared__ u8 memory[];
    if (is_given_up(scratch)) return;
    Ring ring = {(shared_address(memory) + 1023) & ~1023u, 0, 0};
    const u32 rank = xpu_group_x() % CLUSTER, warp = xpu_shuffle(xpu_item_x() / 32, 0);
    if (xpu_item_x() == 0) open_ring(ring);
    meet_cluster();

#define EACH_TILE                                                                                \
    for (u32 index = xpu_group_x() / CLUSTER; index < p.tiles; index += xpu_groups_x() / CLUSTER) \
        if (Tile tile = tile_at(p, index, TILE_ROWS, TILE_COLUMNS);                              \
            is_wanted(p, tile.row, TILE_ROWS, tile.column, TILE_COLUMNS))

    if (warp >= 8) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (xpu_item_x() != 256) return;
        const u32 share = rank * (TILE_ROWS / CLUSTER);
        EACH_TILE {
            const uint4* rows = scratch + line_position(k, 0, tile.job, 0, tile.row - p.top + share);
            const uint4* columns = scratch + line_position(k, 1, tile.job, 0, tile.column - p.left + rank * 128);
            for (u32 stage = 0; stage < k.stages; stage++, ring.advance()) {
                await(ring.emptied(), ring.phase ^ 1);
                expect_bytes(ring.filled(), STAGE_BYTES);
                copy_bytes(ring.stage() + share * 128, rows, ROW_BYTES / CLUSTER, ring.filled(), true);
                copy_bytes(ring.stage() + ROW_BYTES, columns, COLUMN_BYTES, ring.filled(), false);
                rows += k.counts[0] * 8;
                columns += k.counts[1] * 8;
            }
        }
        // A group may not end while the other can still signal its barriers.
        for (u32 i = 0; i < STAGES; i++, ring.advance()) await(ring.emptied(), ring.phase ^ 1);
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        EACH_TILE {
            // A shuffle shows the compiler that a value is uniform.
            ring.slot = xpu_shuffle(ring.slot, 0);
            u32 sums[TILE_ROWS / 2];
            XPU_UNROLL for (u32 i = 0; i < TILE_ROWS / 2; i++) sums[i] = 0;
            multiply_bytes(ring, warp, k.stages, sums);
            XPU_UNROLL for (u32 strip = 0; strip < TILE_ROWS / 64; strip++)
                store_residues(p, k, scratch, tile.job, tile.row + strip * 64,
                               tile.column + rank * 128 + warp * 16, sums + strip * 32);
        }
    }
}
