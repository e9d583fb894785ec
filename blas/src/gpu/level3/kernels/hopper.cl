// The product on Hopper. Each group stays on its multiprocessor and takes tile after tile. One
// thread feeds the ring, and eight warps multiply 128 columns by TILE_LINES packed rows. The
// CLUSTER groups of a cluster share a tile of TILE_COLUMNS, and each copies its part of the rows to
// all.

// Where a warp's strips are in its group's tile: side by side in f64, else one under the other.
XPU_FN u32 strip_down(u32 warp, u32 strip) { return DOUBLE ? warp % (TILE_LINES / 64) : strip; }
XPU_FN u32 strip_across(u32 warp, u32 strip) {
    return DOUBLE ? warp - strip_down(warp, strip) + strip : warp;
}

#if DOUBLE
XPU_FN void multiply_tile(Ring& ring, u32 warp, u32 stages, f64* sums) {
    for (u32 stage = 0; stage < stages; stage++, ring.advance()) {
        await(ring.filled(), ring.phase);
        const uint4* rows = (const uint4*)__cvta_shared_to_generic(ring.stage());
        multiply_stage(rows + strip_down(warp, 0) * 64 * 8,
                       rows + (TILE_LINES + strip_across(warp, 0) * STRIP_COLUMNS) * 8, sums);
        // Without the fence, the copy engine can overtake loads that wait behind other warps'
        // stores.
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        __syncwarp();
        release(ring.emptied());
    }
}
#endif

// An item's place along the third axis of its operand's map.
XPU_FN u32 map_item(Place place, u32 item) {
    if (!NESTED) return item * place.map_steps[0];
    return item % place.inner * place.map_steps[0] + item / place.inner * place.map_steps[1];
}

XPU_FN void prefetch_map(const TensorMap* map) { asm volatile("prefetch.tensormap [%0];" :: "l"(map)); }

// Fills the ring's next stage, once it is free, with the share of group number `rank`.
XPU_FN void feed(Ring ring, Problem p, Packing k, const uint4* scratch, const TensorMap* a_map,
                 const TensorMap* b_map, Tile tile, u32 stage, u32 rank) {
    await(ring.emptied(), ring.phase ^ 1);
    expect_bytes(ring.filled(), STAGE_BYTES);
    u32 depth = job_depths(p, tile.job).begin + stage * STAGE_DEPTH, item = job_item(p, tile.job);
    u32 line = rank * (TILE_LINES / CLUSTER), column = tile.column + rank * 128;
    u32 rows = ring.stage() + line * 128, columns = ring.stage() + ROW_BYTES;
    if (A_DIRECT) {
        copy_direct(rows, a_map, A_TURNED, tile.row + line, TILE_LINES / CLUSTER, depth,
                    map_item(p.a, item), ring.filled(), CLUSTER > 1);
    } else {
        u64 from =
            stage_position(k, k.counts[0], tile.job, stage, (tile.row - p.top) * PARTS + line);
        copy_bytes(rows, scratch + k.factors[0] + from, ROW_BYTES / CLUSTER, ring.filled(), CLUSTER > 1);
    }
    if (B_DIRECT) {
        copy_direct(columns, b_map, B_TURNED, column, 128, depth, map_item(p.b, item),
                    ring.filled(), false);
    } else {
        u64 from = stage_position(k, k.counts[1], tile.job, stage, column - p.left);
        copy_bytes(columns, scratch + k.factors[1] + from, COLUMN_BYTES, ring.filled(), false);
    }
}

// Where a warp leaves strips of 16-bit results, which the copy engine stores while it goes on.
#define OUTGOING_BYTES (STRIP_COLUMNS * 128)
struct Outbox {
    u32 base, slot;
    const TensorMap* map;
};

#if OUTGOING
// Finishes a warp's strips, all of which are to be written.
XPU_FN void send_strips(Outbox& outbox, Output out, bool reads, u32 item, u32 row, u32 column,
                        const f32* sums) {
    u32 lane = xpu_item_x() % 32;
    out.reads = reads;
    XPU_UNROLL for (u32 strip = 0; strip < TILE_LINES / 64; strip++, row += 64, sums += 32) {
        union {
            Pair pair;
            u32 word;
        } results[16];
        XPU_UNROLL for (u32 i = 0; i < 16; i++) {
            u32 down = row + i / 2 * 8 + lane % 4 * 2, across = column + i % 2 * 8 + lane / 4;
            results[i].word = reads ? *(const u32*)(out.data + across * out.ld + down) : 0;
            XPU_UNROLL for (u32 e = 0; e < 2; e++)
                results[i].pair.at[e] = finish(out, down + e, across, sums[2 * i + e], results[i].pair.at[e]);
        }
        asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(OUTGOING - 1) : "memory");
        __syncwarp();
        u32 box = outbox.base + outbox.slot++ % OUTGOING * OUTGOING_BYTES;
        XPU_UNROLL for (u32 i = 0; i < 16; i += 4)
            asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                         :: "r"(box + lane % 16 * 128 + ((i / 2 + lane / 16) ^ lane % 8) * 16), "r"(results[i].word),
                            "r"(results[i + 1].word), "r"(results[i + 2].word), "r"(results[i + 3].word) : "memory");
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        __syncwarp();
        if (lane == 0)
            asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
                         "cp.async.bulk.commit_group;"
                         :: "l"(outbox.map), "r"(row), "r"(column), "r"(item), "r"(box) : "memory");
    }
}
#endif

