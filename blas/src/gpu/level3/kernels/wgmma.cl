// A tile's sums through wgmma: each warpgroup multiplies 64 of the columns by all the rows.
//
// The tensor cores round towards zero, so with SPLIT they sum only one stage, small pieces first,
// and ordinary additions keep the running sums.

// Describes step `step`, 16 deep, of the lines at `address`, which are swizzled by 128 bytes.
XPU_FN u64 describe(u32 address, bool turned, u32 step) {
    u32 low = ((address & 0x3ffff) >> 4) + step * (turned ? 128 : 2) +
              ((turned ? BOX_BYTES / 16 : 1) << 16);
    return (u64)(1024 / 16 | 1u << 30) << 32 | low;
}

XPU_FN void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
XPU_FN void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
#define await_products(pending) asm volatile("wgmma.wait_group.sync.aligned " #pending ";" ::: "memory")

// Keeps the compiler from moving uses of the sums across a wait.
XPU_FN void pin(f32* sums) {
    XPU_UNROLL for (u32 i = 0; i < PRODUCT_LINES / 2; i++) asm volatile("" : "+f"(sums[i]) :: "memory");
}

XPU_FN void multiply_tile(Ring& ring, u32 warp, u32 stages, f32* sums) {
#if SPLIT
    f32 partial[PRODUCT_LINES / 2];
    for (u32 stage = 0; stage < stages; stage++, ring.advance()) {
        await(ring.filled(), ring.phase);
        u32 lane = xpu_item_x() % 32, line = warp * 16 + lane % 16, columns[4][4];
        // The columns serve several products, so they come from registers.
        XPU_UNROLL for (u32 step = 0; step < 4; step++)
            load_matrices(
                ring.stage() + ROW_BYTES + line * 128 + ((2 * step + lane / 16) ^ lane % 8) * 16,
                columns[step]);
        XPU_UNROLL for (u32 part = 0; part < TILE_LINES / PRODUCT_LINES; part++) {
            u32 rows = ring.stage() + part * PRODUCT_LINES * 128;
            begin_products();
            wgmma(partial, columns[0], describe(rows, false, 2), false);
            wgmma(partial, columns[1], describe(rows, false, 3), true);
            wgmma(partial, columns[2], describe(rows, false, 0), true);
            wgmma(partial, columns[3], describe(rows, false, 1), true);
            wgmma(partial, columns[0], describe(rows, false, 0), true);
            wgmma(partial, columns[1], describe(rows, false, 1), true);
            commit_products();
            await_products(0);
            pin(partial);
            if (part + 1 == TILE_LINES / PRODUCT_LINES) release(ring.emptied());
            XPU_UNROLL for (u32 i = 0; i < PRODUCT_LINES / 2; i++)
                sums[part * PRODUCT_LINES / 2 + i] += partial[i];
        }
    }
#else
    u32 previous = 0;
    pin(sums);
    for (u32 stage = 0; stage < stages; stage++, ring.advance()) {
        await(ring.filled(), ring.phase);
        begin_products();
        XPU_UNROLL for (u32 step = 0; step < 4; step++)
            wgmma(sums, describe(ring.stage() + ROW_BYTES + warp / 4 * BOX_BYTES, B_TURNED, step),
                  describe(ring.stage(), A_TURNED, step), true);
        commit_products();
        await_products(1);
        if (stage > 0) release(previous);
        previous = ring.emptied();
    }
    await_products(0);
    pin(sums);
    release(previous);
#endif
}
