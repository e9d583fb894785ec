struct XPU_ALIGN(64) xpu_tile_map {
    u64 opaque[16];
};

XPU_FN void xpu_await(u32 barrier, u32 phase) {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
                 :: "r"(barrier), "r"(phase) : "memory");
}

// Stages in shared memory, each with a barrier for being filled and then one for being emptied.
template <u32 STAGES, u32 SLABS, u32 SLAB_BYTES> struct $NAME {
    u32 base, barriers, slot = 0, phase = 0;
    bool is_held = false;

    __device__ u32 stage() const { return base + slot * (SLABS * SLAB_BYTES); }
    __device__ u32 filled() const { return barriers + slot * 16; }

    __device__ void advance() {
        if (++slot == STAGES) slot = 0, phase ^= 1;
    }

    __device__ void open(u32 warps) const {
        for (u32 at = barriers; at < barriers + STAGES * 16; at += 16)
            asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; mbarrier.init.shared::cta.b64 [%0 + 8], %1;"
                         :: "r"(at), "r"(warps) : "memory");
        asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
    }

    __device__ void fill(const xpu_tile_map* map, u32 step, u32 x, u32 y, u32 z) {
        xpu_await(filled() + 8, phase ^ 1);
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                     :: "r"(filled()), "n"(SLABS * SLAB_BYTES) : "memory");
        XPU_UNROLL for (u32 slab = 0; slab < SLABS; slab++)
            asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                         " [%0], [%1, {%2, %3, %4}], [%5];"
                         :: "r"(stage() + slab * SLAB_BYTES), "l"(map), "r"(x + slab * step), "r"(y),
                            "r"(z), "r"(filled()) : "memory");
        advance();
    }

    // A jump may have passed over the release of the last stage.
    __device__ void take() {
        if (is_held) release();
        xpu_await(filled(), phase);
        is_held = true;
    }

    __device__ void release() {
        asm volatile("{ .reg .pred p; setp.eq.u32 p, %1, 0; @p mbarrier.arrive.shared::cta.b64 _, [%0 + 8]; }"
                     :: "r"(filled()), "r"(xpu_item_x() % 32) : "memory");
        is_held = false;
        advance();
    }
};

// Each of two warpgroups has a barrier, at which it waits until the other has arrived.
XPU_FN void xpu_take_turn(u32 warp) { asm volatile("bar.sync %0, 256;" :: "r"(1 + warp / 4) : "memory"); }
XPU_FN void xpu_pass_turn(u32 warp) { asm volatile("bar.arrive %0, 256;" :: "r"(2 - warp / 4) : "memory"); }

// Describes lines that are swizzled by 128 bytes, in slabs that lie `slab_bytes` apart.
XPU_FN u64 xpu_describe(u32 address, u32 offset, u32 slab_bytes) {
    return (u64)(1024 / 16 | 1u << 30) << 32 | ((address & 0x3ffff) / 16 + (offset / 16 + (slab_bytes / 16 << 16)));
}

// Keeps the compiler from moving what makes or uses these registers past a fence or a wait.
XPU_FN void xpu_pin(f32& value) { asm volatile("" : "+f"(value) :: "memory"); }
XPU_FN void xpu_pin(i32& value) { asm volatile("" : "+r"(value) :: "memory"); }
XPU_FN void xpu_pin(u32& value) { asm volatile("" : "+r"(value) :: "memory"); }
template <typename T, int N> XPU_FN void xpu_pin(T (&values)[N]) {
    XPU_UNROLL for (u32 i = 0; i < N; i++) xpu_pin(values[i]);
}

// The four registers of a block of 16 by 16, given a lane's part of its two rows.
XPU_FN void xpu_pack_block(const u16* upper, const u16* lower, u32* words) {
    XPU_UNROLL for (u32 i = 0; i < 4; i++) {
        const u16* pair = (i % 2 ? lower : upper) + i / 2 * 2;
        asm("mov.b32 %0, {%1, %2};" : "=r"(words[i]) : "h"(pair[0]), "h"(pair[1]));
    }
}

// Lays a warp's 16 rows of 64 columns out in its outbox, 144 bytes apart.
XPU_FN void xpu_post(u32 outbox, const u16* upper, const u16* lower) {
    const u32 lane = xpu_item_x() % 32;
    __syncwarp();
    XPU_UNROLL for (u32 block = 0; block < 4; block++) {
        u32 words[4];
        xpu_pack_block(upper + 4 * block, lower + 4 * block, words);
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                     :: "r"(outbox + lane % 16 * 144 + lane / 16 * 16 + block * 32), "r"(words[0]),
                        "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
    }
    __syncwarp();
}

// The lane's 16 bytes of the four rows from `row` on.
XPU_FN uint4 xpu_collect(u32 outbox, u32 row) {
    const u32 lane = xpu_item_x() % 32;
    uint4 piece;
    asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(piece.x), "=r"(piece.y), "=r"(piece.z), "=r"(piece.w)
                 : "r"(outbox + (row + lane / 8) * 144 + lane % 8 * 16) : "memory");
    return piece;
}