// The tile that this cluster takes in a round. Every other round runs backwards, which evens out
// tiles of falling length.
XPU_FN u32 tile_in_round(u32 round) {
    u32 clusters = xpu_groups_x() / CLUSTER, own = xpu_group_x() / CLUSTER;
    return round * clusters + (round % 2 ? clusters - 1 - own : own);
}

#if CLUSTER > 1
#define SHAPE __launch_bounds__(384, 1) __cluster_dims__(CLUSTER, 1, 1)
#else
#define SHAPE __launch_bounds__(384, 1)
#endif

extern "C" __global__ void SHAPE tensor(Problem p, Packing k, const uint4* __restrict__ scratch,
                                        RESULT_PARAMETERS, Gates* gates, FACTOR_PARAMETERS,
                                        const __grid_constant__ TensorMap a_map,
                                        const __grid_constant__ TensorMap b_map,
                                        const __grid_constant__ TensorMap c_map) {
    extern __shared__ u8 memory[];
    if (is_called_off(c_table)) return;
    Ring ring = {(shared_address(memory) + 1023) & ~1023u, 0, 0};
    u32 rank = xpu_group_x() % CLUSTER, warp = xpu_shuffle(xpu_item_x() / 32, 0);
    if (xpu_item_x() == 0) open_ring(ring);
    if (xpu_item_x() == 256) {
        if (A_DIRECT) prefetch_map(&a_map);
        if (B_DIRECT) prefetch_map(&b_map);
    }
    meet_cluster();

#define EACH_TILE                                                                                     \
    for (u32 round = 0; tile_in_round(round) < p.tiles; round++)                                      \
        if (Tile tile = tile_at(p, tile_in_round(round), TILE_ROWS, TILE_COLUMNS); true)              \
            if (Output out = job_output(p, c, c_table, bias, tile.job);                               \
                writes_any(out, tile.row, TILE_ROWS, tile.column, TILE_COLUMNS))
#define TILE_STAGES \
    stage_span(p, tile.job, tile_depths(p, tile.job, tile.row, TILE_ROWS, tile.column, TILE_COLUMNS))

    if (warp >= 8) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (xpu_item_x() != 256) return;
        EACH_TILE {
            Span stages = TILE_STAGES;
            for (u32 stage = stages.begin; stage < stages.end; stage++, ring.advance())
                feed(ring, p, k, scratch, &a_map, &b_map, tile, stage, rank);
        }
        // A group may not end while the others can still signal its barriers.
        if (CLUSTER > 1)
            for (u32 i = 0; i < STAGES; i++, ring.advance()) await(ring.emptied(), ring.phase ^ 1);
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        Outbox outbox = {ring.base + STAGES * STAGE_BYTES + warp * OUTGOING * OUTGOING_BYTES, 0, &c_map};
        EACH_TILE {
            Span stages = TILE_STAGES;
            // A shuffle shows the compiler that a value is uniform.
            ring.slot = xpu_shuffle(ring.slot, 0);
            if (stages.end - stages.begin <= 32)
                prefetch_results(out, tile.row, TILE_ROWS, tile.column + rank * 128, 128, xpu_item_x(), 256);
            real sums[TILE_LINES / 2];
            XPU_UNROLL for (u32 i = 0; i < TILE_LINES / 2; i++) sums[i] = 0;
            multiply_tile(ring, warp, xpu_shuffle(stages.end - stages.begin, 0), sums);
#if OUTGOING
            u32 column = tile.column + rank * 128 + warp * STRIP_COLUMNS;
            if (!GATED && writes_all(out, tile.row, TILE_ROWS, column, STRIP_COLUMNS)) {
                u32 item = map_item(p.c, out.item);
                if (out.reads) send_strips(outbox, out, true, item, tile.row, column, sums);
                else send_strips(outbox, out, false, item, tile.row, column, sums);
                continue;
            }
#endif
            XPU_UNROLL for (u32 strip = 0; strip < TILE_LINES / 64; strip++)
                store_strip(p, k, out, scratch, gates, tile.job,
                            tile.row + strip_down(warp, strip) * STRIP_ROWS,
                            tile.column + rank * 128 + strip_across(warp, strip) * STRIP_COLUMNS,
                            sums + strip * 32);
        }
        if (OUTGOING) asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    }
}
