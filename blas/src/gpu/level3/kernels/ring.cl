// A ring of STAGES stages in shared memory, which Hopper's copy engine fills.

#define ROW_BYTES (TILE_LINES * 128)
#define COLUMN_BYTES (128 * 128)
#define STAGE_BYTES (ROW_BYTES + COLUMN_BYTES)
#define BOX_BYTES (64 * 128)
// What lies between the stages and their barriers.
#if OUTGOING
#define GAP_BYTES (OUTGOING * 8 * 16 * 128)
#else
#define GAP_BYTES 0
#endif
// The threads that give up a stage together.
#define TEAM (DOUBLE ? 32 : 128)

struct XPU_ALIGN(64) TensorMap {
    u64 opaque[16];
};

struct Ring {
    u32 base, slot, phase;
    __device__ u32 stage() const { return base + slot * STAGE_BYTES; }
    __device__ u32 filled() const { return base + STAGES * STAGE_BYTES + GAP_BYTES + slot * 16; }
    __device__ u32 emptied() const { return filled() + 8; }
    __device__ void advance() {
        if (++slot == STAGES) slot = 0, phase ^= 1;
    }
};

XPU_FN void open_ring(Ring ring) {
    for (; ring.phase == 0; ring.advance())
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; mbarrier.init.shared::cta.b64 [%1], %2;"
                     :: "r"(ring.filled()), "r"(ring.emptied()), "n"(256 / TEAM * CLUSTER) : "memory");
    asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
}

XPU_FN void expect_bytes(u32 barrier, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 :: "r"(barrier), "r"(bytes) : "memory");
}

XPU_FN void await(u32 barrier, u32 phase) {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
                 :: "r"(barrier), "r"(phase) : "memory");
}

// Tells every group of the cluster that this team has finished with a stage.
XPU_FN void release(u32 barrier) {
    u32 rank = xpu_item_x() % TEAM;
#if CLUSTER > 1
    asm volatile("{ .reg .pred p; .reg .b32 a; setp.lt.u32 p, %1, %2; @p mapa.shared::cluster.u32 a, %0, %1;"
                 "@p mbarrier.arrive.shared::cluster.b64 _, [a]; }" :: "r"(barrier), "r"(rank), "n"(CLUSTER) : "memory");
#else
    asm volatile("{ .reg .pred p; setp.eq.u32 p, %1, 0; @p mbarrier.arrive.shared::cta.b64 _, [%0]; }"
                 :: "r"(barrier), "r"(rank) : "memory");
#endif
}

XPU_FN void meet_cluster() {
    if (CLUSTER > 1) asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    else xpu_barrier();
}

#define BULK_COPY ".shared::cluster.global.mbarrier::complete_tx::bytes"

XPU_FN void copy_bytes(u32 to, const uint4* from, u32 bytes, u32 barrier, bool to_all) {
    if (to_all)
        asm volatile("cp.async.bulk" BULK_COPY ".multicast::cluster [%0], [%1], %2, [%3], %4;"
                     :: "r"(to), "l"(from), "r"(bytes), "r"(barrier), "h"((u16)((1 << CLUSTER) - 1)) : "memory");
    else asm volatile("cp.async.bulk" BULK_COPY " [%0], [%1], %2, [%3];"
                     :: "r"(to), "l"(from), "r"(bytes), "r"(barrier) : "memory");
}

XPU_FN void copy_box(u32 to, const TensorMap* map, u32 x, u32 y, u32 item, u32 barrier,
                     bool to_all) {
    if (to_all)
        asm volatile("cp.async.bulk.tensor.3d" BULK_COPY ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;"
                     :: "r"(to), "l"(map), "r"(x), "r"(y), "r"(item), "r"(barrier), "h"((u16)((1 << CLUSTER) - 1)) : "memory");
    else asm volatile("cp.async.bulk.tensor.3d" BULK_COPY " [%0], [%1, {%2, %3, %4}], [%5];"
                     :: "r"(to), "l"(map), "r"(x), "r"(y), "r"(item), "r"(barrier) : "memory");
}

// Copies a stage of `lines` lines from a factor that is not packed.
XPU_FN void copy_direct(u32 to, const TensorMap* map, bool turned, u32 line, u32 lines, u32 depth,
                        u32 item, u32 barrier, bool to_all) {
    XPU_UNROLL for (u32 i = 0; i < lines; i += turned ? STAGE_DEPTH : 64)
        copy_box(to + i * 128, map, turned ? line + i : depth, turned ? depth : line + i, item,
                 barrier, to_all);
}
